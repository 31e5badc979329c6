//! Tasks that borrow from their caller, who is outside the pool.

use std::time::Duration;

use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use super::{name_with, target_for};
use crate::case::{Case, Side, Target};
use crate::job::{Action, Job, Payload};
use crate::method::Method;
use crate::pools::{Shape, ours, rayon_pool};
use crate::tally;

const SHAPE: Shape = Shape::TWO_WORKERS;

pub(super) fn cases() -> Vec<Case> {
    let works = [100, 3_000, 100_000].map(Duration::from_nanos);
    let scopes = [2, 16, 10_000].into_iter().flat_map(|count| works.map(|work| scope(count, work)));
    let maps = [(150, 20_000), (1_000, 10_000), (10_000, 2_000), (100_000, 200)];
    scopes.chain(maps.map(|(nanos, count)| map(count, Duration::from_nanos(nanos)))).collect()
}

fn scope(count: u64, work: Duration) -> Case {
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(SHAPE).set("queue", "bounded(1024)").build()?;
            Ok(sample(count, work, method, |ids, action| {
                pool.scope(|scope| {
                    ids.iter().for_each(|id| scope.execute(move || _ = run(id, action)))
                })
                .unwrap();
            }))
        }),
        Side::Rival.enter("rayon", move |method| {
            let pool = rayon_pool(SHAPE)?;
            Ok(sample(count, work, method, |ids, action| {
                pool.in_place_scope(|scope| {
                    ids.iter().for_each(|id| scope.spawn(move |_| _ = run(id, action)))
                });
            }))
        }),
        Side::Rival.enter("scoped_threadpool", move |method| {
            let mut pool = scoped_threadpool::Pool::new(SHAPE.core as u32);
            Ok(sample(count, work, method, |ids, action| {
                pool.scoped(|scope| {
                    ids.iter().for_each(|id| scope.execute(move || _ = run(id, action)))
                });
            }))
        }),
    ];
    let title = format!("`scope`, {count} tasks of {work:?}");
    let target = match (count, work.as_nanos()) {
        (10_000, 100) => Target::Ratio(2.5),
        (10_000, 3_000) => Target::Ratio(1.0),
        _ => target_for(work),
    };
    Case::new(name_with(format_args!("scope-{count}x"), work), title, target, contenders)
}

fn map(count: u64, work: Duration) -> Case {
    let contenders = vec![
        Side::Ours.enter("closure", move |method| {
            let pool = ours::builder(SHAPE).build()?;
            Ok(sample(count, work, method, |ids, action| {
                let results = pool.scope(|scope| {
                    Vec::from_iter(scope.map(ids, |id| run(id, action)).map(Result::unwrap))
                });
                assert_eq!(results.unwrap(), ids);
            }))
        }),
        Side::Rival.enter("par_iter", move |method| {
            let pool = rayon_pool(SHAPE)?;
            Ok(sample(count, work, method, |ids, action| {
                let results: Vec<_> =
                    pool.install(|| ids.par_iter().map(|id| run(id, action)).collect());
                assert_eq!(results, ids);
            }))
        }),
    ];
    let target = Target::Ratio(if work < Duration::from_micros(1) { 0.9 } else { 0.97 });
    Case::new(
        name_with("scope-map-", work),
        format!("`scope.map` over a slice, items of {work:?}"),
        target,
        contenders,
    )
}

fn run(&id: &u64, &action: &Action) -> u64 {
    Job { id, action }.run()
}

/// `scope` runs a job for each id.
fn sample(
    count: u64,
    work: Duration,
    method: Method,
    mut scope: impl FnMut(&[u64], &Action),
) -> f64 {
    let (action, mut ids) = (method.work(work), Vec::new());
    method.per_task(&mut || {
        ids.clear();
        ids.extend(tally::issue(count));
        scope(&ids, &action);
    })
}
