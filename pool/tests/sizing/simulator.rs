//! A pool, its processors and its downstream, in simulated time. All times are in seconds.
//!
//! A task computes, sharing the processors evenly with the others. Then it calls the downstream, where it may have to
//! wait for a slot.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use crate::sizing::sample::{Sample, Usage};
use crate::sizing::search::Search;

const TICK: f64 = 0.005;

/// SplitMix64.
pub(super) struct Random(pub(super) u64);

impl Random {
    /// Above 0, and below 1.
    pub(super) fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// Each order of magnitude is as likely as the next.
    pub(super) fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.unit())
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.unit() * choices.len() as f64) as usize]
    }
}

/// How the lengths of calls vary about their mean.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spread {
    Even,
    Exponential,
    /// Log-normal. One call in a hundred takes over six times the mean.
    HeavyTailed,
    /// One task in fifty makes a call, of fifty times the mean.
    Rare,
}

impl Spread {
    fn draw(self, random: &mut Random) -> f64 {
        match self {
            Self::Even => 0.95 + 0.1 * random.unit(),
            Self::Exponential => -random.unit().ln(),
            Self::HeavyTailed => {
                let radius = (-2.0 * random.unit().ln()).sqrt();
                (radius * (std::f64::consts::TAU * random.unit()).cos() - 0.5).exp()
            }
            Self::Rare if random.unit() < 0.02 => 50.0,
            Self::Rare => 0.0,
        }
    }
}

/// What the downstream does with more than so many callers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Downstream {
    Unlimited,
    Queues(usize),
    /// Slows as the square of its callers.
    Collapses(usize),
    /// Fails the call in a tenth of the usual time.
    Refuses(usize),
    /// Answers no call until it has so many.
    Gathers(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Workload {
    pub(super) cpus: usize,
    pub(super) max: usize,
    pub(super) compute: f64,
    pub(super) call: f64,
    pub(super) spread: Spread,
    pub(super) downstream: Downstream,
    /// How many tasks are unfinished at any time.
    pub(super) clients: usize,
    /// The threads of another pool, which always compute.
    pub(super) rivals: usize,
    /// Whether the system gives figures for processor time.
    pub(super) has_usage: bool,
}

/// Averages over some time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outcome {
    pub(super) throughput: f64,
    pub(super) size: f64,
    /// The processors that the rivals had.
    pub(super) rivals_cpus: f64,
}

/// A task in one of its steps. Its times are in nanoseconds, so that tasks can be sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    due: Reverse<u64>,
    began: u64,
    succeeds: bool,
}

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

fn soonest(tasks: &BinaryHeap<Task>) -> f64 {
    tasks.peek().map_or(f64::INFINITY, |task| task.due.0 as f64 / 1e9)
}

pub(super) struct Simulator {
    pub(super) workload: Workload,
    pub(super) size: usize,
    /// A pool of a fixed size has none.
    pub(super) search: Option<Search>,
    random: Random,
    now: f64,
    ticks: u64,
    /// The processor time that a thread would have had by now, had it always computed. `computing` is by this clock.
    progress: f64,
    computing: BinaryHeap<Task>,
    awaiting_slot: VecDeque<Task>,
    calling: BinaryHeap<Task>,
    refused: usize,
    usage: Usage,
}

impl Simulator {
    pub(super) fn new(workload: Workload, seed: u64) -> Self {
        let size = Search::first_size(workload.cpus).min(workload.max);
        Self { search: Some(Search::new(size)), ..Self::fixed(workload, size, seed) }
    }

    pub(super) fn fixed(workload: Workload, size: usize, seed: u64) -> Self {
        let (now, ticks, progress, computing, awaiting_slot, calling, refused, usage) =
            Default::default();
        let (search, random) = (None, Random(seed));
        Self {
            workload,
            size,
            search,
            random,
            now,
            ticks,
            progress,
            computing,
            awaiting_slot,
            calling,
            refused,
            usage,
        }
    }

    pub(super) fn run(&mut self, seconds: f64) -> Outcome {
        let (ticks, progress) = ((seconds / TICK).ceil(), self.progress);
        let (mut succeeded, mut sizes) = (0, 0);
        for _ in 0..ticks as u64 {
            let sample = self.tick();
            (succeeded, sizes) = (succeeded + sample.succeeded, sizes + self.size);
            self.size = self.search.as_mut().map_or(self.size, |search| search.next_size(&sample));
        }
        Outcome {
            throughput: succeeded as f64 / (ticks * TICK),
            size: sizes as f64 / ticks,
            rivals_cpus: self.workload.rivals as f64 * (self.progress - progress) / (ticks * TICK),
        }
    }

    fn busy(&self) -> usize {
        self.computing.len() + self.awaiting_slot.len() + self.calling.len()
    }

    fn median_age(&self) -> Duration {
        let tasks = self.computing.iter().chain(&self.awaiting_slot).chain(&self.calling);
        let mut ages = Vec::from_iter(tasks.map(|task| nanos(self.now).saturating_sub(task.began)));
        let middle = ages.len().saturating_sub(1) / 2;
        Duration::from_nanos(if ages.is_empty() { 0 } else { *ages.select_nth_unstable(middle).1 })
    }

    fn tick(&mut self) -> Sample {
        let Workload { cpus, max, clients, rivals, has_usage, .. } = self.workload;
        // A real sampler wakes a little late.
        let (start, end) = (self.now, self.now + TICK * (0.9 + 0.2 * self.random.unit()));
        let (mut ended, mut succeeded) = (0, 0);
        while self.now < end {
            self.start_tasks();
            let speed = (cpus as f64 / (self.computing.len() + rivals) as f64).min(1.0);
            let computed = self.now + (soonest(&self.computing) - self.progress) / speed;
            let answered = soonest(&self.calling);
            let next = computed.min(answered).min(end);
            let passed = next - self.now;
            self.usage.running += passed * speed * self.computing.len() as f64;
            self.usage.blocked += passed * (self.busy() - self.computing.len()) as f64;
            (self.now, self.progress) = (next, self.progress + passed * speed);
            if next == computed {
                self.awaiting_slot.extend(self.computing.pop());
            } else if next == answered {
                let Task { succeeds, .. } = self.calling.pop().unwrap();
                self.refused -= usize::from(!succeeds);
                (ended, succeeded) = (ended + 1, succeeded + u64::from(succeeds));
            }
        }
        self.ticks += 1;
        Sample {
            elapsed: Duration::from_secs_f64(end - start),
            ended,
            succeeded,
            busy: self.busy(),
            age: self.search.as_ref().map_or(Duration::ZERO, |_| self.median_age()),
            has_backlog: clients > self.busy(),
            usage: (has_usage && self.ticks.is_multiple_of(4))
                .then(|| std::mem::take(&mut self.usage)),
            contested_cpus: (rivals > 0).then_some(cpus as f64),
            cpus,
            size: self.size,
            least: 1,
            most: max,
        }
    }

    /// Gives tasks to the free threads, and lets in the calls that the downstream has room for.
    fn start_tasks(&mut self) {
        let Workload { compute, call, spread, downstream, clients, .. } = self.workload;
        while self.busy() < self.size.min(clients) {
            let length = compute * Spread::Even.draw(&mut self.random);
            let due = Reverse(nanos(self.progress + length));
            self.computing.push(Task { due, began: nanos(self.now), succeeds: true });
        }
        if matches!(downstream, Downstream::Gathers(callers) if self.awaiting_slot.len() < callers)
        {
            return;
        }
        while let Some(&task) = self.awaiting_slot.front() {
            let callers = self.calling.len() - self.refused + 1;
            let (factor, succeeds) = match downstream {
                Downstream::Queues(slots) if callers > slots => return,
                Downstream::Collapses(slots) if callers > slots => {
                    ((callers as f64 / slots as f64).powi(2), true)
                }
                Downstream::Refuses(slots) if callers > slots => (0.1, false),
                _ => (1.0, true),
            };
            let due = Reverse(nanos(self.now + call * factor * spread.draw(&mut self.random)));
            self.calling.push(Task { due, succeeds, ..task });
            self.awaiting_slot.pop_front();
            self.refused += usize::from(!succeeds);
        }
    }
}

/// The throughput of the best fixed size, and the smallest size that gives 95% of that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Oracle {
    pub(super) throughput: f64,
    pub(super) knee: f64,
}

impl Oracle {
    pub(super) fn of(workload: Workload) -> Self {
        let tasks = match workload.spread {
            Spread::Even => 300.0,
            Spread::Exponential | Spread::HeavyTailed => 3_000.0,
            Spread::Rare => 20_000.0,
        };
        let (mut sweep, mut size) = (Vec::new(), 1);
        loop {
            let (mut pool, task_time) =
                (Simulator::fixed(workload, size, 0), workload.compute + workload.call);
            let roughly = pool.run(10.0 * task_time).throughput.max(1.0 / task_time);
            // Even tasks end in waves, so a run must have many waves.
            sweep.push((size, pool.run(f64::max(tasks, 25.0 * size as f64) / roughly).throughput));
            let throughput = sweep.iter().map(|size| size.1).fold(0.0, f64::max);
            let knee = sweep.iter().find(|size| size.1 >= 0.95 * throughput).unwrap().0;
            if size == workload.max || size > 2 * knee + 2 {
                return Self { throughput, knee: knee as f64 };
            }
            size = workload.max.min(size + 1 + size / 6);
        }
    }
}
