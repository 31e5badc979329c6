//! The declared pools' names, and which pool a spelling means.

use std::collections::HashMap;
use std::sync::Arc;

use super::Declared;
use crate::directory::{Directory, LookupError, Named};
use crate::escape::Quoted;
use crate::name::{choices, did_you_mean, fold};
use crate::task::TaskTypes;
use crate::{Invalid, Problem, snake_case};

/// How to keep a declaration that nothing refers to, which a linker may leave out.
const UNLINKED: &str = "a pool in an unused dependency needs `use dependency as _;`, and one in a \
    static library needs the linker's `--whole-archive`";

/// The pools that a setting is for. A narrower target compares greater, and wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    /// `*`.
    Every,
    /// The pool at this position among the declarations.
    One(usize),
    /// The instance of that pool that has exactly this name.
    Instance(usize, String),
}

impl Target {
    /// The position of the declaration, unless this is every pool.
    pub(super) fn pool(&self) -> Option<usize> {
        match *self {
            Self::Every => None,
            Self::One(pool) | Self::Instance(pool, _) => Some(pool),
        }
    }

    /// The other targets whose settings reach this one.
    pub(super) fn wider(&self) -> Vec<Self> {
        match *self {
            Self::Every => Vec::new(),
            Self::One(_) => vec![Self::Every],
            Self::Instance(pool, _) => vec![Self::Every, Self::One(pool)],
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Catalog {
    declared: Vec<Declared>,
    pub(super) pools: Directory,
    /// In the order of the pools.
    task_types: Vec<Arc<TaskTypes>>,
    /// The positions of each task type's pool and of the type in it, by the type's folded name.
    homes: HashMap<String, (usize, usize)>,
}

impl Catalog {
    pub(super) fn new(declared: &[Declared]) -> Self {
        let named = declared.iter().map(|pool| Named {
            name: pool.name.to_owned(),
            qualified: pool.qualified_name(),
            place: (pool.file, pool.line),
        });
        let mut homes = HashMap::new();
        for (pool, Declared { task_types, .. }) in declared.iter().enumerate() {
            homes.extend((0..).zip(task_types).map(|(task, it)| (fold(it.name), (pool, task))));
        }
        Self {
            declared: declared.to_vec(),
            pools: Directory::new("pools", &Vec::from_iter(named)),
            task_types: declared.iter().map(|it| TaskTypes::new(&it.task_types).into()).collect(),
            homes,
        }
    }

    pub(super) fn declared(&self) -> &[Declared] {
        &self.declared
    }

    pub(super) fn label(&self, pool: usize) -> &str {
        self.pools.label(pool)
    }

    pub(super) fn task_types(&self, pool: usize) -> &Arc<TaskTypes> {
        &self.task_types[pool]
    }

    pub(super) fn target(&self, name: &str) -> Result<Target, LookupError> {
        if name.trim() == "*" { Ok(Target::Every) } else { self.pools.find(name).map(Target::One) }
    }

    /// Whether a table is for a pool, or for an instance of one, that this program lacks.
    pub(super) fn lacks(&self, table: &str) -> bool {
        match table.split_once('/') {
            Some((pool, _)) => self.pools.find(pool).is_err(),
            None => matches!(self.target(table), Err(LookupError::Unknown)),
        }
    }

    /// Whether the pool that `target` names has no task type of this name.
    pub(super) fn lacks_task(&self, target: &Target, name: &str) -> bool {
        target
            .pool()
            .is_some_and(|pool| self.task_types[pool].names.namesakes(name).next().is_none())
    }

    /// The position of a task type among those of the pool that `target` names.
    pub(super) fn task(&self, target: &Target, name: &str) -> Result<usize, Invalid> {
        let advice = "a task type runs on one pool; write that pool's name in place of `*`";
        let pool = target.pool().ok_or(Invalid(advice.to_owned()))?;
        self.task_types[pool].find(name).map_err(|invalid| match self.home_of(name) {
            Some((home, _)) if self.lacks_task(target, name) => {
                let (name, home) = (Quoted(name), Quoted(self.label(home)));
                Invalid(format!("the task type {name} runs on another pool, {home}"))
            }
            _ => invalid,
        })
    }

    /// The pool that runs the task type of this name, and the type's label there.
    pub(super) fn home_of(&self, task_type: &str) -> Option<(usize, &str)> {
        let &(pool, task) = self.homes.get(&fold(task_type))?;
        Some((pool, self.task_types[pool].names.label(task)))
    }

    /// What to write in place of an unknown pool's name.
    pub(super) fn advice(&self, name: &str) -> String {
        if let Some((pool, task)) = self.home_of(name) {
            let (pool, task) = (Quoted(self.label(pool)), Quoted(task));
            return format!(
                "that task type runs on the pool {pool}, and is {task} among that pool's `tasks`"
            );
        }
        match self.pools.nearest(name) {
            Some(pool) => did_you_mean(self.label(pool)),
            None if self.declared.is_empty() => format!(
                "this program declares none, or its platform lists no declarations; {UNLINKED}"
            ),
            None if suggests_every_pool(name) => "the name for every pool is `\"*\"`".to_owned(),
            None => format!("{}; {UNLINKED}", choices(self.pools.labels())),
        }
    }

    /// A problem for each explicit `name` that one crate uses twice. Its author most likely meant
    /// one shared pool.
    pub(super) fn repeated_names(&self) -> impl Iterator<Item = Problem> {
        let mut seen = HashMap::new();
        self.declared.iter().filter(|pool| pool.explicit_name).filter_map(move |pool| {
            let name = (pool.crate_name(), snake_case(pool.name));
            let first: &Declared = seen.entry(name).or_insert(pool);
            // The same module path in two files means two crates of the same name, such as two
            // versions of one crate.
            let one_crate = first.module_path != pool.module_path || first.file == pool.file;
            (one_crate && !std::ptr::eq(first, pool)).then(|| {
                let message = format!(
                    "pool {} is also declared at {}; to share one pool, declare it once with \
                     `#[derive(Pool)]` and give each task `#[pool(on = ThatPool)]`",
                    Quoted(pool.name),
                    first.origin(),
                );
                Problem::at(&pool.origin(), message)
            })
        })
    }
}

/// Whether a name that no pool has was likely meant for all of them.
pub(super) fn suggests_every_pool(name: &str) -> bool {
    matches!(fold(name).as_str(), "default" | "defaults" | "all" | "*")
}
