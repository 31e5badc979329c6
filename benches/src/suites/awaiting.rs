//! Async tasks on one tokio thread, each awaiting one blocking task after another.

use anyhow::Result;
use tokio::task::{JoinSet, spawn_blocking};

use crate::case::{Case, Contender, Side, Target};
use crate::job::{Job, Payload};
use crate::method::Method;
use crate::pools::ours::{self, Call};
use crate::pools::{Channel, Shape, Spawner, tokio_runtime};
use crate::tally;

const SHAPE: Shape = Shape::TWO_WORKERS;

pub(super) fn cases() -> Vec<Case> {
    vec![
        case(1, 200, 1.0),
        case(500, 40, 1.5),
        case(1_000, 20, 1.5),
        direct(1, 200),
        direct(500, 40),
    ]
}

/// Each caller makes enough `calls` that starting it costs little.
fn case(callers: u64, calls: u64, ratio: f64) -> Case {
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = &*Box::leak(Box::new(ours::builder(SHAPE).build()?));
            let run = move |job: Job| async move { pool.run(move || job.run()).await.unwrap() };
            sample(callers, calls, method, run)
        }),
        through_executor(Side::Ours, "derived", callers, calls),
        Side::Rival.enter("tokio", move |method| {
            let run = |job: Job| async { spawn_blocking(move || job.run()).await.unwrap() };
            sample(callers, calls, method, run)
        }),
        with_oneshot::<rayon::ThreadPool>("rayon", callers, calls),
        with_oneshot::<futures_executor::ThreadPool>("futures", callers, calls),
        with_oneshot::<Channel>("crossbeam", callers, calls),
    ];
    let title = format!("`run(..).await`, {callers} in flight");
    Case::new(format!("await-{callers}"), title, Target::Ratio(ratio), contenders)
}

/// What `task.await` adds to `run`: finding the installed pools, and boxing the future.
fn direct(callers: u64, calls: u64) -> Case {
    let contenders = vec![
        Side::Ours.enter("await", move |method| {
            let _installed = ours::declared(SHAPE)?.install();
            sample(callers, calls, method, |job| async move { Call(job).await.unwrap() })
        }),
        through_executor(Side::Rival, "run", callers, calls),
    ];
    let title = format!("`task.await` against `run`, {callers} in flight");
    Case::new(format!("task-await-{callers}"), title, Target::Stated, contenders)
}

fn through_executor(side: Side, name: &'static str, callers: u64, calls: u64) -> Contender {
    side.enter(name, move |method| {
        let pools = ours::declared(SHAPE)?;
        let executor = &*Box::leak(Box::new(pools.executor::<Call<Job>>()));
        let run = move |job| async move { executor.run(Call(job)).await.unwrap() };
        sample(callers, calls, method, run)
    })
}

/// A pool that has no future of its own, and sends each result through a channel.
fn with_oneshot<S: Spawner>(name: &'static str, callers: u64, calls: u64) -> Contender {
    Side::Rival.enter(name, move |method| {
        let pool = &*Box::leak(Box::new(S::start(SHAPE)?));
        let run = move |job: Job| async move {
            let (sender, receiver) = oneshot_async::channel();
            pool.spawn(move || _ = sender.send(job.run()));
            receiver.await.unwrap()
        };
        sample(callers, calls, method, run)
    })
}

fn sample<F: Future<Output = u64> + Send>(
    callers: u64,
    calls: u64,
    method: Method,
    run: impl Fn(Job) -> F + Copy + Send + 'static,
) -> Result<f64> {
    let runtime = tokio_runtime(SHAPE)?;
    let caller = |_| async move {
        for id in tally::issue(calls) {
            assert_eq!(run(Job::trivial(id)).await, id);
        }
    };
    Ok(method.per_task(&mut || {
        runtime
            .block_on(async { (0..callers).map(caller).collect::<JoinSet<_>>().join_all().await });
    }))
}
