//! Each way to submit tasks and to collect their results.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::mpsc::SendError;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use futures_executor::block_on;
use pooltask::{Executor, Handle, JoinError, PoolRef, RejectReason, Rejected, RunError};
use test_support::{Gate, HOUR};

use crate::case::{Case, TASKS, Way};
use crate::probe::{Probe, Retries, priority_of, receive, running_as};
use crate::record::{Fate, Recipient, Recorder, Runner};

/// Submits probes in its case's way, and records what it is told of each.
#[derive(Clone)]
pub struct Client {
    pub case: Case,
    pub executor: Executor<Probe>,
    pub recorder: Recorder,
    pub gate: Gate,
    pub retries: Retries,
}

impl Client {
    /// Offers the tasks in order, and then waits for their results.
    pub fn submit(&self, tasks: Range<usize>) {
        running_as(Runner::Joiner, || match self.case.way {
            Way::Submit | Way::TimedWait => {
                self.one_by_one(tasks, |view, probe| view.submit(|| probe.call()));
            }
            Way::TrySubmit => {
                self.one_by_one(tasks, |view, probe| view.try_submit(|| probe.call()))
            }
            Way::Derived => self.one_by_one(tasks, |_, probe| self.executor.submit(probe)),
            Way::SubmitAsync => {
                self.one_by_one(tasks, |view, probe| block_on(view.submit_async(|| probe.call())));
            }
            Way::Timer => {
                self.one_by_one(tasks, |view, probe| view.schedule(|| probe.call(), Duration::ZERO))
            }
            Way::Execute => tasks.for_each(|task| {
                self.offer(task, |view, probe| view.execute(|| _ = probe.call()));
            }),
            Way::Run => self.run(tasks),
            Way::Scope => self.scope(tasks),
            Way::ScopedMap => {
                // Each failure reaches the map, so the scope's own result adds nothing.
                let _ = self.view(tasks.start).scope(|scope| {
                    let results = scope.map(self.probes(&tasks), Probe::call).window(TASKS);
                    self.hear_all(tasks, results);
                });
            }
            Way::Map => {
                let results = self.view(tasks.start).map(self.probes(&tasks), Probe::call);
                self.hear_all(tasks, results.window(TASKS));
            }
            Way::InvokeAll => {
                let results = self.executor.invoke_all(self.probes(&tasks));
                self.hear_all(tasks, results);
            }
            Way::Pipe => self.pipe(tasks),
        });
    }

    fn one_by_one<T>(
        &self,
        tasks: Range<usize>,
        submit: impl Fn(PoolRef, Probe) -> Result<Handle<usize>, Rejected<T>>,
    ) {
        let handles = tasks.filter_map(|task| Some((task, self.offer(task, &submit)?)));
        // The last comes first, which tempts a worker to run that task ahead of its key's earlier ones.
        for (task, handle) in Vec::from_iter(handles).into_iter().rev() {
            assert!(self.case.way != Way::TimedWait || handle.wait_timeout(HOUR));
            self.hear(task, handle.join());
        }
    }

    /// Polls each future once as it is made, and then all that are left whenever one is woken.
    fn run(&self, tasks: Range<usize>) {
        let is_pending = |task, poll| {
            match poll {
                Poll::Pending => return true,
                Poll::Ready(Ok(output)) => self.hear(task, Ok(output)),
                Poll::Ready(Err(RunError::Join(error))) => self.hear(task, Err(error)),
                Poll::Ready(Err(RunError::Rejected(error))) => self.refused(task, error),
            }
            false
        };
        let mut futures = Vec::new();
        for task in tasks {
            let probe = self.probe(task);
            let mut future = Box::pin(self.view(task).run(|| probe.call()));
            if is_pending(task, future.as_mut().poll(&mut task::Context::from_waker(Waker::noop())))
            {
                futures.push((task, future));
            }
        }
        block_on(poll_fn(|cx| {
            futures.retain_mut(|(task, future)| is_pending(*task, future.as_mut().poll(cx)));
            if futures.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        }));
    }

    fn scope(&self, tasks: Range<usize>) {
        let ended = self.view(tasks.start).scope(|scope| {
            let handles = tasks.map(|task| {
                let probe = self.probe(task);
                let handle = scope.submit(|| probe.call());
                self.accepted(task);
                (task, handle)
            });
            for (task, handle) in Vec::from_iter(handles).into_iter().rev() {
                self.hear(task, handle.join());
            }
        });
        ended.expect("each failure was received through a handle");
    }

    fn pipe(&self, tasks: Range<usize>) {
        let (input, output) = self.executor.pipe();
        let (output, mut sent) = (output.window(TASKS), Vec::new());
        for task in tasks {
            match input.send(self.probe(task)) {
                Ok(()) => {
                    self.accepted(task);
                    sent.push(task);
                }
                Err(SendError(probe)) => self.handed_back(task, RejectReason::ShutDown, probe),
            }
        }
        drop(input);
        self.hear_all(sent, output);
    }

    /// A view that gives a closure what the probe would say of itself.
    fn view(&self, task: usize) -> PoolRef {
        let view = self.executor.pool().with_weight(self.case.weight(task));
        let view = view.with_priority(priority_of(task));
        self.case.key(task).map_or(view.clone(), |key| view.with_order_key(key))
    }

    fn probe(&self, number: usize) -> Probe {
        self.recorder.note_of(number, |life, now| life.offered = now);
        let Self { case, recorder, gate, retries, .. } = self.clone();
        Probe { number, case, recorder, gate, retries }
    }

    fn probes(&self, tasks: &Range<usize>) -> impl Iterator<Item = Probe> + use<> {
        let client = self.clone();
        tasks.clone().map(move |task| client.probe(task))
    }

    fn offer<R, T>(
        &self,
        task: usize,
        submit: impl FnOnce(PoolRef, Probe) -> Result<R, Rejected<T>>,
    ) -> Option<R> {
        let submitted = running_as(Runner::Caller, || submit(self.view(task), self.probe(task)));
        submitted.inspect(|_| self.accepted(task)).map_err(|error| self.refused(task, error)).ok()
    }

    fn accepted(&self, task: usize) {
        self.recorder.note_of(task, |life, now| life.accepted = now);
    }

    fn refused<T>(&self, task: usize, error: Rejected<T>) {
        self.handed_back(task, error.reason(), error.into_task());
    }

    fn handed_back<T>(&self, task: usize, reason: RejectReason, returned: T) {
        receive(Recipient::Submitter, || drop(returned));
        self.recorder.note_of(task, |life, _| life.told = Some(Fate::Refused(reason)));
    }

    fn hear(&self, task: usize, result: Result<usize, JoinError>) {
        let told = match result {
            Ok(output) if output == task => Fate::Completed,
            Ok(_) => Fate::Unexpected,
            Err(error) => Fate::from(&error),
        };
        self.recorder.note_of(task, |life, _| life.told = Some(told));
    }

    fn hear_all(
        &self,
        tasks: impl IntoIterator<Item = usize>,
        results: impl IntoIterator<Item = Result<usize, JoinError>>,
    ) {
        tasks.into_iter().zip(results).for_each(|(task, result)| self.hear(task, result));
    }
}
