//! Every setting that was read, and the merge of one pool's.

use std::collections::{BTreeMap, BTreeSet};

use figment::Figment;
use figment::providers::Serialized;

use super::catalog::Target;
use crate::name::fold;
use crate::setting::{Precedence, Setting};
use crate::{Key, Origin, Problem};

/// The part of a source that some settings are in.
#[derive(Clone, Copy)]
pub(super) struct Section<'a> {
    /// The source's position among the sources.
    pub(super) source: usize,
    pub(super) profile: Option<&'a str>,
}

impl Section<'_> {
    /// Within a source a profile beats the base, and within each a pool's own table beats `*`.
    fn layer(self, target: Target) -> Precedence {
        let (profile, own) = (self.profile.is_some(), target != Target::Every);
        Precedence::Source(4 * self.source + 2 * usize::from(profile) + usize::from(own))
    }
}

/// The settings of one profile, or those outside any, from all sources.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) name: String,
    settings: BTreeMap<Target, Vec<Setting>>,
}

impl Scope {
    /// The pools, out of `count`, that have a setting here.
    pub(super) fn pools(&self, count: usize) -> Vec<usize> {
        let pools = self.settings.keys().flat_map(|&target| match target {
            Target::Every => 0..count,
            Target::One(pool) => pool..pool + 1,
        });
        pools.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn reaching(&self, pool: usize) -> impl Iterator<Item = &Setting> {
        let targets = [Target::Every, Target::One(pool)];
        targets.into_iter().filter_map(|target| self.settings.get(&target)).flatten()
    }
}

#[derive(Default)]
pub(super) struct Layers {
    base: Scope,
    /// By folded name.
    profiles: BTreeMap<String, Scope>,
    /// Pools that have lost a `core` or a `max` to a mistake.
    incomplete: BTreeSet<Target>,
    /// Whether a whole source could not be read. It may have held any setting or profile.
    pub(super) source_lost: bool,
}

impl Layers {
    pub(super) fn declare(&mut self, pool: usize, setting: Setting) {
        self.base.settings.entry(Target::One(pool)).or_default().push(setting);
    }

    /// Checks a setting and keeps it, unless it has no target in this program.
    pub(super) fn add(
        &mut self,
        section: Section<'_>,
        target: Option<Target>,
        (key, text): (&str, &str),
        origin: Origin,
    ) -> Result<(), Problem> {
        let layer = section.layer(target.unwrap_or(Target::Every));
        let setting = Setting::new(key, text, origin, layer)
            .inspect_err(|_| self.note_refused(target, key))?;
        let Some(target) = target else { return Ok(()) };
        let settings = self.scope(section.profile).settings.entry(target).or_default();
        let mut same_layer = settings.iter().rev().take_while(|other| other.precedence == layer);
        if let Some(first) = same_layer.find(|other| other.key == setting.key) {
            return Err(setting.repeats(first));
        }
        settings.push(setting);
        Ok(())
    }

    pub(super) fn note_refused(&mut self, target: Option<Target>, key: &str) {
        self.incomplete.extend(target.filter(|_| Key::sizes_the_pool(key)));
    }

    /// Whether a pool's `core` and `max` are all that was written for them.
    pub(super) fn has_sizes(&self, pool: usize) -> bool {
        let lost = |target| self.incomplete.contains(&target);
        !self.source_lost && !lost(Target::Every) && !lost(Target::One(pool))
    }

    /// A profile exists from its first mention, even with no settings.
    pub(super) fn scope(&mut self, profile: Option<&str>) -> &mut Scope {
        let Some(name) = profile else { return &mut self.base };
        let new = || Scope { name: name.to_owned(), ..Scope::default() };
        self.profiles.entry(fold(name)).or_insert_with(new)
    }

    pub(super) fn profile(&self, name: &str) -> Option<&Scope> {
        self.profiles.get(&fold(name))
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = &Scope> {
        self.profiles.values()
    }

    /// One pool's settings, each key's from the weakest to the strongest.
    ///
    /// Each pool has its own figment, because a merge copies all that was merged before it.
    pub(super) fn merge(&self, pool: usize, profile: Option<&Scope>) -> Vec<Setting> {
        let scopes = [&self.base].into_iter().chain(profile);
        let settings: Vec<_> = scopes.flat_map(|scope| scope.reaching(pool)).collect();
        // A layer holds each setting's position in a list. `admerge` joins the lists, so that a key
        // keeps the values that it overrode.
        let mut layers = BTreeMap::<Precedence, BTreeMap<_, _>>::new();
        for (position, setting) in settings.iter().enumerate() {
            layers.entry(setting.precedence).or_default().insert(setting.key.name(), [position]);
        }
        let providers = layers.into_values().map(Serialized::defaults);
        let merged = providers.fold(Figment::new(), Figment::admerge);
        let histories: BTreeMap<String, Vec<usize>> =
            merged.extract().expect("every layer maps keys to lists of positions");
        histories.into_values().flatten().map(|position| settings[position].clone()).collect()
    }
}
