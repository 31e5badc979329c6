//! A pool and its connections for each tenant, so that a slow database takes no other's threads.

use std::collections::HashMap;
use std::sync::Arc;

use pooltask::{ConfigError, Executor, PerWorker, Registry, RejectReason, ThreadPool};

use crate::database::{self, Database};
use crate::line::Line;
use crate::parse::Event;
use crate::service::Service;
use crate::store::Store;

/// Bounds the threads, open files and memory, however many tenants there are.
const MAX_OPEN: usize = 32;

pub(crate) struct Tenants {
    pools: Registry,
    open: HashMap<String, Tenant>,
}

struct Tenant {
    pool: ThreadPool,
    executor: Executor<Store>,
    connections: PerWorker<Database, rusqlite::Error>,
    /// The order of its latest line.
    last_used: u64,
}

impl Tenants {
    pub(crate) fn new(pools: Registry) -> Self {
        Self { pools, open: HashMap::new() }
    }

    /// Blocks while the tenant's pool is saturated, which in turn holds back the reader.
    pub(crate) fn store(&mut self, service: &Arc<Service>, line: Line, event: Event) {
        let tenant = match self.get(service, &event.tenant) {
            Ok(tenant) => tenant,
            Err(error) => return service.give_up(line, error),
        };
        tenant.last_used = line.order;
        let connections = tenant.connections.clone();
        let task = Store { line, event, connections, service: Arc::clone(service) };
        match tenant.executor.execute(task) {
            Ok(()) => {}
            Err(rejected) if rejected.reason() == RejectReason::ShutDown => {
                service.backlog.keep(rejected.into_task().line);
            }
            Err(rejected) => {
                let cause = rejected.to_string();
                service.give_up(rejected.into_task().line, cause);
            }
        }
    }

    pub(crate) fn wait_idle(&self) {
        self.open.values().for_each(|tenant| tenant.pool.wait_idle());
    }

    fn get(&mut self, service: &Service, name: &str) -> Result<&mut Tenant, ConfigError> {
        if !self.open.contains_key(name) {
            if self.open.len() == MAX_OPEN {
                self.close_least_recent();
            }
            let pool = self.pools.instance::<Store>(name).build()?;
            let path = service.directory.join("tenants").join(database::file_name(name));
            let connections = pool.per_worker(move || Database::open(&path));
            let tenant = Tenant { executor: pool.executor(), pool, connections, last_used: 0 };
            self.open.insert(name.to_owned(), tenant);
        }
        Ok(self.open.get_mut(name).expect("it was just opened"))
    }

    /// Dropping a pool waits for its tasks, so the tenant's next pool cannot overtake them.
    fn close_least_recent(&mut self) {
        let oldest = self.open.values().map(|tenant| tenant.last_used).min();
        self.open.retain(|_, tenant| Some(tenant.last_used) != oldest);
    }
}
