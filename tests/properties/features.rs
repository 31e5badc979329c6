//! Seeded random uses of scopes, pipes, broadcasts, per-worker state and run timeouts on one pool, between
//! resizes and shutdowns. Each step has one right outcome, and leaves the pool at rest.

use std::collections::{HashMap, HashSet, VecDeque};
use std::convert::Infallible;
use std::sync::mpsc::{self, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::{mem, panic};

use fastrand::Rng;
use pooltask::{Cancel, JoinError, PerWorker, PipeInput, PipeOutput, PoolRef, ThreadPool};
use test_support::{Gate, PATIENCE, balanced_stats, eventually_eq, sized, watchdog};

const SEEDS: u64 = 60;
const STEPS: usize = 30;
const WINDOW: usize = 3;

/// A result in a form that can be compared.
type Outcome = Result<u8, &'static str>;

/// Panics for one item in five.
fn work(item: u8) -> u8 {
    if item.is_multiple_of(5) { panic::resume_unwind(Box::new("as cued")) } else { item }
}

fn outcome(result: Result<u8, JoinError>) -> Outcome {
    result.map_err(|error| match error {
        JoinError::Panicked(_) => "panicked",
        JoinError::Cancelled => "cancelled",
        JoinError::ShutDown => "shut down",
        error => panic!("{error:?}"),
    })
}

type OpenStates = Arc<Mutex<HashSet<ThreadId>>>;

/// Counts its uses. Dropped on another thread, it would stay among the open ones.
struct State(OpenStates, usize);

impl Drop for State {
    fn drop(&mut self) {
        self.0.lock().unwrap().remove(&thread::current().id());
    }
}

fn states_of(pool: &PoolRef, open: &OpenStates) -> PerWorker<State, Infallible> {
    let open = Arc::clone(open);
    pool.per_worker(move || {
        assert!(open.lock().unwrap().insert(thread::current().id()), "a second state");
        Ok(State(Arc::clone(&open), 0))
    })
}

fn pipe_of(pool: &PoolRef) -> (PipeInput<u8>, PipeOutput<u8>) {
    let (input, output) = pool.pipe(work);
    (input, output.window(WINDOW))
}

/// What the pool should be like.
#[derive(Default)]
struct Model {
    /// Zero once it is shut down.
    threads: usize,
    in_pipe: VecDeque<Outcome>,
    /// Of each open state.
    uses: HashMap<ThreadId, usize>,
    completed: u64,
    panicked: u64,
    overran: u64,
}

impl Model {
    fn run(&mut self, item: u8) -> Outcome {
        if self.threads == 0 {
            Err("shut down")
        } else if item.is_multiple_of(5) {
            self.panicked += 1;
            Err("panicked")
        } else {
            self.completed += 1;
            Ok(item)
        }
    }
}

struct Trial {
    rng: Rng,
    model: Model,
    pipe: (PipeInput<u8>, PipeOutput<u8>),
    states: PerWorker<State, Infallible>,
    open: OpenStates,
    pool: ThreadPool,
    seed: u64,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let (mut rng, open) = (Rng::with_seed(seed), OpenStates::default());
        let (threads, queue) = (rng.usize(1..=3), ["handoff", "bounded(2)", "priority(8)"]);
        let builder = sized(threads, threads, rng.choice(queue).unwrap()).prestart(true);
        let policy = rng.choice(["abort", "caller_runs", "discard", "block"]).unwrap();
        let pool = builder.set("reject", policy).set("max_weight", 4).build().unwrap();
        let (model, states) = (Model { threads, ..Model::default() }, states_of(&pool, &open));
        Self { rng, model, pipe: pipe_of(&pool), states, open, pool, seed }
    }

    fn step(&mut self) {
        match self.rng.u8(..40) {
            0..10 => self.scope(),
            10..17 => self.send(),
            17..22 => self.receive(),
            22..28 => self.broadcast(),
            28 => {
                self.states = states_of(&self.pool, &self.open);
                self.model.uses.clear();
            }
            _ if self.model.threads == 0 => {}
            29..32 => self.resize(),
            32..35 => self.interrupt(),
            _ => self.while_busy(),
        }
        self.pool.wait_idle();
        let Model { threads, completed, panicked, overran, ref uses, .. } = self.model;
        let expected = (threads, completed, panicked, overran, uses.keys().copied().collect());
        eventually_eq(&format!("seed {}", self.seed), expected, || {
            let (s, open) = (self.pool.stats(), self.open.lock().unwrap().clone());
            (s.threads + s.exiting, s.completed, s.panicked, s.overran, open)
        });
        let s = balanced_stats(&self.pool);
        assert_eq!((s.queued, s.running, s.weight, s.other_panics), (0, 0, 0, 0));
    }

    fn resize(&mut self) {
        let threads = self.rng.usize(1..=3);
        let leavers = self.model.threads.saturating_sub(threads);
        self.pool.reconfigure([("core", threads), ("max", threads)]).unwrap();
        eventually_eq("the resize", (threads, 0), || {
            let stats = self.pool.stats();
            (stats.threads, stats.exiting)
        });
        // Any of the workers may be the ones that leave.
        let (open, before) = (self.open.lock().unwrap(), self.model.uses.len());
        self.model.uses.retain(|thread, _| open.contains(thread));
        assert!(open.len() <= threads && before - open.len() <= leavers);
        self.model.threads = threads;
    }

    /// Each item is a task that borrows. The first failure that no handle received is the scope's.
    fn scope(&mut self) {
        let view = match self.rng.u8(..4) {
            0 => self.pool.with_order_key(0),
            1 => self.pool.with_weight(self.rng.u64(1..=5)),
            _ => self.pool.view(),
        };
        let items = Vec::from_iter((0..self.rng.u8(..8)).map(|_| self.rng.u8(1..)));
        let expected = Vec::from_iter(items.iter().map(|&item| self.model.run(item)));
        let mut rng = self.rng.fork();
        let mut check = move || {
            let (mut written, mut unreceived) = (vec![0; items.len()], None);
            let mapped = rng.usize(..=items.len());
            let result = view.scope(|scope| {
                for (index, slot) in written.iter_mut().enumerate().skip(mapped) {
                    let item = &items[index];
                    let mut task = move || {
                        *slot = work(*item);
                        *item
                    };
                    match rng.u8(..3) {
                        0 => scope.execute(move || _ = task()),
                        1 => mem::forget(scope.submit(task)),
                        _ => {
                            assert_eq!(outcome(scope.submit(task).join()), expected[index]);
                            continue;
                        }
                    }
                    unreceived = unreceived.or(expected[index].err());
                }
                let results = scope.map(&items[..mapped], |&item| work(item)).map(outcome);
                assert_eq!(Vec::from_iter(results), expected[..mapped]);
                0
            });
            assert_eq!(outcome(result).err(), unreceived);
            let values = Vec::from_iter(expected.iter().map(|it| it.unwrap_or(0)));
            assert_eq!(written[mapped..], values[mapped..]);
        };
        if self.model.threads > 0 && self.rng.bool() {
            self.model.completed += 1;
            self.pool.scope(|scope| scope.execute(check)).unwrap();
        } else {
            check();
        }
    }

    fn send(&mut self) {
        let item = self.rng.u8(..);
        let expected = match self.model.in_pipe.len() {
            _ if self.model.threads == 0 => Err(TrySendError::Disconnected(item)),
            WINDOW => Err(TrySendError::Full(item)),
            _ => Ok(self.model.run(item)).map(|result| self.model.in_pipe.push_back(result)),
        };
        assert_eq!(self.pipe.0.try_send(item), expected);
    }

    fn receive(&mut self) {
        assert_eq!(self.pipe.1.try_recv().ok().map(outcome), self.model.in_pipe.pop_front());
    }

    /// Uses each worker's state, and then may panic with it, or take it.
    fn broadcast(&mut self) {
        let (states, item, takes) = (self.states.clone(), self.rng.u8(..), self.rng.u8(..4) == 0);
        let (sender, visits) = mpsc::channel();
        let handles = self.pool.broadcast(move || {
            let result = states.with(|State(_, uses)| {
                *uses += 1;
                sender.send((thread::current().id(), *uses)).unwrap();
                work(item)
            });
            assert!(!takes || states.take().is_some());
            result.unwrap()
        });
        assert_eq!(
            handles.as_ref().ok().map(Vec::len),
            Some(self.model.threads).filter(|&n| n > 0)
        );
        for handle in handles.into_iter().flatten() {
            assert_eq!(outcome(handle.join()), self.model.run(item));
        }
        let visits = HashMap::<_, _>::from_iter(visits.try_iter());
        let after = |thread| (thread, self.model.uses.get(&thread).map_or(1, |uses| uses + 1));
        assert_eq!(visits, visits.keys().copied().map(after).collect());
        assert_eq!(visits.len(), self.model.threads);
        self.model.uses = if takes && !item.is_multiple_of(5) { HashMap::new() } else { visits };
    }

    /// A task blocks until its run timeout or its handle interrupts it. Its result still arrives.
    fn interrupt(&mut self) {
        let (is_timed, item, gate) = (self.rng.bool(), self.rng.u8(..), Gate::new());
        self.pool.reconfigure([("run_timeout", if is_timed { "200us" } else { "1h" })]).unwrap();
        let started = gate.task();
        let handle = self.pool.submit_with(move |cx| {
            let (sender, interrupts) = mpsc::channel();
            let token = cx.token();
            let _guard = cx.on_cancel(move || sender.send(token.is_cancelled()).unwrap());
            started();
            if interrupts.recv_timeout(PATIENCE) == Ok(true) { work(item) } else { !item }
        });
        let handle = handle.unwrap();
        gate.await_arrivals(1);
        assert!(is_timed || handle.cancel() == Cancel::Requested);
        gate.open();
        assert_eq!(outcome(handle.join()), self.model.run(item));
        self.model.overran += u64::from(is_timed);
        self.pool.reconfigure([("run_timeout", "none")]).unwrap();
    }

    /// With every worker held, a pipe's item and a broadcast wait. Then they are cancelled, or the pool ends.
    fn while_busy(&mut self) {
        let (gate, threads, item) = (Gate::new(), self.model.threads, self.rng.u8(..));
        (0..threads).for_each(|_| self.pool.execute(gate.task()).unwrap());
        gate.await_arrivals(threads);
        self.model.completed += threads as u64;
        let (input, output) = pipe_of(&self.pool);
        input.send(item).unwrap();
        drop(input);
        let mut copies = self.pool.broadcast(move || work(item)).unwrap();
        let cancelled = copies.pop().unwrap();
        assert_eq!(cancelled.cancel(), Cancel::Removed);
        assert_eq!(outcome(cancelled.join()), Err("cancelled"));

        let (mut output, mut is_ending) = (Some(output), true);
        match self.rng.u8(..8) {
            0 => self.pool.shutdown(),
            1 => {
                assert_eq!(self.pool.shutdown_now().len(), threads);
                self.model.threads = 0;
            }
            2..5 => (output, is_ending) = (None, false),
            _ => is_ending = false,
        }
        gate.open();
        if let Some(output) = output {
            assert_eq!(Vec::from_iter(output.map(outcome)), [self.model.run(item)]);
        }
        copies.into_iter().for_each(|it| assert_eq!(outcome(it.join()), self.model.run(item)));
        if is_ending {
            (self.model.threads, self.model.uses) = (0, HashMap::new());
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the sequence with seed {} failed", self.seed);
        }
    }
}

#[test]
fn the_features_give_their_one_right_outcome_in_any_sequence() {
    for seed in crate::seeds(SEEDS) {
        let _watchdog = watchdog();
        let mut trial = Trial::new(seed);
        (0..STEPS).for_each(|_| trial.step());
    }
}
