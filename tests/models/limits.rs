//! A pause, a resume and a limit's change, against a submit, a join and a shutdown.

use std::sync::Arc;
use std::time::Duration;

use pooltask::__private::advance_clock;
use pooltask::{Context, JoinError, Pool, PoolRef, PoolTask, Pools, Task, ThreadPool, task_fn};
use test_support::{HOUR, sized};

use crate::stage::{
    Gate, Runs, Unguarded, asleep, explore, finish, race, settle, stall, wide_model,
};

fn paused(queue: &str) -> ThreadPool {
    asleep(sized(1, 1, queue).set("paused", true).set("reject", "block").build().unwrap())
}

fn pause(pool: &PoolRef) {
    pool.pause().unwrap();
}

fn resume(pool: &PoolRef) {
    pool.resume().unwrap();
}

fn submit_and_join(pool: &PoolRef) {
    pool.submit(|| ()).unwrap().join().unwrap();
}

#[test]
fn a_task_that_races_a_pause_runs_or_is_held_until_the_resume() {
    wide_model(|| {
        let (pool, runs) = (asleep(sized(1, 1, "bounded(2)").build().unwrap()), Runs::default());
        let late = runs.task(2);
        let (racing, late) =
            race(&pool, |pool| pool.submit(|| ()), |pool| (pause(pool), pool.submit(late)).1);
        settle();
        assert!(runs.take().is_empty());
        resume(&pool);
        [racing.unwrap(), late.unwrap()].into_iter().for_each(|handle| handle.join().unwrap());
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_submit_that_races_a_resume_runs() {
    // With `handoff` the job waits in the line, and otherwise it is held.
    for queue in ["bounded(1)", "handoff"] {
        wide_model(move || {
            let pool = paused(queue);
            race(&pool, submit_and_join, resume);
            finish(pool);
        });
    }
}

#[test]
fn a_resume_reaches_a_task_on_its_way_from_the_queue_to_the_throttle() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let (gate, _) = stall(&pool);
        let queued = pool.submit(|| ()).unwrap();
        pause(&pool);
        gate.open();
        explore(&pool, |pool| (resume(pool), queued.join().unwrap()));
        finish(pool);
    });
}

#[test]
fn a_resume_wakes_a_worker_that_joins_a_paused_task() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let (gate, own) = (Gate::default(), pool.view());
        let wait = gate.task();
        let parent = pool.submit(move || (wait(), submit_and_join(&own))).unwrap();
        settle();
        pause(&pool);
        gate.open();
        explore(&pool, |pool| (resume(pool), parent.join().unwrap()));
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_pause_that_races_a_join_leaves_the_counts_right() {
    wide_model(|| {
        let pool = asleep(sized(2, 2, "bounded(1)").build().unwrap());
        let own = pool.view();
        let parent = pool.submit(move || submit_and_join(&own)).unwrap();
        explore(&pool, |pool| (pause(pool), resume(pool), parent.join().unwrap()));
        // A start that was granted and never counted out would use up the one that this rate allows.
        pool.reconfigure([("rate", "1/h")]).unwrap();
        submit_and_join(&pool);
        finish(pool);
    });
}

#[test]
fn a_pause_that_races_a_shutdown_strands_no_task() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let (gate, _) = stall(&pool);
        pool.execute(|| ()).unwrap();
        gate.open();
        race(&pool, pause, PoolRef::shutdown);
        assert!(pool.await_termination(Duration::MAX));
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_task_that_a_resume_releases_runs_or_is_handed_back() {
    wide_model(|| {
        let pool = paused("bounded(1)");
        let held = pool.submit(|| ()).unwrap();
        let ((), unstarted) = race(&pool, resume, PoolRef::shutdown_now);
        assert_eq!(unstarted.len(), usize::from(matches!(held.join(), Err(JoinError::ShutDown))));
        finish(pool);
    });
}

#[test]
fn a_task_that_a_worker_is_about_to_hold_is_not_lost_to_shutdown_now() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let (gate, _) = stall(&pool);
        let queued = pool.submit(|| ()).unwrap();
        pause(&pool);
        gate.open();
        let unstarted = explore(&pool, PoolRef::shutdown_now);
        assert_eq!(unstarted.len(), usize::from(queued.join().is_err()));
        finish(pool);
    });
}

#[test]
fn a_submit_as_the_rate_reopens_strands_no_held_task() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(2)").set("rate", "1/h").build().unwrap();
        submit_and_join(&pool);
        let held = pool.submit(|| ()).unwrap();
        settle();
        advance_clock(2 * HOUR);
        let newcomer = explore(&pool, |pool| (pool.submit(|| ()).unwrap(), held.join().unwrap()).0);
        settle();
        assert!(!newcomer.is_finished());
        newcomer.cancel();
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_higher_max_per_key_reaches_a_submitter_on_its_way_into_the_line() {
    wide_model(|| {
        let pool =
            sized(1, 1, "bounded(1)").set("max_per_key", 1).set("reject", "block").build().unwrap();
        let account = pool.with_order_key(1);
        let (gate, _) = stall(&account);
        race(
            &account,
            |pool| pool.execute(|| ()).unwrap(),
            |pool| pool.reconfigure([("max_per_key", 2)]).unwrap(),
        );
        gate.open();
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_retry_that_races_shutdown_now_is_refused_or_handed_back() {
    wide_model(|| {
        let (pool, gate) = (sized(1, 1, "bounded(1)").build().unwrap(), Gate::default());
        let wait = gate.task();
        let first = pool
            .submit_with(move |cx| (wait(), cx.retry(task_fn(|_| ()), HOUR).is_ok()).1)
            .unwrap();
        settle();
        gate.open();
        let unstarted = explore(&pool, PoolRef::shutdown_now);
        assert_eq!(unstarted.len(), usize::from(first.join().unwrap()));
        finish(pool);
    });
}

#[derive(Pool)]
#[pool(core = 2, queue = "bounded(4)")]
struct Db;

#[derive(PoolTask)]
#[pool(on = Db, max = 1)]
struct Report(Arc<Unguarded>);

impl Task for Report {
    type Output = u32;

    fn run(self, _: &Context) -> u32 {
        self.0.bump()
    }
}

#[test]
fn tasks_that_race_a_change_of_their_types_limits_never_overlap_under_a_max_of_one() {
    wide_model(|| {
        let pools = Pools::builder().set("db", "tasks.report.paused", true).build().unwrap();
        let (pool, runs) = (pools.pool::<Db>(), Arc::new(Unguarded::new()));
        pool.prestart();
        settle();
        let first = pools.submit(Report(Arc::clone(&runs))).unwrap();
        let (second, _) = race(
            pool,
            |pool| pool.executor().submit(Report(runs)).unwrap().join().unwrap(),
            |pool| pool.reconfigure([("tasks.report.paused", false)]).unwrap(),
        );
        assert_eq!((first.join().unwrap(), second), (1, 2));
    });
}
