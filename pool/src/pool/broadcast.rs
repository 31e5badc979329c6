//! Running one function on every worker.

use std::any::type_name;
use std::sync::Arc;

use super::PoolRef;
use super::closures::Plain;
use super::handle::Handle;
use super::rejected::{Cause, Rejected};
use crate::raw::cell::{Home, Kind};
use crate::task::{Job, Label, Terms};

impl PoolRef {
    /// Runs `f` once on each worker that the pool has now, before that worker's next task. It starts no thread,
    /// needs no room, and never expires. The view's priority, order key and weight do not apply.
    ///
    /// A worker that is blocked in a join still runs its copy of `f`. Inside
    /// [`PerWorker::with`](crate::PerWorker::with) the copy would find the state busy, so there the
    /// worker runs it early only if it is joining one of the copies, or if every worker is waiting.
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
    /// If the pool is shut down. The error hands `f` back.
    pub fn broadcast<R: Send + 'static, F: Fn() -> R + Send + Sync + 'static>(
        &self,
        f: F,
    ) -> Result<Vec<Handle<R>>, Rejected<F>> {
        let (f, mut meta, mut handles) = (Arc::new(f), self.meta_at(0, Terms::NONE), Vec::new());
        meta.label.get_or_insert(Label::new_static(type_name::<F>()));
        let posted = self.engine().broadcast(|| {
            let f = Arc::clone(&f);
            let copy = Plain(move || f());
            let (task, result) =
                Job::with_result(copy, Some(meta.clone()), (Kind::Copy, Home::Worker));
            handles.push(Handle::new(result, self));
            task
        });
        posted.map(|()| handles).map_err(|refusal| {
            let rejected = self.refuse(Plain(|| ()), &meta, Cause::of(refusal, self.engine(), 0));
            rejected.map(|_| Arc::into_inner(f).expect("no worker has a copy"))
        })
    }
}
