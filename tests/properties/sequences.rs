//! Seeded random operations, applied to a real pool and to the contract, which must then agree.

use fastrand::Rng;
use pooltask::{Grow, Reject, RunState, ThreadPool};
use test_support::{HOUR, balanced_stats, eventually_eq, watchdog};

use crate::contract::{Contract, Ending, Front, Order, Settings, Stage};
use crate::subject::{Puppet, Subject};

const SEEDS: u64 = 150;
const STEPS: usize = 60;

#[derive(Clone, Copy, Debug)]
enum Step {
    Submit(Front, i32),
    Finish(usize, Ending),
    Cancel(usize),
    Reconfigure(Settings),
    ExpireTasks,
    ExpireThreads,
    Shutdown,
    ShutdownNow,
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
        grow: rng.choice([Grow::Eager, Grow::QueueFirst]).unwrap(),
        reject: rng.choice(policies).unwrap(),
        core_timeout: rng.bool(),
    }
}

fn as_text(settings: Settings, order: Order) -> [(&'static str, String); 6] {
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
            subject: Subject::new(builder.build().unwrap()),
            story: format!("seed {seed}: {order:?}, {settings:?}"),
        }
    }

    fn any_step(&self, rng: &mut Rng) -> Option<Step> {
        let tasks = self.contract.stages().len();
        let blocks = matches!(self.contract.settings.reject, Reject::Block | Reject::BlockFor(_));
        Some(match rng.u8(..200) {
            0..110 => {
                // A thread that blocked would race the next step. A future waits in the same line.
                let usual = if blocks { Front::Future } else { Front::Submit };
                let front = rng.choice([usual, usual, Front::Future, Front::TrySubmit])?;
                Step::Submit(front, rng.i32(-1..=1))
            }
            110..150 => {
                let ending = rng.choice([Ending::Return, Ending::Return, Ending::Panic])?;
                Step::Finish(rng.choice(self.contract.all_at(Stage::Running))?, ending)
            }
            150..168 => Step::Cancel(rng.choice(tasks.saturating_sub(6)..tasks)?),
            168..184 => Step::Reconfigure(any_settings(rng, self.order)),
            184..190 => Step::ExpireTasks,
            190..198 => Step::ExpireThreads,
            198 => Step::Shutdown,
            _ => Step::ShutdownNow,
        })
    }

    fn take(&mut self, step: Step) {
        self.story += &format!("\n{step:?}");
        let Self { contract, subject, story, order } = self;
        match step {
            Step::Submit(front, priority) => {
                contract.submit(front, priority);
                subject.submit(front, priority);
            }
            Step::Finish(task, ending) => {
                contract.finish(task, ending);
                subject.finish(task, ending);
            }
            Step::Cancel(task) => {
                assert_eq!(subject.cancel(task), contract.cancel(task), "{story}")
            }
            Step::Reconfigure(settings) => {
                contract.reconfigure(settings);
                subject.pool.reconfigure(as_text(settings, *order)).unwrap();
            }
            Step::ExpireTasks => {
                contract.expire_tasks();
                self.run_out("queue_timeout");
            }
            Step::ExpireThreads => {
                contract.expire_threads();
                self.run_out("keep_alive");
            }
            Step::Shutdown => {
                contract.shutdown();
                subject.pool.shutdown();
            }
            Step::ShutdownNow => {
                let returned = subject.pool.shutdown_now().take::<Puppet>();
                let returned = Vec::from_iter(returned.iter().map(|task| task.number));
                assert_eq!(returned, contract.shutdown_now(), "{story}");
            }
        }
        self.compare();
        // Only a future that was woken is polled, so a lost wake-up shows as a difference.
        for task in self.contract.all_at(Stage::WaitingForRoom) {
            self.contract.offer(task, Front::Future);
            self.subject.poll_if_woken(task);
            self.compare();
        }
    }

    /// Shortens a timeout until it has had its effect.
    fn run_out(&mut self, timeout: &str) {
        self.subject.pool.reconfigure([(timeout, "1ns")]).unwrap();
        self.compare();
        self.subject.pool.reconfigure([(timeout, "1h")]).unwrap();
    }

    fn compare(&mut self) {
        let Self { contract, subject, story, .. } = self;
        let stages = contract.stages();
        eventually_eq(story, (stages.clone(), contract.threads, contract.is_terminated()), || {
            let is_terminated = subject.pool.state() == RunState::Terminated;
            (subject.stages(), subject.pool.stats().threads, is_terminated)
        });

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
    }
}

fn follows_the_contract(order: Order) {
    let _watchdog = watchdog();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut trial = Trial::new(seed, any_settings(&mut rng, order), order);
        for _ in 0..STEPS {
            if let Some(step) = trial.any_step(&mut rng) {
                trial.take(step);
            }
        }
        trial.take(Step::Shutdown);
        while let Some(&task) = trial.contract.all_at(Stage::Running).first() {
            trial.take(Step::Finish(task, Ending::Return));
        }
    }
}

#[test]
fn a_fifo_pool_follows_the_contract_through_any_sequence() {
    follows_the_contract(Order::Fifo);
}

#[test]
fn a_priority_pool_follows_the_contract_through_any_sequence() {
    follows_the_contract(Order::Priority);
}
