//! The console: its API over loopback and mounted, and its page in a browser.

mod access;
mod api;
mod browser;
mod client;
mod limits;
mod mounted;
mod page;
mod task_types;

use pooltask::{Console, ConsoleServer, Context, Pool, Pools, task};
use test_support::{HOUR, eventually_eq};

use crate::client::Client;

const TOKEN: &str = "open sesame";

#[derive(Pool)]
#[pool(core = 4, max = 4, queue = "bounded(4)")]
struct Db;

/// Runs until it is cancelled.
#[task(on = Db)]
fn report(cx: &Context) {
    cx.sleep(HOUR);
}

#[task(on = Db)]
fn lookup() {}

#[derive(Pool)]
#[pool(core = 1)]
struct Store;

/// Pools with a console on a port of its own, and a client that has the token if there is one.
struct Program {
    pools: Pools,
    server: Option<ConsoleServer>,
    client: Client,
}

impl Program {
    fn start(token: Option<&'static str>) -> Self {
        Self::serving(Pools::builder().build().unwrap(), token)
    }

    fn serving(pools: Pools, token: Option<&'static str>) -> Self {
        let console = token.into_iter().fold(Console::new(&pools), Console::token);
        let server = console.serve("127.0.0.1:0").unwrap();
        Self { client: Client { address: server.address(), token }, server: Some(server), pools }
    }

    fn db(&self) -> &pooltask::PoolRef {
        self.pools.pool::<Db>()
    }

    /// Takes every thread of `db` and its whole queue.
    fn fill_db(&self) {
        (0..8).for_each(|_| self.pools.execute(report()).unwrap());
        let reports =
            || self.db().active().iter().filter(|it| it.label().ends_with("Report")).count();
        eventually_eq("the running reports", 4, reports);
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        drop(self.db().shutdown_now());
    }
}
