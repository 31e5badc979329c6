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
    /// What is known of the larger sizes, and of the smaller.
    pub(super) larger: Option<Finding>,
    pub(super) smaller: Option<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Finding {
    /// This size gave so many percent more throughput.
    Tried {
        size: usize,
        percent: f64,
    },
    AtMax,
    ProcessorsFull,
    ProcessorsShared,
    Stalled,
    NotAuto,
}

impl Sizing {
    pub(super) fn untried(size: usize) -> Self {
        Self { size, base: None, larger: None, smaller: None }
    }

    /// The same figure as [`Stats::size`](crate::Stats::size).
    pub fn size(&self) -> usize {
        self.size
    }

    /// Records the logarithm of another size's throughput over this one's.
    pub(super) fn note(&mut self, size: usize, gain: f64) {
        let side = if size > self.size { &mut self.larger } else { &mut self.smaller };
        *side = Some(Finding::Tried { size, percent: 100.0 * gain.exp_m1() });
    }
}

impl fmt::Display for Sizing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} thread{}", self.size, if self.size == 1 { "" } else { "s" })?;
        if let Some(base) = self.base {
            write!(f, ", on trial against {base}")?;
        }
        match (self.larger, self.smaller) {
            (Some(larger), Some(smaller)) => write!(f, ": {larger}, and {smaller}"),
            (Some(only), None) | (None, Some(only)) => write!(f, ": {only}"),
            (None, None) => write!(f, ": no other size has been measured"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tried { size, percent } if percent <= -1.0 => {
                write!(f, "{size} gave {:.0}% less", -percent)
            }
            Self::Tried { size, percent } if percent < 1.0 => write!(f, "{size} gave no more"),
            Self::Tried { size, percent } => write!(f, "{size} gave only {percent:.0}% more"),
            Self::AtMax => f.write_str("at `max`"),
            Self::ProcessorsFull => f.write_str("the processors are full"),
            Self::ProcessorsShared => f.write_str("another pool needs the processors"),
            Self::NotAuto => f.write_str("`max`, since `grow` is not `auto`"),
            Self::Stalled => f.write_str("with fewer, tasks waited and none ended"),
        }
    }
}
