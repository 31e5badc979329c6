//! What a monitor reports.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use pooltask_config::Escaped;

use crate::Stats;

/// A kind of [`Alert`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "config", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Trouble {
    /// The pool has stayed full, or has kept rejecting, discarding or expiring tasks.
    Saturated,
    /// Tasks are queued, and no worker has finished one.
    Stalled,
    /// One task is still running.
    SlowTask,
}

/// One episode of trouble in one pool, or [its end](crate::Monitor::on_recovery). It prints as a line for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Alert {
    /// The pool's name.
    pub pool: String,
    /// What is wrong.
    pub trouble: Trouble,
    /// Whether this is the recovery from an earlier alert.
    pub has_ended: bool,
    /// How long the monitor has seen it. It serializes as `lasted_seconds`.
    #[cfg_attr(
        feature = "config",
        serde(rename = "lasted_seconds", serialize_with = "in_seconds")
    )]
    pub lasted: Duration,
    /// For `SlowTask`, that task's type or label. For other trouble, the distinct labels of the
    /// running tasks. A recovery repeats the list of its alert.
    pub tasks: Vec<String>,
    /// The pool's figures.
    pub stats: Stats,
}

#[cfg(feature = "config")]
fn in_seconds<S: serde::Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_secs_f64())
}

impl Display for Alert {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        let Self { pool, trouble, has_ended, lasted, tasks, stats } = self;
        let what = match (trouble, has_ended) {
            (Trouble::Saturated, false) => "has been saturated for",
            (Trouble::Saturated, true) => "has recovered from being saturated for",
            (Trouble::Stalled, false) => "has made no progress for",
            (Trouble::Stalled, true) => "has recovered from making no progress for",
            (Trouble::SlowTask, false) => "has been running one task for",
            (Trouble::SlowTask, true) => "has recovered from running one task for",
        };
        write!(f, "pool `{}` {what} {lasted:.1?}", Escaped(pool))?;
        for (index, task) in tasks.iter().take(SHOWN).enumerate() {
            write!(f, "{} {}", if index == 0 { ":" } else { "," }, Escaped(task))?;
        }
        if tasks.len() > SHOWN {
            f.write_str(", ...")?;
        }
        write!(f, " ({} running, {} queued)", stats.running, stats.queued)
    }
}
