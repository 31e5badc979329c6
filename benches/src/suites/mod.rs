//! Every workload, with its contenders and its target.

mod awaiting;
mod instances;
mod keys;
mod limits;
mod map;
mod overhead;
mod per_worker;
mod pipes;
mod priority;
mod scopes;
mod shutdown;
mod throughput;
mod timers;
mod weights;

use std::fmt::Display;
use std::time::Duration;

use crate::case::{Case, Suite, Target};

pub(crate) fn all() -> Vec<Suite> {
    let suite = |name, title, cases| Suite { name, title, cases };
    vec![
        suite("main", "The main table", throughput::main()),
        suite("stress", "When CPUs are short", throughput::stress()),
        suite("room", "Waiting for room", throughput::room()),
        suite("sizes", "Task sizes", throughput::sizes()),
        suite("batches", "Batch sizes", throughput::batches()),
        suite("async", "Awaiting from tokio", awaiting::cases()),
        suite("map", "Ordered map", map::ordered()),
        suite("bulk", "Short maps, `map_unordered` and `invoke_all`", map::assorted()),
        suite("scopes", "Scopes", scopes::cases()),
        suite("pipes", "Pipes", pipes::cases()),
        suite("state", "Per-worker state", per_worker::cases()),
        suite("keys", "Order by key", keys::cases()),
        suite("weights", "Weights", weights::cases()),
        suite("limits", "Rates and task types' limits", limits::cases()),
        suite("timers", "Timers", timers::cases()),
        suite("priority", "Priority queue", priority::cases()),
        suite("shutdown", "Shutting down over a deep queue", shutdown::cases()),
        suite("instances", "Pools made at run time", instances::cases()),
        suite("interfaces", "Derived tasks against closures", overhead::interfaces()),
        suite("observers", "The console, hooks, timing and tracing", overhead::observers()),
    ]
}

/// The workloads by which a change to the engine is judged, drawn from the other suites.
pub(crate) fn targets() -> Suite {
    #[rustfmt::skip]
    let names = [
        "join-1000", "join-16", "join-1", "await-500",
        "execute", "execute-4x4", "block",
        "size-integers", "size-56", "size-200", "mixed-types", "mixed-sizes",
        "timers-20000", "timing-by-hand",
        "map-150ns", "map-1us", "map-8us", "map-skewed",
        "invoke-all-5000x400ns",
        "scope-2x100ns", "scope-16x100ns", "scope-10000x100ns", "scope-10000x3us",
        "scope-map-150ns", "scope-map-1us",
        "pipe-64x100ns", "pipe-64x10us",
        "keys-100x100ns", "keys-100x3us", "keys-1000000x100ns", "keys-100-skewedx100us", "keys-collidingx100us",
        "weights-100", "run-timeout-execute", "state-1",
        "one-cpu-join-1000", "busy-join-1000", "crowd-join-1000",
        "caller-runs", "utilisation", "trickle-latency", "trickle-cpu", "footprint",
        "room-median", "room-worst",
    ];
    let cases = names.map(|name| find(name).expect("every target is in a suite"));
    Suite { name: "targets", title: "The targets", cases: cases.into() }
}

/// Names a workload after the length of its tasks.
fn name_with(prefix: impl Display, work: Duration) -> String {
    format!("{prefix}{work:?}").replace('µ', "u")
}

/// Twice the best peer on the smallest tasks. On others, the limit of two CPUs is a tie.
fn target_for(work: Duration) -> Target {
    Target::Ratio(if work <= Duration::from_nanos(100) { 2.0 } else { 0.97 })
}

pub(crate) fn find(name: &str) -> Option<Case> {
    all().into_iter().flat_map(|suite| suite.cases).find(|case| case.name == name)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn every_target_is_in_a_suite() {
        super::targets();
    }

    #[test]
    fn a_name_selects_one_workload() {
        let mut names = HashSet::new();
        for case in super::all().into_iter().flat_map(|suite| suite.cases) {
            assert!(names.insert(case.name.clone()), "two workloads are named {}", case.name);
        }
    }
}
