//! Every pool's settings and figures, as a table and through `Serialize`.

use std::fmt::{self, Display, Formatter};

use pooltask_config::{Escaped, Grow};
#[cfg(feature = "config")]
use serde::{Serialize, Serializer};

use super::snapshot::PoolSnapshot;
use super::table::{Align, Column, lay_out, note_lines};
#[cfg(feature = "derive")]
use crate::{Installed, Pools, Registry};
use crate::{PoolRef, RunState, ThreadPool};

/// The lines below the table, for what is too rare to have a column.
fn notes(pool: &PoolSnapshot<'_>) -> Vec<String> {
    let PoolSnapshot { name, state, settings, stats, .. } = pool;
    let cap = |wanted| format!("max caps core at {}, down from {wanted}", settings.core());
    let conditions = [
        (*state != RunState::Running).then(|| state.to_string()),
        settings.paused().then(|| "paused".to_owned()),
        pool.saturated.then(|| "saturated".to_owned()),
        pool.core_capped_from.map(cap),
        #[cfg(feature = "rayon")]
        pool.rayon_threads.map(|n| format!("{n} rayon thread{}", if n == 1 { "" } else { "s" })),
    ];
    let counts = [
        (stats.waiting as u64, "waiting for room"),
        (stats.exiting as u64, "exiting"),
        (stats.scheduled as u64, "scheduled"),
        (stats.weight, "of weight held"),
        (stats.failed, "failed"),
        (stats.overran, "overran"),
        (stats.panicked, "panicked"),
        (stats.cancelled, "cancelled"),
        (stats.returned, "still waiting at shutdown"),
        (stats.caller_ran, "run by the caller"),
    ];
    let shown = Escaped(name).to_string();
    let mut lines = note_lines(&shown, conditions.into_iter().flatten().chain(nonzero(counts)));
    // A task type that declares its own pool, and is alone on it, gets no line. That would only
    // repeat the pool's row.
    let is_alone = |task| pool.task_stats.len() == 1 && name.split('/').next() == Some(task);
    for (task, stats) in pool.task_stats.iter().filter(|(task, _)| !is_alone(task.as_str())) {
        let counts = [
            (stats.running as u64, "running"),
            (stats.queued as u64, "queued"),
            (stats.completed, "completed"),
            (stats.failed, "failed"),
            (stats.panicked, "panicked"),
            (stats.rejected, "rejected"),
            (stats.discarded, "discarded"),
            (stats.expired, "expired"),
        ];
        lines.extend(note_lines(&format!("{shown} tasks.{task}"), nonzero(counts)));
    }
    lines
}

fn nonzero<const N: usize>(counts: [(u64, &str); N]) -> impl Iterator<Item = String> {
    counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, what)| format!("{count} {what}"))
}

pub(super) fn table<'a>(pools: impl IntoIterator<Item = &'a PoolRef>) -> String {
    let rows = Vec::from_iter(pools.into_iter().map(PoolSnapshot::of));
    if rows.is_empty() {
        return "no pools are declared".to_owned();
    }
    let column = |heading, align, cell: fn(&PoolSnapshot<'_>) -> String| {
        Column::new(heading, align, rows.iter().map(cell))
    };
    let names = column("pool", Align::Left, |row| Escaped(row.name).to_string());
    let settings = vec![
        column("core", Align::Right, |row| row.settings.core().to_string()),
        column("max", Align::Right, |row| row.settings.max().to_string()),
        column("queue", Align::Left, |row| row.settings.queue().to_string()),
        column("reject", Align::Left, |row| row.settings.reject().to_string()),
    ];
    let mut figures = vec![
        column("threads", Align::Right, |row| row.stats.threads.to_string()),
        column("running", Align::Right, |row| row.stats.running.to_string()),
        column("queued", Align::Right, |row| row.stats.queued.to_string()),
        column("completed", Align::Right, |row| row.stats.completed.to_string()),
        column("rejected", Align::Right, |row| row.stats.rejected.to_string()),
    ];
    if rows.iter().any(|row| row.settings.grow() == Grow::Auto) {
        figures.insert(0, column("size", Align::Right, |row| row.stats.size.to_string()));
    }
    if rows.iter().any(|row| row.stats.discarded > 0) {
        figures.push(column("discarded", Align::Right, |row| row.stats.discarded.to_string()));
    }
    if rows.iter().any(|row| row.stats.expired > 0) {
        figures.push(column("expired", Align::Right, |row| row.stats.expired.to_string()));
    }
    let mut lines = lay_out(names, &[settings, figures]);
    let notes = Vec::from_iter(rows.iter().flat_map(notes));
    if !notes.is_empty() {
        lines.push(String::new());
        lines.extend(notes);
    }
    lines.join("\n")
}

/// A table of the pool's sizes and live figures, at most 100 columns wide. Lines below it say
/// what is unusual: a paused or saturated pool, a `core` that `max` has capped, tasks that panicked.
impl Display for PoolRef {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&table([self]))
    }
}

/// The table of a [`PoolRef`], with a row for every pool and instance.
#[cfg(feature = "derive")]
impl Display for Registry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&table(&self.set().members()))
    }
}

/// A struct of `name`, `state`, `saturated`, `settings`, `core_capped_from`, `stats` and `task_stats`.
#[cfg(feature = "config")]
impl Serialize for PoolRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PoolSnapshot::of(self).serialize(serializer)
    }
}

/// A sequence of each [`PoolRef`], with a pool's instances after it.
#[cfg(all(feature = "derive", feature = "config"))]
impl Serialize for Registry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.set().members())
    }
}

macro_rules! list_as_deref_target {
    ($($owner:ty),*) => {$(
        /// The table of the view that it derefs to.
        impl Display for $owner {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                Display::fmt(&**self, f)
            }
        }

        /// As the view that it derefs to.
        #[cfg(feature = "config")]
        impl Serialize for $owner {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Serialize::serialize(&**self, serializer)
            }
        }
    )*};
}

list_as_deref_target!(ThreadPool);
#[cfg(feature = "derive")]
list_as_deref_target!(Pools, Installed);
