//! The task that stores one event.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pooltask::{Context, OrderKey, PerWorker, PoolTask, StateError, Task};
use rusqlite::ErrorCode::{DatabaseBusy, OperationInterrupted};

use crate::database::{Database, Insert};
use crate::line::Line;
use crate::parse::Event;
use crate::service::Service;

const FIRST_DELAY: Duration = Duration::from_millis(1);
const LONGEST_DELAY: Duration = Duration::from_millis(200);

/// Writes to the databases. Each tenant has an instance, `store/TENANT`.
#[derive(PoolTask)]
#[pool(core = 2, max_weight = "1MiB", run_timeout = "30s")]
#[pool(reject = "block", fixed(reject, queue_timeout))] // Any other value would drop events.
pub(crate) struct Store {
    pub(crate) line: Line,
    pub(crate) event: Event,
    pub(crate) connections: PerWorker<Database, rusqlite::Error>,
    pub(crate) service: Arc<Service>,
    /// `None` on the first attempt.
    pub(crate) backoff: Option<Backoff>,
}

#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    /// Before the next attempt.
    delay: Duration,
    /// The first attempt's deadline. No retry is asked for after it.
    give_up_at: Option<Instant>,
}

impl Store {
    /// In bytes. The text is held twice: in the line, and in the event's fields.
    pub(crate) fn weight_of(line: &Line) -> usize {
        size_of::<Self>() + 2 * line.text.len()
    }
}

impl Task for Store {
    type Output = ();

    fn run(self, cx: &Context) {
        let service = &self.service;
        let error = match self.connections.with(|database| database.insert(&self.event, cx.token()))
        {
            Ok(Ok(Insert::Stored)) => return service.progress.stored.add(),
            Ok(Ok(Insert::Duplicate)) => return service.progress.duplicates.add(),
            Ok(Err(error)) | Err(StateError::Open(error)) => error,
            Err(error) => return service.give_up(self.line, error),
        };
        if !matches!(error.sqlite_error_code(), Some(DatabaseBusy | OperationInterrupted)) {
            return service.give_up(self.line, error);
        }
        let Backoff { delay, give_up_at } =
            self.backoff.unwrap_or(Backoff { delay: FIRST_DELAY, give_up_at: cx.deadline() });
        if give_up_at.is_some_and(|time| time <= Instant::now()) {
            return service.give_up(self.line, format_args!("timed out: {error}"));
        }
        // The retry keeps this event's weight and its account's turn, and holds no thread meanwhile.
        let service = Arc::clone(service);
        let backoff = Some(Backoff { delay: LONGEST_DELAY.min(2 * delay), give_up_at });
        match cx.retry(Self { backoff, ..self }, delay) {
            Ok(_) => service.progress.retries.add(),
            // The pool has stopped, so the account's later events come back too.
            Err(refused) => service.backlog.keep(refused.into_task().line),
        }
    }

    fn order_key(&self) -> Option<OrderKey> {
        Some(OrderKey::of(&self.event.account))
    }

    fn weight(&self) -> u64 {
        Self::weight_of(&self.line) as u64
    }
}
