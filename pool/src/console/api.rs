//! The requests, and what each gives or does.

use std::time::{Instant, SystemTime};

use http::header::{ACCEPT, ALLOW};
use http::request::Parts;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::access::Client;
use super::reply::{Refusal, Reply, json, reply, text};
use super::{Console, page};
use crate::{ActiveTask, Cancel, Changes, Key, Origin, PeriodicTask, PoolRef};

/// More than a pool with a hundred task types has. Checking each key costs a look at the others.
const MAX_KEYS: usize = 1024;

pub(super) enum Route {
    Page,
    Table,
    Metrics,
    Explain,
    Overview,
    Keys,
    Listing,
    Pool(String),
    Reconfigure(String),
    Reset(String),
    Reload,
    Cancel(String, String),
}

impl Route {
    pub(super) fn of(head: &Parts) -> Result<Self, Refusal> {
        let path = head.uri.path();
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let segments =
            Vec::from_iter(segments.map(|it| percent_decode_str(it).decode_utf8_lossy()));
        let accepts = head.headers.get(ACCEPT).and_then(|accept| accept.to_str().ok());
        let (route, methods) = match Vec::from_iter(segments.iter().map(AsRef::as_ref))[..] {
            [] if accepts.is_some_and(|types| types.contains("text/html")) => (Self::Page, "GET"),
            [] => (Self::Table, "GET"),
            ["metrics"] => (Self::Metrics, "GET"),
            ["explain"] => (Self::Explain, "GET"),
            ["api", "overview"] => (Self::Overview, "GET"),
            ["api", "keys"] => (Self::Keys, "GET"),
            ["api", "reload"] => (Self::Reload, "POST"),
            ["api", "pools"] => (Self::Listing, "GET"),
            ["api", "pools", name] if head.method == Method::PATCH => {
                (Self::Reconfigure(name.into()), "PATCH")
            }
            ["api", "pools", name] => (Self::Pool(name.into()), "GET, PATCH"),
            ["api", "pools", name, "overrides"] => (Self::Reset(name.into()), "DELETE"),
            ["api", "pools", name, "active", id, "cancel"] => {
                (Self::Cancel(name.into(), id.into()), "POST")
            }
            _ => {
                let advice = "in a pool's name, write `/` as `%2F`";
                return Err(Refusal::not_found(format!("nothing is at {path:?}; {advice}")));
            }
        };
        let method = if head.method == Method::HEAD { "GET" } else { head.method.as_str() };
        if methods.split(", ").any(|allowed| allowed == method) {
            return Ok(route);
        }
        let message = format!("{path:?} takes {methods}, and not {method}");
        Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message).with(ALLOW, methods))
    }

    pub(super) fn is_change(&self) -> bool {
        matches!(self, Self::Reconfigure(_) | Self::Reset(_) | Self::Reload | Self::Cancel(..))
    }

    pub(super) fn answer(
        self,
        console: &Console,
        client: Client,
        body: &[u8],
    ) -> Result<Reply, Refusal> {
        let Console { pools, access, recording } = console;
        let find = |name: &str| {
            pools.find(name).ok_or_else(|| Refusal::not_found(format!("no pool is named {name:?}")))
        };
        let report = |action: &str, pool: Option<&PoolRef>, changes: Changes| {
            log::info!("{action} by {}: {changes}", origin(client));
            recording.history().add_changes(pool, &changes);
            json(&changes)
        };
        let can_change = access.allow_changes().is_ok();
        Ok(match self {
            Self::Page => page::reply(),
            Self::Table => text(pools),
            Self::Metrics => reply("text/plain; version=0.0.4; charset=utf-8", pools.prometheus()),
            Self::Explain => text(pools.explain()),
            Self::Overview => json(&recording.history().overview(can_change)),
            Self::Keys => json(&Map::from_iter(Key::ALL.iter().map(describe_key))),
            Self::Listing => json(pools),
            Self::Pool(name) => {
                let pool = find(&name)?;
                let mut entry = describe_pool(&pool);
                entry["can_change"] = can_change.into();
                recording.history().add_to_entry(pool.name(), &mut entry);
                json(&entry)
            }
            Self::Reconfigure(name) => {
                let pool = find(&name)?;
                let changes = pool.reconfigure_from(origin(client), settings_in(body)?)?;
                report("reconfigured", Some(&pool), changes)
            }
            Self::Reset(name) => {
                let pool = find(&name)?;
                report("reset", Some(&pool), pool.reset()?)
            }
            Self::Reload => report("reloaded", None, pools.reload()?),
            Self::Cancel(name, id) => {
                let pool = find(&name)?;
                let task = pool.active().into_iter().find(|task| task.id().to_string() == id);
                let task =
                    task.filter(|task| task.cancel() == Cancel::Requested).ok_or_else(|| {
                        Refusal::not_found(format!("no task {id:?} is running on {name:?}"))
                    })?;
                let (name, label) = (pool.name(), task.label());
                log::info!("cancelled by {}: {label:?} on {name:?}", origin(client));
                recording.history().add_cancel(name, label);
                json(&describe_task(&task))
            }
        })
    }
}

/// Such as `console at 2026-03-01T04:05:06Z from 127.0.0.1`. The page knows its own changes by the first two words.
fn origin(client: Client) -> Origin {
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    Origin::named(match client {
        Client::At(address) => format!("console at {now} from {address}"),
        Client::OfHost => format!("console at {now}"),
    })
}

/// The pairs for `reconfigure`. `{"tasks": {"report": {"max": 2}}}` is the same as `{"tasks.report.max": 2}`.
fn settings_in(body: &[u8]) -> Result<Vec<(String, String)>, Refusal> {
    let refuse = |problem: String| {
        Refusal::bad_request(format!(r#"{problem}; send an object such as {{"max": 32}}"#))
    };
    let object: Map<_, _> =
        serde_json::from_slice(body).map_err(|error| refuse(format!("invalid JSON: {error}")))?;
    let (mut unread, mut pairs) = (Vec::from_iter(object.into_iter().rev()), Vec::new());
    while let Some((key, value)) = unread.pop() {
        match value {
            Value::String(text) => pairs.push((key, text)),
            Value::Number(_) | Value::Bool(_) => pairs.push((key, value.to_string())),
            // The key is copied for each member, so a long one could turn 64 KiB into many megabytes.
            Value::Object(members) if key.len() < 256 => {
                unread
                    .extend(members.into_iter().rev().map(|it| (format!("{key}.{}", it.0), it.1)));
            }
            _ => return Err(refuse(format!("{key:?} needs a string, a number or a boolean"))),
        }
    }
    if pairs.len() > MAX_KEYS {
        return Err(refuse(format!("there are more than {MAX_KEYS} keys")));
    }
    Ok(pairs)
}

/// The pool's entry in the listing, with what only one pool's entry has.
fn describe_pool(pool: &PoolRef) -> Value {
    let mut entry = json!(pool);
    entry["sizing"] = pool.sizing().to_string().into();
    entry["active"] = pool.active().iter().map(describe_task).collect();
    entry["periodic"] = pool.periodic().iter().map(describe_periodic).collect();
    entry["origins"] = json!(pool.explain());
    entry
}

fn describe_task(task: &ActiveTask) -> Value {
    json!({
        "id": task.id(),
        "label": task.label(),
        "thread": task.thread(),
        "age_seconds": task.age().as_secs_f64(),
    })
}

fn describe_periodic(task: &PeriodicTask) -> Value {
    let from_now = |due: Instant| due.saturating_duration_since(Instant::now()).as_secs_f64();
    json!({
        "label": task.label(),
        "period_seconds": task.period().as_secs_f64(),
        "next_run_seconds": task.next_run().map(from_now),
        "last_outcome": task.last_outcome().map(|outcome| format!("{outcome:?}").to_lowercase()),
    })
}

fn describe_key(key: &Key) -> (String, Value) {
    let for_tasks = key.for_tasks().map(|it| json!({ "doc": it.doc, "values": it.values }));
    (key.name().into(), json!({ "doc": key.doc(), "values": key.values(), "for_tasks": for_tasks }))
}
