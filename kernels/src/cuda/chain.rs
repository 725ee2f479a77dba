//! Two stencils in one launch. The second follows the first closely enough to find in L2 both the links and what the
//! first has written, so that neither is fetched from memory again.

use super::{Arguments, Card, Load, Recording, Schedule, Store, source::accesses};
use field_formats::{
    geometry::{Parity, Step, TIME},
    layout::{Place, SiteOrder, Warps},
};
use std::{
    collections::{BTreeSet, VecDeque},
    iter::{once, repeat},
};

const JOB_WARPS: usize = 4;
const NO_TILE: u32 = u32::MAX;

/// The one parameter of a [`Chain`]'s kernel; `chain.cuh` declares its twin.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ChainArguments {
    /// Each is for one parity.
    pub stages: [Arguments; 2],
    /// A copy of [`Chain::jobs`].
    pub jobs: u64,
    /// Two words that start as zero, and that only this kernel touches.
    pub tickets: u64,
    /// Likewise a word for each job.
    pub finished: u64,
}

/// The kernel for two stencils on one column, the second of which may read the first one's output one step away, and
/// overwrite what the first reads one step away.
pub struct Chain {
    /// The CUDA C++, whose entry point is [`Self::NAME`].
    pub text: String,
    /// The threads in a block.
    pub threads: u32,
    /// The thread blocks. Each does one job: one stage on a tile of consecutive blocks of sites.
    pub grid: u32,
    /// The table of jobs, in the order that they are taken.
    pub jobs: Vec<u32>,
}

impl Chain {
    /// The entry point.
    pub const NAME: &str = "chain";

    /// The stages must be for one lattice and one column, and make no reduction.
    pub fn new(stages: [&Recording; 2], card: Card) -> Self {
        let (order, schedule) = (Warps(stages[1].signature.lattice()), Schedule::heuristic(stages[1], card));
        let (warps, traffic) = (JOB_WARPS, || stages[1].usage.traffic(&stages[1].signature));
        let threads = (warps * Warps::LANES) as u32;
        let resident = schedule.resident_blocks(threads);
        // These numbers come from searches on an H100. Words that need decoding take longer, and leave L2 more room.
        let site_bytes: usize = traffic().map(|(shape, passes)| passes * shape.site_bytes()).sum();
        let slab = 0.2 * card.l2_bytes as f64 / (site_bytes * threads as usize) as f64;
        let waves = if traffic().all(|(shape, _)| shape.format.is_plain()) { 1.0 } else { 1.5 };
        let lag = waves * f64::from(resident * card.multiprocessors);
        let jobs = jobs(&neighbours(order, warps), order.0.extents()[TIME], slab as usize, lag as usize);

        let streaming = Schedule { neighbours: Load::PLAIN, operands: Load::STREAMING, ..schedule };
        let keeping = Schedule { links: Load::PLAIN, output: Store::PLAIN, ..streaming };
        let stage = |name: &str, recording: &Recording, schedule: Schedule| {
            let code = recording.site.to_cuda(1);
            let accesses = accesses(&schedule, Load::STREAMING, &code);
            format!(
                "namespace {name} {{\n{accesses}DEVICE void run(const Arguments& a, const Site& site) {{\n{code}}}\n}}"
            )
        };
        let (first, second) = (stage("first", stages[0], keeping), stage("second", stages[1], streaming));
        let (grid, slice_tiles, name) = (jobs.len(), order.slice_blocks().div_ceil(warps), Self::NAME);
        let job_words = jobs.iter().map(Vec::len).max().unwrap_or(1);
        let (skeleton, chain) =
            (stages[1].skeleton(&schedule.tiling(stages[1]), "", stages[0].widest()), include_str!("chain.cuh"));
        let text = format!(
            "{skeleton}
constexpr u32 JOBS = {grid}, JOB_WORDS = {job_words}, JOB_WARPS = {warps}, SLICE_TILES = {slice_tiles};
{chain}
// ---- The recorded programs.
{first}
{second}
KERNEL({threads}, {resident}) {name}(const __grid_constant__ Chain chain) {{
  const Job job = take_job(chain);
  Site site;
  if (job.stage == 0) {{
    if (enter_job(site, chain.stages[0], job)) first::run(chain.stages[0], site);
    announce(chain, job);
  }} else if (enter_job(site, chain.stages[1], job)) {{
    second::run(chain.stages[1], site);
  }}
}}
"
        );
        let padded = jobs.into_iter().flat_map(|words| words.into_iter().chain(repeat(NO_TILE)).take(job_words));
        Self { text, threads, grid: grid as u32, jobs: padded.collect() }
    }
}

/// For each tile of a time slice, the tiles of that slice that hold a neighbour of one of its sites, and itself.
///
/// Steps in space change a site's index by one of twelve amounts, and each takes a tile into at most two. So a job has
/// fewer words than a warp has lanes.
fn neighbours(order: Warps, warps: usize) -> Vec<BTreeSet<usize>> {
    let mut tiles: Vec<_> = (0..order.slice_blocks().div_ceil(warps)).map(|tile| BTreeSet::from([tile])).collect();
    for index in 0..order.slice_sites() {
        let place = Place { block: index / Warps::LANES, lane: index % Warps::LANES };
        for site in Parity::BOTH.into_iter().filter_map(|parity| order.site(parity, place)) {
            let in_space = Step::all().into_iter().filter(|step| step.axis != TIME);
            tiles[place.block / warps]
                .extend(in_space.map(|step| order.place(order.0.neighbour(site, step)).block / warps));
        }
    }
    tiles
}

/// The first stage sweeps each slab of tiles through all times. A tile's second stage comes `lag` jobs after the last
/// first stage that it needs, which by then has mostly ended.
fn jobs(in_slice: &[BTreeSet<usize>], slices: usize, slab: usize, lag: usize) -> Vec<Vec<u32>> {
    let width = in_slice.len();
    let neighbours = |tile: usize| {
        let (t, within) = (tile / width, tile % width);
        let in_time = [t + 1, t + slices - 1].map(|t| t % slices * width + within);
        in_slice[within].iter().map(move |other| t * width + other).chain(in_time)
    };
    let slab = width.div_ceil(width.div_ceil(slab.max(1)));
    let mut sweep: Vec<usize> = (0..width * slices).collect();
    sweep.sort_by_key(|tile| tile % width / slab);

    let mut missing: Vec<usize> = (0..sweep.len()).map(|tile| neighbours(tile).count()).collect();
    let (mut order, mut ready) = (Vec::new(), VecDeque::new());
    for tile in sweep {
        order.push((tile, 0));
        for other in neighbours(tile) {
            missing[other] -= 1;
            ready.extend((missing[other] == 0).then_some((order.len() + lag, other)));
        }
        while let Some((_, tile)) = ready.pop_front_if(|&mut (due, _)| due <= order.len()) {
            order.push((tile, 1));
        }
    }
    order.extend(ready.into_iter().map(|(_, tile)| (tile, 1)));

    let words = |(tile, stage): (usize, usize)| {
        once(2 * tile + stage).chain(neighbours(tile).filter(|_| stage == 1)).map(|word| word as u32).collect()
    };
    order.into_iter().map(words).collect()
}
