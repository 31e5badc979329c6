//! Making and dropping an instance, among few others and among many.

use std::hint::black_box;

use anyhow::Result;
use pooltask::Pools;

use crate::case::{Case, Side, Target};
use crate::method::{Method, repeat_for, time};
use crate::pools::ours::Bench;

pub(super) fn cases() -> Vec<Case> {
    let case = |name, title, name_of: fn(u64) -> String| {
        let contenders = vec![
            Side::Ours.enter("10000-alive", move |method| sample(10_000, name_of, method)),
            Side::Rival.enter("10-alive", move |method| sample(10, name_of, method)),
        ];
        Case::new(name, title, Target::Ratio(0.5), contenders)
    };
    vec![
        case("instances-distinct", "make and drop an instance", |id| format!("tenant-{id}")),
        case("instances-namesakes", "the same, all of one name", |_| "tenant".to_owned()),
    ]
}

/// No instance gets a task, since starting a thread would hide the cost of listing it.
fn sample(alive: u64, name_of: fn(u64) -> String, method: Method) -> Result<f64> {
    let pools = Pools::builder().build()?;
    let make = |id| pools.instance::<Bench>(name_of(id)).build();
    let _others = (0..alive).map(make).collect::<Result<Vec<_>, _>>()?;
    Ok(method.warmed(|length| {
        let mut made = 0;
        let elapsed = time(|| {
            repeat_for(length, || {
                drop(black_box(make(alive + made).unwrap()));
                made += 1;
            });
        });
        elapsed.as_nanos() as f64 / made as f64
    }))
}
