//! A task type that has limits of its own.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use pooltask::{Context, PoolTask, Task};

use crate::ledger::Entry;
use crate::owner::Tenant;

/// The highest that its `max` is ever set to.
pub const MOST_REPORTS: usize = 2;

/// It waits for no other task, so its `max` is part of no deadlock.
#[derive(PoolTask)]
#[pool(on = Tenant)]
pub struct Report(pub Entry);

impl Task for Report {
    type Output = ();

    fn run(self, _: &Context) {
        let Self(entry @ Entry { ledger, .. }) = &self;
        entry.mark_run();
        let running = ledger.reports_running.fetch_add(1, Relaxed) + 1;
        ledger.expect(running <= MOST_REPORTS, format_args!("{running} reports run at once"));
        if entry.number.is_multiple_of(16) {
            thread::yield_now();
        }
        ledger.reports_running.fetch_sub(1, Relaxed);
    }
}
