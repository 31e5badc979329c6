//! A real pool whose tasks run until they are told to end, so that it comes to rest after each step.

use std::panic;
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, ThreadId};

use pooltask::{
    Cancel, Context, Handle, Hooks, JoinError, OrderKey, PoolRef, Rejected, Task, ThreadPool,
    ThreadPoolBuilder,
};
use test_support::{Counter, eventually};

use crate::contract::{Ending, Front, Stage, Terms};

/// Returns the stage that it ends in.
pub struct Puppet {
    pub number: usize,
    terms: Terms,
    submitter: ThreadId,
    starts: Counter,
    cue: mpsc::Receiver<Ending>,
}

impl Task for Puppet {
    type Output = Stage;

    fn run(self, cx: &Context) -> Stage {
        self.starts.bump();
        let is_on_worker = thread::current().id() != self.submitter;
        let ending = is_on_worker.then(|| self.cue.recv().ok()).flatten();
        if ending == Some(Ending::Panic) {
            panic::resume_unwind(Box::new("as cued"));
        }
        let has_failed = ending == Some(Ending::Fail);
        Stage::Completed { was_asked_to_stop: cx.is_cancelled(), has_failed }
    }

    fn priority(&self) -> i32 {
        self.terms.priority
    }

    fn order_key(&self) -> Option<OrderKey> {
        self.terms.key.map(OrderKey::of)
    }

    fn weight(&self) -> u64 {
        self.terms.weight
    }

    fn is_failure(output: &Stage) -> bool {
        matches!(output, Stage::Completed { has_failed: true, .. })
    }
}

type Submitted = Result<Handle<Stage>, Rejected<Puppet>>;

enum Link {
    Future(Pin<Box<dyn Future<Output = Submitted>>>),
    Handle(Handle<Stage>),
    /// The handle has yielded its result.
    Resolved(Handle<Stage>, Stage),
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
    pub pool: PoolRef,
    /// `None` once it drains in the background.
    pub owner: Option<ThreadPool>,
    dropped: Arc<Mutex<Vec<(usize, Stage)>>>,
}

impl Subject {
    pub fn new(builder: ThreadPoolBuilder) -> Self {
        let dropped = Arc::<Mutex<Vec<_>>>::default();
        let log = Arc::clone(&dropped);
        let hooks = Hooks::new().on_dropped(move |_, reason, mut tasks| {
            let entry = |task: Puppet| (task.number, unstarted_stage(reason));
            log.lock().unwrap().extend(tasks.take().into_iter().map(entry));
        });
        let owner = builder.hooks(hooks).build().unwrap();
        Self { tasks: Vec::new(), pool: owner.view(), owner: Some(owner), dropped }
    }

    /// The tasks that have reached `on_dropped`, by number, and why.
    pub fn dropped(&self) -> Vec<(usize, Stage)> {
        let mut dropped = self.dropped.lock().unwrap().clone();
        dropped.sort_by_key(|&(number, _)| number);
        dropped
    }

    pub fn submit(&mut self, front: Front, terms: Terms) {
        let (number, starts, (cue, cued)) = (self.tasks.len(), Counter::new(), mpsc::channel());
        let submitter = thread::current().id();
        let task = Puppet { number, terms, submitter, starts: starts.clone(), cue: cued };
        let executor = self.pool.executor();
        let link = match front {
            Front::Submit => Link::of(executor.submit(task), number),
            Front::TrySubmit => Link::of(executor.try_submit(task), number),
            Front::Future => Link::Future(Box::pin(executor.submit_async(task))),
        };
        self.tasks.push(Strings { link, starts, cue, wake_ups: Arc::default() });
        self.poll(number);
    }

    pub fn is_woken(&self, number: usize) -> bool {
        self.tasks[number].wake_ups.0.get() > 0
    }

    pub fn poll_when_woken(&mut self, number: usize, story: &str) {
        eventually(story, || self.is_woken(number));
        self.poll(number);
    }

    pub fn poll(&mut self, number: usize) {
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

fn unstarted_stage(error: &JoinError) -> Stage {
    match error {
        JoinError::Cancelled => Stage::Cancelled,
        JoinError::Discarded => Stage::Discarded,
        JoinError::Expired => Stage::Expired,
        JoinError::ShutDown => Stage::Returned,
        _ => panic!("{error:?} for a task that never started"),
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
            (Ok(stage), 1) => stage,
            (Err(JoinError::Panicked(_)), 1) => Stage::Panicked,
            (Err(error), 0) => unstarted_stage(&error),
            (result, starts) => panic!("{result:?} after {starts} starts"),
        };
        self.link = Link::Resolved(handle, stage);
        stage
    }
}
