//! A worker's life on its thread: its tasks, its mail and its sleep.

use std::sync::Arc;

use super::Engine;
use super::current::{self, Mail};
use super::harness::Harness;
use super::local;
use super::run::{InlineRun, Run, Standing};
use super::workers::{Next, Pace, Worker};
use crate::raw::cell::Purpose;
use crate::sync::backoff::Backoff;
use crate::sync::{Moment, thread_waker};
use crate::task::{Claimed, TaskRef};

/// How a new worker begins.
pub(super) enum Start {
    /// With the task that it was started for, unless that has gone.
    Busy(Option<Claimed>),
    Idle,
}

struct MailOf(Arc<Engine>, Arc<Worker>);

impl Mail for MailOf {
    fn is_waiting(&self) -> bool {
        self.1.mailbox().has_mail()
    }

    fn read(&self) {
        self.0.callbacks.in_place(|| self.0.read_mail(&self.1));
    }
}

impl Engine {
    /// From a worker's start hooks until it has retired, and dropped its state.
    pub(super) fn live(self: &Arc<Self>, worker: &Arc<Worker>, start: Start) {
        let mail = MailOf(Arc::clone(self), Arc::clone(worker));
        worker.mailbox().open(thread_waker());
        let life = || {
            self.callbacks.thread_start(worker.index());
            let first = match start {
                Start::Busy(task) => task,
                Start::Idle => {
                    self.workers.mark_ready(&self.state);
                    None
                }
            };
            self.serve(worker, first);
            worker.mailbox().close();
            self.read_mail(worker);
            self.callbacks.thread_stop(worker.index());
        };
        current::at_desk(mail, || local::keeping(self.id, &self.callbacks, life));
    }

    /// Runs `first` and then the queue's tasks, until the worker retires.
    #[inline(never)]
    fn serve(self: &Arc<Self>, worker: &Arc<Worker>, first: Option<Claimed>) {
        let recorder = self.counters.of_worker(worker.index());
        let harness = Harness::new(self, worker, &recorder);
        let mut run = Run { engine: self, harness, standing: Standing::Worker, successors: 0 };
        let (mut pace, mut backoff) = (Pace::new(), Backoff::new());
        let Self { state, queue, workers, .. } = &**self;
        first.into_iter().for_each(|task| run.take(task));
        while workers.retire_if_surplus(state) == Next::Work {
            if worker.mailbox().has_mail() {
                workers.mark_unready(state);
                self.read_mail(worker);
                workers.mark_ready(state);
            }
            if !state.is_stopped() && run.take_next() {
                pace.ran_tasks(1);
                continue;
            }
            pace.ran_tasks(std::mem::take(&mut run.successors));
            pace.let_producer_lead(&self.hurry, || self.admitted());
            if state.is_stopped() || !pace.await_work(|| !queue.is_empty(), || state.finished()) {
                let idle_since = Moment::now();
                if workers.sleep(state, worker, idle_since, &mut pace, &mut backoff) == Next::Exit {
                    return;
                }
                pace.slept(Moment::now().since(idle_since));
            }
        }
    }

    #[cold]
    fn read_mail(self: &Arc<Self>, worker: &Worker) {
        if !worker.mailbox().has_mail() {
            return;
        }
        while let Some(copy) = worker.mailbox().pop() {
            if let Some(claim) = copy.into_claim(Purpose::Run) {
                InlineRun(self).run_claimed(Claimed::Cell(claim));
            }
        }
        local::drop_dead(&self.callbacks);
    }

    /// Gives each live worker a task from `copy`, which runs no user code. The caller holds an [`InlineRun`].
    pub(super) fn post_to_each(&self, mut copy: impl FnMut() -> TaskRef) {
        for worker in self.workers.all() {
            worker.mailbox().post(|| {
                self.state.begin_inline_run();
                Some(copy())
            });
        }
    }

    /// Has each worker drop the states whose keys have gone.
    pub(crate) fn sweep_states(&self) {
        self.workers.all().iter().for_each(|worker| worker.mailbox().post(|| None));
    }
}
