//! Reloading when a file changes.
//!
//! The watch polls the files and compares their contents. Notifications from the system follow the
//! old file when an editor replaces it or Kubernetes swaps a link, and so would miss the new one.

use std::time::{Duration, Instant};
use std::{io, mem};

use pooltask_config::{Changes, ConfigError, Snapshot};

use super::Background;
use super::followed::views;
use crate::Registry;

const SETTLE: Duration = Duration::from_secs(1);
const POLLS_WHILE_SETTLING: u32 = 4;

impl Registry {
    /// [Reloads](Self::reload) whenever a file has changed and then stayed the same for a second,
    /// and gives `report` each outcome. A bad file changes nothing, and is reported once.
    ///
    /// It follows each path anew, so it sees a file that is replaced, relinked or, for the default
    /// `pools.toml`, created later. Files that a figment provider reads are not watched.
    ///
    /// ```
    /// let pools = pooltask::Pools::load()?;
    /// let _watch = pools.watch(|outcome| match outcome {
    ///     Ok(changes) => eprintln!("reloaded: {changes}"),
    ///     Err(error) => eprintln!("keeping the old settings: {error}"),
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no source is a file, or the system refuses a thread.
    pub fn watch(
        &self,
        report: impl FnMut(Result<Changes, ConfigError>) + Send + 'static,
    ) -> io::Result<Background> {
        self.watch_settling(SETTLE, report)
    }

    /// Like [`watch`](Self::watch), with another time for which a file must stay the same. Make it
    /// longer than any pause of the program that writes the file.
    ///
    /// # Errors
    ///
    /// As [`watch`](Self::watch).
    pub fn watch_settling(
        &self,
        settle: Duration,
        mut report: impl FnMut(Result<Changes, ConfigError>) + Send + 'static,
    ) -> io::Result<Background> {
        if self.loaded().snapshot().paths().next().is_none() {
            let message = "nothing to watch: none of the pools' sources is a file";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let mut watcher = Watcher::new(self.clone(), settle);
        let interval = (settle / POLLS_WHILE_SETTLING).min(SETTLE);
        Background::start("pooltask-watch", views(self), interval, move |pools| {
            if !pools.is_empty()
                && let Some(outcome) = watcher.poll(Instant::now())
            {
                report(outcome);
            }
        })
    }
}

struct Watcher {
    registry: Registry,
    settle: Duration,
    /// File contents that have not been applied yet, and when they were first seen.
    pending: Option<(Snapshot, Instant)>,
    /// Whether a reload of the pending contents has failed once.
    has_failed: bool,
    /// The contents that were last reported as an error, so that they are reported only once.
    refused: Option<Snapshot>,
}

impl Watcher {
    fn new(registry: Registry, settle: Duration) -> Self {
        Self { registry, settle, pending: None, has_failed: false, refused: None }
    }

    fn poll(&mut self, now: Instant) -> Option<Result<Changes, ConfigError>> {
        let loaded = self.registry.loaded();
        let contents = loaded.snapshot().reread();
        let pending = self.pending.take().filter(|(earlier, _)| *earlier == contents);
        if contents == *self.refused.as_ref().unwrap_or(loaded.snapshot()) {
            return None;
        }
        self.has_failed &= pending.is_some();
        let since = pending.map_or(now, |(_, since)| since);
        if now - since < self.settle {
            self.pending = Some((contents, since));
            return None;
        }
        // The reload reads the files again, and another save may have begun by then.
        let outcome = self.registry.reload_if(|read| read.snapshot().agrees_with(&contents));
        if outcome.is_err() && contents.reread() != contents {
            return None;
        }
        // Refused contents are not tried again, so retry once in case the failure was transient.
        if outcome.is_err() && !mem::replace(&mut self.has_failed, true) {
            self.pending = Some((contents, since));
            return None;
        }
        let outcome = outcome.transpose()?;
        self.refused = outcome.is_err().then_some(contents);
        Some(outcome)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;
    use std::sync::Mutex;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use pooltask_config::figment::value::{Dict, Map};
    use pooltask_config::figment::{self, Metadata, Profile, Provider};

    use super::*;
    use crate::{Pool, Pools, PoolsBuilder};

    #[derive(Pool)]
    #[pool(crate = crate, core = 1)]
    struct Watched;

    /// A watcher whose clock the test moves.
    struct Fixture {
        pools: Pools,
        watcher: Watcher,
        now: Instant,
        file: PathBuf,
        _directory: tempfile::TempDir,
    }

    impl Fixture {
        fn new(first_sources: impl FnOnce(&PathBuf) -> PoolsBuilder) -> Self {
            let directory = tempfile::tempdir().unwrap();
            let file = directory.path().join("pools.toml");
            fs::write(&file, "pools.watched.max = 8").unwrap();
            let pools = first_sources(&file).file(&file).build().unwrap();
            let watcher = Watcher::new(pools.registry(), SETTLE);
            Self { pools, watcher, now: Instant::now(), file, _directory: directory }
        }

        /// Leaves `text` in the file for some polls, and returns whether each report was a success.
        fn hold(&mut self, text: &str, polls: u32) -> Vec<bool> {
            fs::write(&self.file, text).unwrap();
            let outcomes = (0..polls).filter_map(|_| {
                self.now += SETTLE / POLLS_WHILE_SETTLING;
                self.watcher.poll(self.now)
            });
            outcomes.map(|outcome| outcome.is_ok()).collect()
        }

        fn max(&self) -> usize {
            self.pools.pool::<Watched>().spec().max()
        }
    }

    #[test]
    fn a_half_written_file_changes_nothing_even_if_it_parses() {
        let mut fixture = Fixture::new(|_| Pools::builder());
        for part in ["", "pools.wat", "pools.watched.max = 6"] {
            assert!(fixture.hold(part, POLLS_WHILE_SETTLING).is_empty());
            assert_eq!(fixture.max(), 8);
        }
        assert_eq!(fixture.hold("pools.watched.max = 64", 20), [true]);
        assert_eq!(fixture.max(), 64);
    }

    #[test]
    fn a_bad_file_is_reported_once_and_so_is_its_repair() {
        let mut fixture = Fixture::new(|_| Pools::builder());
        for _ in 0..2 {
            assert_eq!(fixture.hold("pools.watched.mxa = 2", 20), [false]);
            assert_eq!(fixture.hold("pools.watched.max = 8", 20), [true]);
        }
        assert_eq!(fixture.hold("", 20), [false]);
        assert_eq!(fixture.max(), 8);
    }

    #[test]
    fn a_change_that_was_reloaded_by_hand_is_not_reported() {
        let mut fixture = Fixture::new(|_| Pools::builder());
        assert!(fixture.hold("pools.watched.max = 9", 1).is_empty());
        fixture.pools.reload().unwrap();
        assert!(fixture.hold("pools.watched.max = 9", 20).is_empty());
    }

    /// A source that writes the next of its texts to the file just before each load reads it.
    struct RacingWriter(PathBuf, Mutex<Vec<&'static str>>);

    impl Provider for RacingWriter {
        fn metadata(&self) -> Metadata {
            Metadata::named("racing writer")
        }

        fn data(&self) -> Result<Map<Profile, Dict>, figment::Error> {
            fs::write(&self.0, self.1.lock().unwrap().remove(0)).unwrap();
            Ok(Map::new())
        }
    }

    #[test]
    fn a_reload_that_fails_in_passing_is_tried_again() {
        /// A source that cannot be read for the second load.
        struct Flaky(AtomicUsize);

        impl Provider for Flaky {
            fn metadata(&self) -> Metadata {
                Metadata::named("flaky")
            }

            fn data(&self) -> Result<Map<Profile, Dict>, figment::Error> {
                match self.0.fetch_add(1, Relaxed) {
                    1 => Err("too many open files".into()),
                    _ => Ok(Map::new()),
                }
            }
        }

        let mut fixture = Fixture::new(|_| Pools::builder().merge(Flaky(AtomicUsize::new(0))));
        assert_eq!(fixture.hold("pools.watched.max = 16", 20), [true]);
        assert_eq!(fixture.max(), 16);
    }

    #[test]
    fn a_save_that_begins_during_the_reload_is_neither_applied_nor_reported() {
        for part in ["pools.watched.max = 3", "pools.wat"] {
            let texts = Mutex::new(vec!["pools.watched.max = 8", part]);
            let mut fixture =
                Fixture::new(|file| Pools::builder().merge(RacingWriter(file.clone(), texts)));
            assert!(fixture.hold("pools.watched.max = 16", POLLS_WHILE_SETTLING + 1).is_empty());
            assert_eq!((fixture.max(), &*fs::read_to_string(&fixture.file).unwrap()), (8, part));
        }
    }
}
