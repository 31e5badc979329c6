//! An `invoke_any` on the pool's own worker. While that worker runs one of the tasks itself it
//! cannot cancel it, so the winner does.

use std::mem;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use crate::pool::PoolRef;
use crate::sync::Mutex;
use crate::task::{Context, Task, TaskRef};

pub(super) struct Entrant<T> {
    task: T,
    race: Arc<Race>,
}

struct Race {
    pool: PoolRef,
    joiner: ThreadId,
    standing: Mutex<Standing>,
}

enum Standing {
    /// With the task that the joiner started last.
    Open(Option<TaskRef>),
    Won,
}

impl<T> Entrant<T> {
    pub(super) fn all(
        pool: &PoolRef,
        tasks: impl Iterator<Item = T>,
    ) -> impl Iterator<Item = Self> {
        let standing = Mutex::new(Standing::Open(None));
        let race = Arc::new(Race { pool: pool.clone(), joiner: thread::current().id(), standing });
        tasks.map(move |task| Self { task, race: Arc::clone(&race) })
    }
}

impl<V: Send + 'static, E: Send + 'static, T: Task<Output = Result<V, E>>> Task for Entrant<T> {
    type Output = T::Output;

    fn run(self, cx: &Context) -> T::Output {
        let Self { task, race } = self;
        let cancel =
            |loser: Option<&TaskRef>| _ = loser.map(|it| race.pool.engine().request_cancel(it));
        if thread::current().id() == race.joiner && !race.enter(cx.task()) {
            cancel(cx.task());
        }
        task.run(cx).inspect(|_| cancel(race.win().as_ref()))
    }

    fn priority(&self) -> i32 {
        self.task.priority()
    }

    fn type_label() -> &'static str {
        T::type_label()
    }
}

impl Race {
    /// Notes the joiner's task, and returns whether the race is still open.
    fn enter(&self, task: Option<&TaskRef>) -> bool {
        let Standing::Open(latest) = &mut *self.standing.lock() else { return false };
        *latest = task.cloned();
        true
    }

    /// Returns the joiner's task, to the first winner.
    fn win(&self) -> Option<TaskRef> {
        match mem::replace(&mut *self.standing.lock(), Standing::Won) {
            Standing::Open(latest) => latest,
            Standing::Won => None,
        }
    }
}
