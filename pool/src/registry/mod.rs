//! Declared pools: the list of declarations, and the running pools that a `Pools` makes of it.

mod ambient;
mod builder;
mod declaration;
mod derived;
pub(crate) mod generated;
mod instance;
mod pools;
#[cfg(feature = "config")]
mod reload;
mod view;

pub use self::builder::PoolsBuilder;
#[cfg(feature = "config")]
pub(crate) use self::builder::declared;
#[cfg(feature = "config")]
pub use self::builder::variables;
pub use self::declaration::{Declaration, Registration, Source, declarations};
pub use self::derived::{PoolTask, TaskFuture};
pub use self::instance::Pool;
pub use self::pools::{Entered, Installed, Pools};
pub use self::view::Registry;
