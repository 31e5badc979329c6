//! The launcher: a thread that starts other threads on behalf of those whose niceness is too high.
//!
//! A new thread inherits its spawner's niceness, and without privileges cannot lower it. So a
//! worker at `nice = 10` could not start a worker for a pool at 0. Therefore, before a pool first
//! raises a thread's niceness, it starts a launcher at the old value. The nicer threads share that
//! launcher, and it ends when the last of them does.

use std::io;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread::{Builder, JoinHandle};

use crate::sync::lock;

/// The running launcher with the lowest niceness. No other lock is taken under this one.
static LEAST_NICE: Mutex<Weak<Launcher>> = Mutex::new(Weak::new());

type Request = Box<dyn FnOnce() + Send>;

pub(crate) struct Launcher {
    nice: i32,
    /// Taken by the drop. The thread ends when its channel closes.
    thread: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
}

impl Launcher {
    /// The launcher, if there is one. It stays for as long as this is held.
    pub(crate) fn running() -> Option<Arc<Self>> {
        lock(&LEAST_NICE).upgrade()
    }

    /// A launcher no nicer than the current thread, whose niceness is `nice`.
    pub(super) fn at_most(nice: i32) -> Option<Arc<Self>> {
        let mut least_nice = lock(&LEAST_NICE);
        if let Some(running) = least_nice.upgrade().filter(|running| running.nice <= nice) {
            return Some(running);
        }
        let (requests, received) = mpsc::channel::<Request>();
        let thread = builder().spawn(|| received.into_iter().for_each(|request| request())).ok()?;
        let launcher = Arc::new(Self { nice, thread: Some((requests, thread)) });
        *least_nice = Arc::downgrade(&launcher);
        Some(launcher)
    }

    pub(super) fn nice(&self) -> i32 {
        self.nice
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.thread.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

/// Runs `job` on a new thread, which `launcher` starts if there is one, and waits for it. The
/// launcher does not run `job` itself: that may be a custom spawner, which must not hold up a
/// thread that every pool shares.
pub(super) fn run_apart<R: Send + 'static>(
    launcher: Option<&Launcher>,
    job: impl FnOnce() -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let lost = || io::Error::other("the thread that was to start it has failed");
    let thread = match launcher.and_then(|launcher| launcher.thread.as_ref()) {
        None => builder().spawn(job)?,
        Some((requests, _)) => {
            let (reply, spawned) = mpsc::channel();
            let request = move || drop(reply.send(builder().spawn(job)));
            requests.send(Box::new(request)).map_err(|_| lost())?;
            spawned.recv().map_err(|_| lost())??
        }
    };
    thread.join().map_err(|_| lost())?
}

fn builder() -> Builder {
    Builder::new().name("pooltask-spawn".into())
}
