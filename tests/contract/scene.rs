//! The one scene that every case plays.
//!
//! A submitter offers more tasks than the pool can hold. Each task that reaches a free worker waits at a closed
//! gate, so the pool fills up. A broadcast and the ending come while it is full, and then the gate opens.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Executor, Handle, Hooks, PoolRef, Pools, RunState, ThreadPool};
use test_support::{Gate, HOUR, Log, PATIENCE};

use crate::case::{Broadcast, Case, Ending, Limit, Load, Submitter, TASKS, Timeout, Way};
use crate::probe::{Probe, RUNNER, is_receiving, receive};
use crate::record::{Fate, Life, NEVER, Recipient, Record, Recorder, Runner};
use crate::ways::Client;

/// The number of the task that is offered from outside once the pool has closed.
pub const LATECOMER: usize = TASKS;

pub fn play(case: Case) -> Record {
    let recorder = Recorder::new(TASKS + 1);
    let owner = Owner::new(case, hooks(&recorder));
    let client = Client {
        case,
        executor: owner.executor(),
        recorder,
        gate: Gate::new(),
        retries: Log::new(),
    };
    let scene = Scene { case, pool: client.executor.pool().clone(), client };

    let submitter = scene.start();
    scene.await_a_full_pool();
    let copies = scene.broadcast();
    scene.end(owner);
    submitter.into_iter().for_each(|thread| thread.join().unwrap());

    let fate =
        |copy: Handle<()>| copy.join().map_or_else(|it| Fate::from(&it), |()| Fate::Completed);
    let copies = copies.into_iter().map(fate).collect();
    scene.expect("every task is dropped", |it| it.offered().all(|(_, life)| life.drops > 0));
    let retries =
        scene.client.retries.take().into_iter().map(|it| it.map_or_else(Fate::Refused, fate));
    Record {
        copies,
        retries: retries.collect(),
        stats: scene.pool.stats(),
        ..scene.client.recorder.read(Record::clone)
    }
}

fn hooks(recorder: &Recorder) -> Hooks {
    let (starts, stops) = (recorder.clone(), recorder.clone());
    Hooks::new()
        .on_thread_start(move |_| {
            RUNNER.set(Runner::Worker);
            starts.note(|record| {
                record.threads += 1;
                record.most_threads = record.most_threads.max(record.threads);
            });
        })
        .on_thread_stop(move |_| stops.note(|record| record.threads -= 1))
        .on_dropped(|_, reason, task| receive(Recipient::Hook(reason.into()), || drop(task)))
}

enum Owner {
    Built(ThreadPool),
    Declared(Pools),
}

impl Owner {
    fn new(case: Case, hooks: Hooks) -> Self {
        let settings = case.settings().into_iter();
        if case.way == Way::Derived || case.limit == Limit::TypeMax {
            let builder = Pools::builder().hooks(hooks);
            let builder = settings.fold(builder, |it, (key, text)| it.set("probes", key, text));
            return Self::Declared(builder.build().unwrap());
        }
        let builder = ThreadPool::builder("probe").hooks(hooks);
        Self::Built(settings.fold(builder, |it, (key, text)| it.set(key, text)).build().unwrap())
    }

    fn executor(&self) -> Executor<Probe> {
        match self {
            Self::Built(pool) => pool.executor(),
            Self::Declared(pools) => pools.executor(),
        }
    }

    fn shut_down(&self, timeout: Duration) {
        let mut report = match self {
            Self::Built(pool) => pool.shutdown_timeout(timeout),
            Self::Declared(pools) => pools.shutdown(timeout),
        };
        receive(Recipient::Report, move || drop(report.take::<Probe>()));
    }
}

struct Scene {
    case: Case,
    pool: PoolRef,
    client: Client,
}

impl Scene {
    /// Occupies the threads that the case says, and then starts the submitter. Returns its thread, if it has one.
    fn start(&self) -> Option<thread::JoinHandle<()>> {
        let (client, ready) = (self.client.clone(), Gate::new());
        let wait = ready.task();
        let submit = move || {
            wait();
            client.submit(0..TASKS);
            client.recorder.note(|record| record.has_submitter_returned = true);
        };
        let mut load = self.case.occupied_threads();
        let thread = match self.case.submitter {
            Submitter::Outsider => Some(thread::spawn(submit)),
            Submitter::Worker => {
                self.occupy_a_thread(submit);
                load -= 1;
                None
            }
        };
        (0..load).for_each(|_| self.occupy_a_thread(self.client.gate.task()));
        self.expect("the first tasks start", |it| it.occupants == self.case.occupied_threads());
        self.pool.reconfigure(self.case.late_settings()).unwrap();
        ready.open();
        thread
    }

    fn occupy_a_thread(&self, task: impl FnOnce() + Send + 'static) {
        let recorder = self.client.recorder.clone();
        let occupant = move || {
            recorder.note(|record| record.occupants += 1);
            task();
            recorder.note(|record| record.occupants_ended.push(record.now));
        };
        self.pool.execute(occupant).unwrap();
    }

    /// Waits for all that the pool must do though no task on a worker ends.
    fn await_a_full_pool(&self) {
        let (case, pool) = (self.case, &self.pool);
        let last = if case.way.pulls() { 0 } else { TASKS - 1 };
        self.expect("the submitter offers every task, or waits for room", |it| {
            let life = &it.lives[last];
            let is_under_way = case.way.pulls() || case.way == Way::Run;
            life.is_answered()
                || (is_under_way && life.offered != NEVER)
                || (case.submit_may_wait() && pool.stats().waiting > 0)
        });
        self.expect("the tasks that nothing holds back start", |it| {
            // Others may take the threads in their place, by priority or because a worker joins them.
            let started = it.lives.iter().filter(|life| life.has_started()).count();
            started >= case.unhindered_tasks()
                || it.lives[..case.unhindered_tasks()].iter().all(Life::has_started_or_gone)
        });
        match case.timeout {
            Timeout::None => {}
            // A batch's items expire behind other tasks, and never behind each other.
            Timeout::Queue if case.way.is_batch() && case.load == Load::Idle => {}
            Timeout::Queue => self.expect("the tasks that cannot start expire", |it| {
                it.lives[..TASKS].iter().all(Life::has_started_or_gone)
            }),
            Timeout::Run => self.expect("the tasks at the gate overrun", |it| {
                let at_the_gate = it.lives.iter().filter(|it| it.runner == Some(Runner::Worker));
                pool.stats().overran >= at_the_gate.count() as u64
            }),
        }
        let was_saturated = pool.is_saturated();
        self.client.recorder.note(|record| record.was_saturated = was_saturated);
    }

    fn broadcast(&self) -> Vec<Handle<()>> {
        if self.case.broadcast == Broadcast::No {
            return Vec::new();
        }
        let recorder = self.client.recorder.clone();
        let copy = move || recorder.note(|it| it.copies_run += usize::from(!is_receiving()));
        let copies = self.pool.broadcast(copy).unwrap();
        // A worker that blocks on a future does so outside the pool, which cannot reach it there.
        if self.case.submitter == Submitter::Worker && !self.case.way.is_async() {
            self.expect("the worker that waits runs its copy of the broadcast", |it| {
                it.copies_run > 0 || it.has_submitter_returned
            });
        }
        copies
    }

    /// Begins the ending while the gate is closed, opens the gate, and waits for the pool to terminate.
    fn end(&self, owner: Owner) {
        let (ending, pool) = (self.case.ending, &self.pool);
        self.client.recorder.note(|record| record.ending_began = record.now);
        pool.reconfigure(self.case.easing()).unwrap();
        match ending {
            Ending::Shutdown => pool.shutdown(),
            Ending::DeadlineMissed => owner.shut_down(Duration::ZERO),
            Ending::ShutdownNow => {
                let unstarted = pool.shutdown_now();
                receive(Recipient::Report, || unstarted.run_all());
            }
            // These block until the gate is open.
            Ending::WaitIdle | Ending::Drop | Ending::DeadlineMet => {}
        }
        thread::scope(|threads| {
            threads.spawn(|| self.await_the_end(owner));
            if ending != Ending::WaitIdle {
                self.expect("the pool closes", |_| pool.state() != RunState::Running);
            }
            if pool.state() != RunState::Running {
                self.expect_outsiders_to_be_refused();
            }
            self.client.gate.open();
        });
        assert!(pool.await_termination(HOUR));
    }

    /// A closed pool answers at once, though it is full: both a submitter that was waiting, and a new one.
    fn expect_outsiders_to_be_refused(&self) {
        let (case, is_outsider) = (self.case, self.case.submitter == Submitter::Outsider);
        if is_outsider && case.submit_may_wait() && case.way != Way::Run {
            self.expect("the submitter stops waiting for room", |it| {
                it.lives[TASKS - 1].is_answered()
            });
        }
        self.client.submit(LATECOMER..LATECOMER + 1);
    }

    fn await_the_end(&self, owner: Owner) {
        let mut owner = Some(owner);
        match self.case.ending {
            Ending::WaitIdle => self.pool.wait_idle(),
            Ending::Drop => drop(owner.take()),
            Ending::DeadlineMet => owner.iter().for_each(|owner| owner.shut_down(HOUR)),
            Ending::Shutdown | Ending::DeadlineMissed | Ending::ShutdownNow => {
                assert!(self.pool.await_termination(HOUR));
            }
        }
        self.client.recorder.note(|record| record.ending_finished = record.now);
        // After `wait_idle` the pool is still open, and an outsider may have more to offer.
        self.expect("the submitter returns", |it| it.has_submitter_returned);
    }

    /// Waits for progress that the pool owes. If none comes, records a stall and lets the scene play on to its end.
    fn expect(&self, what: &'static str, holds: impl Fn(&Record) -> bool) {
        let (recorder, start) = (&self.client.recorder, Instant::now());
        loop {
            // A copy, so that `holds` does not call the pool under the recorder's lock.
            let record = recorder.read(Record::clone);
            if record.stall.is_some() || holds(&record) {
                return;
            }
            // Sooner than the gate gives up, or the scene counts as hanging.
            if start.elapsed() > PATIENCE * 2 / 3 {
                return recorder.note(|record| record.stall = Some(what));
            }
            thread::sleep(Duration::from_micros(100));
        }
    }
}
