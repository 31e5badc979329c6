//! Bursts of tasks in eight priorities, mixed at random.

use pooltask::{Context, PoolTask, Task};

use super::throughput::BURST_TASKS;
use crate::case::{Case, Side, Target};
use crate::jdk;
use crate::job::{Job, Payload, scramble};
use crate::pools::ours::{self, Bench};
use crate::pools::{Queue, Shape};
use crate::workload::{Workload, burst};

const SHAPE: Shape = Shape { queue: Queue::Priority, ..Shape::TWO_WORKERS };
const LEVELS: u64 = 8;

fn level(job: &Job) -> usize {
    (scramble(job.id) % LEVELS) as usize
}

#[derive(PoolTask)]
#[pool(on = Bench)]
struct Ranked(Job);

impl Task for Ranked {
    type Output = ();

    fn run(self, _: &Context) {
        self.0.run();
    }

    fn priority(&self) -> i32 {
        level(&self.0) as i32
    }
}

pub(super) fn cases() -> Vec<Case> {
    [10_000, BURST_TASKS].map(case).into()
}

fn case(tasks: u64) -> Case {
    let mut contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(SHAPE).build()?;
            let views: Vec<_> = (0..LEVELS).map(|level| pool.with_priority(level as i32)).collect();
            let execute = |job: Job| views[level(&job)].execute(move || _ = job.run()).unwrap();
            Ok(burst(&execute, 1, tasks, method))
        }),
        Side::Ours.enter("derived", move |method| {
            let pools = ours::declared(SHAPE)?;
            let executor = pools.executor::<Ranked>();
            Ok(burst(&|job| executor.execute(Ranked(job)).unwrap(), 1, tasks, method))
        }),
    ];
    contenders.extend(jdk::pool(Side::Rival, SHAPE, Workload::Burst { producers: 1, tasks }));
    let title = format!("`execute` by priority, bursts of {tasks}");
    Case::new(format!("priority-{tasks}"), title, Target::Ratio(2.0), contenders)
}
