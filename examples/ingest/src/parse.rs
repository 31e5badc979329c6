//! The task that turns a line into an event.

use std::sync::Arc;

use pooltask::{Context, PoolTask, Task};
use serde::Deserialize;

/// So that a tenant's file name, at three characters for each byte, fits any file system.
const MAX_TENANT_BYTES: usize = 64;

#[derive(Deserialize)]
#[serde(expecting = "an event")]
pub(crate) struct Event {
    pub(crate) tenant: String,
    pub(crate) account: String,
    /// Unique within the tenant.
    pub(crate) id: String,
    pub(crate) cents: i64,
    pub(crate) note: Option<String>,
}

/// Parses lines of JSON.
#[derive(PoolTask)]
#[pool(core = "min(cpus, 4)", fixed(queue_timeout))] // A timeout would fail good lines.
pub(crate) struct Parse(pub(crate) Arc<str>);

impl Task for Parse {
    type Output = Result<Event, String>;

    fn run(self, _: &Context) -> Self::Output {
        parse(&self.0)
    }

    fn is_failure(event: &Self::Output) -> bool {
        event.is_err()
    }
}

fn parse(text: &str) -> Result<Event, String> {
    // serde would also take an array of the fields.
    if text.trim_start().starts_with('[') {
        return Err("an event is an object, not an array".to_owned());
    }
    // To serde every text is line 1, which would contradict the dead letter's own number.
    let event: Event = serde_json::from_str(text)
        .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))?;
    if !(1..=MAX_TENANT_BYTES).contains(&event.tenant.len()) {
        return Err(format!("a tenant's name must have 1 to {MAX_TENANT_BYTES} bytes"));
    }
    Ok(event)
}
