//! A batch's input, turned into handles one at a time.

use std::borrow::Cow;
use std::iter::Fuse;
use std::task::Waker;
use std::time::Duration;

use pooltask_config::Reject;

use crate::pool::{Handle, Policy, PoolRef, Reply, Submission};
use crate::sync::Moment;
use crate::task::{Removal, Task};

/// The least default window. Small tasks need this many in flight to keep the workers fed.
const MIN_DEFAULT_WINDOW: usize = 64;

/// An input of unknown length is slow once one call of `next` has spent this long filling the window.
const SLOW_INPUT: Duration = Duration::from_millis(1);

pub(super) type Output<I> = <<I as Iterator>::Item as Task>::Output;

pub(super) struct Feed<I: Iterator> {
    pub(super) pool: PoolRef,
    tasks: Fuse<I>,
    /// Read from `tasks`, and still without a place.
    held: Option<Submission<'static, I::Item>>,
    window: Option<usize>,
    pub(super) deadline: Moment,
    run: Run,
}

/// The tasks that one call of `next` reads from the input.
#[derive(Default)]
struct Run {
    reads: usize,
    slow_after: Option<Moment>,
    is_slow: bool,
}

impl Run {
    /// Called before each read. It consults the clock ever less often, as that costs a tenth of a
    /// submit.
    fn is_slow(&mut self) -> bool {
        self.reads += 1;
        if !self.is_slow && self.reads.is_power_of_two() {
            let now = Moment::now();
            self.is_slow = now > *self.slow_after.get_or_insert(now + SLOW_INPUT);
        }
        self.is_slow
    }
}

impl<I: Iterator<Item: Task>> Feed<I> {
    pub(super) fn new(pool: &PoolRef, tasks: I, deadline: Moment) -> Self {
        Self {
            pool: pool.clone(),
            tasks: tasks.fuse(),
            held: None,
            window: None,
            deadline,
            run: Run::default(),
        }
    }

    pub(super) fn set_window(&mut self, window: usize) {
        self.window = Some(window.max(1));
    }

    /// The default follows the pool's `max` as that changes.
    pub(super) fn window(&self) -> usize {
        // Under a `queue_timeout`, a wide window would expire the tasks at its far end.
        let has_timeout = self.pool.engine().spec().queue_timeout().is_some();
        let least = if has_timeout { 0 } else { MIN_DEFAULT_WINDOW };
        self.window.unwrap_or_else(|| least.max(2 * self.threads()))
    }

    /// The most that the pool may have.
    pub(super) fn threads(&self) -> usize {
        self.pool.engine().spec().limits().max()
    }

    pub(super) fn begin_run(&mut self) {
        self.run = Run::default();
    }

    /// Submits the next task. `None` if there is none, or if the deadline or `has_result` comes
    /// before room does, or the input has been slow and `has_result`. If given a waker,
    /// `has_result` arranges for it to be woken.
    #[inline]
    pub(super) fn submit_next(
        &mut self,
        mut has_result: impl FnMut(Option<&Waker>) -> bool,
    ) -> Option<Handle<Output<I>>> {
        if self.deadline.has_passed() || (self.is_input_slow() && has_result(None)) {
            return None;
        }
        let held = match &mut self.held {
            Some(held) => held,
            None => match self.pool.send_at_once::<_, Handle<_>>(self.tasks.next()?) {
                Ok(handle) => return Some(handle.cancel_on_drop()),
                Err(task) => {
                    let policy = Policy::Fixed(Reject::Block);
                    let pool = Cow::Owned(self.pool.clone());
                    self.held.insert(Submission::new(pool, task, policy))
                }
            },
        };
        let result = held.block_unless::<Handle<_>>(self.deadline, &mut has_result)?;
        self.held = None;
        Some(result.map(Handle::cancel_on_drop).unwrap_or_else(|rejected| {
            Reply::<I::Item>::removed(Removal::Refused(rejected.reason()), &self.pool)
        }))
    }

    /// An input that promises another item, as a collection does, has no need to wait for it. So
    /// only the others are timed, and a preempted thread cannot make a collection look slow.
    fn is_input_slow(&mut self) -> bool {
        self.tasks.size_hint().0 == 0 && self.run.is_slow()
    }

    /// Drops the tasks that were never submitted, and returns how many they were.
    pub(super) fn drop_rest(&mut self) -> usize {
        usize::from(self.held.take().is_some()) + self.tasks.by_ref().count()
    }

    /// Bounds on how many results are to come.
    pub(super) fn size_hint(&self, in_flight: usize) -> (usize, Option<usize>) {
        let taken = in_flight + usize::from(self.held.is_some());
        let (least, most) = self.tasks.size_hint();
        (least.saturating_add(taken), most.and_then(|most| most.checked_add(taken)))
    }
}
