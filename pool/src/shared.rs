//! One running pool: what every view of it, and every handle from it, points to.

use std::sync::Arc;

use pooltask_config::{Escaped, Settings};

use crate::Hooks;
use crate::engine::sync::Mutex;
use crate::engine::{Engine, Family, Phase, Unrun};
use crate::notice::warn;
use crate::overflow::HandlerSlot;
use crate::timer::{Stopped, Timers};

pub(crate) struct Shared {
    pub(crate) engine: Arc<Engine>,
    pub(crate) timers: Arc<Timers>,
    /// Held from validating a change until the engine has its spec.
    pub(crate) settings: Mutex<Settings>,
    pub(crate) rejection_handler: HandlerSlot,
}

impl Shared {
    /// Starts no thread. [`converge`](Self::converge) starts those of `prestart`.
    pub(crate) fn new(settings: Settings, hooks: Hooks, family: Option<Family>) -> Arc<Self> {
        let engine =
            Arc::new(Engine::new(settings.name(), settings.spec(), hooks.callbacks, family));
        let rejection_handler = HandlerSlot::default();
        if let Some(handler) = hooks.rejection_handler {
            rejection_handler.set(handler);
        }
        Arc::new(Self {
            timers: Timers::new(Arc::clone(&engine)),
            engine,
            settings: Mutex::new(settings),
            rejection_handler,
        })
    }

    /// Acts on a new spec. This runs user code, so `settings` must not be held.
    pub(crate) fn converge(&self) {
        self.engine.converge();
        self.timers.recheck_expiry();
    }

    /// Moves to a later phase, and takes out the timers, which no later phase runs. If queued tasks
    /// will still run, the due timers that fit join them first.
    pub(crate) fn close(&self, phase: Phase) -> Stopped {
        if phase < Phase::Stop {
            self.timers.admit_what_fits();
        }
        let pending = self.timers.close();
        self.engine.advance(phase);
        pending.resolve(&self.engine)
    }

    /// Like [`close`](Self::close), for a caller that has nobody to hand the timers to.
    pub(crate) fn close_and_drop_timers(&self, phase: Phase) {
        let Stopped { one_shots, .. } = self.close(phase);
        if !one_shots.is_empty() {
            let (name, count) = (Escaped(self.engine.name()), one_shots.len());
            warn(&format!("pool `{name}` is shutting down; scheduled tasks dropped: {count}"));
        }
        one_shots.into_iter().for_each(|task| self.engine.faults.dispose(task));
    }

    /// Returns the queued tasks, and then the scheduled ones.
    pub(crate) fn stop(&self) -> Vec<Unrun> {
        let timers = self.close(Phase::Stop);
        let mut tasks = self.engine.take_back_queued();
        tasks.extend(timers.one_shots);
        tasks
    }
}
