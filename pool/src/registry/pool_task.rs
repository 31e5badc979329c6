//! The traits that the derives implement.

use super::ambient::InUse;
use super::{Declaration, Registry};
use crate::{Executor, Handle, NoPools, Rejected, Task};

/// A type that stands for a pool.
///
/// Implemented by [`#[derive(Pool)]`](derive@crate::Pool) and
/// [`#[derive(PoolTask)]`](derive@crate::PoolTask), never by hand. A task type stands for the pool
/// that it runs on.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool",
    label = "this type declares no pool",
    note = "write `#[derive(Pool)]` on `{Self}`, or `#[derive(PoolTask)]` if it is a task"
)]
pub trait Pool {
    #[doc(hidden)]
    const DECLARATION: &'static Declaration;
}

/// A [`Task`] that knows which pool it runs on.
///
/// Implemented by [`#[derive(PoolTask)]`](derive@crate::PoolTask), never by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a task with a pool",
    label = "this type lacks `#[derive(PoolTask)]` or `impl Task`",
    note = "write `#[derive(PoolTask)]` on the type, and `impl Task for {Self}`",
    note = "a closure goes to one pool: `pools.pool::<P>().submit(..)`"
)]
pub trait PoolTask: Task + Pool + Sized {
    /// This type's executor in the pools that are [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// If no pools are in use.
    fn executor() -> Result<Executor<Self>, NoPools> {
        InUse::find().registry().map(Registry::executor).map_err(|_| NoPools)
    }

    /// [`Executor::submit`] on the pools that are [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// As [`Executor::submit`], and if no pools are in use.
    fn submit(self) -> Result<Handle<Self::Output>, Rejected<Self>> {
        InUse::find().send(self)
    }

    /// [`Executor::execute`] on the pools that are [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// As [`Executor::execute`], and if no pools are in use.
    fn execute(self) -> Result<(), Rejected<Self>>
    where
        Self: Task<Output = ()>,
    {
        InUse::find().send(self)
    }
}
