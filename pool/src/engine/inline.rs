//! Running a task on a thread that is not waiting for one: its submitter's, or its joiner's.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Engine;
use super::admission::{Deliver, Refusal};
use super::cell::Ticket;
use super::current::Duty;
use super::job::{Claimed, Job};
use super::runner::Runner;
use super::tally::bump;

/// Permission to run one task inline. The pool is not idle, and cannot terminate, until it is used.
#[must_use]
pub(crate) struct InlineRun<'a>(&'a Arc<Engine>);

/// Runs the job under `caller_runs`.
impl Deliver for InlineRun<'_> {
    fn engine(&self) -> &Engine {
        self.0
    }

    fn job(self, mut job: Job) {
        let engine = self.0;
        bump(&engine.counters.caller_ran);
        let _on_duty = engine.go_on_duty(Duty::CallerRun);
        let job = Job::claim_to_run(&mut job).expect("a new job is unclaimed");
        Runner::new(engine, None).run(job);
    }
}

impl InlineRun<'_> {
    /// Runs a due timer for the worker that joins it. It was never queued, so it cannot expire.
    pub(crate) fn run_unqueued(self, job: Claimed) {
        Runner::new(self.0, None).run(job);
    }
}

impl Engine {
    /// For the pool's own worker, which keeps the pool from terminating meanwhile.
    pub(crate) fn begin_inline(self: &Arc<Self>) -> InlineRun<'_> {
        self.inline_runs.fetch_add(1, SeqCst);
        InlineRun(self)
    }

    pub(super) fn end_inline(self: &Arc<Self>) {
        self.inline_runs.fetch_sub(1, SeqCst);
        self.announce_if_idle();
        self.try_terminate();
    }

    pub(crate) fn begin_caller_run(self: &Arc<Self>) -> Result<InlineRun<'_>, Refusal> {
        // Counted first: a shutdown sees this run, or this run sees the shutdown.
        let run = self.begin_inline();
        if self.accepts(self.intake.ctl.load()) {
            return Ok(run);
        }
        self.end_inline();
        Err(Refusal::ShutDown)
    }

    /// Runs a task that is still queued on the worker that joins it, which might else wait forever.
    ///
    /// The task gives up its seat first. While it held one, the pool would keep a worker awake for it.
    pub(crate) fn run_if_queued(self: &Arc<Self>, ticket: Ticket) -> bool {
        let Some(job) = Claimed::to_run(ticket) else { return false };
        let run = self.begin_inline();
        self.leave_queue();
        Runner::new(run.0, None).run_unless_expired(job);
        true
    }
}
