//! What has become of the lines so far.

use std::fmt::{self, Display, Formatter};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) read: Count,
    pub(crate) stored: Count,
    pub(crate) duplicates: Count,
    pub(crate) dead: Count,
    pub(crate) retries: Count,
}

impl Display for Progress {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { read, stored, duplicates, dead, retries } = self;
        write!(f, "read {read}, stored {stored}, duplicates {duplicates}, ")?;
        write!(f, "dead {dead}, retries {retries}")
    }
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub(crate) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.load(Relaxed).fmt(f)
    }
}
