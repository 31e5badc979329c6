//! The workloads that all the Rust peers run.

use std::time::Duration;

use crate::capture::Capture;
use crate::case::{Case, Side, Target};
use crate::jdk;
use crate::machine::Condition;
use crate::pools::{self, Queue, Shape, WhenFull};
use crate::workload::Statistic;
use crate::workload::Workload::{self, *};

pub(super) const BURST_TASKS: u64 = 100_000;
pub(super) const BURST: Workload = Burst { producers: 1, tasks: BURST_TASKS };

const TWO: Shape = Shape::TWO_WORKERS;
const BLOCKING: Shape = Shape { queue: Queue::Bounded(100, WhenFull::Block), ..TWO };
const GROWING: Shape =
    Shape { core: 4, max: 16, queue: Queue::Bounded(100, WhenFull::CallerRuns), ..TWO };
const MICRO: Duration = Duration::from_micros(1);

/// Name, title, pool, workload, and the least ratio to the best Rust peer.
type Row = (&'static str, &'static str, Shape, Workload, f64);

#[rustfmt::skip]
const MAIN: [Row; 11] = [
    ("execute", "`execute`, 1 producer, 2 workers", TWO, BURST, 5.0),
    ("execute-4x4", "`execute`, 4 producers, 4 workers", Shape::fixed(4), Burst { producers: 4, tasks: BURST_TASKS }, 3.5),
    ("join-1000", "submit 1,000, join them all", TWO, Batch(1_000), 3.0),
    ("join-16", "submit 16, join them all", TWO, Batch(16), 2.0),
    ("block", "`bounded(100)` with `block`", BLOCKING, Stream { work: Duration::ZERO }, 2.3),
    ("join-1", "submit and join, one at a time", TWO, Batch(1), 1.45),
    ("caller-runs", "4/16/`bounded(100)`/`caller_runs`, 1 µs tasks", GROWING, Stream { work: MICRO }, 0.99),
    ("utilisation", "10 µs tasks, as a share of two CPUs", TWO, Utilisation { work: MICRO.saturating_mul(10) }, 0.98),
    ("trickle-latency", "one task a millisecond: time until it starts", TWO, TrickleLatency, 0.9),
    ("trickle-cpu", "one task a millisecond: CPU time a task", TWO, TrickleCpu, 0.9),
    ("footprint", "memory a queued task", TWO, Footprint, 1.3),
];

fn case(name: &str, title: &str, load: (Shape, Workload), ratio: f64) -> Case {
    let contenders = pools::field(load);
    Case { unit: load.1.unit(), ..Case::new(name, title, Target::Ratio(ratio), contenders) }
}

pub(super) fn main() -> Vec<Case> {
    let cases = MAIN.map(|(name, title, shape, workload, ratio)| {
        let mut case = case(name, title, (shape, workload), ratio);
        case.contenders.extend(jdk::pool(Side::Bystander, shape, workload));
        case
    });
    cases.into()
}

pub(super) fn stress() -> Vec<Case> {
    let conditions = [
        ("one-cpu", "one CPU", Condition::OneCpu, 2),
        ("crowd", "64 workers", Condition::TwoCpus, 64),
        ("busy", "beside a busy process", Condition::BusyNeighbour, 2),
    ];
    let workloads = [
        ("execute", "`execute`", TWO, BURST),
        ("join-1000", "submit 1,000, join them all", TWO, Batch(1_000)),
        ("block", "`bounded(100)` with `block`", BLOCKING, Stream { work: Duration::ZERO }),
        ("join-1", "submit and join, one at a time", TWO, Batch(1)),
    ];
    let mut cases = Vec::new();
    for (prefix, setting, condition, workers) in conditions {
        for (name, title, shape, workload) in workloads {
            let load = (Shape { core: workers, max: workers, ..shape }, workload);
            let (name, title) = (format!("{prefix}-{name}"), format!("{setting}: {title}"));
            let ratio = match (condition, workload) {
                (Condition::OneCpu | Condition::BusyNeighbour, Batch(1_000)) => 1.2,
                _ => 1.0,
            };
            let mut case = Case { condition, ..case(&name, &title, load, ratio) };
            // The producer of a burst never waits for the pool.
            if !matches!(workload, Burst { .. }) {
                case.contenders.extend(pools::sleepers(load));
            }
            cases.push(case);
        }
    }
    cases
}

pub(super) fn room() -> Vec<Case> {
    let cases =
        [("median", Statistic::Median), ("worst", Statistic::Worst)].map(|(name, statistic)| {
            let workload = WaitForRoom { producers: 8, work: 10 * MICRO, statistic };
            let title = format!("8 blocked producers: {name} wait for room");
            let contenders = pools::blockers((BLOCKING, workload));
            let case = Case::new(format!("room-{name}"), title, Target::Compared, contenders);
            Case { unit: workload.unit(), ..case }
        });
    cases.into()
}

pub(super) fn sizes() -> Vec<Case> {
    #[rustfmt::skip]
    let rows = [
        ("size-0", "tasks of 0 bytes", Capture::Nothing, BURST_TASKS, 1.0),
        ("size-24", "tasks of 24 bytes", Capture::Job, BURST_TASKS, 1.0),
        ("size-integers", "tasks of three plain integers", Capture::Integers, BURST_TASKS, 3.0),
        ("size-56", "tasks of 56 bytes", Capture::Bytes56, BURST_TASKS, 3.0),
        ("size-200", "tasks of 200 bytes", Capture::Bytes200, BURST_TASKS / 2, 4.0),
        ("size-4096", "tasks of 4096 bytes", Capture::Bytes4096, BURST_TASKS / 10, 1.0),
        ("mixed-types", "two types of 200 bytes in turn", Capture::MixedTypes, BURST_TASKS / 2, 4.0),
        ("mixed-sizes", "24, 56, 120 and 200 bytes in turn", Capture::MixedSizes, BURST_TASKS / 2, 4.0),
    ];
    let cases = rows.map(|(name, title, capture, tasks, ratio)| {
        case(name, &format!("`execute`, {title}"), (TWO, BurstOf { capture, tasks }), ratio)
    });
    cases.into()
}

/// The main table has batches of 1, 16 and 1,000.
pub(super) fn batches() -> Vec<Case> {
    let cases = [2, 4, 7, 64, 256, 3_000, 10_000].map(|size| {
        let (name, title) = (format!("join-{size}"), format!("submit {size}, join them all"));
        case(&name, &title, (TWO, Batch(size)), 1.0)
    });
    let unseen = [1, 16, 256].map(|size| {
        let title = format!("`execute` {size}, wait on a counter");
        case(&format!("scatter-{size}"), &title, (TWO, Scatter(size)), 1.0)
    });
    cases.into_iter().chain(unseen).collect()
}
