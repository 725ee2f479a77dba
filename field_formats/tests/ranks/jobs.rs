//! Jobs whose ranks are threads.

use quarkstream_field_formats::ranks::{Communicator, Ranks, Threads};
use std::thread;

/// What `work` gives on each rank.
pub fn job<T: Send>(size: usize, work: impl Fn(Ranks) -> T + Sync) -> Vec<T> {
    job_on(Threads::group(size), work)
}

pub fn job_on<T: Send>(group: Vec<impl Communicator + 'static>, work: impl Fn(Ranks) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = group.into_iter().map(|rank| scope.spawn(|| work(Ranks::new(rank)))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
