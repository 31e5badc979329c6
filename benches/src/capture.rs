//! What the tasks of a burst capture.

use crate::job::{Empty, Integers, Job, Padded, up_to};
use crate::pools::Pool;

type Executor<'a> = Box<dyn Fn(Job) + Sync + 'a>;

#[derive(Clone, Copy)]
pub(crate) enum Capture {
    Nothing,
    Job,
    Integers,
    Bytes56,
    Bytes200,
    Bytes4096,
    /// Two types of 200 bytes, in turn.
    MixedTypes,
    /// Types of 24, 56, 120 and 200 bytes, in turn.
    MixedSizes,
}

impl Capture {
    /// Gives each job to `pool` in a task that captures this.
    pub(crate) fn executor(self, pool: &impl Pool) -> Executor<'_> {
        match self {
            Self::Nothing => Box::new(pool.executor::<Empty>()),
            Self::Job => Box::new(pool.executor::<Job>()),
            Self::Integers => Box::new(pool.executor::<Integers>()),
            Self::Bytes56 => Box::new(pool.executor::<Padded<{ up_to(56) }>>()),
            Self::Bytes200 => Box::new(pool.executor::<Padded<{ up_to(200) }>>()),
            Self::Bytes4096 => Box::new(pool.executor::<Padded<{ up_to(4096) }>>()),
            Self::MixedTypes => in_turn([
                Self::Bytes200.executor(pool),
                Box::new(pool.executor::<Padded<{ up_to(200) }, 1>>()),
            ]),
            Self::MixedSizes => in_turn([
                Self::Job.executor(pool),
                Self::Bytes56.executor(pool),
                Box::new(pool.executor::<Padded<{ up_to(120) }>>()),
                Self::Bytes200.executor(pool),
            ]),
        }
    }
}

fn in_turn<const N: usize>(executors: [Executor<'_>; N]) -> Executor<'_> {
    Box::new(move |job| executors[job.id as usize % N](job))
}
