//! Bursts of tasks that must run in order within each key.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use pooltask::{Context, OrderKey, PoolTask, Task};

use super::name_with;
use crate::case::{Case, Side, Target};
use crate::job::{Job, Payload, scramble};
use crate::method::Method;
use crate::pools::ours::{self, Bench};
use crate::pools::{Shape, rayon_pool};
use crate::tally;

const SHAPE: Shape = Shape::TWO_WORKERS;

#[derive(Clone, Copy)]
enum Keys {
    Even(u64),
    /// Half of the tasks have one key.
    Skewed(u64),
    /// Two keys that fall in one bucket.
    Colliding,
}

impl Keys {
    fn of(self, id: u64) -> u64 {
        match self {
            Self::Skewed(_) if id.is_multiple_of(2) => 0,
            Self::Even(keys) | Self::Skewed(keys) => scramble(id) % keys,
            Self::Colliding => id % 2 * SHAPE.core as u64,
        }
    }

    fn describe(self) -> (String, String) {
        match self {
            Self::Even(1) => ("1".to_owned(), "one key".to_owned()),
            Self::Even(keys) => (keys.to_string(), format!("{keys} keys")),
            Self::Skewed(keys) => {
                (format!("{keys}-skewed"), format!("{keys} keys, one of them hot"))
            }
            Self::Colliding => ("colliding".to_owned(), "two hot keys in one bucket".to_owned()),
        }
    }
}

#[derive(PoolTask)]
#[pool(on = Bench)]
struct Event(u64, Job);

impl Task for Event {
    type Output = ();

    fn run(self, _: &Context) {
        self.1.run();
    }

    fn order_key(&self) -> Option<OrderKey> {
        Some(OrderKey::of(self.0))
    }
}

pub(super) fn cases() -> Vec<Case> {
    const MILLION: u64 = 1_000_000;
    let spreads = [
        Keys::Even(1),
        Keys::Even(100),
        Keys::Skewed(100),
        Keys::Even(MILLION),
        Keys::Skewed(MILLION),
    ];
    let works = [100, 3_000, 100_000].map(Duration::from_nanos);
    let usual = spreads.into_iter().flat_map(|keys| works.map(|work| case(keys, work)));
    usual.chain(works[1..].iter().map(|&work| case(Keys::Colliding, work))).collect()
}

fn case(keys: Keys, work: Duration) -> Case {
    let (on_buckets, on_rayon, ratio) = match keys {
        Keys::Colliding => (Side::Rival, Side::Bystander, 1.5),
        _ if work < Duration::from_micros(1) => (Side::Bystander, Side::Rival, 1.1),
        _ => (Side::Bystander, Side::Rival, 0.97),
    };
    let sample = move |method: Method, execute: &dyn Fn(u64, Job)| {
        let (action, burst) =
            (method.work(work), (20_000_000 / work.as_nanos() as u64).min(50_000));
        Ok(method.per_task(&mut || {
            tally::issue(burst).for_each(|id| execute(keys.of(id), Job { id, action }));
            tally::drain();
        }))
    };
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(SHAPE).build()?;
            sample(method, &|key, job| {
                pool.with_order_key(key).execute(move || _ = job.run()).unwrap()
            })
        }),
        Side::Ours.enter("derived", move |method| {
            let pools = ours::declared(SHAPE)?;
            sample(method, &|key, job| pools.execute(Event(key, job)).unwrap())
        }),
        on_buckets.enter("buckets", move |method| {
            let buckets = [(); SHAPE.core].map(|()| {
                let (sender, jobs) = crossbeam_channel::unbounded::<Job>();
                thread::spawn(move || jobs.iter().for_each(|job| _ = job.run()));
                sender
            });
            sample(method, &|key, job| buckets[key as usize % buckets.len()].send(job).unwrap())
        }),
        on_rayon.enter("locked-map", move |method| {
            let queues = &*Box::leak(Box::new(Queues {
                pool: rayon_pool(SHAPE)?,
                by_key: Mutex::default(),
            }));
            sample(method, &|key, job| queues.execute(key, job))
        }),
    ];
    let (name, spread) = keys.describe();
    let title = format!("ordered by key: {spread}, tasks of {work:?}");
    Case::new(
        name_with(format_args!("keys-{name}x"), work),
        title,
        Target::Ratio(ratio),
        contenders,
    )
}

/// A queue for each busy key. One task of rayon's runs a key's queue until that is empty, which is faster than
/// taking turns with the other keys.
struct Queues {
    pool: rayon::ThreadPool,
    by_key: Mutex<HashMap<u64, VecDeque<Job>>>,
}

impl Queues {
    fn execute(&'static self, key: u64, job: Job) {
        match self.by_key.lock().unwrap().entry(key) {
            Entry::Occupied(queue) => return queue.into_mut().push_back(job),
            Entry::Vacant(place) => _ = place.insert(VecDeque::new()),
        }
        self.pool.spawn(move || {
            job.run();
            std::iter::from_fn(|| self.next(key)).for_each(|job| _ = job.run());
        });
    }

    fn next(&self, key: u64) -> Option<Job> {
        let mut by_key = self.by_key.lock().unwrap();
        by_key.get_mut(&key)?.pop_front().or_else(|| by_key.remove(&key).and(None))
    }
}
