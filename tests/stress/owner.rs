//! What owns a round's pool, and the ways in which that ends it.

use std::time::Duration;

use fastrand::Rng;
use pooltask::{Pool, Pools, ThreadPool, ThreadPoolBuilder};

use crate::future::block_on;
use crate::ledger::{RETURNED, drop_as};

#[derive(Pool)]
pub struct Tenant;

pub struct Owner {
    pub pool: ThreadPool,
    /// Those that it is an instance in.
    pools: Option<Pools>,
}

impl Owner {
    pub fn new(
        name: String,
        is_instance: bool,
        configure: impl FnOnce(ThreadPoolBuilder) -> ThreadPoolBuilder,
    ) -> Self {
        let pools = is_instance.then(|| Pools::builder().build().unwrap());
        let builder = match &pools {
            Some(pools) => pools.instance::<Tenant>(name),
            None => ThreadPool::builder(name),
        };
        Self { pool: configure(builder).build().unwrap(), pools }
    }

    /// Ends the pool under its clients in one of the ways, or leaves them to finish with no help from
    /// the wake-ups of a shutdown.
    pub fn end(mut self, rng: &mut Rng) -> Option<Self> {
        let timeout = Duration::from_micros(rng.choice([20, 200, 2_000]).unwrap());
        match (rng.u8(..9), self.pools.as_ref().filter(|_| rng.bool())) {
            (0, _) => self.pool.shutdown(),
            (1, _) => drop_as(RETURNED, self.pool.shutdown_now()),
            (2, None) => drop_as(RETURNED, self.pool.shutdown_timeout(timeout)),
            (2, Some(pools)) => drop_as(RETURNED, pools.shutdown(timeout)),
            (3, None) => drop_as(RETURNED, block_on(self.pool.shutdown_async(timeout))),
            (3, Some(pools)) => drop_as(RETURNED, block_on(pools.shutdown_async(timeout))),
            (4, None) => return None,
            (4, Some(_)) => self.pools = None,
            (5, None) => {
                self.pool.drain_in_background();
                return None;
            }
            (5, Some(_)) => self.pools.take()?.drain_in_background(),
            _ => {}
        }
        Some(self)
    }
}
