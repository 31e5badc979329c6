//! What makes pooltask quick to adopt: function tasks, pools that need no handle, rayon and tokio.

mod awaiting;
mod configure;
mod crossings;
mod functions;
mod installing;
mod instances;
mod methods;
mod rayon_pool;
mod runtime;
mod standalone;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use pooltask::{PoolTask, Pools};

/// Held by each test that installs pools, or that needs none to be installed.
fn installation() -> MutexGuard<'static, ()> {
    static INSTALLATION: Mutex<()> = Mutex::new(());
    INSTALLATION.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Pools that only this test sees.
fn pools_from(toml: &str) -> Pools {
    Pools::builder().toml(toml).build().unwrap()
}

/// The output of a task on the pools in use.
#[track_caller]
fn output<T: PoolTask>(task: T) -> T::Output {
    task.submit().unwrap().join().unwrap()
}

fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}
