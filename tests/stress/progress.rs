//! Every way of waiting for room at once, on one small pool. Nobody starves, and nobody is forgotten.

use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{self, Waker};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use pooltask::{PoolRef, Reject};
use test_support::{Counter, balanced_stats, eventually, sized};

use crate::future::block_on;

/// How many turns each client and each series must get, in each half of the storm.
const TURNS: usize = 5;
const LULLS: usize = 10;

type Client = (&'static str, fn(&Round, &mut Rng));

const BLOCKED_THREAD: Client =
    ("a thread", |round, rng| round.pool.execute(round.work(rng)).unwrap());
const CLIENTS: [Client; 9] = [
    BLOCKED_THREAD,
    BLOCKED_THREAD,
    BLOCKED_THREAD,
    ("a future", |round, rng| block_on(round.pool.run(round.work(rng))).unwrap()),
    ("the witness", Round::stand_in_line),
    ("careless futures", Round::abandon_a_future),
    ("a retry loop", |round, rng| {
        if round.pool.try_submit(round.work(rng)).is_err() {
            thread::yield_now();
        }
    }),
    ("a timer", |round, rng| {
        let delay = Duration::from_micros(rng.u64(..500));
        round.pool.schedule(round.work(rng), delay).unwrap().join().unwrap();
    }),
    ("a feeder", |round, rng| {
        let (pool, children) = (round.pool.clone(), rng.usize(..6));
        let feed = move || (0..children).for_each(|_| pool.execute(|| ()).unwrap());
        round.pool.submit(feed).unwrap().join().unwrap();
    }),
];

/// Counts the tasks that overtake the task of one `run` future.
#[derive(Default)]
struct Witness {
    /// Odd from when that task is known to be in line until it runs.
    episode: AtomicUsize,
    overtakings: AtomicUsize,
}

struct Round {
    seed: u64,
    pool: PoolRef,
    witness: Arc<Witness>,
    /// Still in line, and never polled again.
    abandoned: Mutex<Vec<Pin<Box<dyn Future<Output = ()> + Send>>>>,
}

/// Returns how many tasks ran, and how many times the witness was on watch.
pub fn play(seed: u64) -> (u64, usize) {
    let (mut rng, witness) = (Rng::with_seed(seed), Arc::<Witness>::default());
    // With more places, later tasks may rightly run first while a worker wakes for an earlier one.
    let has_one_place = seed.is_multiple_of(2);
    let (threads, queue) = match has_one_place {
        true => (1, "handoff"),
        false => (rng.usize(1..=3), rng.choice(["handoff", "bounded(1)", "bounded(4)"]).unwrap()),
    };
    let owner = sized(threads, threads, queue).reject(Reject::Block).build().unwrap();
    let round = Round { seed, pool: owner.view(), witness, abandoned: Mutex::default() };

    round.storm(&mut rng);
    (0..LULLS).for_each(|_| round.lull(&mut rng));

    let Round { pool, witness, abandoned, .. } = round;
    drop((abandoned, owner));
    let stats = balanced_stats(&pool);
    assert_eq!((stats.waiting, stats.panicked, stats.other_panics), (0, 0, 0), "seed {seed}");
    let overtakings = witness.overtakings.load(SeqCst);
    assert!(!has_one_place || overtakings == 0, "{overtakings} overtakings with seed {seed}");
    (stats.completed, witness.episode.load(SeqCst) / 2)
}

impl Round {
    /// Every client submits without pause, and each must keep getting through, as must every series.
    fn storm(&self, rng: &mut Rng) {
        let (mut progress, mut series) = (Vec::new(), Vec::new());
        for period in [1, 1, 2, 5].map(Duration::from_millis) {
            let runs = Counter::new();
            series.push(match rng.bool() {
                true => self.pool.schedule_at_fixed_rate(runs.task(), period, period).unwrap(),
                false => self.pool.schedule_with_fixed_delay(runs.task(), period, period).unwrap(),
            });
            progress.push(("a series", runs));
        }

        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            let _end = SetOnDrop(is_over);
            for (who, turn) in CLIENTS {
                let (turns, mut rng) = (Counter::new(), rng.fork());
                progress.push((who, turns.clone()));
                scope.spawn(move || {
                    while !is_over.load(SeqCst) {
                        turn(self, &mut rng);
                        turns.bump();
                    }
                });
            }
            for _half in 0..2 {
                let goals = Vec::from_iter(progress.iter().map(|(_, turns)| turns.get() + TURNS));
                for ((who, turns), goal) in progress.iter().zip(goals) {
                    let what = format!("{who} gets its turns, with seed {}", self.seed);
                    eventually(&what, || turns.get() >= goal);
                }
            }
        });
        series.iter().for_each(|series| _ = series.cancel());
    }

    /// Every client takes one turn. Nothing stirs the pool after the last, so if it ever fell idle while
    /// someone waited for room, it would stay so.
    fn lull(&self, rng: &mut Rng) {
        thread::scope(|scope| {
            let clients = CLIENTS.map(|(who, turn)| {
                let mut rng = rng.fork();
                (who, scope.spawn(move || turn(self, &mut rng)))
            });
            for (who, client) in clients {
                let what = format!("{who} is not left waiting, with seed {}", self.seed);
                eventually(&what, || client.is_finished());
            }
        });
    }

    /// One poll of a `run` future puts its task in line, or in the pool.
    fn stand_in_line(&self, _: &mut Rng) {
        let (witness, episode) = (Arc::clone(&self.witness), self.witness.episode.load(SeqCst));
        let mut future = pin!(self.pool.run(move || witness.episode.store(episode + 2, SeqCst)));
        if future.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_pending() {
            self.witness.episode.fetch_max(episode + 1, SeqCst);
            block_on(future).unwrap();
        }
    }

    /// Polls a future once. Then it is dropped, perhaps with an offer of room, or left in line.
    fn abandon_a_future(&self, rng: &mut Rng) {
        let submit = self.pool.submit_async(self.work(rng));
        let mut future = Box::pin(async { drop(submit.await) });
        if future.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_pending() {
            thread::sleep(Duration::from_micros(rng.u64(..3_000)));
            if rng.u8(..4) == 0 {
                self.abandoned.lock().unwrap().push(future);
            }
        }
    }

    /// A task that is about to be submitted.
    fn work(&self, rng: &mut Rng) -> impl FnOnce() + Send + use<> {
        let (witness, length) = (Arc::clone(&self.witness), Duration::from_micros(rng.u64(..400)));
        let episode = witness.episode.load(SeqCst);
        move || {
            let has_overtaken = episode % 2 == 1 && witness.episode.load(SeqCst) == episode;
            witness.overtakings.fetch_add(has_overtaken.into(), SeqCst);
            thread::sleep(length);
        }
    }
}

/// Ends the clients' loops, even if a check fails.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
