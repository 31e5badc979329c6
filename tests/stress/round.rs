//! One pool's life: clients race each other while it is changed, and at some point ended.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use fastrand::Rng;
use pooltask::{Hooks, PoolRef, Stats};
use test_support::{Counter, PATIENCE, balanced_stats, eventually};

use crate::client::Client;
use crate::ledger::{LOST, Ledger, drop_as};
use crate::owner::Owner;
use crate::report::MOST_REPORTS;
use crate::scene::{Features, Scene};
use crate::terms::{Holdings, IS_WORKER, MOST_WEIGHT, Weights};
use crate::workers;

/// Long enough for one pool to show a leak, and short enough for the watchdog.
const LONGEST_ROUND: u64 = 1 << 20;

pub struct Round {
    seed: u64,
    rng: Rng,
    tasks: usize,
    queues: [&'static str; 5],
    /// The highest that `max` is ever set to.
    most_threads: usize,
    features: Features,
}

impl Round {
    /// Most rounds are short, since a pool's start and end have races of their own.
    pub fn new(seed: u64, goal: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let longest = (goal / 20).clamp(1, LONGEST_ROUND);
        let tasks = 1 + (rng.u64(..longest) >> rng.u32(..=longest.ilog2())) as usize;
        let fifo = ["handoff", "bounded(1)", "bounded(40)", "bounded(1024)", "unbounded"];
        let priority =
            ["priority(1)", "priority(4)", "priority(40)", "priority(1024)", "priority(unbounded)"];
        let queues = rng.choice([fifo, fifo, fifo, priority]).unwrap();
        let (most_threads, features) = (rng.choice([1, 2, 4, 4]).unwrap(), Features::any(&mut rng));
        Self { seed, rng, tasks, queues, most_threads, features }
    }

    /// Returns the pool's last stats. `await_threads` waits for every thread that the round started to end.
    pub fn play(mut self, await_threads: impl FnOnce()) -> Stats {
        let (features, starts, stops) = (self.features, Counter::new(), Counter::new());
        let ledger = Ledger::new(self.tasks, features.on_dropped);
        let owner = Owner::new(format!("seed_{}", self.seed), features.is_instance, |builder| {
            let builder = builder.hooks(self.hooks(&starts, &stops));
            self.settings().into_iter().fold(builder, |builder, (key, text)| builder.set(key, text))
        });
        let pool = owner.pool.view();
        let scene = Arc::new(Scene {
            pool: pool.clone(),
            features,
            ledger: Arc::clone(&ledger),
            holdings: Holdings::default(),
            states: features
                .worker_state
                .then(|| workers::states(&pool, &ledger, self.most_threads)),
        });
        let series = usize::from(self.rng.u8(..4) == 0);
        (0..series).for_each(|_| tick_on(&pool, Arc::clone(&ledger)));

        let survivor = thread::scope(|scope| {
            for _ in 0..self.rng.u8(1..=3) {
                let client = Client::new(Arc::clone(&scene), self.rng.fork());
                scope.spawn(|| client.run());
            }
            // So the last `PerWorker` goes on whichever thread is last with it.
            drop(scene);
            let (last, mut ending) = (self.rng.usize(self.tasks / 2..=self.tasks), self.rng.fork());
            while ledger.issued() < last {
                thread::sleep(Duration::from_micros(self.rng.u64(..2_000)));
                pool.reconfigure(self.settings()).unwrap();
            }
            let survivor = owner.end(&mut ending);
            // Or clients that are left to finish never would.
            pool.resume().unwrap();
            if features.is_instance {
                pool.reconfigure([("tasks.report.paused", false)]).unwrap();
            }
            survivor
        });
        drop(survivor);

        assert!(pool.await_termination(PATIENCE), "{:?}", pool.stats());
        // The timers' thread may still be dropping a task that it has counted, or be about to take back the
        // count of an admission that it was refused.
        await_threads();
        eventually("the tasks and states are dropped", || Arc::strong_count(&ledger) == 1);
        let stats = balanced_stats(&pool);
        ledger.audit(&stats, series);
        assert_eq!((stats.threads, stats.running, stats.queued, stats.scheduled), (0, 0, 0, 0));
        assert_eq!((stats.weight, stats.waiting), (0, 0));
        assert_eq!((starts.get(), stats.other_panics), (stops.get(), 0));
        assert!(stats.largest <= self.most_threads, "{stats:?}");
        stats
    }

    fn settings(&mut self) -> Vec<(&'static str, String)> {
        let max = self.rng.usize(1..=self.most_threads);
        let core = self.rng.usize(..=max);
        let max_weight = match self.features.weights {
            Weights::Loose if self.rng.bool() => "none".to_owned(),
            _ => {
                self.rng.choice([1, MOST_WEIGHT / 2, MOST_WEIGHT, MOST_WEIGHT]).unwrap().to_string()
            }
        };
        let run_timeouts =
            &["none", "20us", "500us"][..if self.features.run_timeout { 3 } else { 1 }];
        let mut any = |texts: &[&str]| self.rng.choice(texts).unwrap().to_string();
        let policies =
            ["abort", "caller_runs", "discard", "discard_oldest", "block", "block(50us)"];
        let mut settings = vec![
            ("core", core.to_string()),
            ("max", max.to_string()),
            ("queue", any(&self.queues)),
            ("reject", any(&policies)),
            ("grow", any(&["eager", "queue_first", "auto"])),
            ("keep_alive", any(&["0s", "50us", "1h", "1h"])),
            ("core_timeout", any(&["true", "false"])),
            ("queue_timeout", any(&["20us", "1ms", "none", "none", "none", "none"])),
            ("max_weight", max_weight),
            ("run_timeout", any(run_timeouts)),
            ("timing", any(&["true", "false", "false", "false"])),
        ];
        let (pauses, rates) =
            (["true", "false", "false", "false"], ["20000/s", "1000000/s", "none", "none"]);
        if self.features.limits {
            settings.extend([
                ("paused", any(&pauses)),
                ("rate", any(&rates)),
                ("max_per_key", any(&["1", "8", "none"])),
            ]);
        }
        if self.features.limits && self.features.is_instance {
            settings.extend([
                ("tasks.report.max", any(&["1", &MOST_REPORTS.to_string()])),
                ("tasks.report.queue", any(&["bounded(1)", "bounded(20)", "unbounded"])),
                ("tasks.report.paused", any(&pauses)),
                ("tasks.report.rate", any(&rates)),
            ]);
        }
        settings
    }

    /// In some rounds the system refuses a thread now and then.
    fn hooks(&mut self, starts: &Counter, stops: &Counter) -> Hooks {
        let (start, stop) = (starts.task(), stops.task());
        let mut hooks = Hooks::new()
            .on_thread_start(|_| IS_WORKER.set(true))
            .on_thread_start(move |_| start())
            .on_thread_stop(move |_| stop());
        if self.features.on_dropped {
            hooks = hooks.on_dropped(|_, _, task| drop_as(LOST, task));
        }
        if self.rng.u8(..8) > 0 {
            return hooks;
        }
        let rng = Mutex::new(self.rng.fork());
        hooks.spawner(move |builder, worker| {
            if rng.lock().unwrap().u8(..4) == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            builder.spawn(|| worker.run())
        })
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        if thread::panicking() {
            crate::say(format_args!(
                "the round with seed {} failed: {:?}",
                self.seed, self.features
            ));
        }
    }
}

fn tick_on(pool: &PoolRef, ledger: Arc<Ledger>) {
    let tick = move || _ = ledger.other_runs.fetch_add(1, Relaxed);
    pool.schedule_at_fixed_rate(tick, Duration::ZERO, Duration::from_micros(500)).unwrap();
}
