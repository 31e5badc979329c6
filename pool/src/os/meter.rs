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
        let text = self.file("schedstat")?;
        let nanos = text.split(' ').map_while(|nanos| nanos.parse::<f64>().ok());
        let mut times = nanos.map(|nanos| nanos / 1e9);
        Some(ProcessorTime { running: times.next()?, waiting: times.next()? })
    }

    /// Whether the thread is on a processor, or waiting for one.
    pub(crate) fn is_runnable(&self) -> bool {
        // The state follows the thread's name, which may itself contain a parenthesis.
        self.file("stat")
            .is_some_and(|it| it.rsplit(')').next().is_some_and(|it| it.starts_with(" R")))
    }

    /// The start of one of the thread's files in `/proc`.
    fn file(&self, name: &str) -> Option<String> {
        let (path, mut text) = (format!("/proc/self/task/{}/{name}", self.thread_id?), [0; 64]);
        let length = File::open(path).ok()?.read(&mut text).ok()?;
        Some(String::from_utf8_lossy(&text[..length]).into_owned())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::mpsc::channel;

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

    #[test]
    fn a_thread_is_runnable_until_it_blocks_whatever_its_name() {
        let ((meters, meter), (release, released)) = (channel(), channel::<()>());
        let thread = std::thread::Builder::new().name("a) R (b".into()).spawn(move || {
            meters.send(ThreadMeter::of_current_thread()).unwrap();
            _ = released.recv();
            ThreadMeter::of_current_thread().is_runnable()
        });
        let (start, meter) = (std::time::Instant::now(), meter.recv().unwrap());
        while meter.is_runnable() {
            assert!(start.elapsed().as_secs() < 30, "the thread never blocks");
        }
        drop(release);
        assert!(thread.unwrap().join().unwrap());
    }
}
