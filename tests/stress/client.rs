//! A thread that submits tasks in every way, and cancels, joins or drops their handles.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{panic, thread};

use fastrand::Rng;
use pooltask::{Cancel, Context, Handle, JoinError, PoolRef, RejectReason, Rejected, Task};

use crate::ledger::{Entry, Ledger};

/// A client holds back above this many queued tasks, or an unbounded queue would look like a leak.
const MOST_QUEUED: usize = 4096;

struct Chore {
    entry: Entry,
    priority: i32,
    deed: Deed,
}

enum Deed {
    Nothing,
    Yield,
    Panic,
    JoinChild(PoolRef),
}

impl Task for Chore {
    type Output = usize;

    fn run(self, _: &Context) -> usize {
        let Entry { ledger, number } = &self.entry;
        self.entry.mark_run();
        match &self.deed {
            Deed::Nothing => {}
            Deed::Yield => thread::yield_now(),
            Deed::Panic => {
                ledger.panics.fetch_add(1, Relaxed);
                panic::resume_unwind(Box::new("on purpose"));
            }
            Deed::JoinChild(pool) => {
                if let Some(entry) = ledger.issue() {
                    let child = entry.number;
                    match pool.executor().submit(Self { entry, priority: 0, deed: Deed::Nothing }) {
                        Ok(handle) => ledger.note_result(child, &handle.join()),
                        Err(refused) => ledger.note_refusal(child, &refused),
                    }
                }
            }
        }
        *number
    }

    fn priority(&self) -> i32 {
        self.priority
    }
}

pub struct Client {
    pool: PoolRef,
    ledger: Arc<Ledger>,
    rng: Rng,
    /// How many handles it keeps before it sees to the oldest.
    window: usize,
    handles: VecDeque<(usize, Handle<usize>)>,
}

impl Client {
    pub fn new(pool: PoolRef, ledger: Arc<Ledger>, mut rng: Rng) -> Self {
        let window = rng.choice([0, 4, 64, 1024, 1024]).unwrap();
        Self { pool, ledger, rng, window, handles: VecDeque::new() }
    }

    /// Submits until the ledger is full or the pool is shut down.
    pub fn run(mut self) {
        while let Some(entry) = self.ledger.issue() {
            if self.submit(entry) == Err(RejectReason::ShutDown) {
                break;
            }
            if self.rng.u8(..16) == 0 {
                self.cancel_newest();
            }
            while self.handles.len() > self.window {
                self.release_oldest();
            }
            if self.rng.u16(..1024) == 0 && self.pool.stats().queued > MOST_QUEUED {
                self.pool.wait_idle();
            }
        }
        while !self.handles.is_empty() {
            self.release_oldest();
        }
    }

    fn submit(&mut self, entry: Entry) -> Result<(), RejectReason> {
        let Self { pool, rng, .. } = self;
        let number = entry.number;
        let deed = match rng.u8(..) {
            0 => Deed::Panic,
            1 => Deed::Yield,
            2..6 => Deed::JoinChild(pool.clone()),
            _ => Deed::Nothing,
        };
        let priority = rng.i32(-1..=1);
        let chore = |entry| Chore { entry, priority, deed };
        let submitted = match rng.u8(..) {
            // Small enough to sit in a queue's slot, which a chore is not.
            0..128 => {
                let executed = pool.execute(move || entry.mark_run());
                return self.accepted(number, executed);
            }
            128 => pool.executor().schedule(chore(entry), Duration::from_micros(rng.u64(..200))),
            129..160 => pool.executor().try_submit(chore(entry)),
            _ => pool.executor().submit(chore(entry)),
        };
        let handle = self.accepted(number, submitted)?;
        self.handles.push_back((number, handle));
        Ok(())
    }

    fn accepted<R, T>(&self, number: usize, to: Result<R, Rejected<T>>) -> Result<R, RejectReason> {
        to.map_err(|refused| {
            self.ledger.note_refusal(number, &refused);
            refused.reason()
        })
    }

    fn cancel_newest(&mut self) {
        let Some((number, handle)) = self.handles.pop_back() else { return };
        let cancel = handle.cancel();
        if cancel == Cancel::Requested {
            return self.handles.push_front((number, handle));
        }
        let result = handle.join();
        self.ledger.removed.fetch_add(u64::from(cancel == Cancel::Removed), Relaxed);
        self.ledger.note_result(number, &result);
        let is_true = (cancel == Cancel::Removed) == matches!(result, Err(JoinError::Cancelled));
        self.ledger.expect(is_true, format_args!("{cancel:?}, and then {result:?}"));
    }

    fn release_oldest(&mut self) {
        if let Some((number, handle)) = self.handles.pop_front()
            && self.rng.u8(..8) > 0
        {
            self.ledger.note_result(number, &handle.join());
        }
    }
}
