//! Scheduling timers an hour or two away, then cancelling them all.

use std::time::Duration;

use anyhow::Result;
use scheduled_thread_pool::{OnPoolDropBehavior, ScheduledThreadPool};

use crate::case::{Case, Side, Target};
use crate::jdk;
use crate::job::{Job, Payload, scramble};
use crate::method::{Method, repeat_for, time};
use crate::pools::Shape;
use crate::pools::ours::{self, Call};

const SHAPE: Shape = Shape::TWO_WORKERS;
const HOUR_MILLIS: u64 = 3_600_000;

pub(super) fn cases() -> Vec<Case> {
    [1_000, 20_000, 30_000, 1_000_000].map(case).into()
}

fn case(count: u64) -> Case {
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let start = || {
                let pool = ours::builder(SHAPE).build().unwrap();
                move |job: Job, delay| pool.schedule(move || job.run(), delay).unwrap()
            };
            sample(count, method, start, |handle| _ = handle.cancel())
        }),
        Side::Ours.enter("derived", move |method| {
            let start = || {
                let pools = ours::declared(SHAPE).unwrap();
                let executor = pools.executor::<Call<Job>>();
                move |job, delay| {
                    let _owner = &pools;
                    executor.schedule(Call(job), delay).unwrap()
                }
            };
            sample(count, method, start, |handle| _ = handle.cancel())
        }),
        Side::Rival.enter("scheduled-thread-pool", move |method| {
            let start = || {
                let pool = ScheduledThreadPool::builder()
                    .num_threads(SHAPE.core)
                    .on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled)
                    .build();
                move |job: Job, delay| pool.execute_after(delay, move || _ = job.run())
            };
            sample(count, method, start, |handle| handle.cancel())
        }),
        jdk::timers(SHAPE, count),
    ];
    let title = format!("schedule {count} timers, cancel them all");
    Case::new(format!("timers-{count}"), title, Target::Ratio(1.3), contenders)
}

/// Each repetition has a new pool from `start`, because some keep cancelled timers until they
/// are due. The jobs' ids are never issued, so one that ran would fail the tally.
fn sample<H, S: Fn(Job, Duration) -> H>(
    count: u64,
    method: Method,
    start: impl Fn() -> S,
    cancel: impl Fn(H),
) -> Result<f64> {
    let mut handles = Vec::new();
    Ok(method.warmed(|length| {
        let (mut elapsed, mut timers) = (Duration::ZERO, 0);
        repeat_for(length, || {
            let schedule = start();
            let delay = |id| Duration::from_millis(HOUR_MILLIS + scramble(id) % HOUR_MILLIS);
            let timer = |id| schedule(Job::trivial(id), delay(id));
            // A pool may start its timer thread only when first asked.
            cancel(timer(count));
            elapsed += time(|| {
                handles.extend((0..count).map(timer));
                handles.drain(..).for_each(&cancel);
            });
            timers += count;
        });
        elapsed.as_nanos() as f64 / timers as f64
    }))
}
