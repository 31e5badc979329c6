//! Joins the stages: one thread reads, a pool parses, and this thread hands each event to its tenant.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use pooltask::{JoinError, Registry};

use crate::parse::Parse;
use crate::reader::Reader;
use crate::service::Service;
use crate::tenants::Tenants;

/// How many lines may be between the reader and the tenants.
const WINDOW: usize = 64;

/// Returns once the input has ended or been stopped, and no task is left.
pub(crate) fn run(pools: &Registry, service: &Arc<Service>, reads_stdin: bool) -> Tenants {
    let (input, output) = pools.executor::<Parse>().pipe();
    let mut output = output.window(WINDOW);
    // A pipe's error does not hold its item, so the lines go beside the pipe. The two stay in step
    // because it gives one result for each item, in the order sent.
    let (in_pipe, lines) = mpsc::channel();
    let mut tenants = Tenants::new(pools.clone());

    thread::scope(|scope| {
        scope.spawn(|| {
            let outcome = Reader::new(service, input, in_pipe).read_all(reads_stdin);
            outcome.unwrap_or_else(|error| service.fail(error));
        });
        loop {
            if tenants.until_flush().is_zero() {
                tenants.flush(service);
            }
            let parsed = match output.recv_timeout(tenants.until_flush()) {
                Ok(parsed) => parsed,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            let Ok(line) = lines.recv() else { break };
            match parsed {
                Ok(Ok(event)) => tenants.store(service, line, event),
                Ok(Err(cause)) => service.give_up(line, cause),
                Err(JoinError::ShutDown) => service.backlog.keep(line),
                Err(error) => service.give_up(line, error),
            }
        }
    });
    tenants.flush(service);
    tenants.wait_idle();
    tenants
}
