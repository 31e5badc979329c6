//! What a custom rejection handler is given, and what it answers.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::{fmt, mem};

use pooltask_config::Reject;

use super::PoolRef;
use crate::sync::Mutex;
use crate::task::Task;

pub(super) type RejectionHandler = Arc<dyn Fn(&mut Overflow<'_>) -> Remedy + Send + Sync>;

pub(super) fn erase_handler<R: Into<Remedy>>(
    handler: impl Fn(&mut Overflow<'_>) -> R + Send + Sync + 'static,
) -> RejectionHandler {
    Arc::new(move |overflow| handler(overflow).into())
}

/// A pool's handler. Finding that there is none takes no lock.
pub(super) struct HandlerSlot(OnceLock<Mutex<RejectionHandler>>);

impl HandlerSlot {
    pub(super) fn new(handler: Option<RejectionHandler>) -> Self {
        Self(handler.map(Mutex::new).map(OnceLock::from).unwrap_or_default())
    }

    pub(super) fn get(&self) -> Option<RejectionHandler> {
        Some(Arc::clone(&self.0.get()?.lock()))
    }

    pub(super) fn set(&self, handler: RejectionHandler) {
        let slot = self.0.get_or_init(|| Mutex::new(Arc::clone(&handler)));
        let replaced = mem::replace(&mut *slot.lock(), handler);
        // Its destructor is user code, so it runs after the unlock.
        drop(replaced);
    }
}

/// A task that found its pool saturated. See [`PoolRef::set_rejection_handler`].
pub struct Overflow<'a> {
    pub(super) pool: &'a PoolRef,
    pub(super) label: &'a str,
    /// An `Option` of the task.
    pub(super) task: &'a mut dyn Any,
}

impl Overflow<'_> {
    /// The saturated pool.
    #[must_use]
    pub fn pool(&self) -> &PoolRef {
        self.pool
    }

    /// What [`with_label`](PoolRef::with_label) gave, or else the path of the task's type.
    #[must_use]
    pub fn label(&self) -> &str {
        self.label
    }

    /// The task, if it is a `T`.
    #[must_use]
    pub fn task<T: Task>(&self) -> Option<&T> {
        self.task.downcast_ref::<Option<T>>()?.as_ref()
    }

    /// Takes the task, if it is a `T`. It then counts as discarded, whatever the handler answers.
    pub fn take<T: Task>(&mut self) -> Option<T> {
        self.task.downcast_mut::<Option<T>>()?.take()
    }
}

impl fmt::Debug for Overflow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow")
            .field("pool", &self.pool.name())
            .field("label", &self.label)
            .finish_non_exhaustive()
    }
}

/// A rejection handler's answer. A [`Reject`] and a [`PoolRef`] each convert into one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Remedy {
    /// Apply the pool's `reject` setting, as if there were no handler.
    AsConfigured,
    /// Apply this policy to this task.
    Apply(Reject),
    /// Count the task as rejected here, and submit it to another pool, as if through this view of
    /// it. The task keeps a label, a priority or a weight that the view does not replace.
    /// That pool's handler is not asked, so tasks cannot go round in a circle. A task with an
    /// order key is never diverted, and gets the pool's `reject` setting instead.
    Divert(PoolRef),
}

impl From<Reject> for Remedy {
    fn from(policy: Reject) -> Self {
        Self::Apply(policy)
    }
}

impl From<PoolRef> for Remedy {
    fn from(pool: PoolRef) -> Self {
        Self::Divert(pool)
    }
}
