//! The steps that move a task from one part of the engine to the next. No other code touches two
//! parts.

mod admit;
mod evict;
mod line;
mod remove;
mod review;
mod run;
mod serve;
mod shutdown;
mod sources;
mod threads;
mod throttle;

pub(crate) use self::admit::{Newcomer, Patience, Permit, Refusal};
pub(crate) use self::evict::Eviction;
pub(super) use self::remove::Pinned;
pub(crate) use self::run::{InlineRun, run_joined};
pub(crate) use self::serve::run_broadcasts;
