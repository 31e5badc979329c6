//! A thread that runs a function over some pools at intervals.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::followed::with_instances;
use crate::task::Panic;
use crate::{PoolRef, RunState};

/// Keeps a thread from spinning, however short its interval is.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// Keeps a [watch](crate::Registry::watch), a [`Monitor`](crate::Monitor) or an export running.
///
/// Dropping it ends the thread, and waits for a callback that is in progress. The thread also ends
/// by itself when it next wakes and finds all its pools terminated. It never keeps them running.
#[derive(Debug)]
#[must_use = "the thread ends when this is dropped"]
pub struct Background {
    /// Nothing is sent: the thread waits for this to be dropped.
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    /// Calls `tick` at each interval with the pools and their live instances. Once all have
    /// terminated, the last call has an empty slice.
    pub(super) fn start(
        name: &str,
        pools: Vec<PoolRef>,
        interval: Duration,
        mut tick: impl FnMut(&[PoolRef]) + Send + 'static,
    ) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let interval = interval.max(SHORTEST_INTERVAL);
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let pools = with_instances(&pools);
                if pools.iter().all(|pool| pool.state() == RunState::Terminated) {
                    return catch_panic(|| tick(&[]));
                }
                catch_panic(|| tick(&pools));
            }
        })?;
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }

    /// Whether the thread has ended, which it does once its pools have terminated.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

/// Keeps a panic in user code from ending the thread. The process's panic hook still reports it.
pub(super) fn catch_panic(call: impl FnOnce()) {
    drop(Panic::catch(call));
}

impl Drop for Background {
    fn drop(&mut self) {
        drop(self.stop.take());
        // A callback may drop its own guard, and a thread cannot join itself.
        if let Some(other) = self.thread.take_if(|it| it.thread().id() != thread::current().id()) {
            let _ = other.join();
        }
    }
}
