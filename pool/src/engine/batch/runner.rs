//! What a runner's cell holds. The engine takes it out, and never runs it as a task.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::{Batch, Chunk, Topic};
use crate::raw::cell::Kind;
use crate::task::{Claimed, Context, Panic, Task};

/// It is dropped only after its place is free.
pub(in crate::engine) struct Runner {
    batch: Arc<Batch>,
    /// The one item that it is for, if that has terms.
    solo: Option<Arc<Chunk>>,
}

impl Runner {
    pub(in crate::engine) fn new(batch: &Arc<Batch>, solo: Option<Arc<Chunk>>) -> Self {
        batch.seats.fetch_add(1, SeqCst);
        Self { batch: Arc::clone(batch), solo }
    }

    #[inline]
    pub(in crate::engine) fn take_from(task: &mut Claimed) -> Option<Self> {
        matches!(task.kind(), Kind::Runner | Kind::Solo).then(|| task.take())?
    }

    pub(in crate::engine) fn batch(&self) -> &Arc<Batch> {
        &self.batch
    }

    pub(in crate::engine) fn solo(&self) -> Option<&Chunk> {
        self.solo.as_deref()
    }
}

impl Task for Runner {
    type Output = ();

    fn run(self, _: &Context) {
        unreachable!("the engine knows a runner by its cell");
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // The chunk may be the last to refer to the batch's function, whose destructor is user code.
        drop(Panic::catch(|| drop(self.solo.take())));
        if self.batch.seats.fetch_sub(1, SeqCst) == 1 {
            self.batch.watchers.take(Topic::Departure).into_iter().for_each(Waker::wake);
        }
    }
}
