//! One thread sends items, and another takes their results in order.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::{name_with, target_for};
use crate::case::{Case, Side};
use crate::job::{Job, Payload};
use crate::method::Method;
use crate::pools::Shape;
use crate::pools::ours::{self, Call};
use crate::tally;

const SHAPE: Shape = Shape::TWO_WORKERS;

#[derive(Clone, Copy)]
struct Items {
    work: Duration,
    count: u64,
    /// Ours counts items until they are received. The peer has this much in each of its two channels.
    window: usize,
}

pub(super) fn cases() -> Vec<Case> {
    let rows = [
        (100, 20_000, 64),
        (100, 20_000, 1_024),
        (1_000, 10_000, 64),
        (10_000, 2_000, 64),
        (100_000, 200, 8),
    ];
    rows.map(|(nanos, count, window)| {
        case(Items { work: Duration::from_nanos(nanos), count, window })
    })
    .into()
}

fn case(items @ Items { work, window, .. }: Items) -> Case {
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(SHAPE).build()?;
            let (input, output) = pool.pipe(Job::run);
            Ok(items.sample(
                method,
                |job| input.send(job).unwrap(),
                output.window(window).map(Result::unwrap),
            ))
        }),
        Side::Ours.enter("derived", move |method| {
            let pools = ours::declared(SHAPE)?;
            let (input, output) = pools.executor().pipe();
            Ok(items.sample(
                method,
                |job| input.send(Call(job)).unwrap(),
                output.window(window).map(Result::unwrap),
            ))
        }),
        Side::Rival.enter("crossbeam", move |method| {
            let (jobs, results) = channels(window);
            Ok(items.sample(method, |job| jobs.send(job).unwrap(), in_order(results)))
        }),
    ];
    let title = format!("`pipe`, items of {work:?}, a window of {window}");
    Case::new(name_with(format_args!("pipe-{window}x"), work), title, target_for(work), contenders)
}

impl Items {
    fn sample(
        self,
        method: Method,
        send: impl Fn(Job) + Sync,
        mut results: impl Iterator<Item = u64>,
    ) -> f64 {
        let action = method.work(self.work);
        method.per_task(&mut || {
            let ids = tally::issue(self.count);
            thread::scope(|scope| {
                scope.spawn(|| ids.clone().for_each(|id| send(Job { id, action })));
                assert!(
                    results.by_ref().take(self.count as usize).eq(ids.clone()),
                    "the results are out of order"
                );
            });
        })
    }
}

/// Workers between two channels. A job's id is its position.
fn channels(capacity: usize) -> (Sender<Job>, Receiver<u64>) {
    let ((jobs, waiting), (done, results)) = (bounded::<Job>(capacity), bounded(capacity));
    for (waiting, done) in std::iter::repeat_n((waiting, done), SHAPE.core) {
        thread::spawn(move || waiting.iter().try_for_each(|job| done.send(job.run())));
    }
    (jobs, results)
}

/// A reorder buffer.
fn in_order(results: Receiver<u64>) -> impl Iterator<Item = u64> {
    let mut early = VecDeque::new();
    (0..).map(move |next| {
        while early.front().is_none_or(Option::is_none) {
            let id = results.recv().unwrap();
            let offset = (id - next) as usize;
            early.resize(early.len().max(offset + 1), None);
            early[offset] = Some(id);
        }
        early.pop_front().flatten().unwrap()
    })
}
