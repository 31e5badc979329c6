//! The process's peak memory, as Linux counts it.

use std::fs;
use std::ops::Range;

use serde_json::json;

use crate::run::Run;
use crate::site::Site;

/// What the binary generates by default.
const USUAL: u64 = 5000;
const NOTE_BYTES: usize = 500;

fn peak_kib(run: &Run) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", run.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

/// Each event has an account of its own, so that anything kept for an order key shows too.
fn feed(run: &mut Run, ids: Range<u64>) {
    let (note, end) = ("n".repeat(NOTE_BYTES), ids.end);
    for id in ids {
        let (tenant, id) = (format!("t{}", id % 2), id.to_string());
        let event = json!({"tenant": tenant, "account": id, "id": id, "cents": 1, "note": note});
        run.write(&format!("{event}\n"));
    }
    run.await_count("stored", end);
}

#[test]
fn memory_is_flat_at_ten_times_the_usual_input() {
    let site = Site::new();
    // With no bound on the count of tasks, only their weight holds the reader back.
    let settings = "queue = 'unbounded'\nmax_weight = '256KiB'\nrun_timeout = 'none'";
    site.write("pools.toml", format!("[pools.store]\n{settings}"));
    let mut run = site.start(&["-"]);
    feed(&mut run, 0..USUAL);
    let usual = peak_kib(&run);

    run.write(&("x".repeat(32 << 20) + "\n"));
    feed(&mut run, USUAL..10 * USUAL);
    let tenfold = peak_kib(&run);
    println!("peak: {usual} KiB, then {tenfold} KiB");
    // The later events alone are 24 MiB of text. The allowance is for queues that had not yet filled.
    assert!(tenfold < usual + 4096, "{usual} KiB grew to {tenfold} KiB");
    assert_eq!(run.end().count("dead"), 1);
}
