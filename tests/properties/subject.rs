//! A real pool whose tasks run until they are told to end, so that it comes to rest after each step.

use std::panic;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, ThreadId};

use pooltask::{Cancel, Context, Handle, JoinError, Rejected, Task, ThreadPool};
use test_support::Counter;

use crate::contract::{Ending, Front, Stage};

/// Returns whether it was asked to stop.
pub struct Puppet {
    pub number: usize,
    priority: i32,
    submitter: ThreadId,
    starts: Counter,
    cue: mpsc::Receiver<Ending>,
}

impl Task for Puppet {
    type Output = bool;

    fn run(self, cx: &Context) -> bool {
        self.starts.bump();
        if thread::current().id() != self.submitter && matches!(self.cue.recv(), Ok(Ending::Panic))
        {
            panic::resume_unwind(Box::new("as cued"));
        }
        cx.is_cancelled()
    }

    fn priority(&self) -> i32 {
        self.priority
    }
}

type Submitted = Result<Handle<bool>, Rejected<Puppet>>;

enum Link {
    Future(Pin<Box<dyn Future<Output = Submitted>>>),
    Handle(Handle<bool>),
    /// The handle has yielded its result.
    Resolved(Handle<bool>, Stage),
    Gone(Stage),
}

/// Counts the wake-ups since the last poll.
#[derive(Default)]
struct WakeUps(Counter);

impl Wake for WakeUps {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

struct Strings {
    link: Link,
    starts: Counter,
    cue: mpsc::Sender<Ending>,
    wake_ups: Arc<WakeUps>,
}

pub struct Subject {
    /// Dropped first, which ends the running tasks.
    tasks: Vec<Strings>,
    pub pool: ThreadPool,
}

impl Subject {
    pub fn new(pool: ThreadPool) -> Self {
        Self { tasks: Vec::new(), pool }
    }

    pub fn submit(&mut self, front: Front, priority: i32) {
        let (number, starts, (cue, cued)) = (self.tasks.len(), Counter::new(), mpsc::channel());
        let submitter = thread::current().id();
        let task = Puppet { number, priority, submitter, starts: starts.clone(), cue: cued };
        let executor = self.pool.executor();
        let link = match front {
            Front::Submit => Link::of(executor.submit(task), number),
            Front::TrySubmit => Link::of(executor.try_submit(task), number),
            Front::Future => Link::Future(Box::pin(executor.submit_async(task))),
        };
        self.tasks.push(Strings { link, starts, cue, wake_ups: Arc::default() });
        self.poll(number);
    }

    pub fn poll_if_woken(&mut self, number: usize) {
        if self.tasks[number].wake_ups.0.get() > 0 {
            self.poll(number);
        }
    }

    fn poll(&mut self, number: usize) {
        let Strings { link, wake_ups, .. } = &mut self.tasks[number];
        *wake_ups = Arc::default();
        let waker = Waker::from(Arc::clone(wake_ups));
        if let Link::Future(future) = link
            && let Poll::Ready(result) =
                future.as_mut().poll(&mut task::Context::from_waker(&waker))
        {
            *link = Link::of(result, number);
        }
    }

    pub fn finish(&self, number: usize, ending: Ending) {
        self.tasks[number].cue.send(ending).unwrap();
    }

    pub fn cancel(&mut self, number: usize) -> Option<Cancel> {
        let link = &mut self.tasks[number].link;
        match link {
            Link::Handle(handle) | Link::Resolved(handle, _) => return Some(handle.cancel()),
            Link::Future(_) => *link = Link::Gone(Stage::Withdrawn),
            Link::Gone(_) => {}
        }
        None
    }

    pub fn stages(&mut self) -> Vec<Stage> {
        self.tasks.iter_mut().map(Strings::stage).collect()
    }
}

impl Link {
    fn of(submitted: Submitted, number: usize) -> Self {
        submitted.map(Self::Handle).unwrap_or_else(|refused| {
            let reason = refused.reason();
            assert_eq!(refused.into_task().number, number);
            Self::Gone(Stage::Refused(reason))
        })
    }
}

impl Strings {
    fn stage(&mut self) -> Stage {
        let mut handle = match std::mem::replace(&mut self.link, Link::Gone(Stage::Withdrawn)) {
            Link::Handle(handle) if handle.is_finished() => handle,
            link => {
                self.link = link;
                return match self.link {
                    Link::Future(_) => Stage::WaitingForRoom,
                    Link::Handle(_) if self.starts.get() == 0 => Stage::Queued,
                    Link::Handle(_) => Stage::Running,
                    Link::Resolved(_, stage) | Link::Gone(stage) => stage,
                };
            }
        };
        let stage = match (futures_executor::block_on(&mut handle), self.starts.get()) {
            (Ok(was_asked_to_stop), 1) => Stage::Completed { was_asked_to_stop },
            (Err(JoinError::Panicked(_)), 1) => Stage::Panicked,
            (Err(JoinError::Cancelled), 0) => Stage::Cancelled,
            (Err(JoinError::Discarded), 0) => Stage::Discarded,
            (Err(JoinError::Expired), 0) => Stage::Expired,
            (Err(JoinError::ShutDown), 0) => Stage::Returned,
            (result, starts) => panic!("{result:?} after {starts} starts"),
        };
        self.link = Link::Resolved(handle, stage);
        stage
    }
}
