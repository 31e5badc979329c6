//! An instance takes its memory with it.

use pooltask::{Pool, Pools, record_metrics};

use crate::meter::{Meter, SLACK};

#[derive(Pool)]
#[pool(core = 1)]
struct Tenant;

#[test]
fn a_hundred_thousand_instances_leave_nothing() {
    let meter = Meter::take();
    let (pools, mut names) = (Pools::builder().build().unwrap(), 0..);
    meter.assert_flat(100_000, || {
        let name = names.next().unwrap();
        // Some run a task, and some stand alone.
        let builder =
            if name % 10 == 0 { Tenant::instance(name) } else { pools.instance::<Tenant>(name) };
        let instance = builder.build().unwrap();
        if name % 99 == 0 {
            instance.execute(|| ()).unwrap();
        }
    });
}

#[test]
fn instances_that_were_recorded_as_metrics_leave_nothing() {
    let meter = Meter::take();
    let (pools, mut names) = (Pools::builder().build().unwrap(), 0..);
    let make = || pools.instance::<Tenant>(names.next().unwrap()).build().unwrap();
    let mut made = std::iter::repeat_with(make);
    meter.assert_flat(3_000, || record_metrics([made.next().unwrap().view()]));
}

#[test]
fn a_crowd_of_namesakes_gives_its_memory_back() {
    let meter = Meter::take();
    let pools = Pools::builder().build().unwrap();
    let before = meter.live_bytes();
    let crowd =
        Vec::from_iter((0..5_000).map(|_| pools.instance::<Tenant>("same").build().unwrap()));
    assert_eq!(crowd[4_999].name(), "tenant/same#5000");
    drop(crowd);
    assert!(meter.live_bytes() < before + SLACK / 4, "{} bytes", meter.live_bytes() - before);
}
