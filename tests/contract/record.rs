//! What happened in one scene, as its tasks, its submitter and the pool's hooks saw it.

use std::fmt;
use std::sync::{Arc, Mutex};

use pooltask::{JoinError, RejectReason, Stats};

/// A place in the order of a scene's events. It is not a time of day.
pub type Step = u32;
/// The step of an event that has not happened.
pub const NEVER: Step = Step::MAX;

/// How a task ended, or why it never began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Completed,
    Panicked,
    Refused(RejectReason),
    Discarded,
    Expired,
    ShutDown,
    /// An error that no scene gives cause for, or another task's output.
    Unexpected,
}

impl From<&JoinError> for Fate {
    fn from(error: &JoinError) -> Self {
        match error {
            JoinError::Panicked(_) => Self::Panicked,
            JoinError::Discarded => Self::Discarded,
            JoinError::Expired => Self::Expired,
            JoinError::ShutDown => Self::ShutDown,
            other => {
                println!("unexpected: {other:?}");
                Self::Unexpected
            }
        }
    }
}

/// Who was given a task that did not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// In the error of its submit.
    Submitter,
    /// `on_dropped`, with this reason.
    Hook(Fate),
    /// Whoever shut the pool down.
    Report,
}

/// Where a task ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// A worker that was free.
    Worker,
    /// The submitter, before its submit returned.
    Caller,
    /// The submitter, as it waited for results.
    Joiner,
    /// Any other thread, such as the timers'.
    Stranger,
}

/// One task's events. Each step errs on a known side of the pool's own view of the task.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    /// Before the pool sees the task.
    pub offered: Step,
    /// After its submit has succeeded. A `run` future and a batch that pulls never say so.
    pub accepted: Step,
    pub started: Step,
    /// Before the pool frees its place, its weight and its key.
    pub ended: Step,
    pub dropped: Step,
    pub drops: usize,
    pub runner: Option<Runner>,
    pub recipient: Option<Recipient>,
    /// What its submit, its handle or its batch said.
    pub told: Option<Fate>,
}

impl Life {
    pub const UNBORN: Self = Self {
        offered: NEVER,
        accepted: NEVER,
        started: NEVER,
        ended: NEVER,
        dropped: NEVER,
        drops: 0,
        runner: None,
        recipient: None,
        told: None,
    };

    /// Whether the task's submit has returned.
    pub fn is_answered(&self) -> bool {
        self.accepted != NEVER || self.told.is_some()
    }

    pub fn has_started(&self) -> bool {
        self.started != NEVER
    }

    /// Whether the task waits for nothing any more.
    pub fn has_started_or_gone(&self) -> bool {
        self.has_started() || self.drops > 0
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The last step that was taken.
    pub now: Step,
    /// The scene's tasks, and then the one that comes once the pool has closed.
    pub lives: Vec<Life>,
    /// How many of the tasks that occupy a thread from the start are running: the submitter's, and the load.
    pub occupants: usize,
    pub occupants_ended: Vec<Step>,
    pub has_submitter_returned: bool,
    pub threads: usize,
    pub most_threads: usize,
    /// The broadcast's copies that have run.
    pub copies_run: usize,
    /// What the handle of each copy said.
    pub copies: Vec<Fate>,
    /// The step at which each retry ran, with the task that left it.
    pub retries_run: Vec<(usize, Step)>,
    /// What became of each retry that was asked for.
    pub retries: Vec<Fate>,
    /// What `is_saturated` said once the pool was as full as it would get.
    pub was_saturated: bool,
    /// Before a limit is eased, and before the call that ends the scene.
    pub ending_began: Step,
    /// After the wait for idleness or for termination has returned.
    pub ending_finished: Step,
    /// The first thing that the scene waited for in vain.
    pub stall: Option<&'static str>,
    /// The pool's figures once it has terminated.
    pub stats: Stats,
}

impl Record {
    /// The tasks that were offered, with their numbers. A batch may leave some of its input unread.
    pub fn offered(&self) -> impl Iterator<Item = (usize, &Life)> + Clone {
        self.lives.iter().enumerate().filter(|(_, life)| life.offered != NEVER)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest = Self { lives: Vec::new(), ..self.clone() };
        let lives = self.offered().map(|(task, life)| format!("task {task}: {life:?}\n"));
        let text = format!("{}{rest:?}", String::from_iter(lives));
        f.write_str(&text.replace(&NEVER.to_string(), "never"))
    }
}

/// A record that a scene's threads share.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<Record>>);

impl Recorder {
    pub fn new(tasks: usize) -> Self {
        let record = Record { lives: vec![Life::UNBORN; tasks], ..Record::default() };
        Self(Arc::new(Mutex::new(record)))
    }

    /// Records one event, at the step `Record::now`.
    pub fn note(&self, event: impl FnOnce(&mut Record)) {
        let mut record = self.0.lock().unwrap();
        record.now += 1;
        event(&mut record);
    }

    /// Records one event of `task`.
    pub fn note_of(&self, task: usize, event: impl FnOnce(&mut Life, Step)) {
        self.note(|record| event(&mut record.lives[task], record.now));
    }

    pub fn read<R>(&self, read: impl FnOnce(&Record) -> R) -> R {
        read(&self.0.lock().unwrap())
    }
}
