//! Requests to a mounted console. An input is `METHOD PATH`, a line break, and then the body.

#![no_main]

use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use http::Request;
use pooltask::{Console, Pool, Pools, task};
use tower_service::Service;

/// No input can make it start a thread.
#[derive(Pool)]
#[pool(core = 2, prestart = false, fixed(prestart))]
struct Db;

#[task(on = Db)]
fn report() {}

static PROGRAM: LazyLock<(Pools, Console)> = LazyLock::new(|| {
    let pools = Pools::builder().build().unwrap();
    let console = Console::new(&pools).token("secret");
    (pools, console)
});

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((line, body)) = input.split_once('\n') else { return };
    let Some((method, path)) = line.split_once(' ') else { return };
    let (pools, console) = &*PROGRAM;
    pools.pool::<Db>().reset().unwrap();
    let before = pools.template();
    for token in ["Bearer wrong", "Bearer secret"] {
        let head = Request::builder().method(method).uri(path).header("Authorization", token);
        let Ok(request) = head.body(body.to_owned()) else { return };
        let reply = pin!(console.clone().call(request)).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(Ok(reply)) = reply else { panic!("the whole body was there") };
        assert_eq!(reply.status() == 401, token == "Bearer wrong");
        if !reply.status().is_success() || method == "GET" {
            assert_eq!(pools.template(), before);
        }
    }
});
