//! Mapping an iterator in parallel, with the results in order.

use std::time::Duration;

use anyhow::Result;
use pariter::IteratorExt;
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::case::{Case, Side, Target};
use crate::job::{Job, Payload};
use crate::method::Method;
use crate::pools::ours::{self, Call};
use crate::pools::{Shape, rayon_pool};
use crate::tally;

const SHAPE: Shape = Shape::TWO_WORKERS;

type Jobs = Box<dyn Iterator<Item = Job> + Send>;

/// `count` items of `work` each make one call to `map`.
#[derive(Clone, Copy)]
struct Items {
    work: Duration,
    count: u64,
}

pub(super) fn cases() -> Vec<Case> {
    let rows =
        [(100, 20_000, 2.0), (1_000, 10_000, 1.0), (10_000, 2_000, 1.0), (100_000, 200, 1.0)];
    rows.map(|(nanos, count, ratio)| {
        case(Items { work: Duration::from_nanos(nanos), count }, ratio)
    })
    .into()
}

fn case(items: Items, ratio: f64) -> Case {
    let pariter = move |buffer| {
        move |method| {
            items.sample(method, |jobs| {
                jobs.parallel_map_custom(|o| o.threads(SHAPE.core).buffer_size(buffer), Job::run)
            })
        }
    };
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(SHAPE).build()?;
            items.sample(method, |jobs| pool.map(jobs, Job::run).map(Result::unwrap))
        }),
        Side::Ours.enter("derived", move |method| {
            let pools = ours::declared(SHAPE)?;
            let executor = pools.executor::<Call<Job>>();
            items.sample(method, |jobs| executor.map(jobs.map(Call)).map(Result::unwrap))
        }),
        // Its default buffer, and one that hides the cost of waking a thread.
        Side::Rival.enter("pariter", pariter(2 * SHAPE.core)),
        Side::Rival.enter("pariter-256", pariter(256)),
        Side::Rival.enter("par_bridge", move |method| {
            let pool = rayon_pool(SHAPE)?;
            items.sample(method, |jobs| {
                // The bridge loses the order, so it can yield nothing until it has everything.
                let bridge = jobs.enumerate().par_bridge().map(|(index, job)| (index, job.run()));
                let mut results: Vec<_> = pool.install(|| bridge.collect());
                results.sort_by_key(|&(index, _)| index);
                results.into_iter().map(|(_, result)| result)
            })
        }),
    ];
    let name = format!("map-{:?}", items.work).replace('µ', "u");
    let title = format!("ordered `map`, items of {:?}", items.work);
    Case::new(name, title, Target::Ratio(ratio), contenders)
}

impl Items {
    fn sample<I: Iterator<Item = u64>>(
        self,
        method: Method,
        map: impl Fn(Jobs) -> I,
    ) -> Result<f64> {
        let action = method.work(self.work);
        Ok(method.per_task(&mut || {
            let ids = tally::issue(self.count);
            let jobs = ids.clone().map(move |id| Job { id, action });
            assert!(map(Box::new(jobs)).eq(ids), "the results are out of order");
        }))
    }
}
