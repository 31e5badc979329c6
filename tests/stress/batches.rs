//! One use of a map, an `invoke_all` or a pipe, by a client or by a task.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, TrySendError};
use std::time::Duration;
use std::{iter, thread};

use fastrand::Rng;
use pooltask::{JoinError, PipeInput, PipeOutput, PoolRef};

use crate::chore::{Chore, Parent};
use crate::future::block_on;
use crate::ledger::{BATCHED, WAIVED};
use crate::scene::Scene;
use crate::terms::{Sequence, Terms};

type Results = Vec<Result<usize, JoinError>>;

/// Makes a batch's items as they are asked for, and remembers their numbers.
pub struct Items<'a> {
    scene: &'a Arc<Scene>,
    parent: Parent,
    rng: Rng,
    left: usize,
    /// The view's. Without these each item has its own.
    terms: Option<Terms>,
    sequence: Sequence,
    marks: u8,
    pub numbers: Vec<usize>,
}

impl<'a> Items<'a> {
    pub fn new(
        scene: &'a Arc<Scene>,
        (parent, terms): (Parent, Option<Terms>),
        marks: u8,
        rng: &mut Rng,
    ) -> Self {
        let longest = rng.choice([4, 4, 16, 16, 100]).unwrap();
        let (left, marks) = (rng.usize(..=longest), marks | BATCHED);
        let (sequence, numbers) = Default::default();
        Self { scene, parent, rng: rng.fork(), left, terms, sequence, marks, numbers }
    }

    /// Whether the task that made the batch has been cancelled, or has overrun.
    pub fn was_interrupted<T>(&self, result: &Result<T, JoinError>) -> bool {
        matches!((self.parent, result), (Parent::Task(_), Err(JoinError::Cancelled)))
    }

    /// `results` are of all of the items, or of as many as were read before the batch was dropped.
    pub fn check(&self, results: &Results, is_ordered: bool, is_whole: bool) {
        let (ledger, numbers) = (&self.scene.ledger, &self.numbers);
        if results.iter().any(|result| self.was_interrupted(result)) {
            ledger.maybe_unsent.fetch_add(numbers.len() as u64, Relaxed);
            numbers.iter().for_each(|&number| ledger.mark(number, WAIVED));
            return results.iter().flatten().for_each(|&it| ledger.note_result(it, &Ok(it)));
        }
        let is_complete = results.len() == numbers.len() || !is_whole;
        ledger.expect(is_complete, format_args!("{} results for {numbers:?}", results.len()));
        // Out of order, an error does not say whose it is.
        let is_refusal = |it: &_| matches!(it, Err(JoinError::ShutDown | JoinError::SpawnFailed));
        if !is_whole || !is_ordered && results.iter().any(is_refusal) {
            numbers.iter().for_each(|&number| ledger.mark(number, WAIVED));
        }
        if is_ordered {
            return iter::zip(numbers, results)
                .for_each(|(&it, result)| ledger.note_result(it, result));
        }
        let mut unseen = BTreeSet::from_iter(numbers);
        for number in results.iter().flatten() {
            ledger.expect(unseen.remove(number), format_args!("a stray result of task {number}"));
            ledger.note_result(*number, &Ok(*number));
        }
    }
}

impl Iterator for Items<'_> {
    type Item = Chore;

    fn next(&mut self) -> Option<Chore> {
        self.left = self.left.checked_sub(1)?;
        let mut chore =
            Chore::new(self.scene, self.scene.ledger.issue()?, self.parent, &mut self.rng);
        chore.terms = self.terms.unwrap_or(chore.terms);
        chore.sequence = Some(Arc::clone(&self.sequence));
        self.scene.ledger.mark(chore.number(), self.marks);
        self.numbers.push(chore.number());
        Some(chore)
    }
}

/// Half of all batches are plain, since only those have runners.
pub fn any_view(scene: &Scene, parent: Parent, rng: &mut Rng) -> (PoolRef, Terms) {
    let terms = if rng.bool() { parent.any_terms(scene, rng) } else { Terms::default() };
    (terms.view(&scene.pool), terms)
}

pub fn any(scene: &Arc<Scene>, parent: Parent, rng: &mut Rng) {
    let (view, terms) = any_view(scene, parent, rng);
    let (is_typed, mut is_ordered) = (rng.bool(), rng.bool());
    let terms = (!is_typed || rng.bool()).then_some(terms);
    let executor = if terms.is_some() { &view } else { &scene.pool }.executor::<Chore>();
    let mut items = Items::new(scene, (parent, terms), 0, rng);
    let mut wanted = if rng.u8(..4) == 0 { rng.usize(..8) } else { usize::MAX };
    let window = rng.choice([1, 3, 64]).unwrap();
    let results: Results = match (rng.u8(..5), is_typed, is_ordered) {
        (0, ..) => {
            (is_ordered, wanted) = (true, usize::MAX);
            match is_typed {
                true => executor.invoke_all(&mut items),
                false => view.invoke_all(items.by_ref().map(|chore| || chore.call())),
            }
        }
        (1..3, true, true) => executor.map(&mut items).take(wanted).collect(),
        (1..3, true, false) => executor.map_unordered(&mut items).take(wanted).collect(),
        (1..3, false, true) => {
            view.map(&mut items, Chore::call).window(window).take(wanted).collect()
        }
        (1..3, false, false) => view.map_unordered(&mut items, Chore::call).take(wanted).collect(),
        _ => {
            let (input, output) = match (is_typed, is_ordered) {
                (true, true) => executor.pipe(),
                (true, false) => executor.pipe_unordered(),
                (false, true) => view.pipe(Chore::call),
                (false, false) => view.pipe_unordered(Chore::call),
            };
            let pipe = Pipe { input, output: output.window(window), window, wanted };
            match parent {
                Parent::Client if rng.bool() => pipe.between_threads(&mut items, rng),
                _ => pipe.on_one_thread(&mut items),
            }
        }
    };
    items.check(&results, is_ordered, results.len() < wanted);
}

struct Pipe {
    input: PipeInput<Chore>,
    output: PipeOutput<usize>,
    window: usize,
    /// The output is dropped after this many results.
    wanted: usize,
}

impl Pipe {
    fn on_one_thread(self, items: &mut Items<'_>) -> Results {
        let (Self { input, mut output, window, wanted }, mut results) = (self, Vec::new());
        while results.len() < wanted
            && let Some(chore) = items.next()
        {
            if items.numbers.len() - results.len() > window {
                results.extend(output.next());
            }
            if let Err(error) = input.try_send(chore) {
                let is_closed = matches!(error, TrySendError::Disconnected(_));
                items.scene.ledger.expect(is_closed, format_args!("a window is full too soon"));
                items.unsend();
                break;
            }
        }
        drop(input);
        results.extend(output.take(wanted - results.len()));
        results
    }

    /// Each end is a thread or a future, at random from one item to the next.
    fn between_threads(self, items: &mut Items<'_>, rng: &mut Rng) -> Results {
        let (Self { input, mut output, window, wanted }, receives) = (self, &AtomicUsize::new(0));
        let send = move || {
            while let Some(chore) = items.next() {
                let sent = match items.rng.bool() {
                    true => input.send(chore),
                    false => block_on(input.send_async(chore)),
                };
                if sent.is_err() {
                    return items.unsend();
                }
                let is_within = items.numbers.len() <= receives.load(Relaxed) + window;
                items.scene.ledger.expect(is_within, format_args!("a send passed the window"));
            }
        };
        let receive = move || {
            receives.fetch_add(1, Relaxed);
            match rng.u8(..3) {
                0 => output.next(),
                1 => block_on(output.recv_async()).ok(),
                _ => match output.recv_timeout(Duration::from_micros(20)) {
                    Err(RecvTimeoutError::Timeout) => output.next(),
                    received => received.ok(),
                },
            }
        };
        thread::scope(|scope| {
            scope.spawn(send);
            iter::from_fn(receive).take(wanted).collect()
        })
    }
}

impl Items<'_> {
    /// For the newest item, which a pipe has handed back.
    fn unsend(&mut self) {
        self.scene.ledger.mark(self.numbers.pop().expect("there was an item"), WAIVED);
        self.scene.ledger.unsent.fetch_add(1, Relaxed);
    }
}
