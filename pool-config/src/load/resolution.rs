//! From what was read to each pool's settings, under one profile or all.

use std::collections::HashSet;

use super::layers::Scope;
use super::reading::Reading;
use super::{Checked, Loaded, Sourced};
use crate::count::Cpus;
use crate::escape::Quoted;
use crate::name::{choices, did_you_mean, nearest};
use crate::{ConfigError, Origin, Problem, Settings};

/// Problems in the order found, each once: a mistake under `*` shows in every pool.
struct Problems {
    list: Vec<Problem>,
    seen: HashSet<Problem>,
}

impl Problems {
    fn new(list: Vec<Problem>) -> Self {
        Self { list, seen: HashSet::new() }
    }

    fn add(&mut self, error: ConfigError, profile: Option<&Scope>) {
        for problem in error.into_iter().filter(|problem| self.seen.insert(problem.clone())) {
            self.list.push(match profile {
                Some(scope) => problem.noting(format_args!("profile {}", Quoted(&scope.name))),
                None => problem,
            });
        }
    }
}

impl Reading<'_> {
    pub(super) fn into_loaded(mut self) -> Result<Loaded, ConfigError> {
        let mut problems = Problems::new(std::mem::take(&mut self.problems));
        let cpus = self.cpus_in_force();
        let mut pools = Vec::new();
        match self.selected_profile() {
            Ok(profile) => pools = self.resolve(self.all_pools(), profile, &cpus, &mut problems),
            Err(problem) => problems.list.push(problem),
        }
        ConfigError::unless_empty(problems.list)?;
        let Self { sources, catalog, profile, files, snapshot, ignored, .. } = self;
        let prefix = sources.prefix.clone();
        Ok(Loaded { catalog, prefix, pools, files, snapshot, profile, cpus, ignored })
    }

    pub(super) fn into_checked(mut self) -> Result<Checked, ConfigError> {
        let mut problems = Problems::new(std::mem::take(&mut self.problems));
        problems.list.extend(self.selected_profile().err());
        let cpus = self.cpus_in_force();
        let pools = self.resolve(self.all_pools(), None, &cpus, &mut problems).len();
        for profile in self.layers.profiles() {
            let changed = profile.pools(self.all_pools().len());
            self.resolve(changed, Some(profile), &cpus, &mut problems);
        }
        ConfigError::unless_empty(problems.list)?;
        let profiles = self.layers.profiles().map(|profile| profile.name.clone()).collect();
        Ok(Checked { pools, files: self.files, profiles, ignored_variables: self.ignored })
    }

    fn all_pools(&self) -> std::ops::Range<usize> {
        0..self.catalog.declared().len()
    }

    fn cpus_in_force(&self) -> Sourced<usize> {
        let given = self.previous.map(Loaded::cpus).or(self.cpus.as_ref()).cloned();
        given.unwrap_or_else(|| Sourced {
            value: Cpus::default().get(),
            origin: Origin::named("measured"),
        })
    }

    fn selected_profile(&self) -> Result<Option<&Scope>, Problem> {
        let Some(Sourced { value: name, origin }) = &self.profile else { return Ok(None) };
        let profile = self.layers.profile(name);
        if profile.is_some() || self.layers.source_lost {
            return Ok(profile);
        }
        let known = || self.layers.profiles().map(|profile| profile.name.as_str());
        let advice = nearest(name, known()).map_or_else(|| choices(known()), did_you_mean);
        Err(Problem::at(origin, format_args!("unknown profile {}; {advice}", Quoted(name))))
    }

    /// Leaves a pool out only where a problem says why.
    fn resolve(
        &self,
        pools: impl IntoIterator<Item = usize>,
        profile: Option<&Scope>,
        cpus: &Sourced<usize>,
        problems: &mut Problems,
    ) -> Vec<Settings> {
        let complete = pools.into_iter().filter(|&pool| self.layers.has_sizes(pool));
        let resolved = complete.filter_map(|pool| {
            let stack = self.layers.merge(pool, profile);
            let settings = Settings::resolve(self.catalog.label(pool), stack, cpus.value.into());
            settings.map_err(|error| problems.add(error, profile)).ok()
        });
        resolved.collect()
    }
}
