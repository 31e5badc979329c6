//! Every workload, with its contenders and its target.

mod awaiting;
mod map;
mod overhead;
mod priority;
mod throughput;
mod timers;

use crate::case::Suite;

pub(crate) fn all() -> Vec<Suite> {
    let suite = |name, title, cases| Suite { name, title, cases };
    vec![
        suite("main", "The main table", throughput::main()),
        suite("stress", "When CPUs are short", throughput::stress()),
        suite("sizes", "Task sizes", throughput::sizes()),
        suite("batches", "Batch sizes", throughput::batches()),
        suite("async", "Awaiting from tokio", awaiting::cases()),
        suite("map", "Ordered map", map::cases()),
        suite("timers", "Timers", timers::cases()),
        suite("priority", "Priority queue", priority::cases()),
        suite("interfaces", "Derived tasks against closures", overhead::interfaces()),
        suite("observers", "Hooks, timing and tracing", overhead::observers()),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn a_name_selects_one_workload() {
        let mut names = HashSet::new();
        for case in super::all().into_iter().flat_map(|suite| suite.cases) {
            assert!(names.insert(case.name.clone()), "two workloads are named {}", case.name);
        }
    }
}
