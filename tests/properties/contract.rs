//! What a pool must do, written with no thread, lock or clock.

mod admission;

use std::cmp::Reverse;

use pooltask::{Cancel, Grow, Reject, RejectReason};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub core: usize,
    pub max: usize,
    pub bound: Option<usize>,
    pub max_weight: Option<u64>,
    pub grow: Grow,
    pub reject: Reject,
    pub core_timeout: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Fifo,
    Priority,
}

/// How a task is submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Front {
    Submit,
    TrySubmit,
    Future,
}

/// What a task asks of its pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub priority: i32,
    pub key: Option<u8>,
    pub weight: u64,
}

/// Where a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    WaitingForRoom,
    /// Its future was dropped while it waited.
    Withdrawn,
    /// It waits for a thread, or for its key.
    Queued,
    Running,
    Completed {
        was_asked_to_stop: bool,
        has_failed: bool,
    },
    Panicked,
    Cancelled,
    Discarded,
    Expired,
    Returned,
    Refused(RejectReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Return,
    Fail,
    Panic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Running,
    /// It refuses work, and keeps its idle threads until the last task has ended.
    Draining,
    ShutDown,
}

#[derive(Clone, Debug)]
struct Task {
    stage: Stage,
    terms: Terms,
    is_asked_to_stop: bool,
}

/// A pool at rest. A task's number is its place in the order of submission.
#[derive(Clone, Debug)]
pub struct Contract {
    pub settings: Settings,
    pub threads: usize,
    order: Order,
    phase: Phase,
    tasks: Vec<Task>,
    /// The tasks that wait for a thread, in the order that they will run.
    queue: Vec<usize>,
    /// The tasks that wait for their keys, in the order of admission.
    held: Vec<usize>,
}

impl Contract {
    pub fn new(settings: Settings, order: Order) -> Self {
        let (tasks, queue, held) = Default::default();
        Self { settings, threads: 0, order, phase: Phase::Running, tasks, queue, held }
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.tasks.iter().map(|task| task.stage).collect()
    }

    pub fn all_at(&self, stage: Stage) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| self.tasks[task].stage == stage).collect()
    }

    /// The sum over the queued and running tasks.
    pub fn weight(&self) -> u64 {
        let holds = |task: &&Task| matches!(task.stage, Stage::Queued | Stage::Running);
        self.tasks.iter().filter(holds).map(|task| task.terms.weight).sum()
    }

    /// The next task of a running task's key, if the pool may choose to run that before the queue.
    pub fn may_go_on_to(&self, task: usize) -> Option<usize> {
        let has_choice = self.order == Order::Fifo
            && !self.queue.is_empty()
            && self.threads <= self.settings.max;
        let is_next = |&other: &usize| self.terms(other).key == self.terms(task).key;
        self.held.iter().copied().find(is_next).filter(|_| has_choice)
    }

    pub fn first_queued(&self) -> Option<usize> {
        self.queue.first().copied()
    }

    /// The worker goes on to `next`, if that is given.
    pub fn finish(&mut self, task: usize, ending: Ending, next: Option<usize>) {
        let was_asked_to_stop = self.tasks[task].is_asked_to_stop;
        let stage = match ending {
            Ending::Panic => Stage::Panicked,
            _ => Stage::Completed { was_asked_to_stop, has_failed: ending == Ending::Fail },
        };
        self.end(task, stage);
        if let Some(next) = next {
            self.queue.retain(|&other| other != next);
            self.queue.insert(0, next);
        }
        self.settle();
    }

    /// `None` for a task that has no handle.
    pub fn cancel(&mut self, number: usize) -> Option<Cancel> {
        let task = &mut self.tasks[number];
        match task.stage {
            Stage::WaitingForRoom => {
                task.stage = Stage::Withdrawn;
                None
            }
            Stage::Withdrawn | Stage::Refused(_) => None,
            Stage::Queued => {
                self.end(number, Stage::Cancelled);
                Some(Cancel::Removed)
            }
            Stage::Running => {
                task.is_asked_to_stop = true;
                Some(Cancel::Requested)
            }
            _ => Some(Cancel::TooLate),
        }
    }

    pub fn reconfigure(&mut self, settings: Settings) {
        self.settings = settings;
        self.settle();
    }

    pub fn expire_tasks(&mut self) {
        for task in self.all_at(Stage::WaitingForRoom) {
            self.tasks[task].stage = Stage::Expired;
        }
        self.empty_queue(Stage::Expired);
    }

    pub fn expire_threads(&mut self) {
        let kept = if self.settings.core_timeout { 0 } else { self.settings.core };
        self.threads = self.threads.min(kept).max(self.running());
    }

    pub fn drain(&mut self) {
        self.phase = self.phase.max(Phase::Draining);
        self.settle();
    }

    pub fn shutdown(&mut self) {
        self.phase = Phase::ShutDown;
        self.settle();
    }

    /// Returns the tasks that are handed back.
    pub fn shutdown_now(&mut self) -> Vec<usize> {
        self.tasks.iter_mut().for_each(|task| task.is_asked_to_stop = true);
        let returned = self.empty_queue(Stage::Returned);
        self.shutdown();
        returned
    }

    pub fn is_terminated(&self) -> bool {
        self.phase == Phase::ShutDown && self.threads == 0
    }

    fn running(&self) -> usize {
        self.all_at(Stage::Running).len()
    }

    /// The tasks that have a thread or wait for one.
    fn runnable(&self) -> usize {
        self.running() + self.queue.len()
    }

    fn places(&self) -> usize {
        self.runnable() + self.held.len()
    }

    fn terms(&self, task: usize) -> Terms {
        self.tasks[task].terms
    }

    fn enqueue(&mut self, task: usize) {
        self.tasks[task].stage = Stage::Queued;
        self.queue.push(task);
        self.queue.sort_by_key(|&task| Reverse(self.tasks[task].terms.priority));
    }

    /// Ends an admitted task. If it had its key's turn, the key's next task goes to the back of the queue.
    fn end(&mut self, task: usize, stage: Stage) {
        let (key, had_turn) = (self.terms(task).key, !self.held.contains(&task));
        self.tasks[task].stage = stage;
        self.queue.retain(|&other| other != task);
        self.held.retain(|&other| other != task);
        let next = self.held.iter().position(|&other| self.terms(other).key == key);
        if let Some(next) = next.filter(|_| had_turn) {
            let next = self.held.remove(next);
            self.enqueue(next);
        }
    }

    fn empty_queue(&mut self, fate: Stage) -> Vec<usize> {
        let tasks = Vec::from_iter(self.queue.drain(..).chain(self.held.drain(..)));
        tasks.iter().for_each(|&task| self.tasks[task].stage = fate);
        tasks
    }

    /// Free threads leave if they are past `max`, and the queue gets the threads that it calls for. Free threads then
    /// take tasks, and leave if the pool is shut down.
    fn settle(&mut self) {
        self.threads = self.threads.min(self.settings.max).max(self.running());
        while self.needs_thread(self.places(), self.runnable()) {
            self.threads += 1;
        }
        while self.running() < self.threads && !self.queue.is_empty() {
            self.tasks[self.queue.remove(0)].stage = Stage::Running;
        }
        if self.phase == Phase::Draining && self.running() == 0 {
            self.phase = Phase::ShutDown;
        }
        if self.phase == Phase::ShutDown {
            self.threads = self.running();
        }
    }
}
