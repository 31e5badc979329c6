//! The task that stores one event.

use std::sync::Arc;
use std::time::Duration;

use pooltask::{Context, OrderKey, PerWorker, PoolTask, StateError, Task};
use rusqlite::ErrorCode::{DatabaseBusy, OperationInterrupted};

use crate::database::{Database, Insert};
use crate::line::Line;
use crate::parse::Event;
use crate::service::Service;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Writes to the databases. Each tenant has an instance, `store/TENANT`.
#[derive(PoolTask)]
#[pool(core = 2, max_weight = "1MiB", run_timeout = "30s")]
#[pool(reject = "block", fixed(reject, queue_timeout))] // Any other value would drop events.
pub(crate) struct Store {
    pub(crate) line: Line,
    pub(crate) event: Event,
    pub(crate) connections: PerWorker<Database, rusqlite::Error>,
    pub(crate) service: Arc<Service>,
}

impl Store {
    /// In bytes. The text is held twice: in the line, and in the event's fields.
    pub(crate) fn weight_of(line: &Line) -> usize {
        size_of::<Self>() + 2 * line.text.len()
    }
}

impl Task for Store {
    type Output = ();

    /// A retry waits here, where it holds the account's turn. One that was scheduled as a new task
    /// would go behind the account's later events.
    fn run(self, cx: &Context) {
        let Self { line, event, connections, service } = self;
        let mut pause = FIRST_PAUSE;
        let mut cause = "before it began".to_owned();
        while !cx.is_cancelled() {
            let error = match connections.with(|database| database.insert(&event, cx.token())) {
                Ok(Ok(Insert::Stored)) => return service.progress.stored.add(),
                Ok(Ok(Insert::Duplicate)) => return service.progress.duplicates.add(),
                Ok(Err(error)) | Err(StateError::Open(error)) => error,
                Err(error) => return service.give_up(line, error),
            };
            if !matches!(error.sqlite_error_code(), Some(DatabaseBusy | OperationInterrupted)) {
                return service.give_up(line, error);
            }
            cause = error.to_string();
            if cx.sleep(pause) {
                service.progress.retries.add();
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
        if cx.has_overrun() {
            service.give_up(line, format_args!("timed out: {cause}"));
        } else {
            // The pool has stopped, so the account's later events come back too.
            service.backlog.keep(line);
        }
    }

    fn order_key(&self) -> Option<OrderKey> {
        Some(OrderKey::of(&self.event.account))
    }

    fn weight(&self) -> u64 {
        Self::weight_of(&self.line) as u64
    }
}
