//! `examples/service`, over loopback.

use std::net::TcpStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use test_support::eventually;

use crate::server::{Request, Server};

const ONE_THREAD_EACH: &str = "[pools.'*']\nmax = 1\nqueue = 'bounded(4)'";

fn ok(body: &str) -> (u16, String) {
    (200, body.to_owned())
}

/// Takes this many seats in `io`.
fn hold(server: &Server, seats: usize) -> Vec<Request> {
    let held = Vec::from_iter((0..seats).map(|name| server.hold(name)));
    server.await_stat("io", "submitted", seats as u64);
    held
}

fn release(server: &Server, held: Vec<Request>) {
    let writers = Vec::from_iter((0..held.len()).map(|name| server.release(name)));
    held.into_iter().for_each(|request| assert_eq!(request.response(), ok("1")));
    writers.into_iter().for_each(|writer| writer.join().unwrap());
}

#[test]
fn it_serves_work_from_both_pools_and_shows_it() {
    let server = Server::start("");
    assert_eq!(server.get("/primes/1000"), ok("168"));
    assert_eq!(server.get("/lines/three"), ok("3"));
    let refused = ["/primes/many", "/lines/absent", "/lines/..%2Fthree", "/lines/%00"];
    assert_eq!(refused.map(|path| server.get(path).0), [400, 404, 400, 400]);

    assert!(server.get("/metrics").1.contains("pooltask_run_seconds_count{pool=\"cpu\"} 1\n"));
    assert!(server.get("/pools").1.contains("\nsummary "));
    assert!(server.get("/pools/explain").1.starts_with("files:    pools.toml"));
    server.await_log("so far: 4 completed, 0 rejected");
}

#[test]
fn past_saturation_it_answers_503_and_accounts_for_every_request() {
    let server = Server::start(ONE_THREAD_EACH);
    let held = hold(&server, 5);
    (0..20).for_each(|_| assert_eq!(server.get("/lines/three").0, 503));
    assert_eq!(server.get("/primes/10"), ok("4"), "the other pool is unaffected");
    assert!(server.get("/pools").1.contains("\nio: saturated"));

    let responses = thread::scope(|scope| {
        let client = || Vec::from_iter((0..25).map(|_| server.get("/lines/three")));
        let clients = Vec::from_iter((0..16).map(|_| scope.spawn(client)));
        release(&server, held);
        Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()))
    });
    let served = responses.iter().filter(|&response| *response == ok("3")).count() as u64;
    let refused = responses.iter().filter(|(status, _)| *status == 503).count() as u64;
    assert_eq!(served + refused, 400);
    assert_eq!(
        ["submitted", "completed", "rejected"].map(|figure| server.stat("io", figure)),
        [425, 5 + served, 20 + refused]
    );
}

#[test]
fn a_client_that_goes_away_cancels_its_task_whether_queued_or_running() {
    let server = Server::start(ONE_THREAD_EACH);
    let endless = format!("/primes/{}", u64::MAX);
    let running = server.send(&endless);
    server.await_stat("cpu", "running", 1);
    let queued = server.send(&endless);
    server.await_stat("cpu", "queued", 1);

    drop(queued);
    server.await_stat("cpu", "cancelled", 1);
    assert_eq!(server.stat("cpu", "running"), 1);
    drop(running);
    server.await_stat("cpu", "running", 0);
    assert_eq!(server.get("/primes/10"), ok("4"));
}

#[test]
fn on_sigterm_it_finishes_accepted_requests_and_takes_no_more() {
    let mut server = Server::start(ONE_THREAD_EACH);
    let held = hold(&server, 4);
    server.terminate();
    server.await_log("stopping");
    eventually("it stops listening", || TcpStream::connect(&server.address).is_err());
    release(&server, held);
    assert!(server.await_exit().success());
    server.await_log("every task finished");
}

#[test]
fn a_second_signal_gives_up_on_open_requests_and_still_reports() {
    let mut server = Server::start(ONE_THREAD_EACH);
    let _endless = server.send(&format!("/primes/{}", u64::MAX));
    server.await_stat("cpu", "running", 1);
    server.terminate();
    server.await_log("stopping");
    server.terminate();
    assert_eq!(server.await_exit().code(), Some(1));
    server.await_log("gave up on the open requests at a second signal");
    server.await_log("cpu: ");
}

#[test]
fn editing_and_then_breaking_its_file_under_load_loses_no_request() {
    let server = Server::start("pools.io.max = 1");
    let held = hold(&server, 4);
    let is_done = AtomicBool::new(false);
    let client = || {
        let requests = (0..2_000).take_while(|&sent| sent == 0 || !is_done.load(SeqCst));
        requests.fold(0, |served, _| {
            assert_eq!(server.get("/lines/three"), ok("3"));
            thread::sleep(Duration::from_millis(10));
            served + 1
        })
    };
    let served: u64 = thread::scope(|scope| {
        let clients = Vec::from_iter((0..4).map(|_| scope.spawn(client)));
        server.await_stat("io", "queued", 3 + 4);

        server.configure("pools.io.max = 8");
        server.await_log("io: max 1 -> 8");
        eventually("new threads serve the queue", || server.stat("io", "completed") >= 4);

        server.configure("pools.io.max = 2\npools.io.mxa = ");
        server.await_log("keeping the old settings");
        assert!(server.get("/metrics").1.contains("pooltask_max_threads{pool=\"io\"} 8\n"));

        server.configure("pools.io.max = 2");
        server.await_log("io: max 8 -> 2");
        release(&server, held);
        is_done.store(true, SeqCst);
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    assert_eq!(["submitted", "completed"].map(|figure| server.stat("io", figure)), [4 + served; 2]);
    assert_eq!(server.logged("keeping the old settings").len(), 1);
}
