//! How far a shutdown passes its deadline, for each task that it has to hand back.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pooltask::{Queue, ThreadPool};

use crate::case::{Case, Side, Target};

const TASKS: usize = 1_000_000;
const HOUR: Duration = Duration::from_secs(3600);

/// Leaves [`TASKS`] tasks waiting in a pool. It may block until the shutdown.
type Fill = fn(&ThreadPool);

pub(super) fn cases() -> Vec<Case> {
    #[rustfmt::skip]
    let rows: [(_, _, Fill); 5] = [
        ("handles", "tasks with handles", |pool| each(|_| _ = pool.submit(|| ()))),
        ("timers", "timers", |pool| each(|_| _ = pool.schedule(|| (), HOUR))),
        ("items", "items of `invoke_all`", |pool| _ = pool.invoke_all((0..TASKS).map(|_| || ()))),
        ("lanes", "tasks of 100 keys", |pool| each(|n| _ = pool.with_order_key(n % 100).execute(|| ()))),
        ("keys", "tasks of a key each", |pool| each(|n| _ = pool.with_order_key(n).execute(|| ()))),
    ];
    let cases = rows.map(|(name, title, fill)| {
        let contenders = vec![
            Side::Ours.enter("closure", move |_| sample(fill)),
            Side::Rival.enter("plain", |_| sample(|pool| each(|_| _ = pool.execute(|| ())))),
        ];
        let (name, title) = (format!("shutdown-{name}"), format!("hand back a million {title}"));
        Case::new(name, title, Target::Stated, contenders)
    });
    cases.into()
}

fn each(submit: impl FnMut(usize)) {
    (0..TASKS).for_each(submit);
}

fn sample(fill: Fill) -> Result<f64> {
    static STALL: Barrier = Barrier::new(2);
    let pool = ThreadPool::builder("bench").core(1).max(1).queue(Queue::Unbounded).build()?;
    pool.execute(|| _ = STALL.wait())?;
    let elapsed = thread::scope(|scope| {
        scope.spawn(|| fill(&pool));
        while pool.stats().submitted <= TASKS as u64 {
            thread::sleep(Duration::from_millis(10));
        }
        let start = Instant::now();
        let _report = pool.shutdown_timeout(Duration::ZERO);
        let elapsed = start.elapsed();
        STALL.wait();
        elapsed
    });
    ensure!(pool.stats().returned == TASKS as u64, "not every task was handed back");
    Ok(elapsed.as_nanos() as f64 / TASKS as f64)
}
