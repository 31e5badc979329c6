//! A commented `pools.toml`.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use toml_writer::{ToTomlKey, ToTomlValue};

use super::serialize::Scalar;
use super::{Declared, Loaded};
use crate::escape::{Escaped, is_control, listed};
use crate::setting::KeyPath;
use crate::settings::Table;
use crate::{Grow, Key, Settings, check_core_and_max, padding};

impl Loaded {
    /// A commented `pools.toml` that gives `pools` their present values, with no other source.
    pub fn template(&self, pools: impl IntoIterator<Item = impl Borrow<Settings>>) -> String {
        let pools: Vec<_> = pools.into_iter().collect();
        Template { loaded: self, pools: pools.iter().map(Borrow::borrow).collect() }.to_string()
    }
}

/// Values from the code and the defaults are commented out, so that the file does not pin them.
struct Template<'a> {
    loaded: &'a Loaded,
    pools: Vec<&'a Settings>,
}

impl Display for Template<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let profile = self.loaded.prefix.name("profile");
        writeln!(
            f,
            "# This program's thread pools. A commented setting shows what holds without it."
        )?;
        writeln!(
            f,
            "# The variable beside a setting overrides it. [pools.\"*\"] reaches every pool,"
        )?;
        writeln!(f, "# and [profile.NAME.pools.POOL] applies when {profile}=NAME.")?;
        writeln!(
            f,
            "# Start a file from this, but replace none with it: what variables, a profile"
        )?;
        writeln!(f, "# and \"*\" set is merged into each pool, and other tables are left out.")?;
        for &key in Key::ALL {
            writeln!(f, "#\n# {key}: {}\n#   Write {}.", key.doc(), key.values())?;
        }
        if self.pools.iter().any(|pool| task_tables(pool).next().is_some()) {
            writeln!(f, "#\n# [pools.POOL.tasks.TYPE] limits one task type within its pool.")?;
            for (key, task) in Key::OF_TASKS.iter().filter_map(|key| Some((key, key.for_tasks()?)))
            {
                writeln!(f, "#\n# {key}: {}\n#   Write {}.", task.doc, task.values)?;
            }
        }
        // Instances of one name share a table, which can be written only once.
        let mut tables = BTreeSet::new();
        let mut pools = self.pools.iter().filter(|pool| tables.insert(table_name(pool)));
        pools.try_for_each(|pool| self.pool(pool, f))
    }
}

impl Template<'_> {
    fn pool(&self, pool: &Settings, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        if pool.is_instance() {
            writeln!(f, "# An instance. Its pool's table and variables reach it too.")?;
        } else if let Some(position) = self.loaded.position(pool.name()) {
            heading(&self.loaded.catalog.declared()[position], f)?;
        }
        let name = toml_key(table_name(pool));
        writeln!(f, "[pools.{name}]")?;
        self.keys(pool.own_table(), f)?;
        task_tables(pool).try_for_each(|table| {
            writeln!(
                f,
                "\n[pools.{name}.tasks.{}]",
                toml_key(table.task_name().unwrap_or_default())
            )?;
            self.keys(table, f)
        })
    }

    fn keys(&self, table: Table<'_>, f: &mut Formatter<'_>) -> fmt::Result {
        let pool = table.pool;
        // A file may repeat a pool's fixed value, but has no say in a task type's.
        let is_shown = |key: &&Key| table.task.is_none() || table.fixed_at(**key).is_none();
        for &key in table.keys().iter().filter(is_shown) {
            let configured = table.fixed_at(key).is_none()
                && table.history(key).any(|setting| !setting.is_declared());
            let value = match Scalar::new(text(table, key)) {
                Scalar::Text(text) => text.to_toml_value(),
                bare => bare.to_string(),
            };
            let path = KeyPath { task: table.task_name(), key };
            let line = format!("{}{key} = {value}", if configured { "" } else { "# " });
            let remark = match table.fixed_at(key) {
                Some(origin) => Some(format!("fixed at {origin}")),
                None => {
                    (!pool.is_instance()).then(|| self.loaded.prefix.variable(pool.name(), path))
                }
            };
            match remark {
                Some(remark) => writeln!(f, "{line}{} # {}", padding(&line, 40), Escaped(&remark))?,
                None => writeln!(f, "{line}")?,
            }
        }
        Ok(())
    }
}

/// A pool that fixes `max` refuses its task types' keys from a file.
fn task_tables(pool: &Settings) -> impl Iterator<Item = Table<'_>> {
    pool.task_tables().filter(|table| table.is_listed() && table.fixed_at(Key::Max).is_none())
}

fn table_name(pool: &Settings) -> &str {
    pool.table().map_or(pool.name(), |(_, table)| table)
}

/// TOML would let some characters that steer a terminal stand unescaped.
fn toml_key(name: &str) -> String {
    if !name.contains(is_control) {
        return name.to_toml_key();
    }
    let escaped = name.chars().map(|c| match is_control(c) || matches!(c, '"' | '\\') {
        true => format!("\\u{:04X}", u32::from(c)),
        false => c.to_string(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

fn heading(pool: &Declared, f: &mut Formatter<'_>) -> fmt::Result {
    for line in pool.doc.trim().lines() {
        writeln!(f, "{}", format!("# {}", Escaped(&line.replace('\t', "    "))).trim_end())?;
    }
    let tasks = Vec::from_iter(pool.task_types.iter().map(|task| task.name));
    writeln!(f, "# Declared at {}. Tasks: {}.", pool.origin(), listed(&tasks))
}

/// A setting as it was written, so that an expression over `cpus` stays one.
pub(super) fn text(table: Table<'_>, key: Key) -> String {
    let spec = table.pool.spec();
    let written = |key| table.history(key).next().map(|setting| setting.text.as_str());
    let core = written(Key::Core).unwrap_or(if spec.grow() == Grow::Auto { "1" } else { "cpus" });
    let text = match (key, written(Key::Max)) {
        _ if table.task.is_some() => written(key),
        // If a stronger `max` has capped `core`, writing both as they were given would be an error
        // in one table. So the capped value is written.
        (Key::Core, Some(max)) if check_core_and_max(core, max).is_err() => None,
        (Key::Core, _) => Some(core),
        (Key::Max, None) if spec.core() == 0 => Some("cpus"),
        (Key::Max, None) => Some(core),
        _ => written(key),
    };
    // The line may be commented out, and a line break in the text would end that comment.
    text.map_or_else(|| table.text(key), |text| text.replace(is_control, " "))
}
