//! The declared pools' names, and which pool a spelling means.

use std::collections::{BTreeMap, HashMap};

use super::Declared;
use crate::escape::Quoted;
use crate::name::{Letters, allowed_edits, choices, did_you_mean, fold, nearest_folded};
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
    /// The other targets whose settings reach this one.
    pub(super) fn wider(&self) -> Vec<Self> {
        match *self {
            Self::Every => Vec::new(),
            Self::One(_) => vec![Self::Every],
            Self::Instance(pool, _) => vec![Self::Every, Self::One(pool)],
        }
    }
}

/// Why a name gives no pool.
pub(super) enum LookupError {
    Unknown,
    Ambiguous(Invalid),
}

#[derive(Clone, Debug)]
pub(super) struct Catalog {
    declared: Vec<Declared>,
    /// The distinct names under which the pools are listed.
    labels: Vec<String>,
    /// The pools that answer to each folded spelling: label, bare name and qualified name.
    spellings: BTreeMap<String, Vec<usize>>,
    /// The spellings to suggest, each with its letters and its first pool.
    suggestions: Vec<(String, Letters, usize)>,
    /// The pool that each task type runs on, by the type's folded name.
    task_types: HashMap<String, usize>,
}

impl Catalog {
    pub(super) fn new(declared: &[Declared]) -> Self {
        let mut labels: Vec<_> = declared.iter().map(|pool| pool.name.to_owned()).collect();
        for pool in clashes(&labels).into_iter().flatten() {
            labels[pool] = declared[pool].qualified_name();
        }
        // Declarations inside functions share their module's path.
        for mut clash in clashes(&labels) {
            clash.sort_by_key(|&pool| (declared[pool].file, declared[pool].line));
            for (ordinal, pool) in (1..).zip(clash) {
                labels[pool] += &format!("::{ordinal}");
            }
        }
        let mut spellings = BTreeMap::<_, Vec<_>>::new();
        for (index, (pool, label)) in declared.iter().zip(&labels).enumerate() {
            for spelling in [label, pool.name, &pool.qualified_name()] {
                let pools = spellings.entry(fold(spelling)).or_default();
                if pools.last() != Some(&index) {
                    pools.push(index);
                }
            }
        }
        // A long module path would make any two pools in the module look alike.
        let suggestions = (spellings.iter())
            .filter(|(spelling, pools)| pools.len() > 1 || spelling.len() <= labels[pools[0]].len())
            .map(|(spelling, pools)| (spelling.clone(), Letters::of(spelling), pools[0]))
            .collect();
        let task_types = (declared.iter().enumerate())
            .flat_map(|(index, pool)| pool.task_types.iter().map(move |task| (fold(task), index)))
            .collect();
        Self { declared: declared.to_vec(), labels, spellings, suggestions, task_types }
    }

    pub(super) fn declared(&self) -> &[Declared] {
        &self.declared
    }

    pub(super) fn label(&self, pool: usize) -> &str {
        &self.labels[pool]
    }

    pub(super) fn target(&self, name: &str) -> Result<Target, LookupError> {
        if name.trim() == "*" { Ok(Target::Every) } else { self.find(name).map(Target::One) }
    }

    /// Whether a table is for a pool, or for an instance of one, that this program lacks.
    pub(super) fn lacks(&self, table: &str) -> bool {
        match table.split_once('/') {
            Some((pool, _)) => self.find(pool).is_err(),
            None => matches!(self.target(table), Err(LookupError::Unknown)),
        }
    }

    pub(super) fn find(&self, name: &str) -> Result<usize, LookupError> {
        let pools = self.spellings.get(&fold(name)).ok_or(LookupError::Unknown)?;
        if let [pool] = pools[..] {
            return Ok(pool);
        }
        // `ab_c` and `a_bc` fold alike, and are told apart by where their words end.
        let exact = capitalized(name);
        pools.iter().copied().find(|&pool| capitalized(self.label(pool)) == exact).ok_or_else(
            || {
                let labels = choices(self.namesakes(name));
                LookupError::Ambiguous(Invalid(format!(
                    "{} names several pools; {labels}",
                    Quoted(name)
                )))
            },
        )
    }

    /// The labels of all pools that answer to a name.
    pub(super) fn namesakes(&self, name: &str) -> impl Iterator<Item = &str> {
        self.spellings.get(&fold(name)).into_iter().flatten().map(|&pool| self.label(pool))
    }

    /// The pool that an unknown name most likely misspells.
    pub(super) fn nearest(&self, name: &str) -> Option<usize> {
        let name = fold(name);
        let (letters, allowed) = (Letters::of(&name), allowed_edits(&name));
        let alike =
            self.suggestions.iter().filter(|(_, own, _)| own.may_be_within(letters, allowed));
        nearest_folded(&name, alike.map(|(spelling, _, pool)| (spelling, *pool)))
    }

    /// The pool that runs the task type of this name.
    pub(super) fn running(&self, task_type: &str) -> Option<usize> {
        self.task_types.get(&fold(task_type)).copied()
    }

    /// What to write in place of an unknown name.
    pub(super) fn advice(&self, name: &str) -> String {
        if let Some(pool) = self.running(name) {
            return format!("that task type runs on the pool {}", Quoted(self.label(pool)));
        }
        match self.nearest(name) {
            Some(pool) => did_you_mean(self.label(pool)),
            None if self.labels.is_empty() => format!(
                "this program declares none, or its platform lists no declarations; {UNLINKED}"
            ),
            None if suggests_every_pool(name) => "the name for every pool is `\"*\"`".to_owned(),
            None => format!("{}; {UNLINKED}", choices(self.labels.iter().map(String::as_str))),
        }
    }

    /// Explicit names that come twice in one crate, whose author meant one shared pool.
    pub(super) fn repeated_names(&self) -> impl Iterator<Item = Problem> {
        let mut seen = HashMap::new();
        self.declared.iter().filter(|pool| pool.explicit_name).filter_map(move |pool| {
            let name = (pool.crate_name(), snake_case(pool.name));
            let first: &Declared = seen.entry(name).or_insert(pool);
            // One module in two files is two crates with one name, such as two versions of it.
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

/// A label as a variable's name has it: in capitals, with `__` for `::`. No spelling keeps less of
/// a label, so labels must differ in this one.
pub(super) fn capitalized(label: &str) -> String {
    let segments: Vec<_> = label.replace("__", "::").split("::").map(snake_case).collect();
    segments.join("__").to_uppercase()
}

/// The groups of pools that share a label.
fn clashes(labels: &[String]) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (pool, label) in labels.iter().enumerate() {
        groups.entry(capitalized(label)).or_default().push(pool);
    }
    groups.into_values().filter(|pools| pools.len() > 1).collect()
}
