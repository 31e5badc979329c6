//! `Pools::shutdown` and its report.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Context, JoinError, Pool, PoolTask, Pools, RejectReason, RunState, Task};
use test_support::{Gate, HOUR, balanced_stats, eventually, sized, stall, watchdog};

use crate::probes::{BRIEF, assert_matches, fate, sleeper};

#[derive(Debug, PartialEq, PoolTask)]
#[pool(core = 1)]
struct Upload(u32);

impl Task for Upload {
    type Output = u32;

    fn run(self, _: &Context) -> u32 {
        self.0
    }
}

#[derive(Pool)]
#[pool(core = 1)]
struct Intake;

fn pools() -> Pools {
    Pools::builder().build().unwrap()
}

#[test]
fn a_shutdown_in_time_finishes_accepted_work_and_its_follow_ups() {
    let _watchdog = watchdog();
    for timeout in [HOUR, Duration::MAX] {
        let pools = pools();
        let (gate, _) = stall(pools.pool::<Intake>());
        let parent = pools.pool::<Intake>().submit_with(|cx| cx.submit(Upload(7))).unwrap();
        let report = thread::scope(|scope| {
            let shutdown = scope.spawn(|| pools.shutdown(timeout));
            eventually("it drains", || pools.pool::<Upload>().state() == RunState::Shutdown);
            assert_eq!(pools.submit(Upload(0)).unwrap_err().reason(), RejectReason::ShutDown);
            gate.open();
            shutdown.join().unwrap()
        });
        assert!(report.is_clean());
        assert_eq!(report.to_string(), "every task finished");
        assert!(pools.iter().all(|pool| pool.state() == RunState::Terminated));
        assert_eq!(parent.join().unwrap().unwrap().join().unwrap(), 7);
    }
}

#[test]
fn at_the_deadline_running_tasks_are_cancelled_and_the_rest_handed_back() {
    let (_watchdog, pools, started) = (watchdog(), pools(), Gate::new());
    let uploads = pools.pool::<Upload>();
    let running = uploads.with_label("sync").submit_with(sleeper(&started)).unwrap();
    started.await_arrivals(1);
    let timer = pools.executor().schedule(Upload(3), HOUR).unwrap();
    let queued = [1, 2].map(|n| pools.submit(Upload(n)).unwrap());
    uploads.with_label("flush").execute(|| ()).unwrap();
    uploads.schedule_at_fixed_rate(|| (), HOUR, HOUR).unwrap();

    let start = Instant::now();
    let mut report = pools.shutdown(BRIEF);
    assert!(start.elapsed() >= BRIEF && !report.is_clean());
    assert_eq!(
        report.to_string(),
        "work was left\n  upload: 1 running when cancelled (1 x sync), \
         3 queued (2 x executor::shutdown::Upload, 1 x flush), \
         1 scheduled (1 x executor::shutdown::Upload), 1 periodic, now ended"
    );
    assert_eq!(report.take::<Upload>(), [Upload(1), Upload(2), Upload(3)]);
    assert!(report.take::<Upload>().is_empty() && !report.is_clean());

    assert!(fate(running).unwrap());
    for handle in queued.into_iter().chain([timer]) {
        assert_matches!(fate(handle), Err(JoinError::ShutDown));
    }
    assert!(uploads.await_termination(HOUR));
    assert_eq!(balanced_stats(uploads).returned, 5);
}

#[test]
fn the_drop_that_follows_does_not_wait_again() {
    let (_watchdog, pools) = (watchdog(), pools());
    let (gate, stalled) = stall(pools.pool::<Intake>());
    assert!(!pools.shutdown(Duration::ZERO).is_clean());
    drop(pools);
    assert!(!stalled.is_finished());
    gate.open();
    fate(stalled).unwrap();
}

#[test]
fn a_task_that_outlives_the_deadline_has_its_follow_ups_refused() {
    let (_watchdog, pools, gate) = (watchdog(), pools(), Gate::new());
    let pass = gate.task();
    let late = pools.pool::<Intake>().submit_with(move |cx| {
        pass();
        [cx.submit(Upload(1)), Upload(2).submit()].map(|refused| refused.unwrap_err().reason())
    });
    gate.await_arrivals(1);
    drop(pools.shutdown(Duration::ZERO));
    drop(pools);
    gate.open();
    assert_eq!(fate(late.unwrap()).unwrap(), [RejectReason::ShutDown; 2]);
}

#[test]
fn idle_pools_are_clean_with_no_time_at_all_and_a_second_time() {
    let (_watchdog, pools) = (watchdog(), pools());
    fate(pools.submit(Upload(1)).unwrap()).unwrap();
    assert!(pools.shutdown(Duration::ZERO).is_clean() && pools.shutdown(HOUR).is_clean());
}

#[test]
fn an_unfired_timer_is_work_left_and_an_ended_series_is_not() {
    let (_watchdog, with_series, with_timer) = (watchdog(), pools(), pools());
    with_series.pool::<Intake>().schedule_with_fixed_delay(|| (), HOUR, HOUR).unwrap();
    let report = with_series.shutdown(HOUR);
    assert!(report.is_clean());
    assert_eq!(report.to_string(), "every task finished\n  intake: 1 periodic, now ended");

    with_timer.executor().schedule(Upload(1), HOUR).unwrap();
    let mut report = with_timer.shutdown(HOUR);
    assert!(!report.is_clean());
    assert_eq!(report.take::<Upload>(), [Upload(1)]);
}

#[test]
fn a_task_that_shuts_its_own_pools_down_does_not_wait_for_itself() {
    let (_watchdog, pools) = (watchdog(), pools());
    let intake = pools.pool::<Intake>().with_label("admin");
    let report = fate(intake.submit(move || pools.shutdown(HOUR)).unwrap()).unwrap();
    assert_eq!(report.to_string(), "work was left\n  intake: 1 running when cancelled (1 x admin)");
}

#[test]
fn a_report_stays_short_and_shows_labels_as_text() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, _) = stall(&pool);
    for n in 0..1_000 {
        pool.with_label(format!("\u{1b}[2J\n{n}")).execute(|| ()).unwrap();
    }
    let text = pool.shutdown_timeout(Duration::ZERO).to_string();
    gate.open();
    assert!(text.contains("1000 queued") && text.len() < 500, "{text}");
    assert!(text.lines().count() == 2 && !text.contains('\u{1b}'), "{text:?}");
}
