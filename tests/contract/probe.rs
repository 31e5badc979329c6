//! The task that every scene submits. It records where it runs, and who drops it.

use std::cell::Cell;
use std::panic;
use std::time::Duration;

use pooltask::{Context, Handle, OrderKey, Pool, PoolTask, RejectReason, Task, task_fn};
use test_support::{Gate, Log};

use crate::case::{Case, PANICKING_TASK};
use crate::record::{Recipient, Recorder, Runner};

thread_local! {
    /// What a probe that starts on this thread records as its runner.
    pub static RUNNER: Cell<Runner> = const { Cell::new(Runner::Stranger) };
    static RECIPIENT: Cell<Option<Recipient>> = const { Cell::new(None) };
}

/// Calls `call`, and has the probes that start inside it record `runner`.
pub fn running_as<R>(runner: Runner, call: impl FnOnce() -> R) -> R {
    let outer = RUNNER.replace(runner);
    let result = call();
    RUNNER.set(outer);
    result
}

/// Has the probes that `discard` runs or drops record that `recipient` was given them, and do nothing else. A
/// closure cannot be taken out of an error or a report, so this is how its probe is found.
pub fn receive(recipient: Recipient, discard: impl FnOnce()) {
    // The outer recipient counts, as a report that is dropped may pass its tasks on to a hook.
    let outer = RECIPIENT.replace(RECIPIENT.get().or(Some(recipient)));
    discard();
    RECIPIENT.set(outer);
}

/// Whether this thread is inside [`receive`].
pub fn is_receiving() -> bool {
    RECIPIENT.get().is_some()
}

#[derive(Pool)]
pub struct Probes;

/// The answer to each `Context::retry`.
pub type Retries = Log<Result<Handle<()>, RejectReason>>;

/// Returns its number.
#[derive(PoolTask)]
#[pool(on = Probes)]
pub struct Probe {
    pub number: usize,
    pub case: Case,
    pub recorder: Recorder,
    /// Holds the probe if a free worker runs it, so that the pool fills up.
    pub gate: Gate,
    pub retries: Retries,
}

impl Probe {
    pub fn call(self) -> usize {
        if is_receiving() {
            return self.number;
        }
        let runner = RUNNER.get();
        self.recorder.note_of(self.number, |life, now| {
            life.started = now;
            life.runner = Some(runner);
        });
        if runner == Runner::Worker {
            self.gate.pass();
        }
        self.recorder.note_of(self.number, |life, now| life.ended = now);
        if self.number == PANICKING_TASK {
            // Unlike `panic!`, this prints nothing.
            panic::resume_unwind(Box::new(()));
        }
        self.number
    }
}

impl Task for Probe {
    type Output = usize;

    fn run(self, cx: &Context) -> usize {
        if self.case.has_retries() && !is_receiving() {
            let (recorder, number) = (self.recorder.clone(), self.number);
            let again = task_fn(move |_| {
                if !is_receiving() {
                    recorder.note(|record| record.retries_run.push((number, record.now)));
                }
            });
            self.retries
                .push(cx.retry(again, Duration::from_micros(100)).map_err(|it| it.reason()));
        }
        self.call()
    }

    fn order_key(&self) -> Option<OrderKey> {
        self.case.key(self.number).map(OrderKey::of)
    }

    fn weight(&self) -> u64 {
        self.case.weight(self.number)
    }

    fn priority(&self) -> i32 {
        priority_of(self.number)
    }
}

/// Later tasks are mostly the more urgent, which tempts a priority queue to reorder a key's tasks.
pub fn priority_of(task: usize) -> i32 {
    [i32::MIN, 0, 1, i32::MAX][task % 4]
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.recorder.note_of(self.number, |life, now| {
            life.dropped = now;
            life.drops += 1;
            life.recipient = RECIPIENT.get();
        });
    }
}
