//! Many tasks at a time: maps, invokes, pipes and scopes. All four are interfaces to one mechanism.
//!
//! ```text
//!            runs of items         each runner's share          outboxes
//! feeder --> [ | | | | | ] --steal--> [ | | ] --pop, run--> [ | | | ] --> Collector
//!    |                                                          ^
//!    '--> a single: an ordinary task, in the pool's line -------'
//! ```
//!
//! A batch's tasks are its *items*, and an item's *position* is how many were added before it. Items take no place in
//! the pool. The batch asks the engine for *runners*, each of which takes items on a worker until there are none, or
//! until other tasks need the thread. An item with an order key, a weight or a priority of its own is a *single*.
//! So is one to which a pause, a rate or its type's `max` applies, even if that began after the item was added.
//!
//! | Part | Owns |
//! |---|---|
//! | `source` | `Batch`, which is all that the engine sees: how many runners there are, and who is using the items |
//! | `items`, `singles` | `Items`, which knows their type and may borrow: running an item, or removing it |
//! | `feeder`, `deques`, `results` | the way in, the items that have not started, and the way out |
//! | `window` | how many items are in flight, and how many travel together |
//! | `stream` | the loop of a map or an invoke: read ahead, wait, take a result |
//! | `signal`, `wait` | waking a thread once for many results; a worker that runs the items that it waits for |
//!
//! Locks are taken in this order: a scope's own, `Batch::state`, those of `Deques`, `Items::singles`.

mod deques;
mod feeder;
mod invoke;
mod items;
mod map;
mod methods;
mod pipe;
mod results;
mod scope;
mod signal;
mod singles;
mod source;
mod stream;
mod wait;
mod window;
mod work;

pub use self::invoke::NoneSucceeded;
pub use self::map::{Map, MapUnordered};
#[cfg(feature = "stream")]
pub use self::pipe::PipeStream;
pub use self::pipe::{PipeInput, PipeOutput};
pub use self::scope::{Scope, ScopedHandle, ScopedMap};
