//! The task that is submitted, and the things that it may do when it runs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use fastrand::Rng;
use pooltask::{Context, JoinError, OrderKey, Task};
use test_support::PATIENCE;

use crate::ledger::Entry;
use crate::scene::Scene;
use crate::terms::{Hold, Sequence, Terms, Weights};
use crate::{batches, scopes, workers};

/// Who submits a chore.
#[derive(Clone, Copy)]
pub enum Parent {
    Client,
    /// A task with these terms. Its children submit nothing.
    Task(Terms),
}

impl Parent {
    pub fn any_terms(self, scene: &Scene, rng: &mut Rng) -> Terms {
        match self {
            Self::Client => Terms::any(scene, rng),
            Self::Task(terms) => terms.for_child(scene, rng),
        }
    }
}

/// Returns its number.
pub struct Chore {
    scene: Arc<Scene>,
    entry: Entry,
    pub terms: Terms,
    /// `None` where the order of admission cannot be known.
    pub sequence: Option<Sequence>,
    priority: i32,
    parent: Parent,
    seed: u64,
}

impl Task for Chore {
    type Output = usize;

    fn run(self, cx: &Context) -> usize {
        let ledger = Arc::clone(&self.entry.ledger);
        let number = self.perform(cx);
        ledger.failures.fetch_add(Self::is_failure(&number).into(), Relaxed);
        number
    }

    fn priority(&self) -> i32 {
        self.priority
    }

    fn order_key(&self) -> Option<OrderKey> {
        self.terms.key.map(OrderKey::of)
    }

    fn weight(&self) -> u64 {
        self.terms.weight
    }

    fn is_failure(number: &usize) -> bool {
        number.is_multiple_of(7)
    }
}

impl Chore {
    pub fn new(scene: &Arc<Scene>, entry: Entry, parent: Parent, rng: &mut Rng) -> Self {
        let (terms, priority, seed) = (parent.any_terms(scene, rng), rng.i32(-1..=1), rng.u64(..));
        Self { scene: Arc::clone(scene), entry, terms, sequence: None, priority, parent, seed }
    }

    pub fn number(&self) -> usize {
        self.entry.number
    }

    /// Runs it as a closure would, whose output is never a failure.
    pub fn call(self) -> usize {
        self.perform(&Context::detached())
    }

    fn perform(self, cx: &Context) -> usize {
        let (scene, rng) = (&self.scene, &mut Rng::with_seed(self.seed));
        self.entry.mark_run();
        let _hold = Hold::begin(scene, self.terms, self.number(), self.sequence.as_ref());
        match rng.u8(..4) {
            0 => workers::with_state(scene, rng, |rng| self.act(cx, rng)),
            _ => self.act(cx, rng),
        }
        self.number()
    }

    fn act(&self, cx: &Context, rng: &mut Rng) {
        let (scene, parent) = (&self.scene, Parent::Task(self.terms));
        match rng.u16(..1024) {
            0..4 => {
                scene.ledger.panics.fetch_add(1, Relaxed);
                panic::resume_unwind(Box::new("on purpose"));
            }
            4..12 => thread::yield_now(),
            12..14 => self.await_timeout(cx),
            14..46 => self.watch_for_cancel(cx),
            _ if matches!(self.parent, Parent::Task(_)) => {}
            46..62 => self.join_child(rng),
            62..70 => self.follow_up(cx, rng),
            70 => workers::broadcast(scene),
            71 if scene.features.batches => batches::any(scene, parent, rng),
            72..74 if scene.features.batches => scopes::any(scene, parent, rng),
            _ => {}
        }
    }

    /// Blocks until the run timeout, or an earlier cancel, interrupts it.
    fn await_timeout(&self, cx: &Context) {
        let (Some(deadline), ledger) = (cx.deadline(), &self.scene.ledger) else { return };
        let ((sender, interrupts), token) = (mpsc::channel(), cx.token());
        let _guard = cx.on_cancel(move || _ = sender.send(token.is_cancelled()));
        let heard = interrupts.recv_timeout(PATIENCE);
        ledger.expect(heard == Ok(true), format_args!("a run timeout came as {heard:?}"));
        ledger.overruns.fetch_add((deadline < Instant::now()).into(), Relaxed);
    }

    /// Races the guard's drop against whatever cancels the task.
    fn watch_for_cancel(&self, cx: &Context) {
        let ((sender, calls), token) = (mpsc::channel(), cx.token());
        let was_cancelled = token.is_cancelled();
        drop(cx.on_cancel(move || _ = sender.send(token.is_cancelled())));
        let heard = calls.try_recv();
        let is_true = match heard {
            Ok(is_cancelled) => is_cancelled && cx.is_cancelled(),
            Err(error) => error == mpsc::TryRecvError::Disconnected && !was_cancelled,
        };
        self.scene.ledger.expect(is_true, format_args!("`on_cancel` left {heard:?}"));
    }

    fn child(&self, rng: &mut Rng) -> Option<Self> {
        Some(Self::new(&self.scene, self.scene.ledger.issue()?, Parent::Task(self.terms), rng))
    }

    fn join_child(&self, rng: &mut Rng) {
        let (Some(mut child), ledger) = (self.child(rng), &self.scene.ledger) else { return };
        let may_share = self.terms.key.is_some() && self.scene.features.weights != Weights::Bounded;
        let (number, shares_key) = (child.number(), may_share && rng.bool());
        if shares_key {
            child.terms.key = self.terms.key;
        }
        match self.scene.pool.executor().submit(child).map(|handle| handle.join()) {
            Ok(Err(JoinError::WouldDeadlock)) if shares_key => {}
            Ok(result) => ledger.note_result(number, &result),
            Err(refused) => ledger.note_refusal(number, &refused),
        }
    }

    fn follow_up(&self, cx: &Context, rng: &mut Rng) {
        let Some(pool) = cx.pool() else { return };
        let Some(child) = self.child(rng) else { return };
        let (number, delay) = (child.number(), Duration::from_micros(rng.u64(..400)));
        let submitted = match rng.bool() {
            _ if self.scene.features.limits && rng.bool() => {
                cx.retry(Self { terms: self.terms, ..child }, delay)
            }
            true => pool.executor().submit(child),
            false => pool.executor().schedule(child, delay),
        };
        if let Err(refused) = submitted {
            self.scene.ledger.note_refusal(number, &refused);
        }
    }
}
