//! The command line, the table and `pools.toml`.

use std::cell::OnceCell;
use std::io::{self, Write};
use std::net::TcpStream;

use crate::site::{Site, event};

#[test]
fn with_no_input_it_stores_generated_events_and_shows_the_pools() {
    let site = Site::new();
    let output = site.start(&["--generate", "1000"]).end();
    assert_eq!(["read", "stored", "dead"].map(|name| output.count(name)), [1000, 999, 1]);
    output.assert_says("store/globex");
    assert_eq!(site.dead_letters()[0].line, 1000);
}

#[test]
fn a_reload_resizes_a_busy_tenant_and_a_bad_one_changes_nothing() {
    let site = Site::new();
    let lock = site.create_locked("acme");
    let accounts = ["a", "b", "c", "d", "e"];
    let patient = "[pools.store]\nrun_timeout = 'none'\n";
    site.write("pools.toml", patient);
    let mut run = site.start(&["-"]);
    run.write(&accounts.map(|account| event("acme", account, account)).concat());
    run.await_running("store/acme", 2);

    site.write("pools.toml", format!("{patient}[pools.'store/acme']\ncore = 4"));
    run.await_running("store/acme", 4);
    site.write("pools.toml", "[pools.store]\nreject = 'discard'");
    run.await_text("keeping the old settings");
    run.await_running("store/acme", 4);

    drop(lock);
    let output = run.end();
    output.assert_says("store/acme: core 2 -> 4");
    assert_eq!(output.count("stored"), 5);
}

#[test]
fn its_console_lists_the_tenants() {
    let site = Site::new();
    let (mut run, address) = (site.start(&["--console", "127.0.0.1:0", "-"]), OnceCell::new());
    run.await_line(|line| {
        line.strip_prefix("the console is at http://")
            .is_some_and(|it| address.set(it.to_owned()).is_ok())
    });
    run.write(&event("acme", "a", "1"));
    run.await_count("stored", 1);
    let mut stream = TcpStream::connect(address.get().unwrap()).unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    assert!(io::read_to_string(stream).unwrap().contains("\nstore/acme "));
    run.end();
}

#[test]
fn a_mistake_is_named_and_fails_the_run() {
    let site = Site::new();
    site.start(&["--deadline", "5"]).end_with(2).assert_says("--deadline takes a duration");
    site.start(&["--speed"]).end_with(2).assert_says("unknown option --speed");
    site.start(&["absent.jsonl"]).end_with(1).assert_says("absent.jsonl: No such file");
    site.start(&["data"]).end_with(1).assert_says("data is not a regular file");
    site.write("pools.toml", "[pools.store]\nmxa = 1");
    site.start(&["-"]).end_with(1).assert_says("pools.toml:2");
}

#[test]
fn a_backlog_that_cannot_be_followed_is_kept() {
    let site = Site::new();
    site.start(&["-"]).end();
    let backlog = r#"{"lines":[],"files":[{"source":"events.jsonl","bytes":900,"lines":9}]}"#;
    site.write("events.jsonl", event("acme", "a", "1"));
    site.write("data/backlog.json", &backlog[..20]);
    site.start(&[]).end_with(1).assert_says("backlog.json: EOF");
    site.write("data/backlog.json", backlog);
    site.start(&[]).end_with(1).assert_says("events.jsonl: it has shrunk");
    assert_eq!(site.backlog(), serde_json::from_str(backlog).ok());
}

#[test]
fn a_second_run_stays_out_of_the_directory() {
    let site = Site::new();
    let mut first = site.start(&["-"]);
    first.await_count("read", 0);
    site.start(&["-"]).end_with(1).assert_says("another run");
    first.end();
}
