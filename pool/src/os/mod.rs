//! What a pool asks of the operating system for its threads: names, stacks, scheduling and processor time.

mod meter;
mod scheduling;
mod stack;
mod thread;

pub(crate) use self::meter::{ProcessorTime, ThreadMeter, process_seconds};
pub(crate) use self::scheduling::{Placement, Scheduling};
pub(crate) use self::stack::JoinFrame;
pub(crate) use self::thread::ThreadPlan;
