//! A broadcast to a worker whose state is busy.

use std::convert::Infallible;

use test_support::{Gate, PATIENCE, sized, watchdog};

#[test]
fn a_join_inside_with_runs_its_workers_copy_once_every_worker_waits() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").prestart(true).build().unwrap();
    let (states, gate) = (pool.per_worker(|| Ok::<_, Infallible>(())), Gate::new());
    let (view, keyed, pass) = (pool.view(), pool.with_order_key(0), gate.task());
    let broadcaster = keyed.submit(move || {
        pass();
        view.broadcast(|| ()).unwrap().into_iter().all(|copy| copy.join().is_ok())
    });
    let pass = gate.task();
    let joiner = pool.submit(move || {
        pass();
        states.with(|()| keyed.submit(|| ()).unwrap().join().is_ok())
    });
    gate.await_arrivals(2);
    gate.open();
    let (broadcaster, joiner) = (broadcaster.unwrap(), joiner.unwrap());
    if !joiner.wait_timeout(PATIENCE) {
        drop(pool.shutdown_now());
    }
    assert!(broadcaster.join().unwrap() && joiner.join().unwrap() == Ok(true));
}
