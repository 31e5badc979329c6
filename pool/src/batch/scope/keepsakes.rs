//! What handles and maps hold, and their scope drops if they are forgotten.

use std::sync::Weak;

use super::work::Failures;

pub(super) trait Keepsake: Send + Sync {
    fn release(&self);
}

#[derive(Default)]
pub(super) struct Keepsakes<'scope>(Vec<Weak<dyn Keepsake + 'scope>>);

impl<'scope> Keepsakes<'scope> {
    pub(super) fn keep(&mut self, keepsake: Weak<dyn Keepsake + 'scope>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|keepsake| keepsake.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(keepsake);
    }

    /// Whether none has been kept, even one that has since been dropped.
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Oldest first, so a map's items have ended before the maps that they made are released.
    pub(super) fn release(self, failures: &Failures) {
        for keepsake in self.0.iter().filter_map(Weak::upgrade) {
            failures.catch(move || keepsake.release());
        }
    }
}
