//! Submitting a task for later: once, or again and again. The pool's timers hold it until then.

mod periodic;

use std::sync::Arc;
use std::time::Duration;

pub use self::periodic::Periodic;
pub(crate) use self::periodic::{Recurring, Rhythm};
use crate::engine::{Moment, Refusal, Task, cell};
use crate::rejected::Cause;
use crate::shared::Shared;
use crate::submit::Parcel;
use crate::timer::Kind;
use crate::{Handle, PoolRef, Rejected};

impl PoolRef {
    pub(crate) fn send_later<T: Task>(
        &self,
        task: T,
        delay: Duration,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        let scheduled = self.shared.schedule(self.wrap(task), Moment::after(delay), Kind::Once);
        scheduled
            .map_err(|(parcel, refusal)| self.refuse(parcel, Cause::of(refusal, self.engine())))
    }
}

impl Shared {
    /// Runs no user code.
    fn schedule<T: Task>(
        self: &Arc<Self>,
        parcel: Parcel<T>,
        due: Moment,
        kind: Kind,
    ) -> Result<Handle<T::Output>, (Parcel<T>, Refusal)> {
        let opening = match self.timers.opening() {
            Ok(opening) => opening,
            Err(refusal) => return Err((parcel, refusal)),
        };
        let handle = Handle::new(cell::holding(parcel.task, parcel.envelope), self, Some(due));
        opening.fill(handle.ticket(), due, parcel.priority, kind);
        Ok(handle)
    }
}
