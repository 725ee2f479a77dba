//! Memory is given back. This is a program of its own, since it counts all that the process holds.

use quarkstream::*;
use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

struct Counting(AtomicUsize);

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HELD: Counting = Counting(AtomicUsize::new(0));
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn cycle_thousands_of_times(open: fn() -> Result<Device>) {
    let _alone = ONE_AT_A_TIME.lock();
    let device = open().unwrap();
    let links = random::gauge(Lattice::new([2, 2, 2, 4]).unwrap(), 0.5, 1).unwrap();
    let held_after = |cycles| {
        for _ in 0..cycles {
            let dirac = Wilson::new(&GaugeField::upload(&device, &links).unwrap(), Mass::Bare(2.0)).build().unwrap();
            Solver::new(&dirac, Tolerance::Relative(1e-2)).unwrap().propagator(&Source::point([0; 4])).unwrap();
        }
        (HELD.0.load(Relaxed), device.free_bytes().unwrap())
    };
    let (before, after) = (held_after(50), held_after(2000));
    // Thread pools keep a few queues; a leak of 32 bytes a cycle would show.
    assert!(after.0 < before.0 + 64_000, "the host held {} bytes, and now {}", before.0, after.0);
    assert!(!device.is_gpu() || after.1 >= before.1, "the GPU had {} bytes free, and now {}", before.1, after.1);
}

#[test]
fn cpu() {
    cycle_thousands_of_times(Device::cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu() {
    cycle_thousands_of_times(|| Device::gpu(0));
}
