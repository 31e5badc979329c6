//! Whichever way a task ends, it is dropped exactly once, and so are its output and its context.

use std::panic;
use std::time::Duration;

use pooltask::{Context, Executor, Handle, Hooks, PoolRef, Task, ThreadPool};
use test_support::{Counter, Gate, HOUR, balanced_stats, eventually_eq, sized, stall, watchdog};

/// Counts its own making and dropping.
struct Tracked(Census);

#[derive(Clone, Default)]
struct Census {
    made: Counter,
    dropped: Counter,
}

impl Census {
    fn track(&self) -> Tracked {
        self.made.bump();
        Tracked(self.clone())
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.dropped.bump();
    }
}

struct Probe {
    tracked: Tracked,
    panics: bool,
}

impl Task for Probe {
    type Output = Tracked;

    fn run(self, _: &Context) -> Tracked {
        if self.panics {
            panic::resume_unwind(Box::new(self.tracked.0.track()));
        }
        self.tracked.0.track()
    }
}

/// A pool whose one worker is stalled, and whose tasks each carry a tracked context.
struct Scene {
    pool: ThreadPool,
    executor: Executor<Probe>,
    gate: Gate,
    census: Census,
    panics: bool,
}

impl Scene {
    fn probe(&self) -> Probe {
        Probe { tracked: self.census.track(), panics: self.panics }
    }

    fn submit(&self) -> Handle<Tracked> {
        self.executor.submit(self.probe()).unwrap()
    }

    fn schedule(&self, delay: Duration) -> Handle<Tracked> {
        self.executor.schedule(self.probe(), delay).unwrap()
    }

    fn set(&self, key: &str, text: &str) {
        self.pool.reconfigure([(key, text)]).unwrap();
    }

    fn finish(&self) {
        self.gate.open();
        self.pool.wait_idle();
    }

    fn overfill(&self, policy: &str) {
        self.set("reject", policy);
        drop(Vec::from_iter((0..4).map(|_| self.executor.submit(self.probe()))));
    }

    fn probes(&self) -> impl Iterator<Item = Probe> {
        (0..5).map(|_| self.probe())
    }

    /// Runs `end` while a batch's items are queued.
    fn under_a_batch(&self, end: impl FnOnce(&PoolRef)) {
        std::thread::scope(|scope| {
            scope.spawn(|| self.executor.invoke_all(self.probes()));
            eventually_eq("the items to be queued", 5, || self.pool.stats().queued);
            end(&self.pool);
            self.gate.open();
        });
    }
}

type Ending = (&'static str, fn(&Scene));

#[rustfmt::skip]
const ENDINGS: &[Ending] = &[
    ("joined", |it| drop((it.submit(), it.finish()).0.join())),
    ("its handle is dropped first", |it| drop(it.submit())),
    ("its handle is dropped last", |it| drop((it.submit(), it.finish()))),
    ("cancelled", |it| _ = it.submit().cancel()),
    ("cancelled by a drop", |it| drop(it.submit().cancel_on_drop())),
    ("refused", |it| it.overfill("abort")),
    ("discarded", |it| it.overfill("discard")),
    ("evicted", |it| it.overfill("discard_oldest")),
    ("run by its caller", |it| it.overfill("caller_runs")),
    ("expired", |it| drop((it.submit(), it.set("queue_timeout", "1ms")).0.join())),
    ("expired in line", |it| (it.set("queue_timeout", "1ms"), it.overfill("block")).0),
    ("handed back", |it| drop((it.submit(), it.pool.shutdown_now()))),
    ("taken back", |it| drop((it.submit(), it.pool.shutdown_now().take::<Probe>()))),
    ("reported", |it| drop((it.submit(), it.pool.shutdown_timeout(Duration::ZERO).to_string()))),
    ("run by its joiner", |it| {
        let (executor, probe) = (it.executor.clone(), it.probe());
        it.pool.execute(move || drop(executor.submit(probe).unwrap().join())).unwrap();
    }),
    ("a timer that fires", |it| drop((it.schedule(Duration::ZERO), it.finish()).0.join())),
    ("a cancelled timer", |it| _ = it.schedule(HOUR).cancel()),
    ("a timer that is handed back", |it| drop((it.schedule(HOUR), it.pool.shutdown_now()))),
    ("items that run", |it| it.under_a_batch(|_| ())),
    ("items that are handed back", |it| it.under_a_batch(|pool| drop(pool.shutdown_now()))),
    ("items that time out", |it| drop(it.executor.invoke_all_timeout(it.probes(), Duration::from_millis(1)))),
    ("items that expire", |it| drop((it.set("queue_timeout", "1ms"), it.executor.invoke_all(it.probes())))),
    ("items whose results are unread", |it| drop((it.finish(), it.executor.map(it.probes()).next()))),
];

#[test]
fn everything_is_dropped_once_however_a_task_ends() {
    let _watchdog = watchdog();
    for (ending, play) in ENDINGS {
        for (panics, has_context) in [(false, false), (true, false), (false, true), (true, true)] {
            let (census, mut hooks) = (Census::default(), Hooks::new());
            if has_context {
                let census = census.clone();
                hooks = hooks.carry_context(move || census.track(), |context| context.0.track());
            }
            let pool = sized(1, 1, "bounded(2)").hooks(hooks).build().unwrap();
            let (view, executor, (gate, _)) = (pool.view(), pool.executor(), stall(&pool));
            let scene = Scene { pool, executor, gate, census: census.clone(), panics };
            play(&scene);
            scene.gate.open();
            drop(scene);
            assert!(view.await_termination(HOUR));
            let what = format!("the drops when {ending}, with {panics} and {has_context}");
            eventually_eq(&what, census.made.get(), || census.dropped.get());
            assert_eq!(balanced_stats(&view).other_panics, 0, "{what}");
        }
    }
}
