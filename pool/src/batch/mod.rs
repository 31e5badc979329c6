//! Many tasks at a time: maps, pipes and scopes. Each waits for room whatever the policy. This is their user's
//! side; their runners are in `engine`.
//!
//! Items go in through an [`Inlet`](inlet::Inlet), which puts them in chunks, and results come out through an
//! [`Outlet`](outlet::Outlet). The [`Crew`](crew::Crew) hires the runners, and waits for them.

mod crew;
mod inlet;
mod invoke;
mod map;
mod methods;
mod outlet;
mod pipe;
mod scope;
mod slots;
mod stream;
mod window;
mod work;

pub use self::invoke::NoneSucceeded;
pub use self::map::{Map, MapUnordered};
#[cfg(feature = "stream")]
pub use self::pipe::PipeStream;
pub use self::pipe::{PipeInput, PipeOutput};
pub use self::scope::{Scope, ScopedHandle, ScopedMap};
