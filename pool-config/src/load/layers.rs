//! Every setting that was read, filed by the pool that it is for and the layer that it is in.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use super::catalog::Target;
use super::layer::{self, Layer};
use crate::name::fold;
use crate::setting::{self, Setting};
use crate::{Key, Origin, Problem};

/// The part of a source that some settings are in.
#[derive(Clone, Copy)]
pub(super) struct Section<'a> {
    rank: Rank,
    profile: Option<&'a str>,
}

/// The order in which sections are merged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    source: usize,
    part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Base,
    Profile,
    /// Our variables, in a figment that also has tables.
    Variables,
}

impl Section<'_> {
    pub(super) const ATTRIBUTES: Self =
        Self { rank: Rank { source: 0, part: Part::Base }, profile: None };

    pub(super) fn in_profile(self, name: &str) -> Section<'_> {
        Section { rank: Rank { part: Part::Profile, ..self.rank }, profile: Some(name) }
    }

    pub(super) fn of_variables(self) -> Self {
        Self { rank: Rank { part: Part::Variables, ..self.rank }, ..self }
    }
}

/// The layers of one profile, or those outside any, from all sources.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) name: String,
    layers: BTreeMap<Target, BTreeMap<Rank, Layer>>,
}

impl Scope {
    /// The pools, out of `count`, that have a setting here.
    pub(super) fn pools(&self, count: usize) -> BTreeSet<usize> {
        let pools = self.layers.keys().flat_map(|&target| match target {
            Target::Every => 0..count,
            Target::One(pool) | Target::Instance(pool, _) => pool..pool + 1,
        });
        pools.collect()
    }

    /// The layers that reach a pool, each with its turn to be merged: by section, and `*` first.
    fn reaching(
        &self,
        pool: usize,
        instance: Option<Target>,
    ) -> impl Iterator<Item = ((Rank, Target), &Layer)> {
        [Target::Every, Target::One(pool)].into_iter().chain(instance).flat_map(|target| {
            let layers = self.layers.get(&target).into_iter().flatten();
            layers.map(move |(&rank, layer)| ((rank, target), layer))
        })
    }
}

#[derive(Default)]
pub(super) struct Layers {
    sources: usize,
    base: Scope,
    /// By folded name.
    profiles: BTreeMap<String, Scope>,
    /// For each pool, the instances that any table names, each with its number.
    instances: BTreeMap<usize, BTreeMap<String, usize>>,
    /// Pools whose `core` or `max` was refused.
    incomplete: BTreeSet<Target>,
    /// Whether a whole source could not be read. It may have held any setting or profile.
    pub(super) has_unread_source: bool,
}

impl Layers {
    /// The base of a new source, which is stronger than all before it.
    pub(super) fn next_source(&mut self) -> Section<'static> {
        self.sources += 1;
        Section { rank: Rank { source: self.sources, part: Part::Base }, profile: None }
    }

    /// Checks a setting and keeps it, unless it has no target in this program.
    pub(super) fn add(
        &mut self,
        section: Section<'_>,
        target: Option<Target>,
        (name, text): (&str, &str),
        origin: &Origin,
    ) -> Result<(), Problem> {
        let (key, text) =
            setting::parse(name, text, origin).inspect_err(|_| self.note_refused(target, name))?;
        let Some(target) = target else { return Ok(()) };
        let layers = self.scope(section.profile).layers.entry(target).or_default();
        layers.entry(section.rank).or_default().insert(key, text, origin)
    }

    /// The instance of a pool that has exactly this name.
    pub(super) fn instance(&mut self, pool: usize, name: &str) -> Target {
        let names = self.instances.entry(pool).or_default();
        let next = names.len();
        Target::Instance(pool, *names.entry(name.to_owned()).or_insert(next))
    }

    /// The instances of a pool that have settings of their own under a profile, all of them read.
    pub(super) fn instances(
        &self,
        pool: usize,
        profile: Option<&Scope>,
    ) -> impl Iterator<Item = (&str, Target)> {
        let names = self.instances.get(&pool).into_iter().flatten();
        let all = names.map(move |(name, &number)| (name.as_str(), Target::Instance(pool, number)));
        all.filter(move |(_, target)| {
            let mut scopes = iter::once(&self.base).chain(profile);
            scopes.any(|scope| scope.layers.contains_key(target))
                && !self.incomplete.contains(target)
        })
    }

    pub(super) fn note_refused(&mut self, target: Option<Target>, key: &str) {
        self.incomplete.extend(target.filter(|_| Key::sizes_the_pool(key)));
    }

    /// Whether a pool's `core` and `max` are all that was written for them.
    pub(super) fn has_sizes(&self, pool: usize) -> bool {
        let is_incomplete = |target| self.incomplete.contains(&target);
        !self.has_unread_source
            && !is_incomplete(Target::Every)
            && !is_incomplete(Target::One(pool))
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

    /// The settings of a pool or of one of its instances, each key's from the weakest to the strongest.
    pub(super) fn merge(
        &self,
        pool: usize,
        instance: Option<Target>,
        profile: Option<&Scope>,
    ) -> Vec<Setting> {
        let scopes = iter::once(&self.base).chain(profile);
        let mut layers = BTreeMap::from_iter(scopes.flat_map(|it| it.reaching(pool, instance)));
        let no_attribute = Layer::default();
        layers.entry((Section::ATTRIBUTES.rank, Target::One(pool))).or_insert(&no_attribute);
        layer::merge(&Vec::from_iter(
            layers.into_iter().map(|((_, target), layer)| (target, layer)),
        ))
    }
}
