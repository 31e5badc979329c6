//! A pool's size, with the reasons for it.

use std::fmt;

/// How many tasks a pool may run at once, and why. From [`PoolRef::sizing`](crate::PoolRef::sizing).
///
/// It prints as, for example, `16 threads: 18 gave no more, and 14 gave 12% less`. The wording may change.
#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    pub(super) size: usize,
    /// While `size` is on trial, the size that it has to beat. The findings are about that one.
    pub(super) base: Option<usize>,
    pub(super) findings: Findings,
}

/// What is known of the sizes on either side of one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Findings {
    pub(super) larger: Option<Finding>,
    pub(super) smaller: Option<Finding>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Finding {
    /// A size, and how many percent more throughput it gave.
    Tried(usize, f64),
    AtMax,
    ProcessorsFull,
    ProcessorsShared,
    Stalled,
    NotAuto,
}

impl Findings {
    pub(super) fn only(larger: Option<Finding>) -> Self {
        Self { larger, smaller: None }
    }
}

impl Sizing {
    /// The same figure as [`Stats::size`](crate::Stats::size).
    #[must_use]
    pub fn size(&self) -> usize {
        self.size
    }
}

impl fmt::Display for Sizing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} thread{}", self.size, if self.size == 1 { "" } else { "s" })?;
        if let Some(base) = self.base {
            write!(f, ", on trial against {base}")?;
        }
        match (self.findings.larger, self.findings.smaller) {
            (Some(larger), Some(smaller)) => write!(f, ": {larger}, and {smaller}"),
            (Some(only), None) | (None, Some(only)) => write!(f, ": {only}"),
            (None, None) => write!(f, ": no other size has been measured"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tried(size, more @ 1.0..) => write!(f, "{size} gave only {more:.0}% more"),
            Self::Tried(size, more @ ..-1.0) => write!(f, "{size} gave {:.0}% less", -more),
            Self::Tried(size, _) => write!(f, "{size} gave no more"),
            Self::AtMax => f.write_str("at `max`"),
            Self::ProcessorsFull => f.write_str("the processors are full"),
            Self::ProcessorsShared => f.write_str("another pool needs the processors"),
            Self::NotAuto => f.write_str("`max`, since `grow` is not `auto`"),
            Self::Stalled => f.write_str("with fewer, tasks waited and none ended"),
        }
    }
}
