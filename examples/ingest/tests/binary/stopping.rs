//! SIGTERM, and the run after it.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;

use crate::ledger::Ledger;
use crate::run::Run;
use crate::site::{Site, event};

/// For a stop that has to cancel work, and so waits out half of this.
const DEADLINE: &str = "8s";

#[test]
fn a_restart_stores_what_a_stop_took_from_every_stage() {
    let (site, ledger) = (Site::new(), Ledger::new(2000, 3));
    site.write("events.jsonl", &ledger.text);
    site.write("pools.toml", "[pools.store]\nmax_weight = '16KiB'\nrun_timeout = 'none'");
    let lock = site.create_locked("t1");
    let arguments = ["--deadline", DEADLINE, "events.jsonl"];

    let mut first = site.start(&arguments);
    first.await_line(|line| line.starts_with("store/t1:") && line.contains("waiting for room"));
    first.terminate();
    let first = first.end();
    first.assert_says("running when cancelled");
    let backlog = site.backlog().unwrap();
    let left = backlog["lines"].as_array().unwrap().len() as u64;
    assert_eq!(first.count("read"), first.count("stored") + first.count("dead") + left);
    assert!(backlog["files"][0]["lines"].as_u64().unwrap() < 2000, "nothing held the reader back");

    drop(lock);
    assert_eq!(site.start(&arguments).end().count("duplicates"), 0);
    ledger.audit(&site);
    let numbered = site.dead_letters().into_iter().map(|letter| (letter.line, letter.text));
    assert_eq!(Vec::from_iter(numbered), ledger.bad);
}

#[test]
fn runs_that_are_stopped_in_turn_share_one_stream() {
    let (site, ledger) = (Site::new(), Ledger::new(12_000, 3));
    site.write("pools.toml", "[pools.store]\nqueue = 'bounded(16)'\nrun_timeout = 'none'");
    let (stream, mut writer) = io::pipe().unwrap();
    let start = || {
        let mut command = site.command(&["--deadline", "2m", "--progress", "2ms", "-"]);
        command.stdin(stream.try_clone().unwrap());
        Run::start(command)
    };
    let (feed, parts) = mpsc::channel::<String>();
    thread::spawn(move || parts.iter().try_for_each(|part| writer.write_all(part.as_bytes())));

    for part in Vec::from_iter(ledger.text.split_inclusive('\n')).chunks(3000) {
        let mut run = start();
        feed.send(part.concat()).unwrap();
        run.await_count("stored", 500);
        run.terminate();
        assert_eq!(run.end().count("duplicates"), 0);
    }
    drop(feed);
    assert_eq!(start().end().count("duplicates"), 0);
    ledger.audit(&site);
}

#[test]
fn after_a_kill_the_next_run_starts_over_and_stores_nothing_twice() {
    let (site, ledger) = (Site::new(), Ledger::new(90, 2));
    site.write("events.jsonl", &ledger.text);
    let lock = site.create_locked("t0");
    let mut run = site.start(&["events.jsonl"]);
    run.await_count("stored", 45);
    run.kill();

    drop(lock);
    assert_eq!(site.start(&[]).end().count("duplicates"), 45);
    ledger.audit(&site);
}

#[test]
fn a_statement_that_a_stop_interrupts_is_run_again_in_its_place() {
    let site = Site::new();
    site.create_with_endless_trigger("acme");
    site.write("pools.toml", "[pools.store]\nrun_timeout = 'none'");
    site.write("events.jsonl", event("acme", "a", "endless") + &event("acme", "a", "next"));

    let mut run = site.start(&["--deadline", DEADLINE, "events.jsonl"]);
    run.await_running("store/acme", 1);
    run.terminate();
    run.end().assert_says("left for the next run: 2 lines");

    site.database("acme").execute_batch("DROP TRIGGER spin").unwrap();
    assert_eq!(site.start(&[]).end().count("read"), 2);
    assert_eq!(site.ids("acme", "a"), ["endless", "next"]);
    assert!(site.dead_letters().is_empty());
}

#[test]
fn a_stop_reaches_a_tenant_that_is_being_closed() {
    let (site, ledger) = (Site::new(), Ledger::new(40, 40));
    site.write("events.jsonl", &ledger.text);
    site.write("pools.toml", "[pools.store]\nrun_timeout = 'none'");
    let lock = site.create_locked("t0");

    let mut run = site.start(&["--deadline", DEADLINE, "events.jsonl"]);
    // The 33rd tenant needs the first one's place.
    run.await_count("stored", 31);
    run.terminate();
    assert_eq!(run.end().count("stored"), 31);

    drop(lock);
    assert_eq!(site.start(&[]).end().count("duplicates"), 0);
    ledger.audit(&site);
}

#[test]
fn a_stop_finishes_the_line_that_stdin_has_begun() {
    let site = Site::new();
    let second = event("acme", "a", "second");
    let mut run = site.start(&["--deadline", "2m", "-"]);
    run.write(&(event("acme", "a", "first") + &second[..10]));
    run.await_count("stored", 1);
    run.terminate();
    run.await_text("stopping");
    run.write(&second[10..]);
    run.await_text("took 2 lines from stdin");
    run.end();

    site.start(&["-"]).end();
    assert_eq!(site.ids("acme", "a"), ["first", "second"]);
}

#[test]
fn a_line_that_stdin_never_finishes_does_not_hold_up_a_stop() {
    let site = Site::new();
    let mut run = site.start(&["--deadline", DEADLINE, "-"]);
    run.write(&(event("acme", "a", "first") + "{\"ten"));
    run.await_count("stored", 1);
    run.terminate();
    run.await_text("left for the next run");
    run.end();

    let [letter] = &site.dead_letters()[..] else { panic!("not one dead letter") };
    assert_eq!((&*letter.source, letter.line, &*letter.text), ("stdin", 2, "{\"ten"));
    assert_eq!(letter.cause, "the run stopped before the line ended");
}

#[test]
fn a_run_whose_output_nobody_reads_still_ends_well() {
    let site = Site::new();
    site.write("events.jsonl", event("acme", "a", "only"));
    let (_, unread) = std::io::pipe().unwrap();
    let mut command = site.command(&["events.jsonl"]);
    let status = command.stdout(unread.try_clone().unwrap()).stderr(unread).status().unwrap();
    assert!(status.success(), "{status}");
    assert_eq!(site.ids("acme", "a"), ["only"]);
}
