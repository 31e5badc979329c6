//! How long a thread has spent on a processor, and waiting for one. Only Linux tells.

use std::fs::File;
use std::io::Read;

/// In seconds.
#[derive(Clone, Copy)]
pub(crate) struct ProcessorTime {
    pub(crate) running: f64,
    /// Time spent runnable but without a processor, which includes a cgroup's throttling. The
    /// kernel adds a wait only once it has ended.
    pub(crate) waiting: f64,
}

/// The seconds that all the process's threads have spent on a processor, or zero where that is unknown.
pub(crate) fn process_seconds() -> f64 {
    #[cfg(target_os = "linux")]
    {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    }
    #[cfg(not(target_os = "linux"))]
    0.0
}

/// Lets any thread read one thread's [`ProcessorTime`].
pub(crate) struct ThreadMeter {
    thread_id: Option<i32>,
}

impl ThreadMeter {
    pub(crate) fn of_current_thread() -> Self {
        #[cfg(target_os = "linux")]
        let thread_id = Some(rustix::thread::gettid().as_raw_nonzero().get());
        #[cfg(not(target_os = "linux"))]
        let thread_id = None;
        Self { thread_id }
    }

    /// The totals since the thread began. `None` if the system does not tell, or the thread has gone.
    pub(crate) fn read(&self) -> Option<ProcessorTime> {
        let (path, mut text) = (format!("/proc/self/task/{}/schedstat", self.thread_id?), [0; 64]);
        let length = File::open(path).ok()?.read(&mut text).ok()?;
        let fields = str::from_utf8(&text[..length]).ok()?.split(' ');
        let mut times = fields.map_while(|nanos| nanos.parse().ok()).map(|nanos: f64| nanos / 1e9);
        Some(ProcessorTime { running: times.next()?, waiting: times.next()? })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_computes_is_seen_to_run() {
        let meter = ThreadMeter::of_current_thread();
        // A kernel may be built without the figures.
        if std::path::Path::new("/proc/self/schedstat").exists() {
            let (start, before) = (std::time::Instant::now(), meter.read().unwrap());
            while meter.read().unwrap().running == before.running {
                assert!(start.elapsed().as_secs() < 30, "the time stands still");
            }
        }
    }
}
