//! Reaching a worker's own state, from inside a task.

use std::cell::RefCell;
use std::hint::black_box;

use anyhow::Result;
use pooltask::PoolRef;

use crate::case::{Case, Side, Target};
use crate::method::{Method, repeat_for, time};
use crate::pools::{Shape, ours};

const STEP: u32 = 10_000;

pub(super) fn cases() -> Vec<Case> {
    [1, 8].map(case).into()
}

/// The state in question is the last of this many that its worker has opened.
fn case(states: usize) -> Case {
    thread_local!(static STATE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

    let contenders = vec![
        Side::Ours.enter("per_worker", move |method| {
            sample(method, move |pool| {
                let states = Vec::from_iter(
                    (0..states).map(|_| pool.per_worker(|| Ok::<_, ()>(Vec::<u8>::new()))),
                );
                states.iter().for_each(|state| state.with(|_| ()).unwrap());
                move || states[states.len() - 1].with(|state| _ = black_box(state)).unwrap()
            })
        }),
        Side::Rival.enter("thread_local", |method| {
            sample(method, |_| || STATE.with_borrow_mut(|state| _ = black_box(state)))
        }),
    ];
    Case::new(
        format!("state-{states}"),
        format!("`PerWorker::with`, one of {states}"),
        Target::Within(10.0),
        contenders,
    )
}

/// `prepare` runs on the worker too.
fn sample<F: Fn()>(
    method: Method,
    prepare: impl FnOnce(&PoolRef) -> F + Send + 'static,
) -> Result<f64> {
    let pool = ours::builder(Shape::TWO_WORKERS).build()?;
    let view = pool.view();
    let task = move || {
        let reach = prepare(&view);
        method.warmed(|length| {
            let mut steps = 0;
            let elapsed =
                time(|| repeat_for(length, || ((0..STEP).for_each(|_| reach()), steps += STEP).0));
            elapsed.as_nanos() as f64 / f64::from(steps)
        })
    };
    Ok(pool.submit(task)?.join()?)
}
