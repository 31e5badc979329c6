//! The axes along which cases differ, and what each value means for a pool and its tasks.
//!
//! To add an axis, list it in `axes!` and give it its keys in [`Case::settings`]. If it excuses a task from a
//! clause, or gives a task another reason to wait, say so in that clause or in [`Case::unhindered_tasks`].

use std::collections::HashSet;
use std::fmt;

/// How many tasks a scene offers. It is enough to fill any of the pools twice.
pub const TASKS: usize = 12;
/// The task that panics when it runs.
pub const PANICKING_TASK: usize = 2;
pub const MAX_THREADS: usize = 3;
pub const MAX_WEIGHT: u64 = 10;
pub const MAX_PER_KEY: usize = 2;

/// Defines an enum for each axis, and a `Case` with a field for each.
macro_rules! axes {
    ($($(#[$doc:meta])* $field:ident: $axis:ident { $($(#[$note:meta])* $value:ident),* $(,)? })*) => {
        $($(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $axis { $($(#[$note])* $value),* })*

        /// One value on each axis.
        #[derive(Clone, Copy, Debug)]
        pub struct Case { $(pub $field: $axis),* }

        /// The words that name the values of each axis.
        const WORDS: &[&[&str]] = &[$(&[$(concat!(stringify!($field), "=", stringify!($value))),*]),*];

        impl Case {
            /// `pick` is given the number of values on each axis in turn, and chooses one of them.
            fn picking(mut pick: impl FnMut(usize) -> usize) -> Self {
                Self { $($field: {
                    let values = [$($axis::$value),*];
                    values[pick(values.len())]
                }),* }
            }

            fn words(self) -> Vec<&'static str> {
                let values = [$(self.$field as usize),*];
                WORDS.iter().zip(values).map(|(words, value)| words[value]).collect()
            }
        }
    };
}

axes! {
    /// How the tasks are submitted, and their results collected.
    way: Way {
        Submit,
        Execute,
        TrySubmit,
        /// `submit`, and then `wait_timeout` in place of `join`.
        TimedWait,
        /// `submit` of a task type, on the pool that the type declares.
        Derived,
        SubmitAsync,
        Run,
        /// `schedule` with no delay, so each timer is due by the time that the call returns.
        Timer,
        Scope,
        ScopedMap,
        Map,
        InvokeAll,
        Pipe,
    }
    submitter: Submitter { Outsider, Worker }
    queue: Queue { Handoff, Bounded, Priority }
    /// What the pool's threads are doing when the first task comes.
    load: Load { Idle, Busy }
    keys: Keys { None, One, Mixed }
    weights: Weights { None, Mixed }
    timeout: Timeout { None, Queue, Run }
    limit: Limit {
        None,
        /// Set before the first task comes, and left to the ending.
        Paused,
        /// One task an hour, which is raised once the pool is full.
        Rate,
        PerKey,
        /// One task of the probes' type at a time. It does not apply to closures.
        TypeMax,
        /// Each probe that has a context leaves a retry.
        Retry,
    }
    policy: Policy { Abort, Block, BlockBriefly, CallerRuns, Discard, DiscardOldest }
    /// Whether a broadcast comes while the pool is full.
    broadcast: Broadcast { No, Yes }
    /// What is done to the pool while it is full.
    ending: Ending { WaitIdle, Shutdown, Drop, DeadlineMet, DeadlineMissed, ShutdownNow }
}

impl Way {
    pub fn is_batch(self) -> bool {
        self.is_scoped() || matches!(self, Self::Map | Self::InvokeAll | Self::Pipe)
    }

    pub fn is_scoped(self) -> bool {
        matches!(self, Self::Scope | Self::ScopedMap)
    }

    pub fn is_async(self) -> bool {
        matches!(self, Self::SubmitAsync | Self::Run)
    }

    /// Whether the pool is given a task type, and no closure.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Derived | Self::InvokeAll | Self::Pipe)
    }

    /// Whether the batch reads its tasks from an iterator, when it chooses to.
    pub fn pulls(self) -> bool {
        matches!(self, Self::ScopedMap | Self::Map | Self::InvokeAll)
    }

    /// Whether a task holds a place by the time that its submit succeeds. The others may still wait for room.
    pub fn admits_at_once(self) -> bool {
        !self.is_batch() && self != Self::Timer
    }
}

impl Ending {
    /// Whether tasks that have not started are handed back.
    pub fn is_abrupt(self) -> bool {
        matches!(self, Self::DeadlineMissed | Self::ShutdownNow)
    }

    /// Whether the pool's own tasks may submit until the end.
    pub fn accepts_follow_ups(self) -> bool {
        matches!(self, Self::WaitIdle | Self::Drop | Self::DeadlineMet)
    }
}

impl Case {
    /// Cases of `way` among which any three values of the other axes meet. They are the same on every run.
    pub fn sample(way: Way) -> Vec<Self> {
        // Axis 0 is the way.
        let pairs = (1..WORDS.len()).flat_map(|c| (1..c).map(move |b| (b, c)));
        let triples = Vec::from_iter(pairs.flat_map(|(b, c)| (1..b).map(move |a| [a, b, c])));
        let meetings =
            |axes: &[usize; 3]| axes.iter().map(|&it| WORDS[it].len()).product::<usize>();
        let all_meetings: usize = triples.iter().map(meetings).sum();

        let mut rng = fastrand::Rng::with_seed(way as u64);
        let (mut cases, mut met) = (Vec::new(), HashSet::new());
        while met.len() < all_meetings {
            let case = Self { way, ..Self::picking(|values| rng.usize(..values)) };
            let (words, met_before) = (case.words(), met.len());
            met.extend(triples.iter().map(|axes| axes.map(|axis| words[axis])));
            if met.len() > met_before {
                cases.push(case);
            }
        }
        cases
    }

    /// Every case of `way` that has all of `words`.
    pub fn matching(way: Way, words: &[&str]) -> Vec<Self> {
        for word in words {
            assert!(WORDS.concat().contains(word), "no axis has `{word}`: choose from {WORDS:?}");
        }
        let count: usize = WORDS.iter().map(|axis| axis.len()).product();
        let nth = |mut index: usize| {
            Self::picking(|values| {
                let value = index % values;
                index /= values;
                value
            })
        };
        let has_words = |case: &Self| words.iter().all(|word| case.words().contains(word));
        (0..count).map(nth).filter(|case| case.way == way).filter(has_words).collect()
    }

    pub fn settings(self) -> Vec<(&'static str, String)> {
        let queue = match self.queue {
            Queue::Handoff => "handoff".to_owned(),
            Queue::Bounded => format!("bounded({})", self.bound()),
            Queue::Priority => format!("priority({})", self.bound()),
        };
        let reject = match self.policy {
            Policy::Abort => "abort",
            Policy::Block => "block",
            Policy::BlockBriefly => "block(200us)",
            Policy::CallerRuns => "caller_runs",
            Policy::Discard => "discard",
            Policy::DiscardOldest => "discard_oldest",
        };
        let mut settings = vec![
            ("core", "1".to_owned()),
            ("max", MAX_THREADS.to_string()),
            ("grow", "eager".to_owned()),
            ("queue", queue),
            ("reject", reject.to_owned()),
        ];
        if self.weights == Weights::Mixed {
            settings.push(("max_weight", MAX_WEIGHT.to_string()));
        }
        match self.limit {
            Limit::PerKey => settings.push(("max_per_key", MAX_PER_KEY.to_string())),
            Limit::TypeMax => settings.push(("tasks.probe.max", "1".to_owned())),
            _ => {}
        }
        settings
    }

    /// What is set only once the scene's other tasks have started, so that it applies to none of them.
    pub fn late_settings(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let limit = match self.limit {
            Limit::Paused => Some(("paused", "true")),
            Limit::Rate => Some(("rate", "1/h")),
            _ => None,
        };
        let timeout = match self.timeout {
            Timeout::None => None,
            Timeout::Queue => Some(("queue_timeout", "500us")),
            Timeout::Run => Some(("run_timeout", "500us")),
        };
        limit.into_iter().chain(timeout)
    }

    /// What is changed while tasks wait, just before the ending. Only a wait for idleness needs a resume.
    pub fn easing(self) -> Option<(&'static str, &'static str)> {
        match self.limit {
            Limit::Paused if self.ending == Ending::WaitIdle => Some(("paused", "false")),
            Limit::Rate => Some(("rate", "10000/s")),
            _ => None,
        }
    }

    /// Whether a pause, a rate or a type's `max` applies to the tasks.
    pub fn limits_starts(self) -> bool {
        matches!(self.limit, Limit::Paused | Limit::Rate) || self.has_type_max()
    }

    pub fn has_type_max(self) -> bool {
        self.limit == Limit::TypeMax && self.way.is_typed()
    }

    pub fn has_retries(self) -> bool {
        self.limit == Limit::Retry && self.way.is_typed()
    }

    /// Whether the ending hands back tasks that have not started.
    pub fn hands_back(self) -> bool {
        self.ending.is_abrupt() || (self.limit, self.ending) == (Limit::Paused, Ending::DeadlineMet)
    }

    /// The queue's bound.
    pub fn bound(self) -> usize {
        if self.queue == Queue::Handoff { 0 } else { 2 }
    }

    pub fn places(self) -> usize {
        MAX_THREADS + self.bound()
    }

    /// How many threads run a task that is not one of [`TASKS`] when the first of those comes.
    pub fn occupied_threads(self) -> usize {
        match self.load {
            Load::Idle => usize::from(self.submitter == Submitter::Worker),
            Load::Busy => MAX_THREADS,
        }
    }

    pub fn key(self, task: usize) -> Option<char> {
        match self.keys {
            Keys::None => None,
            Keys::One => Some('a'),
            Keys::Mixed => self.pick([Some('a'), Some('b'), Some('a'), None, Some('a')], task),
        }
    }

    /// The first two fit side by side, and one is heavier than [`MAX_WEIGHT`].
    pub fn weight(self, task: usize) -> u64 {
        match self.weights {
            Weights::None => 0,
            Weights::Mixed => self.pick([4, 4, 2, 0, 1, 7, 0, 12], task),
        }
    }

    /// A batch of closures has one view, so all of its tasks get the first of `values`.
    fn pick<T: Copy, const N: usize>(self, values: [T; N], task: usize) -> T {
        values[if self.way.is_batch() && !self.way.is_typed() { 0 } else { task % N }]
    }

    /// The policy that applies to `task` if it finds the pool saturated.
    pub fn policy_for(self, task: usize) -> Policy {
        let must_run_on_the_pool =
            self.way.is_async() || self.key(task).is_some() || self.limits_starts();
        match self.policy {
            _ if self.way == Way::TrySubmit => Policy::Abort,
            _ if !self.way.admits_at_once() => Policy::Block,
            Policy::CallerRuns if must_run_on_the_pool => Policy::Block,
            policy => policy,
        }
    }

    /// Whether the submitter may have to wait for room before it has offered every task.
    pub fn submit_may_wait(self) -> bool {
        self.way.admits_at_once() && (0..TASKS).any(|task| self.policy_for(task) == Policy::Block)
    }

    /// A worker that would wait for room in its own pool may pass the bounds, to avoid a deadlock.
    pub fn may_pass_the_bounds(self) -> bool {
        let waits = |task| matches!(self.policy_for(task), Policy::Block | Policy::BlockBriefly);
        self.submitter == Submitter::Worker && (0..TASKS).any(waits)
    }

    /// How many of the first tasks nothing holds back, though no task on a worker ends.
    pub fn unhindered_tasks(self) -> usize {
        match self.load {
            Load::Busy => 0,
            Load::Idle if self.limit == Limit::Paused => 0,
            Load::Idle if self.limits_starts() => 1,
            Load::Idle if self.key(0).is_some() && self.key(0) == self.key(1) => 1,
            Load::Idle => 2,
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().join(" "))
    }
}
