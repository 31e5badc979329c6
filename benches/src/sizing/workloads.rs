//! The kinds of work whose best size a pool has to find.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use rusqlite::Connection;

use crate::{job, machine};

/// One task's work, which says whether it succeeded. A long wait ends early once the flag says that the run is over.
pub(super) type Work = Arc<dyn Fn(&AtomicBool) -> bool + Send + Sync>;

pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    /// The fixed sizes to try, on both sides of the knee.
    pub(super) sizes: &'static [usize],
    /// How many times longer than usual a run must be, for its throughput to be steady.
    pub(super) slowness: u32,
    /// Makes the work, with a downstream of its own.
    pub(super) work: fn() -> Work,
}

pub(super) const ALL: &[&Workload] = &[
    &COMPUTE,
    &SLEEP,
    &HALF,
    &SLOTS,
    &COLLAPSE,
    &MUTEX,
    &TAILS,
    &RARE,
    &REFUSALS,
    &TAILS_SLOTS,
    &SQLITE,
];

pub(super) const COMPUTE: Workload = Workload {
    name: "compute",
    title: "1 ms of computing",
    sizes: &[1, 2, 4],
    slowness: 1,
    work: || Arc::new(|_| compute(1000)),
};

pub(super) const SLEEP: Workload = Workload {
    name: "sleep",
    title: "10 ms asleep, 0.1 ms of computing",
    sizes: &[128, 144, 160, 180, 200, 224, 256],
    slowness: 1,
    work: || Arc::new(|over| compute(100) && sleep(10_000.0, over)),
};

const HALF: Workload = Workload {
    name: "half",
    title: "1 ms of each",
    sizes: &[4, 5, 6, 7, 8, 12],
    slowness: 1,
    work: || Arc::new(|over| compute(1000) && sleep(1000.0, over)),
};

pub(super) const SLOTS: Workload = Workload {
    name: "slots",
    title: "A downstream with 16 slots",
    sizes: &[14, 15, 16, 18, 32],
    slowness: 1,
    work: || behind_slots(|| 5000.0),
};

pub(super) const COLLAPSE: Workload = Workload {
    name: "collapse",
    title: "One that slows as the square of its callers past 8",
    sizes: &[7, 8, 9],
    slowness: 1,
    work: || {
        let callers = AtomicUsize::new(0);
        Arc::new(move |over| {
            let crowding = (callers.fetch_add(1, Relaxed) + 1) as f64 / 8.0;
            sleep(2000.0 * crowding.max(1.0).powi(2), over);
            callers.fetch_sub(1, Relaxed);
            true
        })
    },
};

const MUTEX: Workload = Workload {
    name: "mutex",
    title: "One mutex, held for most of the task",
    sizes: &[1, 2, 3, 8],
    slowness: 1,
    work: || {
        let mutex = Mutex::new(());
        Arc::new(move |_| compute(200) && mutex.lock().is_ok_and(|_held| compute(800)))
    },
};

const TAILS: Workload = Workload {
    name: "tails",
    title: "Heavy-tailed sleeps",
    sizes: &[80, 90, 100, 112, 128, 192],
    slowness: 1,
    work: || Arc::new(|over| compute(200) && sleep(10_000.0 * log_normal(), over)),
};

const RARE: Workload = Workload {
    name: "rare",
    title: "2% sleep 500 ms, and the rest compute",
    sizes: &[20, 24, 28, 48],
    slowness: 3,
    work: || {
        Arc::new(|over| if fastrand::f64() < 0.02 { sleep(500_000.0, over) } else { compute(1000) })
    },
};

const REFUSALS: Workload = Workload {
    name: "refusals",
    title: "A downstream that refuses past 16 callers",
    sizes: &[14, 15, 16, 18, 32],
    slowness: 1,
    work: || {
        let slots = tokio::sync::Semaphore::new(16);
        Arc::new(move |over| {
            sleep(200.0, over) && slots.try_acquire().is_ok_and(|_slot| sleep(5000.0, over))
        })
    },
};

const TAILS_SLOTS: Workload = Workload {
    name: "tails-slots",
    title: "Heavy tails behind 16 slots",
    sizes: &[14, 16, 18, 32],
    slowness: 1,
    work: || behind_slots(|| 5000.0 * log_normal()),
};

const SQLITE: Workload = Workload {
    name: "sqlite",
    title: "Writers to one SQLite file",
    sizes: &[1, 2, 3, 4, 6, 8, 16],
    slowness: 1,
    work: sqlite,
};

/// The same arithmetic however long it takes, so that a task which waits for a processor does no less.
fn compute(micros: u64) -> bool {
    static STEPS_PER_MILLI: LazyLock<u64> = LazyLock::new(|| {
        let (steps, start) = (20_000_000, machine::thread_cpu_time());
        job::compute(steps);
        steps * 1000 / (machine::thread_cpu_time() - start).as_micros() as u64
    });
    job::compute(micros * *STEPS_PER_MILLI / 1000);
    true
}

fn sleep(micros: f64, is_over: &AtomicBool) -> bool {
    let mut left = Duration::from_secs_f64(micros / 1e6);
    while !left.is_zero() && !is_over.load(Relaxed) {
        let part = left.min(Duration::from_millis(100));
        thread::sleep(part);
        left -= part;
    }
    true
}

/// The mean is 1, and one in a hundred is over 6.
fn log_normal() -> f64 {
    let radius = (-2.0 * (1.0 - fastrand::f64()).ln()).sqrt();
    (radius * (std::f64::consts::TAU * fastrand::f64()).cos() - 0.5).exp()
}

fn behind_slots(micros: fn() -> f64) -> Work {
    let slots = tokio::sync::Semaphore::new(16);
    Arc::new(move |over| {
        futures_executor::block_on(slots.acquire()).is_ok_and(|_slot| sleep(micros(), over))
    })
}

/// Each task computes a row for 0.1 ms, and commits it on its thread's own connection.
fn sqlite() -> Work {
    thread_local!(static CONNECTION: RefCell<Option<Connection>> = const { RefCell::new(None) });
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let open = move || {
        let connection = Connection::open(directory.path().join("bench.db"))?;
        connection.execute_batch("PRAGMA synchronous = NORMAL").map(|()| connection)
    };
    let schema = "PRAGMA journal_mode = WAL; CREATE TABLE events (body)";
    open().and_then(|connection| connection.execute_batch(schema)).expect("SQLite can write there");
    Arc::new(move |_| {
        compute(100);
        CONNECTION.with_borrow_mut(|slot| {
            *slot = slot.take().or_else(|| open().ok());
            let insert = "INSERT INTO events VALUES (randomblob(200))";
            slot.as_ref().is_some_and(|connection| connection.execute(insert, ()).is_ok())
        })
    })
}
