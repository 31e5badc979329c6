//! Every setting that was read, in layers, and figment's merge of those layers.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;

use figment::Figment;
use figment::providers::Serialized;

use super::catalog::Target;
use crate::name::fold;
use crate::setting::{Precedence, Setting, set_twice};
use crate::{Key, Origin, Problem};

/// The part of a source that some settings are in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Section {
    source: usize,
    part: Part,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Base,
    /// The tables of the profile that has this folded name.
    Profile(String),
    /// Our variables, in a figment that also has tables.
    Variables,
}

impl Section {
    pub(super) const ATTRIBUTES: Self = Self { source: 0, part: Part::Base };

    pub(super) fn of_variables(&self) -> Self {
        Self { source: self.source, part: Part::Variables }
    }
}

/// A key, with the position of its task type if it belongs to one.
pub(super) type Slot = (Option<usize>, Key);

/// What one attribute, table, call or set of variables says about one target.
type Layer = BTreeMap<Slot, (String, Origin)>;

/// A section's layers, from the widest target to the narrowest.
type Tables = BTreeMap<Target, Layer>;

/// A pool's position among the declarations, and the name of one of its instances or else `None`.
pub(super) type Member<'a> = (usize, Option<&'a str>);

#[derive(Default)]
pub(super) struct Layers {
    sources: usize,
    sections: BTreeMap<Section, Tables>,
    /// Each profile's name as it was first written, by its folded name.
    profiles: BTreeMap<String, String>,
    /// Pools whose `core` or `max` was refused.
    incomplete: BTreeSet<Target>,
    /// Whether a whole source could not be read. It may have held any setting or profile.
    pub(super) has_unread_source: bool,
}

impl Layers {
    /// The base of a new source, which is stronger than all before it.
    pub(super) fn next_source(&mut self) -> Section {
        self.sources += 1;
        Section { source: self.sources, part: Part::Base }
    }

    /// A profile's section in the source of `base`. The profile now exists, even with no settings.
    pub(super) fn profile_section(&mut self, base: &Section, name: &str) -> Section {
        self.profiles.entry(fold(name)).or_insert_with(|| name.to_owned());
        Section { source: base.source, part: Part::Profile(fold(name)) }
    }

    /// The profile that `name` spells, as it was first written.
    pub(super) fn profile(&self, name: &str) -> Option<&str> {
        self.profiles.get(&fold(name)).map(String::as_str)
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = &str> {
        self.profiles.values().map(String::as_str)
    }

    /// Keeps a setting, unless its layer has one for that key already.
    pub(super) fn add(
        &mut self,
        section: &Section,
        target: &Target,
        (slot @ (_, key), text): (Slot, String),
        origin: &Origin,
    ) -> Result<(), Problem> {
        let layer = self.layer_mut(section, target);
        if let Some((_, first)) = layer.get(&slot) {
            return Err(set_twice(key, first, origin));
        }
        layer.insert(slot, (text, origin.clone()));
        Ok(())
    }

    fn layer_mut(&mut self, section: &Section, target: &Target) -> &mut Layer {
        self.sections.entry(section.clone()).or_default().entry(target.clone()).or_default()
    }

    /// Makes the value that `base` gives a target's key win over the section `profile`, which is
    /// otherwise the stronger. This is for figment's `global` profile.
    pub(super) fn prefer(
        &mut self,
        base: &Section,
        profile: &Section,
        target: &Target,
        slot: Slot,
    ) {
        let value = |section, target: &_| self.sections.get(section)?.get(target)?.get(&slot);
        let (preferred, is_set) = (value(base, target).cloned(), value(profile, target).is_some());
        // Removing the profile's value is not enough if a wider table of the profile, such as `*`,
        // sets the key too. Then the preferred value is copied into the profile.
        let is_covered = target.wider().iter().any(|wider| value(profile, wider).is_some());
        match preferred {
            Some(preferred) if is_covered => {
                self.layer_mut(profile, target).insert(slot, preferred)
            }
            _ if is_set => self.layer_mut(profile, target).remove(&slot),
            _ => None,
        };
    }

    pub(super) fn note_refused(&mut self, target: Option<&Target>, key: &str) {
        self.incomplete.extend(target.filter(|_| Key::sizes_the_pool(key)).cloned());
    }

    /// Whether every `core` and `max` that was written for a member has been read and accepted, so
    /// that the two can be compared.
    pub(super) fn has_sizes(&self, (pool, instance): Member<'_>) -> bool {
        let target = instance.map_or(Target::One(pool), |name| Target::Instance(pool, name.into()));
        !self.has_unread_source
            && !self.incomplete.contains(&target)
            && !target.wider().iter().any(|wider| self.incomplete.contains(wider))
    }

    /// The pools, out of `count`, for which a profile sets something.
    pub(super) fn pools_changed_by(&self, profile: &str, count: usize) -> BTreeSet<usize> {
        let sections = self.in_force(Some(profile));
        let own = sections.filter(|(section, _)| matches!(section.part, Part::Profile(_)));
        let pools = own
            .flat_map(|(_, tables)| tables.keys())
            .flat_map(|target| target.pool().map_or(0..count, |pool| pool..pool + 1));
        pools.collect()
    }

    /// The sections that apply under a profile, from the weakest to the strongest.
    fn in_force(&self, profile: Option<&str>) -> impl Iterator<Item = (&Section, &Tables)> {
        let profile = profile.map(|name| Part::Profile(fold(name)));
        (0..=self.sources).flat_map(move |source| {
            let parts = [Some(Part::Base), profile.clone(), Some(Part::Variables)];
            (parts.into_iter().flatten())
                .filter_map(move |part| self.sections.get_key_value(&Section { source, part }))
        })
    }

    /// The stack of each of `pools`, and of each of their instances that has a table.
    ///
    /// A layer gives figment `key = [number]` for each of its settings. `admerge` joins those lists,
    /// so a key ends with every setting that it has, and `explain` can show those that lost. Each
    /// member has a figment of its own, because a merge copies all the keys that came before it.
    pub(super) fn merge(
        &self,
        pools: Range<usize>,
        profile: Option<&str>,
    ) -> impl Iterator<Item = (Member<'_>, Vec<Setting>)> {
        let layers = self.in_force(profile).flat_map(|(section, tables)| {
            reaching(tables, pools.clone()).map(move |(target, layer)| (section, target, layer))
        });
        let mut figments = Figments::from_iter(pools.clone().map(|p| ((p, None), Figment::new())));
        let mut settings = Vec::new();
        for (rank, (section, target, layer)) in layers.enumerate() {
            let precedence = match *section {
                Section::ATTRIBUTES => Precedence::Declaration,
                _ => Precedence::Source(rank),
            };
            let is_for_every_pool = *target == Target::Every;
            let mut numbers = BTreeMap::new();
            for (&(task, key), (text, origin)) in layer {
                numbers.insert(format!("{key} {task:?}"), [settings.len()]);
                let (text, origin) = (text.clone(), origin.clone());
                settings.push(Setting { task, key, text, origin, precedence, is_for_every_pool });
            }
            for figment in figments_of(target, &mut figments) {
                *figment = mem::take(figment).admerge(Serialized::defaults(&numbers));
            }
        }
        figments.into_iter().map(move |(member, figment)| {
            let keys: BTreeMap<String, Vec<usize>> = figment.extract().expect("lists of numbers");
            (member, keys.into_values().flatten().map(|number| settings[number].clone()).collect())
        })
    }
}

/// The layers of one section that reach `pools` or their instances, the widest first.
fn reaching(tables: &Tables, pools: Range<usize>) -> impl Iterator<Item = (&Target, &Layer)> {
    let first_instance = |pool| Target::Instance(pool, String::new());
    (tables.range(..=Target::Every))
        .chain(tables.range(Target::One(pools.start)..Target::One(pools.end)))
        .chain(tables.range(first_instance(pools.start)..first_instance(pools.end)))
}

type Figments<'a> = BTreeMap<Member<'a>, Figment>;

/// The figments of the members that `target` reaches.
fn figments_of<'a, 'f>(
    target: &'a Target,
    figments: &'f mut Figments<'a>,
) -> impl Iterator<Item = &'f mut Figment> + use<'a, 'f> {
    let reached = match *target {
        Target::Every => figments.range_mut(..),
        Target::One(pool) => figments.range_mut((pool, None)..(pool + 1, None)),
        Target::Instance(pool, ref name) => {
            // An instance starts, at its first table, with a copy of the layers that its pool has
            // so far.
            let instance = (pool, Some(name.as_str()));
            if !figments.contains_key(&instance) {
                figments.insert(instance, figments[&(pool, None)].clone());
            }
            figments.range_mut(instance..=instance)
        }
    };
    reached.map(|(_, figment)| figment)
}
