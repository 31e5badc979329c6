//! A producer that never pauses, held back by the sum of its tasks' weights.

use std::time::Duration;

use pooltask::{Context, PoolTask, Task};

use crate::case::{Case, Side, Target};
use crate::job::{Job, Payload};
use crate::pools::ours::{self, Bench};
use crate::pools::{Queue, Shape, WhenFull, gated};
use crate::workload::{Workload, stream};

/// Every task weighs the same, so the peer's semaphore needs only one permit for each.
const WEIGHT: u64 = 1_024;

#[derive(PoolTask)]
#[pool(on = Bench)]
struct Upload(Job);

impl Task for Upload {
    type Output = ();

    fn run(self, _: &Context) {
        self.0.run();
    }

    fn weight(&self) -> u64 {
        WEIGHT
    }
}

pub(super) fn cases() -> Vec<Case> {
    [100, 1_000].map(case).into()
}

/// This many tasks fit under the bound.
fn case(tasks: usize) -> Case {
    let (shape, work) = (Shape::TWO_WORKERS, Duration::ZERO);
    let settings = move || {
        [("max_weight", format!("{}B", tasks as u64 * WEIGHT)), ("reject", "block".to_owned())]
    };
    let mut contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(shape).build()?;
            pool.reconfigure(settings())?;
            Ok(stream(
                &|job| pool.with_weight(WEIGHT).execute(move || _ = job.run()).unwrap(),
                work,
                method,
            ))
        }),
        Side::Ours.enter("derived", move |method| {
            let pools = ours::declared(shape)?;
            pools.pool::<Bench>().reconfigure(settings())?;
            Ok(stream(&|job| pools.execute(Upload(job)).unwrap(), work, method))
        }),
    ];
    let bounded = Shape { queue: Queue::Bounded(tasks - shape.core, WhenFull::Block), ..shape };
    contenders.extend(gated((bounded, Workload::Stream { work })));
    let title = format!("weighted `execute` under `block`, {tasks} tasks fit");
    Case::new(format!("weights-{tasks}"), title, Target::Ratio(2.0), contenders)
}
