//! The figures of task types, in `task_stats()` and in all that lists a pool.

use pooltask::{JoinError, Pools, Stats, record_metrics};
use serde_json::json;
use test_support::{eventually_eq, watchdog};

use crate::{Program, lookup, report};

fn with(config: &str) -> Program {
    Program::serving(Pools::builder().toml(config).build().unwrap(), None)
}

fn figures(program: &Program, task: &str) -> Stats {
    program.db().task_stats().into_iter().find(|(name, _)| name == task).unwrap().1
}

#[test]
fn they_are_kept_only_with_timing_or_a_key_of_the_types_own() {
    let _watchdog = watchdog();
    let program = with("");
    let run_lookup = || program.pools.submit(lookup()).unwrap().join().unwrap();
    run_lookup();
    assert_eq!(program.db().task_stats(), []);

    program.db().reconfigure([("tasks.lookup.rate", "none")]).unwrap();
    run_lookup();
    let [(_, stats)] = &program.db().task_stats()[..] else { panic!("one type has a key") };
    assert_eq!((stats.completed, &stats.timing), (1, &None));

    program.db().reconfigure([("timing", true)]).unwrap();
    run_lookup();
    program.db().submit(|| ()).unwrap().join().unwrap();
    let stats = figures(&program, "lookup");
    assert_eq!((stats.completed, stats.timing.unwrap().run.count()), (2, 1));
    assert_eq!(figures(&program, "report").submitted, 0);
}

#[test]
fn a_limited_types_tasks_are_counted_whatever_becomes_of_them() {
    let _watchdog = watchdog();
    let program = with("[pools.db.tasks.report]\nmax = 1\nqueue = 'bounded(2)'");
    let _running = program.pools.submit(report()).unwrap();
    eventually_eq("the running reports", 1, || figures(&program, "report").running);
    let [cancelled, expired] = [(); 2].map(|()| program.pools.submit(report()).unwrap());
    program.pools.submit(report()).unwrap_err();
    let stats = figures(&program, "report");
    assert_eq!((stats.submitted, stats.queued, stats.rejected), (4, 2, 1));

    cancelled.cancel();
    program.db().reconfigure([("queue_timeout", "1ms")]).unwrap();
    assert!(matches!(expired.join(), Err(JoinError::Expired)));
    let stats = figures(&program, "report");
    assert_eq!((stats.submitted, stats.queued, stats.cancelled, stats.expired), (4, 0, 1, 1));

    let table = program.pools.to_string();
    assert!(table.contains("rejected  expired\n"), "{table}");
    assert!(table.contains("\ndb tasks.report: 1 running; 1 rejected; 1 expired"), "{table}");
    assert_eq!(json!(program.pools)[0]["task_stats"]["report"]["expired"], 1);
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || record_metrics(&program.pools));
    for page in [program.pools.prometheus(), recorder.handle().render()] {
        assert!(
            page.contains("pooltask_task_expired_total{pool=\"db\",task=\"report\"} 1\n"),
            "{page}"
        );
    }
}
