//! What happens between a tenant's pool and its database.

use std::fs;

use crate::ledger::Ledger;
use crate::site::{Site, event};

#[test]
fn the_run_timeout_interrupts_a_statement_and_the_account_goes_on() {
    let site = Site::new();
    site.create_with_endless_trigger("acme");
    site.write("pools.toml", "[pools.store]\nmax = 1\nrun_timeout = '2s'");
    site.write("events.jsonl", event("acme", "a", "endless") + &event("acme", "a", "next"));
    site.start(&["events.jsonl"]).end();

    assert_eq!(site.ids("acme", "a"), ["next"]);
    let [letter] = &site.dead_letters()[..] else { panic!("not one dead letter") };
    assert_eq!((letter.line, &*letter.cause), (1, "timed out: interrupted"));
}

#[test]
fn retries_keep_each_accounts_order_and_delay_no_other_tenant() {
    let (site, ledger) = (Site::new(), Ledger::new(90, 2));
    site.write("pools.toml", "[pools.store]\nrun_timeout = 'none'");
    site.write("events.jsonl", &ledger.text);
    let lock = site.create_locked("t0");

    let mut run = site.start(&["events.jsonl"]);
    run.await_count("stored", 45);
    run.await_count("retries", 10);
    assert!(site.ids("t0", "a0").is_empty());
    drop(lock);
    run.end();
    ledger.audit(&site);
}

#[test]
fn retries_end_at_the_run_timeout() {
    let site = Site::new();
    let _lock = site.create_locked("acme");
    site.write("pools.toml", "[pools.store]\nrun_timeout = '1s'");
    site.write("events.jsonl", event("acme", "a", "1"));
    site.start(&["events.jsonl"]).end();

    let [letter] = &site.dead_letters()[..] else { panic!("not one dead letter") };
    assert_eq!(letter.cause, "timed out: database is locked");
}

#[test]
fn an_event_that_the_database_refuses_is_not_retried() {
    let site = Site::new();
    let rich = event("acme", "a", "rich").replace(":1", &format!(":{}", i64::MAX));
    let lines = [event("acme", "a", "1"), rich, event("acme", "a", "1"), event("acme", "a", "2")];
    site.write("events.jsonl", lines.concat());
    let output = site.start(&["events.jsonl"]).end();

    assert_eq!(["stored", "duplicates", "retries"].map(|name| output.count(name)), [2, 1, 0]);
    let [letter] = &site.dead_letters()[..] else { panic!("not one dead letter") };
    assert!(letter.line == 2 && letter.cause.contains("overflow"), "{letter:?}");
    let select = "SELECT balance FROM events WHERE id = '2'";
    assert_eq!(site.database("acme").query_row(select, [], |row| row.get(0)), Ok(2));
}

#[test]
fn an_event_that_would_take_a_balance_below_the_least_is_a_dead_letter() {
    let site = Site::new();
    let of = |id, cents: i64| event("acme", "a", id).replace(":1", &format!(":{cents}"));
    site.write("events.jsonl", of("least", i64::MIN) + &of("less", -1) + &of("least", i64::MIN));
    let output = site.start(&["events.jsonl"]).end();

    assert_eq!(["stored", "dead", "duplicates"].map(|name| output.count(name)), [1, 1, 1]);
    assert_eq!(site.ids("acme", "a"), ["least"]);
}

#[test]
fn a_run_checkpoints_what_it_stored_though_its_connection_is_not_the_last_to_close() {
    let site = Site::new();
    let _other = site.create("acme");
    site.write("events.jsonl", event("acme", "a", "1"));
    site.start(&["events.jsonl"]).end();

    // Without its log, a database has only what a checkpoint has synced.
    fs::copy(site.path("data/tenants/acme.db"), site.path("data/tenants/copy.db")).unwrap();
    assert_eq!(site.ids("copy", "a"), ["1"]);
}
