//! One interface over a pool's two fronts, so that a test covers task types and closures alike.

use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use pooltask::{
    Context, Executor, Handle, JoinError, NoneSucceeded, OrderKey, Periodic, PoolRef, RejectReason,
    RunError, Task, ThreadPoolBuilder,
};
use test_support::{balanced_stats, watchdog};

/// Runs `test` on a new pool for each front, and checks that every task was accounted for.
pub fn on_both_fronts(builder: ThreadPoolBuilder, test: impl Fn(&Front)) {
    let _watchdog = watchdog();
    for kind in [Kind::TaskTypes, Kind::Closures] {
        println!("with {kind:?}");
        let owner = builder.clone().build().unwrap();
        let front = Front { pool: owner.view(), kind };
        test(&front);
        drop(owner);
        let stats = balanced_stats(&front);
        assert_eq!(
            (stats.running, stats.queued, stats.scheduled, stats.other_panics),
            (0, 0, 0, 0)
        );
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    TaskTypes,
    Closures,
}

/// Its methods hide their namesakes on [`PoolRef`], and erase the task's type from their errors.
#[derive(Clone)]
pub struct Front {
    pool: PoolRef,
    kind: Kind,
}

/// A task type that does whatever a test needs.
pub struct Work<R> {
    body: Box<dyn FnOnce(&Context) -> R + Send>,
    priority: i32,
    key: Option<u32>,
    weight: u64,
}

impl<R> Work<R> {
    pub fn new(body: impl FnOnce(&Context) -> R + Send + 'static) -> Self {
        Self { body: Box::new(body), priority: 0, key: None, weight: 0 }
    }

    pub fn weighing(self, weight: u64) -> Self {
        Self { weight, ..self }
    }

    fn plain(body: impl Body<R>) -> Self {
        Self::new(|_| body())
    }
}

impl<R: Value> Task for Work<R> {
    type Output = R;

    fn run(self, cx: &Context) -> R {
        (self.body)(cx)
    }

    fn priority(&self) -> i32 {
        self.priority
    }

    fn order_key(&self) -> Option<OrderKey> {
        self.key.map(OrderKey::of)
    }

    fn weight(&self) -> u64 {
        self.weight
    }
}

#[derive(Clone)]
struct Chore(Arc<dyn Fn() + Send + Sync>);

impl Task for Chore {
    type Output = ();

    fn run(self, _: &Context) {
        (self.0)();
    }
}

pub trait Value: Send + 'static {}
impl<T: Send + 'static> Value for T {}

pub trait Body<R>: FnOnce() -> R + Value {}
impl<R, F: FnOnce() -> R + Value> Body<R> for F {}

#[derive(Debug)]
pub enum RunFailure {
    Rejected(RejectReason),
    Join(JoinError),
}

impl<T> From<RunError<T>> for RunFailure {
    fn from(error: RunError<T>) -> Self {
        match error {
            RunError::Rejected(rejected) => Self::Rejected(rejected.reason()),
            RunError::Join(error) => Self::Join(error),
        }
    }
}

pub type Submitted<R> = Result<Handle<R>, RejectReason>;
pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;
pub type Results<'a, R> = Box<dyn Iterator<Item = Result<R, JoinError>> + 'a>;

#[derive(Clone, Copy, Debug)]
pub enum Order {
    OfInput,
    OfCompletion,
}

pub const ORDERS: [Order; 2] = [Order::OfInput, Order::OfCompletion];

#[derive(Clone, Copy, Debug)]
pub enum Rhythm {
    FixedRate(Duration),
    FixedDelay(Duration),
}

pub fn rhythms(period: Duration) -> [Rhythm; 2] {
    [Rhythm::FixedRate(period), Rhythm::FixedDelay(period)]
}

/// Calls a method on an executor with the first arguments, or on the pool with the second, and
/// converts what it returns, whose type differs between the two.
macro_rules! either {
    ($front:ident.$method:ident $typed:tt or $closure:tt, $convert:expr) => {
        match $front.kind {
            Kind::TaskTypes => ($convert)($front.typed().$method $typed),
            Kind::Closures => ($convert)($front.pool.$method $closure),
        }
    };
}

fn reason<V, T>(result: Result<V, pooltask::Rejected<T>>) -> Result<V, RejectReason> {
    result.map_err(|rejected| rejected.reason())
}

fn pending_reason<V, T>(
    future: impl Future<Output = Result<V, pooltask::Rejected<T>>> + Value,
) -> Pending<Result<V, RejectReason>> {
    Box::pin(async { reason(future.await) })
}

fn pending_run<V, T>(
    future: impl Future<Output = Result<V, RunError<T>>> + Value,
) -> Pending<Result<V, RunFailure>> {
    Box::pin(async { Ok(future.await?) })
}

impl Front {
    fn typed<T: Task>(&self) -> Executor<T> {
        self.pool.executor()
    }

    pub fn execute(&self, body: impl Body<()>) -> Result<(), RejectReason> {
        either!(self.execute(Work::plain(body)) or (body), reason)
    }

    pub fn submit<R: Value>(&self, body: impl Body<R>) -> Submitted<R> {
        either!(self.submit(Work::plain(body)) or (body), reason)
    }

    pub fn try_submit<R: Value>(&self, body: impl Body<R>) -> Submitted<R> {
        either!(self.try_submit(Work::plain(body)) or (body), reason)
    }

    pub fn submit_with<R: Value>(&self, body: impl FnOnce(&Context) -> R + Value) -> Submitted<R> {
        match self.kind {
            Kind::TaskTypes => reason(self.typed().submit(Work::new(body))),
            Kind::Closures => reason(self.pool.submit_with(body)),
        }
    }

    pub fn submit_at<R: Value>(&self, priority: i32, body: impl Body<R>) -> Submitted<R> {
        match self.kind {
            Kind::TaskTypes => reason(self.typed().submit(Work { priority, ..Work::plain(body) })),
            Kind::Closures => reason(self.pool.with_priority(priority).submit(body)),
        }
    }

    pub fn submit_keyed<R: Value>(&self, key: u32, body: impl Body<R>) -> Submitted<R> {
        match self.kind {
            Kind::TaskTypes => {
                reason(self.typed().submit(Work { key: Some(key), ..Work::plain(body) }))
            }
            Kind::Closures => reason(self.pool.with_order_key(key).submit(body)),
        }
    }

    pub fn submit_weighing<R: Value>(&self, weight: u64, body: impl Body<R>) -> Submitted<R> {
        match self.kind {
            Kind::TaskTypes => reason(self.typed().submit(Work::plain(body).weighing(weight))),
            Kind::Closures => reason(self.pool.with_weight(weight).submit(body)),
        }
    }

    /// The same front on another view of the pool.
    pub fn through(&self, view: PoolRef) -> Self {
        Self { pool: view, kind: self.kind }
    }

    pub fn submit_async<R: Value>(&self, body: impl Body<R>) -> Pending<Submitted<R>> {
        either!(self.submit_async(Work::plain(body)) or (body), pending_reason)
    }

    pub fn run<R: Value>(&self, body: impl Body<R>) -> Pending<Result<R, RunFailure>> {
        either!(self.run(Work::plain(body)) or (body), pending_run)
    }

    pub fn run_with<R: Value>(
        &self,
        body: impl FnOnce(&Context) -> R + Value,
    ) -> Pending<Result<R, RunFailure>> {
        match self.kind {
            Kind::TaskTypes => pending_run(self.typed().run(Work::new(body))),
            Kind::Closures => pending_run(self.pool.run_with(body)),
        }
    }

    /// `map` or `map_unordered`.
    pub fn stream<'a, R: Value>(
        &self,
        order: Order,
        window: usize,
        bodies: impl Iterator<Item: Body<R>> + 'a,
    ) -> Results<'a, R> {
        match (self.kind, order) {
            (Kind::TaskTypes, Order::OfInput) => {
                Box::new(self.typed().map(bodies.map(Work::plain)).window(window))
            }
            (Kind::TaskTypes, Order::OfCompletion) => {
                Box::new(self.typed().map_unordered(bodies.map(Work::plain)).window(window))
            }
            (Kind::Closures, Order::OfInput) => {
                Box::new(self.pool.map(bodies, |body| body()).window(window))
            }
            (Kind::Closures, Order::OfCompletion) => {
                Box::new(self.pool.map_unordered(bodies, |body| body()).window(window))
            }
        }
    }

    pub fn invoke_all<R: Value>(
        &self,
        bodies: impl Iterator<Item: Body<R>>,
        timeout: Option<Duration>,
    ) -> Vec<Result<R, JoinError>> {
        match (self.kind, timeout) {
            (Kind::TaskTypes, None) => self.typed().invoke_all(bodies.map(Work::plain)),
            (Kind::TaskTypes, Some(timeout)) => {
                self.typed().invoke_all_timeout(bodies.map(Work::plain), timeout)
            }
            (Kind::Closures, None) => self.pool.invoke_all(bodies),
            (Kind::Closures, Some(timeout)) => self.pool.invoke_all_timeout(bodies, timeout),
        }
    }

    pub fn invoke_any<V: Value, E: Value>(
        &self,
        bodies: impl Iterator<Item: Body<Result<V, E>>>,
        timeout: Option<Duration>,
    ) -> Result<V, NoneSucceeded<E>> {
        match (self.kind, timeout) {
            (Kind::TaskTypes, None) => self.typed().invoke_any(bodies.map(Work::plain)),
            (Kind::TaskTypes, Some(timeout)) => {
                self.typed().invoke_any_timeout(bodies.map(Work::plain), timeout)
            }
            (Kind::Closures, None) => self.pool.invoke_any(bodies),
            (Kind::Closures, Some(timeout)) => self.pool.invoke_any_timeout(bodies, timeout),
        }
    }

    pub fn schedule<R: Value>(&self, body: impl Body<R>, delay: Duration) -> Submitted<R> {
        either!(self.schedule(Work::plain(body), delay) or (body, delay), reason)
    }

    pub fn repeat(
        &self,
        body: impl Fn() + Value + Sync,
        first: Duration,
        rhythm: Rhythm,
    ) -> Result<Periodic, RejectReason> {
        match rhythm {
            Rhythm::FixedRate(period) => either!(
                self.schedule_at_fixed_rate(Chore(Arc::new(body)), first, period)
                    or (body, first, period),
                reason
            ),
            Rhythm::FixedDelay(delay) => either!(
                self.schedule_with_fixed_delay(Chore(Arc::new(body)), first, delay)
                    or (body, first, delay),
                reason
            ),
        }
    }
}

impl Deref for Front {
    type Target = PoolRef;

    fn deref(&self) -> &PoolRef {
        &self.pool
    }
}
