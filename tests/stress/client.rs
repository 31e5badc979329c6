//! A thread that submits tasks in every way, and cancels, joins or drops their handles.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use pooltask::{Cancel, Handle, JoinError, RejectReason, Rejected};

use crate::chore::{Chore, Parent};
use crate::future::block_on;
use crate::ledger::{Entry, WAIVED};
use crate::report::Report;
use crate::scene::Scene;
use crate::terms::{Sequence, check_weight};
use crate::{batches, scopes, workers};

/// A client holds back above this many queued tasks, or an unbounded queue would look like a leak.
const MOST_QUEUED: usize = 4096;

pub struct Client {
    scene: Arc<Scene>,
    rng: Rng,
    sequence: Sequence,
    /// How many handles it keeps before it sees to the oldest.
    window: usize,
    handles: VecDeque<(usize, Handle<usize>)>,
}

impl Client {
    pub fn new(scene: Arc<Scene>, mut rng: Rng) -> Self {
        let window = rng.choice([0, 4, 64, 1024, 1024]).unwrap();
        Self { scene, rng, sequence: Sequence::default(), window, handles: VecDeque::new() }
    }

    /// Submits until the ledger is full or the pool is shut down.
    pub fn run(mut self) {
        while self.take_turn() {
            let Self { scene, rng, .. } = &mut self;
            match rng.u16(..1024) {
                0 if scene.pool.stats().queued > MOST_QUEUED => scene.pool.wait_idle(),
                1 => workers::broadcast(scene),
                2..14 if scene.features.batches => batches::any(scene, Parent::Client, rng),
                14..22 if scene.features.batches => scopes::any(scene, Parent::Client, rng),
                22..54 => check_weight(scene, scene.pool.stats().weight),
                54..94 => self.take_turn_on_new_thread(),
                _ => {}
            }
        }
        while !self.handles.is_empty() {
            self.release_oldest();
        }
    }

    /// Returns whether it is worth taking another.
    fn take_turn(&mut self) -> bool {
        let Some(entry) = self.scene.ledger.issue() else { return false };
        if self.submit(entry) == Err(RejectReason::ShutDown) {
            return false;
        }
        if self.rng.u8(..16) == 0 {
            self.cancel_newest();
        }
        while self.handles.len() > self.window {
            self.release_oldest();
        }
        true
    }

    /// Whatever the pool keeps for a thread that submits must go with that thread.
    fn take_turn_on_new_thread(&mut self) {
        thread::scope(|scope| scope.spawn(|| self.take_turn()).join().unwrap());
    }

    fn submit(&mut self, entry: Entry) -> Result<(), RejectReason> {
        let Self { scene, rng, sequence, .. } = self;
        let (number, executor) = (entry.number, scene.pool.executor());
        if scene.features.limits && scene.features.is_instance && rng.u8(..3) == 0 {
            let executed = scene.pool.executor().execute(Report(entry));
            return self.accepted(number, executed);
        }
        if rng.u8(..5) < 2 {
            // Small enough to sit in a queue's slot, which a chore is not.
            let executed = scene.pool.execute(move || entry.mark_run());
            return self.accepted(number, executed);
        }
        let (mut chore, front) = (Chore::new(scene, entry, Parent::Client, rng), rng.u8(..128));
        // A timer is admitted when it is due.
        chore.sequence = (front > 0).then(|| Arc::clone(sequence));
        let submitted = match front {
            0 => executor.schedule(chore, Duration::from_micros(rng.u64(..200))),
            1..32 => executor.try_submit(chore),
            32..40 => block_on(executor.submit_async(chore)),
            40..48 => {
                let executed = chore.terms.view(&scene.pool).execute(move || _ = chore.call());
                return self.accepted(number, executed);
            }
            _ => executor.submit(chore),
        };
        let handle = self.accepted(number, submitted)?;
        self.handles.push_back((number, handle));
        Ok(())
    }

    fn accepted<R, T>(&self, number: usize, to: Result<R, Rejected<T>>) -> Result<R, RejectReason> {
        to.map_err(|refused| {
            self.scene.ledger.note_refusal(number, &refused);
            refused.reason()
        })
    }

    fn cancel_newest(&mut self) {
        let Some((number, handle)) = self.handles.pop_back() else { return };
        let cancel = handle.cancel();
        if cancel == Cancel::Requested {
            return self.handles.push_front((number, handle));
        }
        if cancel == Cancel::Removed {
            self.scene.ledger.removed.fetch_add(1, Relaxed);
            self.scene.ledger.mark(number, WAIVED);
        }
        let result = handle.join();
        self.scene.ledger.note_result(number, &result);
        let is_true = (cancel == Cancel::Removed) == matches!(result, Err(JoinError::Cancelled));
        self.scene.ledger.expect(is_true, format_args!("{cancel:?}, and then {result:?}"));
    }

    fn release_oldest(&mut self) {
        if let Some((number, handle)) = self.handles.pop_front()
            && self.rng.u8(..8) > 0
        {
            self.scene.ledger.note_result(number, &handle.join());
        }
    }
}
