//! Looking at pools and changing them while they run.

mod active;
#[cfg(target_os = "linux")]
mod cpus;
mod ending;
mod instance_drains;
mod instances;
mod listing;
mod metrics;
mod monitor;
mod queries;
mod reload;
mod watch;

use std::fs;
use std::path::PathBuf;

use pooltask::{Context, Pool, PoolTask, Pools, PoolsBuilder, Task};
use tempfile::TempDir;
use test_support::Gate;

/// Scales uploaded images.
#[derive(PoolTask)]
#[pool(core = 4, max = 16, queue = "bounded(100)")]
struct ImageResize(Gate);

impl Task for ImageResize {
    type Output = ();

    fn run(self, _: &Context) {
        self.0.pass();
    }
}

#[derive(Pool)]
#[pool(core = 1)]
struct Io;

/// A `pools.toml` in a directory of its own.
struct ConfigFile {
    directory: TempDir,
    path: PathBuf,
}

impl ConfigFile {
    fn absent() -> Self {
        let directory = TempDir::new().unwrap();
        Self { path: directory.path().join("pools.toml"), directory }
    }

    fn new(text: &str) -> Self {
        let file = Self::absent();
        file.replace(text);
        file
    }

    /// As an editor saves: to another file, which it then renames.
    fn replace(&self, text: &str) {
        let draft = self.path.with_extension("new");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, &self.path).unwrap();
    }

    fn builder(&self) -> PoolsBuilder {
        Pools::builder().default_file(&self.path)
    }

    fn pools(&self) -> Pools {
        self.builder().build().unwrap()
    }
}

fn sizes<P: Pool>(pools: &Pools) -> (usize, usize) {
    let spec = pools.pool::<P>().spec();
    (spec.core(), spec.max())
}
