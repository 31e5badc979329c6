//! The niceness and affinity of a pool's threads.
//!
//! A new thread inherits both from its spawner, which may be any submitter. So each start compares the
//! spawner's values with those that the pool wants: its keys, or else those of the thread that built it.

mod launcher;
#[cfg_attr(all(target_os = "linux", not(pooltask_loom)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(pooltask_loom))), path = "elsewhere.rs")]
mod system;

use std::sync::{Arc, Mutex, PoisonError};
use std::{io, mem};

use pooltask_config::{Escaped, Key, Spec};

use self::launcher::Launcher;
use crate::notice::warn;

/// `None` is a value that the system does not tell, and that is left as it is inherited.
#[derive(Clone, Copy, PartialEq)]
struct Values {
    nice: Option<i32>,
    affinity: Option<system::Mask>,
}

impl Values {
    fn of_current_thread() -> Self {
        Self { nice: system::nice(), affinity: system::affinity() }
    }
}

/// What one pool knows of how its threads are to be scheduled.
pub(crate) struct Scheduling {
    pool: String,
    of_builder: Values,
    /// For each key that was refused, the latest such value, which is not reported again.
    reported: Mutex<Vec<(Key, String)>>,
}

impl Scheduling {
    /// Called on the thread that builds the pool.
    pub(crate) fn new(pool: &str) -> Arc<Self> {
        let of_builder = Values::of_current_thread();
        Arc::new(Self { pool: pool.to_owned(), of_builder, reported: Mutex::default() })
    }

    /// Calls `spawn` on a thread from which a new one can get the pool's values. That is this thread,
    /// unless it is too nice, or its values would reach a custom spawner's code.
    pub(crate) fn spawn<R: Send + 'static>(
        self: &Arc<Self>,
        spec: Arc<Spec>,
        has_custom_spawner: bool,
        spawn: impl FnOnce(Placement) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        let inherited = Values::of_current_thread();
        let wanted = Values {
            nice: spec.nice().or(self.of_builder.nice),
            affinity: spec.affinity().map(system::mask).or(self.of_builder.affinity),
        };
        let (launcher, is_too_nice) = match inherited.nice.zip(wanted.nice) {
            Some((own, wanted)) if own < wanted => (Launcher::at_most(own), false),
            Some((own, wanted)) => (Launcher::running().filter(|it| it.nice() < own), own > wanted),
            None => (None, false),
        };
        let mut placement = Placement {
            scheduling: Arc::clone(self),
            spec,
            pending: (wanted != inherited).then_some(wanted),
            refusals: Vec::new(),
            _launcher: launcher.clone().filter(|it| Some(it.nice()) < wanted.nice),
        };
        let launcher = launcher.filter(|_| is_too_nice);
        if launcher.is_none() && !(has_custom_spawner && placement.pending.is_some()) {
            return spawn(placement);
        }
        launcher::run_apart(launcher.as_deref(), move || {
            // The new thread inherits these, so what a custom spawner then sets on it stays.
            if has_custom_spawner {
                placement.adopt();
            }
            spawn(placement)
        })
    }

    fn report(&self, spec: &Spec, key: Key, error: &io::Error) {
        let refused = (key, spec.get(key.name()).unwrap_or_default());
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        if reported.contains(&refused) {
            return;
        }
        let origin = spec.origin(key.name()).cloned().unwrap_or_default();
        let what = match origin.is_default() {
            true => format!("the `{key}` of the thread that built it"),
            false => format!("`{key}` = {} ({origin})", refused.1),
        };
        reported.retain(|(other, _)| *other != key);
        reported.push(refused);
        drop(reported);
        let pool = Escaped(&self.pool);
        warn(&format!("pool `{pool}` cannot give its threads {what}, and runs without: {error}"));
    }
}

/// One new thread's values, on their way to it. The thread holds this for as long as it runs.
pub(crate) struct Placement {
    scheduling: Arc<Scheduling>,
    spec: Arc<Spec>,
    /// `None` once the thread has its values, or is sure to inherit them.
    pending: Option<Values>,
    refusals: Vec<(Key, io::Error)>,
    /// For the threads that this one may come to start.
    _launcher: Option<Arc<Launcher>>,
}

impl Placement {
    /// Called on the new thread, under no lock, since a refusal reaches the logger.
    #[must_use]
    pub(crate) fn apply(mut self) -> Self {
        self.adopt();
        for (key, error) in mem::take(&mut self.refusals) {
            self.scheduling.report(&self.spec, key, &error);
        }
        self
    }

    /// Gives the values to the current thread.
    fn adopt(&mut self) {
        let Some(wanted) = self.pending.take() else { return };
        let fallback = self.scheduling.of_builder;
        let refusals = [
            (Key::Affinity, set(system::set_affinity, wanted.affinity, fallback.affinity)),
            (Key::Nice, set(system::set_nice, wanted.nice, fallback.nice)),
        ];
        self.refusals.extend(refusals.into_iter().filter_map(|(key, error)| Some((key, error?))));
    }
}

/// A refused value gives way to the builder's, or the submitter's would stay.
fn set<T>(
    setter: fn(&T) -> io::Result<()>,
    wanted: Option<T>,
    fallback: Option<T>,
) -> Option<io::Error> {
    let refusal = setter(&wanted?).err()?;
    drop(fallback.as_ref().map(setter));
    Some(refusal)
}
