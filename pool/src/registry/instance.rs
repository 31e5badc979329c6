//! The trait that both derives implement, and the pools that it makes while the program runs.

use std::fmt::Display;
use std::sync::Arc;

use pooltask_config::Sources;

use super::ambient::InUse;
use super::declaration::Declaration;
use crate::owner::{Parent, PoolSet};
use crate::pool::Cause;
use crate::{Hooks, NoPools, PoolRef, ThreadPoolBuilder};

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

    /// This pool among those [in use](crate::Pools#pools-in-use), for closures, figures and changes.
    ///
    /// # Errors
    ///
    /// If no pools are in use, and the declaration is not [`standalone`](Declaration::is_standalone).
    fn pool() -> Result<PoolRef, NoPools> {
        InUse::find().pool(Self::DECLARATION).cloned().map_err(|_| NoPools)
    }

    /// A builder for an *instance*: a pool of its own, made from this declaration, as for one database
    /// or tenant. It is named `store/orders`, and any text is a valid name.
    ///
    /// The instance joins the pools that are [in use](crate::Pools#pools-in-use). Their sources
    /// size it, and their listings, reloads and drain cover it until its
    /// [`ThreadPool`](crate::ThreadPool) is dropped. If no pools are in use it stands alone, so a
    /// library can always call this. The builder's values override the attribute's, and files and
    /// variables override both.
    ///
    /// ```
    /// use pooltask::{Pool, Pools};
    ///
    /// #[derive(Pool)]
    /// #[pool(core = 2, reject = "block")]
    /// struct Store;
    ///
    /// let pools = Pools::builder().set("store/orders", "max", 8).build()?.install();
    /// let orders = Store::instance("orders").max(3).build()?;
    /// assert_eq!((orders.name(), orders.spec().max()), ("store/orders", 8));
    /// assert_eq!(pools.instances().len(), 1);
    /// # Ok::<(), pooltask::ConfigError>(())
    /// ```
    fn instance(name: impl Display) -> ThreadPoolBuilder {
        let declaration = Self::DECLARATION;
        let parent = match (InUse::find().set(), declaration.index()) {
            (Ok(set), Some(position)) => Ok((Arc::clone(set), position)),
            // A task that has outlived its pools gets an instance that refuses work, as they do.
            (Err(Cause::ShutDown), _) => lone_set(declaration).inspect(|(set, _)| set.drain()),
            _ => *declaration.lone_instances.get_or_init(|| lone_set(declaration).into()).clone(),
        };
        ThreadPoolBuilder::instance(parent, name)
    }
}

/// A set for the instances of one declaration, outside any `Pools`. The load fails only if a count
/// such as `1000 * cpus` is out of range on this machine.
fn lone_set(declaration: &Declaration) -> Parent {
    let set = PoolSet::load(Sources::new(), &[declaration.describe()], vec![Hooks::new()], None)?;
    Ok((set, 0))
}
