//! A pool and its connections for each tenant, so that a slow database takes no other's threads.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pooltask::{ConfigError, Executor, PerWorker, Registry, RejectReason, ThreadPool};

use crate::database::{self, Database};
use crate::line::Line;
use crate::parse::Event;
use crate::service::Service;
use crate::store::Store;

/// Bounds the threads, open files and memory, however many tenants there are.
const MAX_OPEN: usize = 32;
/// Opening a tenant costs as much as storing a dozen events. So while `MAX_OPEN` are open, the events of
/// the others are deferred, up to this weight and this time, and each of those is opened once for many.
const MAX_DEFERRED_WEIGHT: usize = 4 << 20;
const MAX_DEFERRAL: Duration = Duration::from_secs(1);

pub(crate) struct Tenants {
    pools: Registry,
    open: HashMap<String, Tenant>,
    deferred: Deferred,
    /// How many events have been given to a pool.
    sent: u64,
}

/// The events of tenants that are not open.
#[derive(Default)]
struct Deferred {
    by_tenant: HashMap<String, Vec<(Line, Event)>>,
    weight: usize,
    since: Option<Instant>,
}

struct Tenant {
    pool: ThreadPool,
    executor: Executor<Store>,
    connections: PerWorker<Database, rusqlite::Error>,
    /// The value of `sent` at its latest event.
    last_used: u64,
}

impl Tenants {
    pub(crate) fn new(pools: Registry) -> Self {
        Self { pools, open: HashMap::new(), deferred: Deferred::default(), sent: 0 }
    }

    /// Blocks while the tenant's pool is saturated, which in turn holds back the reader.
    pub(crate) fn store(&mut self, service: &Arc<Service>, line: Line, event: Event) {
        if self.open.len() < MAX_OPEN || self.open.contains_key(&event.tenant) {
            return self.send(service, line, event);
        }
        self.deferred.since.get_or_insert_with(Instant::now);
        self.deferred.weight += Store::weight_of(&line);
        self.deferred.by_tenant.entry(event.tenant.clone()).or_default().push((line, event));
    }

    /// How long until [`flush`](Self::flush) is due.
    pub(crate) fn until_flush(&self) -> Duration {
        match self.deferred.since {
            None => Duration::MAX,
            Some(_) if self.deferred.weight >= MAX_DEFERRED_WEIGHT => Duration::ZERO,
            Some(since) => MAX_DEFERRAL.saturating_sub(since.elapsed()),
        }
    }

    /// Stores the deferred events, tenant by tenant.
    pub(crate) fn flush(&mut self, service: &Arc<Service>) {
        for (line, event) in mem::take(&mut self.deferred).by_tenant.into_values().flatten() {
            self.send(service, line, event);
        }
    }

    fn send(&mut self, service: &Arc<Service>, line: Line, event: Event) {
        self.sent += 1;
        let sent = self.sent;
        let tenant = match self.get(service, &event.tenant) {
            Ok(tenant) => tenant,
            Err(error) => return service.give_up(line, error),
        };
        tenant.last_used = sent;
        let connections = tenant.connections.clone();
        let task = Store { line, event, connections, service: Arc::clone(service), backoff: None };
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
            let pool = self.pools.instance::<Store>(name).build()?;
            if self.open.len() == MAX_OPEN {
                self.close_least_recent();
            }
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
