//! All that the sources say, right or wrong, and its resolution into each pool's settings.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::catalog::{Catalog, Target};
use super::environment::{Meaning, Prefix, Variable};
use super::layers::{Layers, Section, Slot};
use super::loaded::{InstanceTables, Provided};
use super::{Checked, Declared, Loaded, Snapshot, Sourced};
use crate::count::Cpus;
use crate::directory::LookupError;
use crate::error::MAX_SHOWN;
use crate::escape::Quoted;
use crate::name::{choices, did_you_mean, nearest};
use crate::setting::{KeyPath, Precedence};
use crate::settings::{Fixed, Identity};
use crate::{ConfigError, MAX_THREADS, Origin, Problem, Settings};

/// A load in progress. It gathers mistakes, so that they are all reported together.
pub(super) struct Draft {
    pub(super) catalog: Catalog,
    pub(super) prefix: Prefix,
    pub(super) layers: Layers,
    pub(super) problems: Vec<Problem>,
    pub(super) cpus: Option<Sourced<usize>>,
    pub(super) files: Vec<PathBuf>,
    pub(super) snapshot: Snapshot,
    pub(super) provided: Vec<Provided>,
    /// Each pool's fixed keys.
    fixed: Vec<Fixed>,
    profile: Option<Sourced<String>>,
    /// The profiles that applications' figments have selected, in the order of the sources.
    pub(super) figment_profiles: Vec<Sourced<String>>,
    ignored: Vec<String>,
}

impl Draft {
    /// The pools as their attributes declare them.
    pub(super) fn new(declared: &[Declared], prefix: Prefix) -> Self {
        let catalog = Catalog::new(declared);
        let mut problems = Vec::from_iter(catalog.repeated_names());
        problems.extend(prefix.check().err().map(Problem::new));
        let mut draft = Self {
            catalog,
            prefix,
            layers: Layers::default(),
            problems,
            cpus: None,
            files: Vec::new(),
            snapshot: Snapshot::default(),
            provided: Vec::new(),
            fixed: Vec::new(),
            profile: None,
            figment_profiles: Vec::new(),
            ignored: Vec::new(),
        };
        declared.iter().enumerate().for_each(|(position, pool)| draft.declare(position, pool));
        draft
    }

    /// Adds the attributes of a pool and of its task types.
    fn declare(&mut self, position: usize, pool: &Declared) {
        let (target, origin) = (Target::One(position), pool.origin());
        for &setting in &pool.attributes {
            self.add(&Section::ATTRIBUTES, Some(&target), setting, &origin);
        }
        let mut fixed = Fixed::default();
        let fix = |key: &&str| fixed.add(key, &origin, Precedence::Declaration).err();
        self.problems.extend(pool.fixed.iter().filter_map(fix));
        self.fixed.push(fixed);

        let types = Arc::clone(self.catalog.task_types(position));
        for (task, label) in types.list.iter().zip(types.names.labels()) {
            let origin = Origin::line(task.file, task.line as usize);
            for (key, text) in task.attributes {
                let path = format!("tasks.{label}.{key}");
                self.add(&Section::ATTRIBUTES, Some(&target), (&path, text), &origin);
            }
        }
    }

    /// Checks a setting and keeps it, unless it has no target in this program. Gives its slot if so.
    pub(super) fn add(
        &mut self,
        section: &Section,
        target: Option<&Target>,
        (name, text): (&str, &str),
        origin: &Origin,
    ) -> Option<Slot> {
        let outcome = match (KeyPath::with_text(name, text), target) {
            (Err(invalid), _) => {
                self.layers.note_refused(target, name);
                Err(invalid.at(origin))
            }
            (Ok(_), None) => return None,
            (Ok((KeyPath { task, key }, text)), Some(target)) => {
                let task = task.map(|name| self.catalog.task(target, name)).transpose();
                task.map_err(|invalid| invalid.at(origin)).and_then(|task| {
                    let slot = (task, key);
                    self.layers.add(section, target, (slot, text), origin).map(|()| slot)
                })
            }
        };
        outcome.map_err(|problem| self.problems.push(problem)).ok()
    }

    pub(super) fn report(&mut self, origin: &Origin, message: String) {
        self.problems.push(Problem::at(origin, message));
    }

    /// Reports why a whole source could not be read.
    pub(super) fn report_unread(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.layers.has_unread_source = true;
        self.problems.extend(problems);
    }

    /// The pools that a name means. If there are none it reports that, ending with `hint`.
    pub(super) fn target(&mut self, name: &str, origin: &Origin, hint: &str) -> Option<Target> {
        let (name, found) = match name.split_once('/') {
            Some((pool, instance)) => (
                pool,
                self.catalog.pools.find(pool).map(|pool| Target::Instance(pool, instance.into())),
            ),
            None => (name, self.catalog.target(name)),
        };
        let message = match found {
            Ok(target) => return Some(target),
            Err(LookupError::Ambiguous(invalid)) => invalid.to_string(),
            Err(LookupError::Unknown) if name.trim() == "*" => {
                "an instance is of one pool; write that pool's name before the `/`".to_owned()
            }
            // Finding a suggestion searches every pool, and this problem is past those that an
            // error prints.
            Err(LookupError::Unknown) if self.problems.len() >= MAX_SHOWN => {
                format!("unknown pool {}", Quoted(name))
            }
            Err(LookupError::Unknown) => {
                format!("unknown pool {}; {}{hint}", Quoted(name), self.catalog.advice(name))
            }
        };
        self.report(origin, message);
        None
    }

    /// Adds one setting from code, as a source of its own.
    pub(super) fn set(&mut self, pool: &str, setting: (&str, &str), origin: &Origin) {
        let (section, target) = (self.layers.next_source(), self.target(pool, origin, ""));
        self.add(&section, target.as_ref(), setting, origin);
    }

    /// Adds the variables that set keys, as one source.
    pub(super) fn set_variables(&mut self, variables: &[Variable]) {
        let section = self.layers.next_source();
        for variable in variables {
            let origin = variable.origin();
            match (&variable.meaning, variable.text()) {
                (Meaning::Setting(target, path), Ok(text)) => {
                    self.add(&section, Some(target), (path, text), &origin);
                }
                (Meaning::Setting(..), Err(invalid)) => self.problems.push(invalid.at(&origin)),
                (Meaning::Mistake(invalid), _) => self.problems.push(invalid.clone().at(&origin)),
                (Meaning::Control(_), _) => {}
                (Meaning::Unrelated, _) => self.ignored.push(variable.name.clone()),
            }
        }
    }

    pub(super) fn select_profile(&mut self, name: &str, origin: &Origin) {
        self.profile = Some(Sourced { value: name.to_owned(), origin: origin.clone() });
    }

    pub(super) fn set_cpus(&mut self, text: &str, origin: &Origin) {
        if let Some(value) = whole_cpus(text) {
            self.cpus = Some(Sourced { value, origin: origin.clone() });
        } else {
            let advice =
                format!("write a number from 1 to {MAX_THREADS}, or a quantity such as `500m`");
            let message = format!("invalid `cpus` value {}: {advice}", Quoted(text));
            self.report(origin, message);
        }
    }

    /// Resolves every pool under the selected profile.
    pub(super) fn into_loaded(mut self) -> Result<Loaded, ConfigError> {
        let mut problems = Problems::new(std::mem::take(&mut self.problems));
        let cpus = self.cpus_in_force();
        // A figment's choice is only a fallback: Rocket's, for one, always selects a profile.
        self.figment_profiles.retain(|name| self.layers.profile(&name.value).is_some());
        self.profile = self.profile.or(self.figment_profiles.pop());
        let mut pools = Vec::new();
        match self.selected_profile() {
            Ok(profile) => pools = self.resolve(self.all_pools(), profile, &cpus, &mut problems),
            Err(problem) => problems.list.push(problem),
        }
        ConfigError::unless_empty(problems.list)?;
        let Self { catalog, prefix, profile, files, snapshot, provided, ignored, .. } = self;
        let (pools, tables) = pools.into_iter().unzip();
        Ok(Loaded {
            catalog,
            prefix,
            pools,
            tables,
            files,
            snapshot,
            provided,
            profile,
            cpus,
            ignored,
        })
    }

    /// Resolves every pool with no profile, and again under each profile that changes it.
    pub(super) fn into_checked(mut self) -> Result<Checked, ConfigError> {
        let mut problems = Problems::new(std::mem::take(&mut self.problems));
        problems.list.extend(self.selected_profile().err());
        let cpus = self.cpus_in_force();
        let pools = self.resolve(self.all_pools(), None, &cpus, &mut problems).len();
        for profile in self.layers.profiles() {
            for pool in self.layers.pools_changed_by(profile, self.all_pools().len()) {
                self.resolve(pool..pool + 1, Some(profile), &cpus, &mut problems);
            }
        }
        ConfigError::unless_empty(problems.list)?;
        let profiles = self.layers.profiles().map(str::to_owned).collect();
        Ok(Checked { pools, files: self.files, profiles, ignored_variables: self.ignored })
    }

    fn all_pools(&self) -> Range<usize> {
        0..self.catalog.declared().len()
    }

    fn cpus_in_force(&self) -> Sourced<usize> {
        self.cpus.clone().unwrap_or_else(|| Sourced {
            value: Cpus::measure().get(),
            origin: Origin::named("measured"),
        })
    }

    fn selected_profile(&self) -> Result<Option<&str>, Problem> {
        let Some(Sourced { value: name, origin }) = &self.profile else { return Ok(None) };
        let profile = self.layers.profile(name);
        if profile.is_some() || self.layers.has_unread_source {
            return Ok(profile);
        }
        let known = || self.layers.profiles();
        let advice = nearest(name, known()).map_or_else(|| choices(known()), did_you_mean);
        Err(Problem::at(origin, format_args!("unknown profile {}; {advice}", Quoted(name))))
    }

    /// The settings of each of `pools`. A pool is missing from the result only if a problem has
    /// been reported for it.
    fn resolve(
        &self,
        pools: Range<usize>,
        profile: Option<&str>,
        cpus: &Sourced<usize>,
        problems: &mut Problems,
    ) -> Vec<(Settings, InstanceTables)> {
        let mut resolved = BTreeMap::new();
        let stacks = self.layers.merge(pools, profile);
        for ((pool, instance), stack) in stacks.filter(|&(member, _)| self.layers.has_sizes(member))
        {
            let outcome = match (instance, resolved.get_mut(&pool)) {
                (None, _) => {
                    let (fixed, types) = (self.fixed[pool].clone(), self.catalog.task_types(pool));
                    let identity = Identity::new(self.catalog.label(pool), fixed, types.clone());
                    Settings::resolve(identity, stack, cpus.value.into()).map(|settings| {
                        resolved.insert(pool, (settings, InstanceTables::new()));
                    })
                }
                (Some(name), Some((settings, tables))) => {
                    let checked = settings.check_table((pool, name), &stack);
                    tables.insert(format!("{}/{name}", settings.name()), stack);
                    checked
                }
                // The instance's pool came before it, and was refused.
                (Some(_), None) => Ok(()),
            };
            outcome.unwrap_or_else(|error| problems.add(error, profile));
        }
        resolved.into_values().collect()
    }
}

/// Reads `2`, or a Kubernetes quantity such as `1.5` or `1500m`. It rounds as a measured quota does:
/// down, and to at least 1.
fn whole_cpus(text: &str) -> Option<usize> {
    let text = text.replace('_', "");
    let (number, per_cpu) = text.strip_suffix('m').map_or((&*text, 1.0), |millis| (millis, 1000.0));
    let cpus = number.parse::<f64>().ok()? / per_cpu;
    (cpus > 0.0 && cpus <= MAX_THREADS as f64).then(|| (cpus as usize).max(1))
}

/// Problems in the order found, each once: a mistake under `*` shows in every pool.
struct Problems {
    list: Vec<Problem>,
    seen: HashSet<Problem>,
}

impl Problems {
    fn new(list: Vec<Problem>) -> Self {
        Self { list, seen: HashSet::new() }
    }

    fn add(&mut self, error: ConfigError, profile: Option<&str>) {
        for problem in error.into_iter().filter(|problem| self.seen.insert(problem.clone())) {
            self.list.push(match profile {
                Some(name) => problem.noting(format_args!("profile {}", Quoted(name))),
                None => problem,
            });
        }
    }
}
