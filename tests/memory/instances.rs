//! An instance takes its memory with it.

use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use pooltask::{Console, Pool, Pools, record_metrics};
use test_support::eventually;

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

/// The console samples once a second, so the instances come in crowds that each live until it has sampled them.
#[test]
fn a_console_forgets_a_hundred_thousand_instances_that_it_has_sampled() {
    const CROWD: usize = 20_000;
    let meter = Meter::take();
    let pools = Pools::builder().build().unwrap();
    let console = Console::new(&pools).serve("127.0.0.1:0").unwrap();
    let has_sampled = |name: usize| {
        thread::sleep(Duration::from_millis(200));
        let mut stream = TcpStream::connect(console.address()).unwrap();
        write!(stream, "GET /api/pools/tenant%2F{name} HTTP/1.1\r\nHost: localhost\r\n\r\n")
            .unwrap();
        io::read_to_string(stream).unwrap().contains(r#""history":[{"#)
    };
    let before = meter.live_bytes();
    for first in (0..100_000).step_by(CROWD) {
        let make = |name| pools.instance::<Tenant>(name).build().unwrap();
        let _crowd = Vec::from_iter((first..first + CROWD).map(make));
        eventually("the console has the crowd", || has_sampled(first + CROWD - 1));
    }
    eventually("the memory is given back", || meter.live_bytes() < before + SLACK);
}
