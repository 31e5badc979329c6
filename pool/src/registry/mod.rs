//! Declared pools: the list of declarations, and the running pools that a `Pools` makes of it.

mod ambient;
mod builder;
mod declaration;
mod derived;
mod pools;
mod reload;
mod view;

pub use self::ambient::{Entered, Installed};
pub use self::builder::PoolsBuilder;
pub(crate) use self::builder::declared;
pub use self::declaration::{Declaration, Registration, Source, declarations};
pub use self::derived::{Pool, PoolTask};
pub use self::pools::Pools;
pub use self::view::Registry;
