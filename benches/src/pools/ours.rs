//! pooltask, through closures and through derived tasks.

use anyhow::Result;
use pooltask::{Context, Executor, Handle, PoolTask, Pools, Task, ThreadPool, ThreadPoolBuilder};

use super::{Pool, Queue, Shape, WhenFull};
use crate::job::{Job, Payload};

/// Every key that is not here keeps its default.
fn settings(shape: Shape) -> Vec<(&'static str, String)> {
    let mut settings = vec![("core", shape.core.to_string()), ("max", shape.max.to_string())];
    match shape.queue {
        Queue::Unbounded => settings.push(("queue", "unbounded".into())),
        Queue::Priority => settings.push(("queue", "priority(unbounded)".into())),
        Queue::Bounded(bound, when_full) => {
            let policy = match when_full {
                WhenFull::Block => "block",
                WhenFull::CallerRuns => "caller_runs",
            };
            settings.extend([("queue", format!("bounded({bound})")), ("reject", policy.into())]);
        }
    }
    settings.extend(shape.timing.then(|| ("timing", "true".into())));
    settings
}

pub(crate) fn builder(shape: Shape) -> ThreadPoolBuilder {
    let builder = ThreadPool::builder("bench");
    settings(shape).into_iter().fold(builder, |builder, (key, text)| builder.set(key, text))
}

/// The pools in which [`Bench`] has this shape.
pub(crate) fn declared(shape: Shape) -> Result<Pools> {
    let settings = settings(shape);
    let builder =
        settings.iter().fold(Pools::builder(), |b, (key, text)| b.set("bench", key, text));
    Ok(builder.build()?)
}

/// It names a queue, so that it grows in the same order as a pool from [`builder`].
#[derive(pooltask::Pool)]
#[pool(queue = "unbounded")]
pub(crate) struct Bench;

/// A task with no result.
#[derive(PoolTask)]
#[pool(on = Bench)]
struct Fire<W: Payload>(W);

impl<W: Payload> Task for Fire<W> {
    type Output = ();

    fn run(self, _: &Context) {
        self.0.run();
    }
}

/// A task with a result.
#[derive(PoolTask)]
#[pool(on = Bench)]
pub(crate) struct Call<W: Payload>(pub(crate) W);

impl<W: Payload> Task for Call<W> {
    type Output = u64;

    fn run(self, _: &Context) -> u64 {
        self.0.run()
    }
}

/// [`Fire`], written as a function.
#[pooltask::task(on = Bench)]
fn fire_function<W: Payload>(payload: W) {
    payload.run();
}

/// [`Call`], written as a function.
#[pooltask::task(on = Bench)]
fn call_function<W: Payload>(payload: W) -> u64 {
    payload.run()
}

pub(crate) struct Closures(ThreadPool);

impl Closures {
    pub(crate) fn start(shape: Shape) -> Result<Self> {
        Self::build(builder(shape))
    }

    pub(crate) fn build(builder: ThreadPoolBuilder) -> Result<Self> {
        Ok(Self(builder.build()?))
    }
}

impl Pool for Closures {
    type Handle = Handle<u64>;

    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync {
        |job| {
            let payload = W::from(job);
            self.0.execute(move || _ = payload.run()).unwrap();
        }
    }

    fn submit(&self, job: Job) -> Self::Handle {
        self.0.submit(move || job.run()).unwrap()
    }

    fn join(&self, handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}

pub(crate) struct Derived {
    call: Executor<Call<Job>>,
    pools: Pools,
}

impl Derived {
    pub(crate) fn start(shape: Shape) -> Result<Self> {
        declared(shape).map(Self::of)
    }

    pub(crate) fn of(pools: Pools) -> Self {
        Self { call: pools.executor(), pools }
    }

    pub(crate) fn pools(&self) -> &Pools {
        &self.pools
    }
}

impl Pool for Derived {
    type Handle = Handle<u64>;

    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync {
        let executor = self.pools.executor::<Fire<W>>();
        move |job| executor.execute(Fire(job.into())).unwrap()
    }

    fn submit(&self, job: Job) -> Self::Handle {
        self.call.submit(Call(job)).unwrap()
    }

    fn join(&self, handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}

/// [`Derived`], with the tasks that `#[task]` makes.
pub(crate) struct Functions {
    call: Executor<CallFunction<Job>>,
    pools: Pools,
}

impl Functions {
    pub(crate) fn start(shape: Shape) -> Result<Self> {
        let pools = declared(shape)?;
        Ok(Self { call: pools.executor(), pools })
    }
}

impl Pool for Functions {
    type Handle = Handle<u64>;

    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync {
        let executor = self.pools.executor::<FireFunction<W>>();
        move |job| executor.execute(fire_function(job.into())).unwrap()
    }

    fn submit(&self, job: Job) -> Self::Handle {
        self.call.submit(call_function(job)).unwrap()
    }

    fn join(&self, handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}

/// Tasks that find their own pool, among those installed or entered.
pub(crate) struct Ambient;

impl Pool for Ambient {
    type Handle = Handle<u64>;

    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync {
        |job| Fire(W::from(job)).execute().unwrap()
    }

    fn submit(&self, job: Job) -> Self::Handle {
        Call(job).submit().unwrap()
    }

    fn join(&self, handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}
