//! Every pool's settings and figures, as a table and through `Serialize`.

use std::fmt::{self, Display, Formatter};

use pooltask_config::{Escaped, Spec};
use serde::{Serialize, Serializer};

use super::table::{Align, Column, lay_out, notes};
use crate::{Installed, PoolRef, Pools, Registry, RunState, Stats, ThreadPool};

/// One pool at one moment.
#[derive(Serialize)]
pub(super) struct Row<'a> {
    pub(super) name: &'a str,
    pub(super) state: RunState,
    pub(super) saturated: bool,
    pub(super) settings: Spec,
    core_capped_from: Option<usize>,
    pub(super) stats: Stats,
}

impl<'a> Row<'a> {
    pub(super) fn of(pool: &'a PoolRef) -> Self {
        let (state, settings) = (pool.state(), pool.spec());
        Self {
            name: pool.name(),
            state,
            saturated: state == RunState::Running && pool.engine().is_saturated(),
            core_capped_from: settings.core_capped_from(),
            settings,
            stats: pool.stats(),
        }
    }

    /// What is out of the ordinary, and so has no column.
    fn remarks(&self) -> Vec<String> {
        let Self { name, state, settings, stats, .. } = self;
        let cap = |wanted| format!("max caps core at {}, down from {wanted}", settings.core());
        let conditions = [
            (*state != RunState::Running).then(|| state.to_string()),
            self.saturated.then(|| "saturated".to_owned()),
            self.core_capped_from.map(cap),
        ];
        let counts = [
            (stats.scheduled as u64, "scheduled"),
            (stats.panicked, "panicked"),
            (stats.cancelled, "cancelled"),
            (stats.discarded, "discarded"),
            (stats.expired, "expired"),
            (stats.returned, "still waiting at shutdown"),
            (stats.caller_ran, "run by the caller"),
        ];
        let counts = counts.map(|(count, what)| (count > 0).then(|| format!("{count} {what}")));
        notes(Escaped(name), conditions.into_iter().chain(counts).flatten())
    }
}

pub(super) fn table<'a>(pools: impl IntoIterator<Item = &'a PoolRef>) -> String {
    let rows = Vec::from_iter(pools.into_iter().map(Row::of));
    if rows.is_empty() {
        return "no pools are declared".to_owned();
    }
    let column = |heading, align, cell: fn(&Row<'_>) -> String| {
        Column::new(heading, align, rows.iter().map(cell))
    };
    let names = column("pool", Align::Left, |row| Escaped(row.name).to_string());
    let settings = vec![
        column("core", Align::Right, |row| row.settings.core().to_string()),
        column("max", Align::Right, |row| row.settings.max().to_string()),
        column("queue", Align::Left, |row| row.settings.queue().to_string()),
        column("reject", Align::Left, |row| row.settings.reject().to_string()),
    ];
    let figures = vec![
        column("threads", Align::Right, |row| row.stats.threads.to_string()),
        column("running", Align::Right, |row| row.stats.running.to_string()),
        column("queued", Align::Right, |row| row.stats.queued.to_string()),
        column("completed", Align::Right, |row| row.stats.completed.to_string()),
        column("rejected", Align::Right, |row| row.stats.rejected.to_string()),
    ];
    let mut lines = lay_out(names, &[settings, figures]);
    let remarks = Vec::from_iter(rows.iter().flat_map(Row::remarks));
    if !remarks.is_empty() {
        lines.push(String::new());
        lines.extend(remarks);
    }
    lines.join("\n")
}

/// A table of every pool's sizes and live figures, at most 100 characters wide. Lines below it say
/// what is unusual: a saturated pool, a `core` that `max` has capped, tasks that panicked.
impl Display for Registry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&table(self))
    }
}

/// The table of its [`Registry`].
impl Display for Pools {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Registry::fmt(self, f)
    }
}

/// The table of its [`Registry`].
impl Display for Installed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Registry::fmt(self, f)
    }
}

/// The table of a [`Registry`], with this pool alone.
impl Display for PoolRef {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&table([self]))
    }
}

/// The table of its [`PoolRef`].
impl Display for ThreadPool {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        PoolRef::fmt(self, f)
    }
}

/// A struct of `name`, `state`, `saturated`, `settings`, `core_capped_from` and `stats`.
impl Serialize for PoolRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Row::of(self).serialize(serializer)
    }
}

/// As its [`PoolRef`].
impl Serialize for ThreadPool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PoolRef::serialize(self, serializer)
    }
}

/// A sequence of each [`PoolRef`].
impl Serialize for Registry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

/// As its [`Registry`].
impl Serialize for Pools {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Registry::serialize(self, serializer)
    }
}

/// As its [`Registry`].
impl Serialize for Installed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Registry::serialize(self, serializer)
    }
}
