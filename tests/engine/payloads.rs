//! Tasks of every size and alignment arrive intact, and are dropped exactly once whatever their fate.

use std::any::type_name;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use pooltask::{Cancel, Context, Hooks, Task};
use test_support::{Counter, sized, stall, watchdog};

use crate::fixtures::{Log, OnDrop, Saturated, output};

/// A zero-sized task has nowhere to keep a counter, so these are shared, and taken in turns.
static TURN: Mutex<()> = Mutex::new(());
static RUNS: AtomicUsize = AtomicUsize::new(0);
static DROPS: AtomicUsize = AtomicUsize::new(0);

#[repr(align(256))]
struct OverAligned;

/// `BYTES` of a known pattern, aligned as `A` is.
struct Probe<const BYTES: usize, A> {
    bytes: [u8; BYTES],
    _alignment: [A; 0],
}

impl<const BYTES: usize, A> Probe<BYTES, A> {
    fn pattern() -> [u8; BYTES] {
        std::array::from_fn(|at| (at % 251) as u8)
    }

    fn new() -> Self {
        Self { bytes: Self::pattern(), _alignment: [] }
    }
}

impl<const BYTES: usize, A: Send + 'static> Task for Probe<BYTES, A> {
    type Output = ();

    fn run(self, _: &Context) {
        RUNS.fetch_add(1, SeqCst);
    }
}

impl<const BYTES: usize, A> Drop for Probe<BYTES, A> {
    fn drop(&mut self) {
        let is_intact = self.bytes == Self::pattern() && ptr::from_ref(self).is_aligned();
        DROPS.fetch_add(usize::from(is_intact), SeqCst);
    }
}

fn meet_every_fate<const BYTES: usize, A: Send + 'static>() {
    let _turn = TURN.lock();
    let _watchdog = watchdog();
    let runs_and_drops = || (RUNS.swap(0, SeqCst), DROPS.swap(0, SeqCst));
    let probe = Probe::<BYTES, A>::new;
    let pool = sized(1, 1, "bounded(2)").build().unwrap();
    let executor = pool.executor();
    let offer_two = || (executor.execute(probe()).is_ok(), executor.submit(probe()).is_ok());

    offer_two();
    pool.wait_idle();
    assert_eq!(runs_and_drops(), (2, 2));

    let (gate, _) = stall(&pool);
    assert_eq!(executor.submit(probe()).unwrap().cancel(), Cancel::Removed);
    assert_eq!(runs_and_drops(), (0, 1));
    assert_eq!((offer_two(), runs_and_drops()), ((true, true), (0, 0)));
    for (policy, runs) in [("abort", 0), ("discard", 0), ("discard_oldest", 0), ("caller_runs", 2)]
    {
        pool.reconfigure([("reject", policy)]).unwrap();
        offer_two();
        assert_eq!(runs_and_drops(), (runs, 2), "{policy}");
    }

    let taken = pool.shutdown_now().take::<Probe<BYTES, A>>();
    assert_eq!((taken.len(), runs_and_drops()), (2, (0, 0)));
    gate.open();
    drop((taken, executor, pool));
    assert_eq!(runs_and_drops(), (0, 2));
}

#[test]
fn a_zero_sized_task_is_dropped_once() {
    meet_every_fate::<0, u8>();
}

#[test]
fn a_task_on_either_side_of_a_queue_slots_size_is_dropped_once() {
    meet_every_fate::<16, usize>();
    meet_every_fate::<23, u8>();
    meet_every_fate::<24, u8>();
    meet_every_fate::<32, usize>();
}

#[test]
fn a_large_task_is_dropped_once() {
    meet_every_fate::<16_384, u8>();
}

#[test]
fn an_over_aligned_task_is_dropped_once() {
    meet_every_fate::<0, OverAligned>();
    meet_every_fate::<1, u128>();
    meet_every_fate::<8, OverAligned>();
}

#[test]
fn a_result_is_dropped_once_by_whoever_lets_go_of_it_last() {
    let _watchdog = watchdog();
    let (pool, drops) = (sized(2, 2, "unbounded").build().unwrap(), Counter::new());
    let submit = || {
        let count = drops.task();
        pool.submit(|| OnDrop::new(count)).unwrap()
    };
    let (joined, kept) = (output(submit()), submit());
    pool.wait_idle();
    assert_eq!(drops.get(), 0);
    drop((joined, kept));
    assert_eq!(drops.get(), 2);

    (0..5_000).for_each(|_| drop(submit()));
    pool.wait_idle();
    assert_eq!(drops.get(), 5_002);
}

#[test]
fn a_dropped_pool_lets_go_of_its_hooks() {
    let _watchdog = watchdog();
    let drops = Counter::new();
    let owned = Mutex::new(OnDrop::new(drops.task()));
    let hooks = Hooks::new().before_task(move |_| drop(owned.lock()));
    let Saturated { pool, gate, queued } = Saturated::with(|builder| builder.hooks(hooks));
    gate.open();
    drop((queued, pool));
    assert_eq!(drops.get(), 1);
}

#[test]
fn a_task_too_large_for_a_queue_slot_keeps_its_label() {
    struct Large([u8; 64]);

    impl Task for Large {
        type Output = ();

        fn run(self, _: &Context) {
            assert_eq!(self.0, [0; 64]);
        }
    }

    let _watchdog = watchdog();
    let labels = Log::new();
    let log = labels.clone();
    let hooks = Hooks::new().before_task(move |task| log.push(task.label.to_owned()));
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    pool.executor().execute(Large([0; 64])).unwrap();
    drop(pool);
    assert_eq!(labels.take(), [type_name::<Large>()]);
}
