//! More tenants than may be open at once.

use std::mem::MaybeUninit;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::ledger::Ledger;
use crate::site::{Site, event};

#[test]
fn forty_tenants_in_rotation_are_each_opened_once_for_many_events() {
    const LINES: usize = 4000;
    let (site, ledger) = (Site::new(), Ledger::new(LINES, 40));
    site.write("events.jsonl", &ledger.text);
    std::fs::create_dir_all(site.path("data/tenants")).unwrap();
    let watch = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
    inotify::add_watch(&watch, site.path("data/tenants"), WatchFlags::CREATE).unwrap();
    site.start(&["events.jsonl"]).end();

    // SQLite makes a log each time that a database is opened.
    let (mut buffer, mut opened) = ([MaybeUninit::uninit(); 4096], 0);
    let mut created = inotify::Reader::new(watch, &mut buffer);
    while let Ok(file) = created.next() {
        opened += usize::from(file.file_name().unwrap().to_bytes().ends_with(b"-wal"));
    }
    assert!((40..LINES / 5).contains(&opened), "opened {opened} times");
    ledger.audit(&site);
}

#[test]
fn the_event_of_a_tenant_that_is_not_open_is_stored_though_no_more_input_comes() {
    let site = Site::new();
    let mut run = site.start(&["-"]);
    (0..40).for_each(|tenant| run.write(&event(&format!("t{tenant}"), "a", "1")));
    run.await_count("stored", 40);
    run.end();
}

#[test]
fn a_stop_loses_no_event_of_a_tenant_that_is_not_open() {
    let (site, ledger) = (Site::new(), Ledger::new(2000, 40));
    let mut run = site.start(&["--deadline", "60s", "-"]);
    run.write(&ledger.text);
    run.await_count("read", 2000);
    run.terminate();
    run.await_text("left for the next run");
    run.end();
    site.start(&["-"]).end();
    ledger.audit(&site);
}
