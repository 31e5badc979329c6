//! The console as a tower service in another server.

use pooltask::{Console, Pools};
use test_support::watchdog;
use tokio::runtime::Runtime;

use crate::client::Client;
use crate::{Db, TOKEN};

/// Serves `console` under `/admin/pools` until the runtime is dropped.
pub fn mount(console: Console, token: Option<&'static str>) -> (Runtime, Client) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let router = axum::Router::new().nest_service("/admin/pools", console);
    runtime.spawn(axum::serve(listener, router).into_future());
    (runtime, Client { address, token })
}

#[test]
fn without_a_token_it_is_read_only_and_leaves_the_host_name_to_its_host() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (_runtime, client) = mount(Console::new(&pools), None);
    let table = client.send_with("GET /admin/pools", "Host: shop.test\r\n", "");
    assert_eq!(table.body, format!("{pools}\n"));
    client
        .send("PATCH /admin/pools/api/pools/db", r#"{"max": 9}"#)
        .assert_refuses(403, "read-only");
}

#[test]
fn with_a_token_it_makes_changes_whose_origin_has_no_address() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (_runtime, client) = mount(Console::new(&pools).token(format!("{TOKEN}\n")), Some(TOKEN));
    Client { token: None, ..client }.get("/admin/pools").assert_refuses(401, "Bearer");
    let patch = |body: &str| client.send("PATCH /admin/pools/api/pools/db", body);
    patch(&" ".repeat(65_537)).assert_refuses(413, "64 KiB");
    assert!(patch(r#"{"max": 9}"#).json()["changed"][0]["origin"].as_str().unwrap().ends_with('Z'));
    assert_eq!(pools.pool::<Db>().spec().max(), 9);
}

#[test]
fn with_an_empty_token_it_refuses_every_request() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (_runtime, client) = mount(Console::new(&pools).token(""), Some(""));
    client.get("/admin/pools/metrics").assert_refuses(403, "token is empty");
    client.send_with("GET /admin/pools", "Accept: text/html\r\n", "").assert_refuses(403, "empty");
}
