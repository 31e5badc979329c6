//! The scheduling policy, niceness and affinity of a pool's threads.
//!
//! A new thread is scheduled as the thread that built the pool is now, or as the main thread once the builder
//! has ended. The keys `nice` and `affinity` override that. A thread inherits its values from its spawner,
//! which may be any submitter, so it changes those that differ as it starts.

mod launcher;
#[cfg_attr(all(target_os = "linux", not(pooltask_loom)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(pooltask_loom))), path = "elsewhere.rs")]
mod system;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::{io, mem};

use pooltask_config::{Escaped, Spec};

use self::launcher::Launcher;
use crate::notice::warn;
use crate::sync::lock;

thread_local! {
    /// Dropped as this thread ends, after which the system may give its id to another.
    static THIS_THREAD: Arc<system::ThreadId> = Arc::new(system::current_thread());
}

/// How one thread is scheduled. A value is `None` if the system does not tell it, and a new thread
/// then keeps what it inherits.
#[derive(Clone, Copy, PartialEq)]
struct Values {
    policy: Option<system::Policy>,
    nice: Option<i32>,
    affinity: Option<system::Mask>,
}

impl Values {
    fn of(thread: system::ThreadId) -> Self {
        let (policy, nice, affinity) = system::values(thread);
        Self { policy, nice, affinity }
    }
}

/// What one pool knows of how its threads are to be scheduled.
pub(crate) struct Scheduling {
    pool: String,
    builder: Weak<system::ThreadId>,
    /// For each setting that was refused, the latest such value, which is not reported again.
    reported: Mutex<BTreeMap<&'static str, String>>,
}

impl Scheduling {
    /// Called on the thread that builds the pool.
    pub(crate) fn new(pool: &str) -> Arc<Self> {
        let builder = THIS_THREAD.try_with(Arc::downgrade).unwrap_or_default();
        Arc::new(Self { pool: pool.to_owned(), builder, reported: Mutex::default() })
    }

    /// The values of the thread that built the pool, or of the main thread if that one has ended.
    /// The builder is checked again after the read, since the id of a thread that has ended may be
    /// reused.
    fn of_builder(&self) -> Values {
        let values = self.builder.upgrade().map(|thread| *thread).map(Values::of);
        let values = values.filter(|_| self.builder.strong_count() > 0);
        values.unwrap_or_else(|| Values::of(system::main_thread()))
    }

    /// Calls `spawn`, which starts a thread and has it apply the [`Placement`]. Usually that call
    /// is made on this thread. It is made on a helper thread if this one has a higher niceness than
    /// the new thread needs, or if a custom spawner's code would otherwise run with this thread's
    /// values.
    pub(crate) fn spawn<R: Send + 'static>(
        self: &Arc<Self>,
        spec: Arc<Spec>,
        has_custom_spawner: bool,
        spawn: impl FnOnce(Placement) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        let (inherited, of_builder) = (Values::of(system::current_thread()), self.of_builder());
        // The builder or the main thread may have pinned itself to a part of the process's
        // processors, so those of both are allowed.
        let allowed = || [of_builder.affinity, Values::of(system::main_thread()).affinity];
        let affinity = spec.affinity().map(|cpus| system::mask(cpus, allowed()));
        let wanted = Values {
            policy: of_builder.policy,
            nice: spec.nice().or(of_builder.nice),
            affinity: affinity.or(of_builder.affinity),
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

    fn report(&self, spec: &Spec, setting: &'static str, error: &io::Error) {
        let value = spec.get(setting).unwrap_or_default();
        let earlier = lock(&self.reported).insert(setting, value.clone());
        if earlier.as_ref() == Some(&value) {
            return;
        }
        let what = match spec.origin(setting).filter(|origin| !origin.is_default()) {
            Some(origin) => format!("`{setting}` = {value} ({origin})"),
            None => format!("the `{setting}` of the thread that built it"),
        };
        let pool = Escaped(&self.pool);
        warn(&format!("pool `{pool}` cannot give its threads {what}, and runs without: {error}"));
    }
}

/// The values that one new thread is to apply to itself. The thread keeps this until it exits,
/// which keeps the launcher running.
pub(crate) struct Placement {
    scheduling: Arc<Scheduling>,
    spec: Arc<Spec>,
    /// `None` once the thread has its values, or is sure to inherit them.
    pending: Option<Values>,
    refusals: Vec<(&'static str, io::Error)>,
    /// Lets this thread start threads of a lower niceness than its own.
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
        let fallback = self.scheduling.of_builder();
        // Set only if it differs, since a sandbox may forbid the call.
        let inherited = Values::of(system::current_thread());
        let policy = wanted.policy.filter(|_| wanted.policy != inherited.policy);
        let refusals = [
            ("affinity", set(system::set_affinity, wanted.affinity, fallback.affinity)),
            ("nice", set(system::set_nice, wanted.nice, fallback.nice)),
            ("policy", set(system::set_policy, policy, None)),
        ];
        self.refusals.extend(refusals.into_iter().filter_map(|(key, error)| Some((key, error?))));
    }
}

/// Sets `wanted`, and returns the error if the system refuses. It then sets `fallback`, the
/// builder's value, so that the thread does not keep what it inherited from a submitter.
fn set<T>(
    setter: fn(&T) -> io::Result<()>,
    wanted: Option<T>,
    fallback: Option<T>,
) -> Option<io::Error> {
    let refusal = setter(&wanted?).err()?;
    drop(fallback.as_ref().map(setter));
    Some(refusal)
}
