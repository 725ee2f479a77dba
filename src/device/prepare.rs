//! Recording and compiling kernels, and keeping them.

use super::{Backend, Device, chain::CompiledChain, gpu::Compiled, lock};
use crate::Result;
use kernels::{
    Kernel, Signature,
    cuda::{Policies, Recording, Schedule},
};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub kernel: Kernel,
    pub signature: Signature,
    pub role: Role,
}

/// Where a kernel stands in a [`Chain`](super::Chain).
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Role {
    Alone,
    Leading,
    Following(Box<Key>),
}

/// A kernel made ready for one signature on one device.
pub struct Prepared {
    pub recording: Recording,
    pub compiled: Option<Compiled>,
    /// For the second kernel of a chain, the one that does the work of both.
    pub chain: Option<CompiledChain>,
    /// Where a tuner leaves its choice, if this kernel is to be tuned.
    pub tuned: Option<OnceLock<Compiled>>,
    pub policies: Policies,
}

#[derive(Clone, Copy, Default)]
struct Choices {
    schedule: Option<Schedule>,
    policies: Policies,
    tuning: bool,
}

#[derive(Default)]
pub struct Kernels {
    prepared: HashMap<Key, Arc<Prepared>>,
    choices: Choices,
    compile_time: Duration,
    /// What each thread inside [`Device::compile_ahead`] has asked to launch.
    rehearsals: HashMap<ThreadId, HashSet<Key>>,
}

impl Device {
    /// The time spent so far on generating, compiling and tuning kernels.
    pub fn compile_time(&self) -> Duration {
        lock(&self.0.kernels).compile_time
    }

    /// Starts a clock, which tells the time since then less the time spent compiling.
    pub fn stopwatch(&self) -> impl Fn() -> Duration + use<> {
        let (device, start, compiled_before) = (self.clone(), Instant::now(), self.compile_time());
        move || start.elapsed().saturating_sub(device.compile_time() - compiled_before)
    }

    /// Makes a GPU run every kernel with one schedule, or with `None` choose its own. No result changes.
    pub fn set_schedule(&self, schedule: Option<Schedule>) {
        self.choose(|choices| choices.schedule = schedule);
    }

    /// Makes every kernel use these policies. No result changes. Fails if the device lacks one, as the CPU does all.
    pub fn set_policies(&self, policies: Policies) -> Result<()> {
        if policies != Policies::default() {
            policies.require(self.require_gpu("a memory policy")?.card.architecture)?;
        }
        self.choose(|choices| choices.policies = policies);
        Ok(())
    }

    /// Makes a GPU time several schedules when it first runs a stencil, and keep the best in its
    /// [`Cache`](super::Cache). No result changes.
    pub fn set_tuning(&self, tuning: bool) {
        lock(&self.0.kernels).choices.tuning = tuning;
    }

    fn choose(&self, change: impl FnOnce(&mut Choices)) {
        let mut kernels = lock(&self.0.kernels);
        change(&mut kernels.choices);
        kernels.prepared.clear();
    }

    /// Compiles on all cores the kernels that `launches` asks for, which one by one would take seconds.
    ///
    /// On a GPU it calls `launches` and runs none of them; on the CPU, or in a rayon worker, it does nothing.
    pub fn compile_ahead(&self, launches: impl FnOnce() -> Result<()>) -> Result<()> {
        /// Ends the rehearsal even if `launches` panics.
        struct Rehearsal<'a>(&'a Device);
        impl Drop for Rehearsal<'_> {
            fn drop(&mut self) {
                lock(&self.0.0.kernels).rehearsals.remove(&thread::current().id());
            }
        }

        let id = thread::current().id();
        // A worker that waits takes up other tasks, whose launches would be lost too.
        if !self.is_gpu() || rayon::current_thread_index().is_some() {
            return Ok(());
        } else if self.is_rehearsing() {
            return launches();
        }
        lock(&self.0.kernels).rehearsals.insert(id, HashSet::new());
        let rehearsal = Rehearsal(self);
        launches()?;
        let keys = lock(&self.0.kernels).rehearsals.remove(&id).unwrap_or_default();
        drop(rehearsal);
        if keys.is_empty() {
            return Ok(());
        }
        // Those with links take longest, so they start first.
        let mut keys = Vec::from_iter(keys);
        keys.sort_by_key(|key| key.signature.inputs.iter().all(|shape| shape.kind.is_batched()));
        let compile = || keys.into_iter().par_bridge().try_for_each(|key| self.compile(&key).map(drop));
        self.off_the_clock(|| self.ranks().agree(compile()))
    }

    /// The kernel, unless this thread is only rehearsing.
    pub(super) fn prepare(&self, key: &Key) -> Result<Option<Arc<Prepared>>> {
        let mut kernels = lock(&self.0.kernels);
        let known = kernels.prepared.get(key).cloned();
        if let Some(keys) = kernels.rehearsals.get_mut(&thread::current().id()) {
            keys.extend(known.is_none().then(|| key.clone()));
            return Ok(None);
        }
        drop(kernels);
        known.map_or_else(|| self.off_the_clock(|| self.ranks().agree(self.compile(key))), Ok).map(Some)
    }

    /// Whether this thread's launches are only being collected.
    pub(crate) fn is_rehearsing(&self) -> bool {
        lock(&self.0.kernels).rehearsals.contains_key(&thread::current().id())
    }

    pub(super) fn has_default_schedules(&self) -> bool {
        let Choices { schedule, policies, .. } = lock(&self.0.kernels).choices;
        (schedule, policies) == Default::default()
    }

    pub(super) fn is_tuning(&self) -> bool {
        lock(&self.0.kernels).choices.tuning
    }

    /// Counts `work` as compile time.
    pub(super) fn off_the_clock<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // Queued work would otherwise run meanwhile, and seem free.
        self.synchronize()?;
        let start = Instant::now();
        let result = work();
        lock(&self.0.kernels).compile_time += start.elapsed();
        result
    }

    fn compile(&self, key: &Key) -> Result<Arc<Prepared>> {
        let Choices { schedule, policies, .. } = lock(&self.0.kernels).choices;
        let record = |key: &Key| Recording::new(&key.kernel, &key.signature);
        let (recording, mut compiled, mut chain) = (record(key)?, None, None);
        match (&self.0.backend, &key.role) {
            (Backend::Gpu(gpu), Role::Alone) => {
                let schedule = schedule.unwrap_or_else(|| Schedule::heuristic(&recording, gpu.card));
                compiled = Some(gpu.compile(&recording, schedule.with(policies))?);
            }
            (Backend::Gpu(gpu), Role::Following(leader)) => {
                chain = Some(gpu.compile_chain([&record(leader)?, &recording])?)
            }
            _ => {}
        }
        // Timing runs a kernel many times, which must do no more than once does, and must need no other rank.
        let usage = &recording.usage;
        let tunable = schedule.is_none() && usage.is_stencil() && !usage.updates && usage.halos.is_empty();
        let prepared = Prepared { recording, compiled, chain, tuned: tunable.then(OnceLock::new), policies };
        let (mut kernels, prepared) = (lock(&self.0.kernels), Arc::new(prepared));
        let still_wanted = (kernels.choices.schedule, kernels.choices.policies) == (schedule, policies);
        Ok(if still_wanted { kernels.prepared.entry(key.clone()).or_insert(prepared).clone() } else { prepared })
    }
}
