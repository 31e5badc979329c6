//! Seeded random operations, applied to a real pool and to the contract, which must then agree.

use std::time::Duration;

use fastrand::Rng;
use pooltask::{Grow, Reject, RunState, Task, ThreadPool};
use test_support::{HOUR, balanced_stats, eventually, eventually_eq, watchdog};

use crate::contract::{Contract, Ending, Front, Order, Settings, Stage, Terms};
use crate::subject::{Puppet, Subject};

const SEEDS: u64 = 150;
const STEPS: usize = 60;

#[derive(Clone, Copy, Debug)]
enum Step {
    Submit(Front, Terms),
    Finish(usize, Ending),
    Cancel(usize),
    Reconfigure(Settings),
    ExpireTasks,
    ExpireThreads,
    Shutdown,
    ShutdownNow,
    /// A shutdown whose time is up at once.
    Deadline {
        is_async: bool,
    },
    Drain,
}

/// Which terms a sequence's tasks may have.
#[derive(Clone, Copy)]
struct Mix {
    keys: bool,
    weights: bool,
}

fn any_terms(rng: &mut Rng, mix: Mix) -> Terms {
    Terms {
        priority: rng.i32(-1..=1),
        key: (mix.keys && rng.u8(..4) > 0).then(|| rng.choice([0, 0, 1, 1, 2]).unwrap()),
        weight: if mix.weights { rng.choice([0, 0, 1, 1, 2, 3, 5, 9]).unwrap() } else { 0 },
    }
}

fn any_settings(rng: &mut Rng, order: Order) -> Settings {
    use Reject::{Abort, Block, BlockFor, CallerRuns, Discard, DiscardOldest};
    let (max, least_bound) = (rng.usize(1..=4), usize::from(order == Order::Priority));
    let policies =
        [Abort, CallerRuns, Discard, DiscardOldest, DiscardOldest, Block, BlockFor(HOUR)];
    Settings {
        core: rng.usize(..=max),
        max,
        bound: (rng.u8(..8) > 0).then(|| rng.usize(least_bound..=3)),
        max_weight: (rng.u8(..6) > 0).then(|| rng.u64(3..=12)),
        grow: rng.choice([Grow::Eager, Grow::QueueFirst]).unwrap(),
        reject: rng.choice(policies).unwrap(),
        core_timeout: rng.bool(),
    }
}

fn as_text(settings: Settings, order: Order) -> [(&'static str, String); 7] {
    let queue = match (order, settings.bound) {
        (Order::Fifo, Some(bound)) => format!("bounded({bound})"),
        (Order::Fifo, None) => "unbounded".to_owned(),
        (Order::Priority, Some(bound)) => format!("priority({bound})"),
        (Order::Priority, None) => "priority(unbounded)".to_owned(),
    };
    [
        ("core", settings.core.to_string()),
        ("max", settings.max.to_string()),
        ("queue", queue),
        ("max_weight", settings.max_weight.map_or("none".to_owned(), |bound| bound.to_string())),
        ("grow", settings.grow.to_string()),
        ("reject", settings.reject.to_string()),
        ("core_timeout", settings.core_timeout.to_string()),
    ]
}

struct Trial {
    order: Order,
    contract: Contract,
    subject: Subject,
    /// For the message of a failure.
    story: String,
}

impl Trial {
    fn new(seed: u64, settings: Settings, order: Order) -> Self {
        let builder = ThreadPool::builder("trial").keep_alive(HOUR);
        let builder = (as_text(settings, order).into_iter())
            .fold(builder, |builder, (key, text)| builder.set(key, text));
        Self {
            order,
            contract: Contract::new(settings, order),
            subject: Subject::new(builder),
            story: format!("seed {seed}: {order:?}, {settings:?}"),
        }
    }

    fn any_step(&self, rng: &mut Rng, mix: Mix) -> Option<Step> {
        let tasks = self.contract.stages().len();
        Some(match rng.u8(..200) {
            0..110 => {
                let terms = any_terms(rng, mix);
                let blocks = match self.contract.settings.reject {
                    Reject::CallerRuns => terms.key.is_some(),
                    policy => matches!(policy, Reject::Block | Reject::BlockFor(_)),
                };
                // A thread that blocked would race the next step. A future waits in the same line.
                let usual = if blocks { Front::Future } else { Front::Submit };
                Step::Submit(rng.choice([usual, usual, Front::Future, Front::TrySubmit])?, terms)
            }
            110..150 => {
                let ending = rng.choice([Ending::Return, Ending::Fail, Ending::Panic])?;
                Step::Finish(rng.choice(self.contract.all_at(Stage::Running))?, ending)
            }
            150..168 => Step::Cancel(rng.choice(tasks.saturating_sub(6)..tasks)?),
            168..184 => {
                use Reject::{Abort, Discard, DiscardOldest};
                let settings = any_settings(rng, self.order);
                // Waiters with terms that are all turned out at once race each other for the room.
                let is_race = matches!(settings.reject, Abort | Discard | DiscardOldest)
                    && (mix.keys || mix.weights)
                    && self.contract.all_at(Stage::WaitingForRoom).len() > 1;
                (!is_race).then_some(Step::Reconfigure(settings))?
            }
            184..190 => Step::ExpireTasks,
            190..198 => Step::ExpireThreads,
            198 if self.subject.owner.is_some() => {
                rng.choice([Step::Drain, Step::Deadline { is_async: tasks.is_multiple_of(2) }])?
            }
            _ => rng.choice([Step::Shutdown, Step::ShutdownNow])?,
        })
    }

    fn take(&mut self, step: Step) {
        self.story += &format!("\n{step:?}");
        let Self { contract, subject, story, order } = self;
        match step {
            Step::Submit(front, terms) => {
                contract.submit(front, terms);
                subject.submit(front, terms);
            }
            Step::Finish(task, ending) => {
                subject.finish(task, ending);
                let next = contract.may_go_on_to(task).filter(|&next| {
                    let mut is_running = |task| subject.stages()[task] == Stage::Running;
                    eventually(story, || {
                        is_running(next) || contract.first_queued().is_some_and(&mut is_running)
                    });
                    is_running(next)
                });
                contract.finish(task, ending, next);
            }
            Step::Cancel(task) => {
                assert_eq!(subject.cancel(task), contract.cancel(task), "{story}")
            }
            Step::Reconfigure(settings) => {
                contract.reconfigure(settings);
                subject.pool.reconfigure(as_text(settings, *order)).unwrap();
            }
            Step::ExpireTasks => {
                let line = contract.all_at(Stage::WaitingForRoom);
                contract.expire_tasks();
                // Last first, so that none makes way for another.
                self.run_out("queue_timeout", line.into_iter().rev());
            }
            Step::ExpireThreads => {
                contract.expire_threads();
                self.run_out("keep_alive", []);
            }
            Step::Shutdown => {
                contract.shutdown();
                subject.pool.shutdown();
            }
            Step::ShutdownNow => {
                let returned = numbers(subject.pool.shutdown_now().take());
                assert_eq!(returned, contract.shutdown_now(), "{story}");
            }
            Step::Deadline { is_async } => {
                let owner = subject.owner.as_ref().unwrap();
                let mut report = match is_async {
                    true => futures_executor::block_on(owner.shutdown_async(Duration::ZERO)),
                    false => owner.shutdown_timeout(Duration::ZERO),
                };
                assert_eq!(numbers(report.take()), contract.shutdown_now(), "{story}");
            }
            Step::Drain => {
                contract.drain();
                subject.owner.take().unwrap().drain_in_background();
            }
        }
        self.compare();
        self.poll_line();
    }

    /// A future that should leave the line is polled only once it is woken, so a lost wake-up shows as a difference.
    ///
    /// Those futures go first. While one of them is late for its room, the pool may pass over every future, and then
    /// the rest would have no order. Polling the rest afterwards puts them back in line.
    fn poll_line(&mut self) {
        while let Some(task) = self.contract.serve_line() {
            while self.subject.stages()[task] == Stage::WaitingForRoom {
                // A future that `task` passes may have come to lack something else, which the pool sees at its next
                // poll. None is polled once `task` has its offer: if that lapsed, the other could take the room.
                for other in self.contract.all_at(Stage::WaitingForRoom) {
                    if other < task && !self.subject.is_woken(task) {
                        self.subject.poll(other);
                    }
                }
                self.subject.poll_when_woken(task, &self.story);
            }
            self.compare();
        }
        let staying = self.contract.all_at(Stage::WaitingForRoom);
        staying.iter().for_each(|&task| self.subject.poll(task));
        if !staying.is_empty() {
            self.compare();
        }
    }

    /// Shortens a timeout until it has had its effect.
    fn run_out(&mut self, timeout: &str, expiring: impl IntoIterator<Item = usize>) {
        self.subject.pool.reconfigure([(timeout, "1ns")]).unwrap();
        expiring.into_iter().for_each(|task| self.subject.poll_when_woken(task, &self.story));
        self.compare();
        self.subject.pool.reconfigure([(timeout, "1h")]).unwrap();
    }

    fn compare(&mut self) {
        let Self { contract, subject, story, .. } = self;
        let stages = contract.stages();
        let expected = (stages.clone(), contract.threads, 0, contract.is_terminated());
        eventually_eq(story, expected, || {
            let is_terminated = subject.pool.state() == RunState::Terminated;
            let (stages, stats) = (subject.stages(), subject.pool.stats());
            (stages, stats.threads, stats.exiting, is_terminated)
        });

        let is_dropped =
            |(_, stage): &(_, Stage)| matches!(stage, Stage::Discarded | Stage::Expired);
        let dropped = Vec::from_iter(stages.iter().copied().enumerate().filter(is_dropped));
        assert_eq!(subject.dropped(), dropped, "{story}");

        let failed = stages.iter().filter(|stage| Puppet::is_failure(stage)).count() as u64;
        let mut expected = [0; 9];
        for stage in stages {
            expected[match stage {
                Stage::WaitingForRoom | Stage::Withdrawn => continue,
                Stage::Queued => 0,
                Stage::Running => 1,
                Stage::Completed { .. } => 2,
                Stage::Panicked => 3,
                Stage::Cancelled => 4,
                Stage::Discarded => 5,
                Stage::Expired => 6,
                Stage::Returned => 7,
                Stage::Refused(_) => 8,
            }] += 1;
        }
        let s = balanced_stats(&subject.pool);
        let held = [s.queued as u64, s.running as u64];
        let ended =
            [s.completed, s.panicked, s.cancelled, s.discarded, s.expired, s.returned, s.rejected];
        assert_eq!([&held[..], &ended].concat(), expected, "{story}");
        assert_eq!((s.weight, s.failed), (contract.weight(), failed), "{story}");
    }
}

fn numbers(tasks: Vec<Puppet>) -> Vec<usize> {
    tasks.iter().map(|task| task.number).collect()
}

fn follows_the_contract(order: Order, mix: impl Fn(u64) -> Mix) {
    for seed in crate::seeds(SEEDS) {
        let _watchdog = watchdog();
        let mut rng = Rng::with_seed(seed);
        let mut trial = Trial::new(seed, any_settings(&mut rng, order), order);
        for _ in 0..STEPS {
            if let Some(step) = trial.any_step(&mut rng, mix(seed)) {
                trial.take(step);
            }
        }
        trial.take(Step::Shutdown);
        while let Some(&task) = trial.contract.all_at(Stage::Running).first() {
            trial.take(Step::Finish(task, Ending::Return));
        }
    }
}

fn plain(_seed: u64) -> Mix {
    Mix { keys: false, weights: false }
}

fn with_terms(seed: u64) -> Mix {
    Mix { keys: seed % 4 != 1, weights: seed % 4 != 2 }
}

#[test]
fn a_fifo_pool_follows_the_contract_through_any_sequence() {
    follows_the_contract(Order::Fifo, plain);
}

#[test]
fn a_priority_pool_follows_the_contract_through_any_sequence() {
    follows_the_contract(Order::Priority, plain);
}

#[test]
fn a_fifo_pool_follows_the_contract_with_keys_and_weights() {
    follows_the_contract(Order::Fifo, with_terms);
}

#[test]
fn a_priority_pool_follows_the_contract_with_keys_and_weights() {
    follows_the_contract(Order::Priority, with_terms);
}
