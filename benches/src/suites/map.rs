//! Running a function over many items with one call.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use pariter::IteratorExt;
use rayon::iter::{IntoParallelIterator, ParallelBridge, ParallelIterator};

use crate::case::{Case, Contender, Side, Target};
use crate::job::{Job, Payload};
use crate::method::Method;
use crate::pools::ours::{self, Call};
use crate::pools::{Shape, rayon_pool};
use crate::tally;

const SHAPE: Shape = Shape::TWO_WORKERS;

type Jobs = Box<dyn Iterator<Item = Job> + Send>;

/// The call that is timed.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Map,
    MapUnordered,
    InvokeAll,
}

/// `count` items of `work` each make one call.
#[derive(Clone, Copy)]
struct Items {
    form: Form,
    work: Duration,
    count: u64,
    /// How many items in a row, from the middle on, take [`SLOW`] instead.
    slow: u64,
}

const SLOW: Duration = Duration::from_micros(100);

/// Up to this many items, nobody needs a `map` to stream.
const SHORT: u64 = 300;

pub(super) fn ordered() -> Vec<Case> {
    let rows = [
        (100, 20_000, 1.4),
        (150, 20_000, 1.4),
        (1_000, 10_000, 0.97),
        (8_000, 2_000, 0.98),
        (10_000, 2_000, 0.97),
        (100_000, 200, 0.97),
    ];
    let even = rows.map(|(nanos, count, ratio)| {
        let items = Items::new(Form::Map, nanos, count);
        let title = format!("ordered `map`, items of {:?}", items.work);
        items.case(&format!("map-{:?}", items.work), title, ratio)
    });
    let items = Items { slow: 200, ..Items::new(Form::Map, 50, 20_000) };
    let title = format!("ordered `map`, items of {:?} with a run of {SLOW:?}", items.work);
    even.into_iter().chain([items.case("map-skewed", title, 0.97)]).collect()
}

/// Other calls and other lengths, which show whether speed on [`ordered`] is general.
pub(super) fn assorted() -> Vec<Case> {
    let rows = [
        (Form::Map, 10, 1_000),
        (Form::Map, 10, 30_000),
        (Form::Map, SHORT, 3_000),
        (Form::MapUnordered, 15_000, 400),
        (Form::MapUnordered, 3_000, 5_000),
        (Form::InvokeAll, 12, 2_000),
        (Form::InvokeAll, 5_000, 400),
    ];
    let cases = rows.map(|(form, count, nanos)| {
        let items = Items::new(form, nanos, count);
        let (call, work) = (form.name(), items.work);
        let name = format!("{call}-{count}x{work:?}").replace('_', "-");
        items.case(&name, format!("`{call}`, {count} items of {work:?}"), 0.97)
    });
    cases.into()
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::MapUnordered => "map_unordered",
            Self::InvokeAll => "invoke_all",
        }
    }

    fn check(self, results: impl Iterator<Item = u64>, ids: Range<u64>) {
        if self == Self::MapUnordered {
            assert_eq!(tally::checksum(results), tally::checksum(ids), "the results are wrong");
        } else {
            assert!(results.eq(ids), "the results are out of order");
        }
    }
}

impl Items {
    fn new(form: Form, nanos: u64, count: u64) -> Self {
        Self { form, work: Duration::from_nanos(nanos), count, slow: 0 }
    }

    fn case(self, name: &str, title: String, ratio: f64) -> Case {
        // Collecting the input first is a fair substitute only where nothing needs to stream.
        let streams = self.form != Form::InvokeAll && self.count > SHORT;
        let contenders = vec![
            Side::Ours.enter("closure", move |method| self.closure(method)),
            Side::Ours.enter("derived", move |method| self.derived(method)),
            // Its default buffer, and one that hides the cost of waking a thread.
            self.pariter("pariter", 2 * SHAPE.core),
            self.pariter("pariter-256", 256),
            Side::Rival.enter("par_bridge", move |method| self.par_bridge(method)),
            (if streams { Side::Bystander } else { Side::Rival })
                .enter("par_iter", move |method| self.par_iter(method)),
            Side::Bystander
                .enter("no-pool", move |method| self.sample(method, |jobs| jobs.map(Job::run))),
        ];
        Case::new(name.replace('µ', "u"), title, Target::Ratio(ratio), contenders)
    }

    fn closure(self, method: Method) -> Result<f64> {
        let pool = ours::builder(SHAPE).build()?;
        match self.form {
            Form::Map => self.sample(method, |jobs| pool.map(jobs, Job::run).map(Result::unwrap)),
            Form::MapUnordered => {
                self.sample(method, |jobs| pool.map_unordered(jobs, Job::run).map(Result::unwrap))
            }
            Form::InvokeAll => self.sample(method, |jobs| {
                pool.invoke_all(jobs.map(|job| move || job.run())).into_iter().map(Result::unwrap)
            }),
        }
    }

    fn derived(self, method: Method) -> Result<f64> {
        let pools = ours::declared(SHAPE)?;
        let executor = pools.executor::<Call<Job>>();
        match self.form {
            Form::Map => {
                self.sample(method, |jobs| executor.map(jobs.map(Call)).map(Result::unwrap))
            }
            Form::MapUnordered => self
                .sample(method, |jobs| executor.map_unordered(jobs.map(Call)).map(Result::unwrap)),
            Form::InvokeAll => self.sample(method, |jobs| {
                executor.invoke_all(jobs.map(Call)).into_iter().map(Result::unwrap)
            }),
        }
    }

    fn pariter(self, name: &'static str, buffer: usize) -> Contender {
        Side::Rival.enter(name, move |method| {
            self.sample(method, |jobs| {
                jobs.parallel_map_custom(|o| o.threads(SHAPE.core).buffer_size(buffer), Job::run)
            })
        })
    }

    fn par_bridge(self, method: Method) -> Result<f64> {
        let pool = rayon_pool(SHAPE)?;
        if self.form == Form::MapUnordered {
            return self.sample(method, |jobs| {
                pool.install(|| jobs.par_bridge().map(Job::run).collect::<Vec<_>>()).into_iter()
            });
        }
        self.sample(method, |jobs| {
            // The bridge loses the order, so it can yield nothing until it has everything.
            let bridge = jobs.enumerate().par_bridge().map(|(index, job)| (index, job.run()));
            let mut results: Vec<_> = pool.install(|| bridge.collect());
            results.sort_by_key(|&(index, _)| index);
            results.into_iter().map(|(_, result)| result)
        })
    }

    fn par_iter(self, method: Method) -> Result<f64> {
        let pool = rayon_pool(SHAPE)?;
        self.sample(method, |jobs| {
            let jobs: Vec<_> = jobs.collect();
            pool.install(|| jobs.into_par_iter().map(Job::run).collect::<Vec<_>>()).into_iter()
        })
    }

    fn sample<I: Iterator<Item = u64>>(
        self,
        method: Method,
        map: impl Fn(Jobs) -> I,
    ) -> Result<f64> {
        let (usual, slow) = (method.work(self.work), method.work(SLOW));
        Ok(method.per_task(&mut || {
            let ids = tally::issue(self.count);
            let middle = ids.start + self.count / 2;
            let run = middle..middle + self.slow;
            let job = move |id| Job { id, action: if run.contains(&id) { slow } else { usual } };
            self.form.check(map(Box::new(ids.clone().map(job))), ids);
        }))
    }
}
