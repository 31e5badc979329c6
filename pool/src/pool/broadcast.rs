//! Running one function on every worker.

use std::any::type_name;
use std::sync::Arc;

use super::PoolRef;
use super::handle::Handle;
use super::rejected::{Cause, Rejected};
use crate::raw::cell::{Home, Kind};
use crate::task::{Context, Job, Task, Terms};

/// One worker's copy.
struct Copy<F>(Arc<F>);

impl<R: Send + 'static, F: Fn() -> R + Send + Sync + 'static> Task for Copy<F> {
    type Output = R;

    fn run(self, _: &Context) -> R {
        (self.0)()
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

impl PoolRef {
    /// Runs `f` once on each worker that the pool has now, before that worker's next task. It starts no thread,
    /// needs no room, and never expires. The view's priority, order key and weight do not apply.
    ///
    /// A worker that waits in a join runs its own copy meanwhile. Inside
    /// [`PerWorker::with`](crate::PerWorker::with), where the copy would find the state busy, it does so only if it
    /// joins a copy or every worker waits.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("db").core(3).prestart(true).build()?;
    /// let names = pool.broadcast(|| std::thread::current().name().map(String::from))?;
    /// assert_eq!(names.len(), 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// With `f`, if the pool is shut down.
    pub fn broadcast<R: Send + 'static, F: Fn() -> R + Send + Sync + 'static>(
        &self,
        f: F,
    ) -> Result<Vec<Handle<R>>, Rejected<F>> {
        let (f, meta, mut handles) = (Arc::new(f), self.meta_at(0, Terms::NONE), Vec::new());
        let posted = self.engine().broadcast(|| {
            let copy = Copy(Arc::clone(&f));
            let (task, result) =
                Job::with_result(copy, Some(meta.clone()), (Kind::Copy, Home::Worker));
            handles.push(Handle::new(result, self));
            task
        });
        posted.map(|()| handles).map_err(|refusal| {
            let rejected = self.refuse(Copy(f), &meta, Cause::of(refusal, self.engine(), 0));
            rejected.map(|copy| Arc::into_inner(copy.0).expect("no worker has a copy"))
        })
    }
}
