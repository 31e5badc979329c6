//! What the console remembers: samples of each live pool, and the latest alerts and changes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use serde::Serialize;
use serde_json::{Value, json};

use super::diagnosis::Diagnosis;
use super::sample::{Millis, Sample, Samples};
use crate::{Alert, Background, Changes, Monitor, PoolRef, Registry};

const INTERVAL: Duration = Duration::from_secs(1);
/// Of all pools together.
const MOST_EVENTS: usize = 500;
/// The overview's small chart has this many steps of two seconds.
const TREND_STEPS: u64 = 30;

/// A history, and the threads that add to it until this is dropped.
pub(super) struct Recording {
    history: Arc<Mutex<History>>,
    /// The sampler waits for the sender to be dropped.
    pub(super) threads: io::Result<(Sender<()>, Background)>,
}

pub(super) struct History {
    /// The history's clock began at the Unix time, and is monotonic from there.
    epoch: (Instant, Duration),
    /// By name. A pool that has gone is forgotten at the next sample.
    pools: BTreeMap<String, Record>,
    /// Oldest first.
    events: VecDeque<Event>,
}

#[derive(Default)]
struct Record {
    samples: Samples,
    diagnosis: Diagnosis,
}

#[derive(Serialize)]
struct Event {
    time: Millis,
    pool: String,
    kind: EventKind,
    text: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum EventKind {
    Alert,
    Recovery,
    Change,
    Cancel,
}

impl Recording {
    pub(super) fn start(pools: &Registry) -> Self {
        let epoch = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let history = History { epoch, pools: BTreeMap::new(), events: VecDeque::new() };
        let history = Arc::new(Mutex::new(history));
        sample(pools, &history);
        let threads = start_threads(pools.clone(), Arc::clone(&history))
            .inspect_err(|error| log::warn!("the console cannot sample the pools: {error}"));
        Self { history, threads }
    }

    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }
}

fn lock(history: &Mutex<History>) -> MutexGuard<'_, History> {
    history.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start_threads(
    pools: Registry,
    history: Arc<Mutex<History>>,
) -> io::Result<(Sender<()>, Background)> {
    let of_alerts = Arc::clone(&history);
    let report = move |alert: Alert| {
        let kind = if alert.has_ended { EventKind::Recovery } else { EventKind::Alert };
        lock(&of_alerts).add_event(&alert.pool, kind, alert.to_string());
    };
    let monitor = Monitor::new().on_recovery(report.clone()).start(&pools, report)?;
    let (stop, stopped) = mpsc::channel();
    thread::Builder::new().name("pooltask-sample".to_owned()).spawn(move || {
        while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            sample(&pools, &history);
        }
    })?;
    Ok((stop, monitor))
}

fn sample(pools: &Registry, history: &Mutex<History>) {
    // Declared first, so it is dropped after the lock: a view may be an instance's last, which drops its hooks.
    let live = Vec::from_iter(pools.iter().cloned().chain(pools.instances()));
    let mut history = lock(history);
    let (time, mut known) = (history.now(), std::mem::take(&mut history.pools));
    for pool in &live {
        let mut samples = known.remove(pool.name()).unwrap_or_default().samples;
        samples.push(Sample::new(time, pool.stats()));
        let diagnosis = Diagnosis::of(pool, &samples, time);
        history.pools.insert(pool.name().to_owned(), Record { samples, diagnosis });
    }
}

impl History {
    fn now(&self) -> Millis {
        (self.epoch.1 + self.epoch.0.elapsed()).as_millis() as Millis
    }

    fn add_event(&mut self, pool: &str, kind: EventKind, text: String) {
        if self.events.len() == MOST_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(Event { time: self.now(), pool: pool.to_owned(), kind, text });
    }

    /// With `of_pool`, leaves out what its instances inherit, or a thousand of those would push out every other event.
    pub(super) fn add_changes(&mut self, of_pool: Option<&PoolRef>, changes: &Changes) {
        for change in changes.iter().filter(|it| of_pool.is_none_or(|pool| pool.name() == it.pool))
        {
            self.add_event(&change.pool, EventKind::Change, change.to_string());
        }
    }

    pub(super) fn add_cancel(&mut self, pool: &str, label: &str) {
        self.add_event(pool, EventKind::Cancel, format!("{label} was asked to stop"));
    }

    /// Every pool's diagnosis at the last sample. It touches no pool, so open pages cost the pools nothing.
    pub(super) fn overview(&self, can_change: bool) -> impl Serialize + use<'_> {
        #[derive(Serialize)]
        struct Overview<'a> {
            can_change: bool,
            pools: Vec<Row<'a>>,
        }

        #[derive(Serialize)]
        struct Row<'a> {
            name: &'a str,
            #[serde(flatten)]
            diagnosis: &'a Diagnosis,
            /// The running and queued tasks over the last minute, with `None` for times before the first sample.
            trend: Vec<Option<usize>>,
        }

        let now = self.now();
        let rows = self.pools.iter().map(|(name, Record { samples, diagnosis })| {
            let load_at = |time| {
                let Sample { running, queued, .. } = samples.at(time);
                samples.reaches_back_to(time).then_some(running + queued)
            };
            let times = (0..TREND_STEPS).rev().map(|ago| now.saturating_sub(ago * 2_000));
            Row { name, diagnosis, trend: times.map(load_at).collect() }
        });
        Overview { can_change, pools: rows.collect() }
    }

    /// Gives a pool's entry what is remembered of the pool. That is nothing for an instance under a second old.
    pub(super) fn add_to_entry(&self, pool: &str, entry: &mut Value) {
        let unseen = Record::default();
        let Record { samples, diagnosis } = self.pools.get(pool).unwrap_or(&unseen);
        entry["time"] = self.now().into();
        entry["diagnosis"] = json!(diagnosis);
        entry["history"] = json!(samples);
        entry["events"] = json!(Vec::from_iter(self.events.iter().filter(|it| it.pool == pool)));
    }
}
