//! What a pool must do, written with no thread, lock or clock.

use std::cmp::Reverse;

use pooltask::{Cancel, Grow, Reject, RejectReason};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub core: usize,
    pub max: usize,
    pub bound: Option<usize>,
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

/// Where a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    WaitingForRoom,
    /// Its future was dropped while it waited.
    Withdrawn,
    Queued,
    Running,
    Completed {
        was_asked_to_stop: bool,
    },
    Panicked,
    Cancelled,
    Discarded,
    Expired,
    Returned,
    Refused(RejectReason),
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Return,
    Panic,
}

#[derive(Debug)]
struct Task {
    stage: Stage,
    priority: i32,
    is_asked_to_stop: bool,
}

/// A pool at rest. A task's number is its place in the order of submission.
#[derive(Debug)]
pub struct Contract {
    pub settings: Settings,
    pub threads: usize,
    order: Order,
    is_shut_down: bool,
    tasks: Vec<Task>,
    /// In the order that they will run.
    queue: Vec<usize>,
}

impl Contract {
    pub fn new(settings: Settings, order: Order) -> Self {
        Self { settings, threads: 0, order, is_shut_down: false, tasks: vec![], queue: vec![] }
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.tasks.iter().map(|task| task.stage).collect()
    }

    pub fn all_at(&self, stage: Stage) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| self.tasks[task].stage == stage).collect()
    }

    pub fn submit(&mut self, front: Front, priority: i32) {
        let priority = if self.order == Order::Priority { priority } else { 0 };
        self.tasks.push(Task { stage: Stage::WaitingForRoom, priority, is_asked_to_stop: false });
        self.offer(self.tasks.len() - 1, front);
    }

    /// Returns where the task is afterwards.
    pub fn offer(&mut self, task: usize, front: Front) -> Stage {
        let unfinished = self.running() + self.queue.len();
        self.tasks[task].stage = if self.is_shut_down {
            Stage::Refused(RejectReason::ShutDown)
        } else if self.wants_thread(unfinished) {
            self.threads += 1;
            Stage::Running
        } else if self.has_room(unfinished) {
            self.enqueue(task)
        } else {
            match (front, self.settings.reject) {
                (Front::TrySubmit, _) | (_, Reject::Abort) => {
                    Stage::Refused(RejectReason::Saturated)
                }
                (_, Reject::Discard) => Stage::Discarded,
                (_, Reject::DiscardOldest) => self.evict_for(task),
                (Front::Submit, Reject::CallerRuns) => {
                    Stage::Completed { was_asked_to_stop: false }
                }
                _ => Stage::WaitingForRoom,
            }
        };
        self.settle();
        self.tasks[task].stage
    }

    pub fn finish(&mut self, task: usize, ending: Ending) {
        let task = &mut self.tasks[task];
        task.stage = match ending {
            Ending::Return => Stage::Completed { was_asked_to_stop: task.is_asked_to_stop },
            Ending::Panic => Stage::Panicked,
        };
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
                task.stage = Stage::Cancelled;
                self.queue.retain(|&queued| queued != number);
                Some(Cancel::Removed)
            }
            Stage::Running => {
                task.is_asked_to_stop = true;
                Some(Cancel::Requested)
            }
            _ => Some(Cancel::TooLate),
        }
    }

    /// Queued tasks get the threads that they would have started under the new settings.
    pub fn reconfigure(&mut self, settings: Settings) {
        self.settings = settings;
        while !self.queue.is_empty() && self.wants_thread(self.running() + self.queue.len() - 1) {
            self.threads += 1;
            self.settle();
        }
        self.settle();
    }

    pub fn expire_tasks(&mut self) {
        self.empty_queue(Stage::Expired);
    }

    pub fn expire_threads(&mut self) {
        let kept = if self.settings.core_timeout { 0 } else { self.settings.core };
        self.threads = self.threads.min(kept).max(self.running());
    }

    pub fn shutdown(&mut self) {
        self.is_shut_down = true;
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
        self.is_shut_down && self.threads == 0
    }

    fn running(&self) -> usize {
        self.all_at(Stage::Running).len()
    }

    fn has_room(&self, unfinished: usize) -> bool {
        self.settings.bound.is_none_or(|bound| unfinished < self.threads + bound)
    }

    fn wants_thread(&self, unfinished: usize) -> bool {
        let Settings { core, max, grow, .. } = self.settings;
        let is_pressed = match grow {
            Grow::Eager => unfinished >= self.threads,
            Grow::QueueFirst => !self.has_room(unfinished),
        };
        self.threads < core.max(1) || (is_pressed && self.threads < max)
    }

    fn enqueue(&mut self, task: usize) -> Stage {
        self.queue.push(task);
        self.queue.sort_by_key(|&task| Reverse(self.tasks[task].priority));
        Stage::Queued
    }

    fn evict_for(&mut self, newcomer: usize) -> Stage {
        let priority = |&task: &usize| self.tasks[task].priority;
        match self.queue.iter().copied().min_by_key(priority) {
            Some(victim) if priority(&victim) <= priority(&newcomer) => {
                self.queue.retain(|&task| task != victim);
                self.tasks[victim].stage = Stage::Discarded;
                self.enqueue(newcomer)
            }
            _ => Stage::Discarded,
        }
    }

    fn empty_queue(&mut self, fate: Stage) -> Vec<usize> {
        self.queue.iter().for_each(|&task| self.tasks[task].stage = fate);
        std::mem::take(&mut self.queue)
    }

    /// Free threads leave if they are past `max`, take tasks, and leave if the pool is shut down.
    fn settle(&mut self) {
        self.threads = self.threads.min(self.settings.max).max(self.running());
        while self.running() < self.threads && !self.queue.is_empty() {
            self.tasks[self.queue.remove(0)].stage = Stage::Running;
        }
        if self.is_shut_down {
            self.threads = self.running();
        }
    }
}
