//! What the derives declare, and the list of every declaration in the program.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};
use std::{io, ptr};

use pooltask_config::{ConfigError, Declared, Key, Sources, TaskType};

use crate::owner::Parent;
use crate::pool::{Cause, Hooks, PoolRef};

/// Every pool declared in the program and its dependencies, sorted by name, then by module path.
///
/// This reads no configuration and starts no thread. A dependency that the program never names is
/// not linked, so its pools are missing: write `use dependency as _;` to include them.
///
/// ```
/// /// Talks to disks and networks.
/// #[derive(pooltask::Pool)]
/// #[pool(core = "2 * cpus")]
/// struct Io;
///
/// let io = pooltask::declarations().iter().find(|pool| pool.name() == "io").unwrap();
/// assert_eq!(io.doc(), "Talks to disks and networks.");
/// assert_eq!(io.settings(), [("core", "2 * cpus")]);
/// ```
#[must_use]
pub fn declarations() -> &'static [&'static Declaration] {
    static ALL: LazyLock<Vec<&Declaration>> = LazyLock::new(list);
    &ALL
}

/// Gathers the registrations, and tells each declaration its index and its task types.
fn list() -> Vec<&'static Declaration> {
    let mut pools = HashMap::new();
    for &Registration { pool, task_type } in inventory::iter::<Registration> {
        let (_, task_types) = pools.entry(ptr::from_ref(pool)).or_insert((pool, Vec::new()));
        task_types.extend(task_type);
    }
    let mut pools = Vec::from_iter(pools.into_values());
    pools.sort_by_key(|(pool, _)| (pool.name(), pool.module_path(), pool.file(), pool.line()));

    let mut all = Vec::with_capacity(pools.len());
    for (index, (pool, mut task_types)) in pools.into_iter().enumerate() {
        task_types.sort_by_key(|task| (task.name, task.module_path, task.file, task.line));
        let task_names = task_types.iter().map(|task| task.name).collect();
        pool.linked.get_or_init(|| Linked { index, task_types, task_names });
        all.push(pool);
    }
    all
}

/// A pool as the source code declares it, before any configuration is applied.
///
/// [`declarations`] lists them all. Each is a pool of its own, even if another has the same name.
#[derive(Debug)]
pub struct Declaration {
    source: Source,
    linked: OnceLock<Linked>,
    /// Where a standalone declaration's tasks go while no pools are in use. It is made on first
    /// use.
    standalone: OnceLock<Box<Result<PoolRef, ConfigError>>>,
    /// The set that instances join while no pools are in use, so that their names are distinct too.
    pub(super) lone_instances: OnceLock<Box<Parent>>,
}

impl Declaration {
    /// The attribute's `name`, or else the type's, in snake case.
    #[must_use]
    pub fn name(&self) -> &'static str {
        self.source.name
    }

    /// The type's doc comment, which is empty if it has none.
    #[must_use]
    pub fn doc(&self) -> &'static str {
        self.source.doc.trim()
    }

    /// The module that declares the pool, beginning with its crate: `shop::images`.
    #[must_use]
    pub fn module_path(&self) -> &'static str {
        self.source.module_path
    }

    /// The file that declares the pool.
    #[must_use]
    pub fn file(&self) -> &'static str {
        self.source.file
    }

    /// The line of the first `#[pool]` attribute, or of the type's name if there is none.
    #[must_use]
    pub fn line(&self) -> u32 {
        self.source.line
    }

    /// The attribute's settings in the order written: each key in snake case, and its value's text.
    #[must_use]
    pub fn settings(&self) -> &'static [(&'static str, &'static str)] {
        self.source.settings
    }

    /// The keys that the attribute fixes, in snake case and in the order written.
    #[must_use]
    pub fn fixed(&self) -> &'static [&'static str] {
        self.source.fixed
    }

    /// Whether the attribute says `standalone = true`, so that the pool works where no
    /// [`Pools`](crate::Pools) are in use.
    #[must_use]
    pub fn is_standalone(&self) -> bool {
        self.source.is_standalone
    }

    /// The sorted names of the task types that run on the pool, without paths or type parameters.
    #[must_use]
    pub fn task_types(&self) -> &[&'static str] {
        self.linked().map_or(&[], |linked| &linked.task_names)
    }

    /// The declaration as the loader takes it.
    pub(super) fn describe(&self) -> Declared {
        Declared {
            name: self.name(),
            explicit_name: self.source.has_explicit_name,
            module_path: self.module_path(),
            file: self.file(),
            line: self.line(),
            doc: self.doc(),
            task_types: self.linked().map(|linked| linked.task_types.clone()).unwrap_or_default(),
            attributes: self.settings().to_vec(),
            fixed: self.fixed().to_vec(),
        }
    }

    /// The pool to use while no `Pools` is in use, if the declaration is standalone. Nothing ever
    /// shuts that pool down, so `core_timeout` is forced on, and all its threads exit when idle.
    #[cold]
    pub(super) fn pool_without_pools(&self) -> Result<&PoolRef, Cause> {
        if !self.is_standalone() {
            return Err(Cause::NoPools);
        }
        let make = || {
            let (mut declared, key) = (self.describe(), Key::CoreTimeout.name());
            declared.attributes.retain(|(other, _)| *other != key);
            declared.attributes.push((key, "true"));
            let loaded = Sources::new().load(&[declared]);
            let pool = loaded.map(|it| PoolRef::new(it.pools()[0].clone(), Hooks::new(), None));
            Box::new(pool.inspect(PoolRef::converge))
        };
        // The load fails only if a count such as `1000 * cpus` is out of range on this machine.
        let pool = Result::as_ref(self.standalone.get_or_init(make));
        pool.map_err(|error| Cause::SpawnFailed(io::Error::other(error.clone())))
    }

    /// Like [`index`](Self::index), but panics if the pool is not registered.
    #[inline]
    pub(super) fn position(&self) -> usize {
        let Some(index) = self.index() else {
            panic!(
                "pool `{}` is not registered: this platform runs no constructors before `main`, or \
                 its library was loaded too late; use `ThreadPool` there",
                self.name()
            );
        };
        index
    }

    /// The position in [`declarations`], in constant time.
    ///
    /// `None` on a platform that runs no constructors before `main`, where that list is empty.
    #[inline]
    pub(crate) fn index(&self) -> Option<usize> {
        self.linked().map(|linked| linked.index)
    }

    #[inline]
    fn linked(&self) -> Option<&Linked> {
        self.linked.get().or_else(|| {
            let _ = declarations();
            self.linked.get()
        })
    }
}

/// What is known of a pool only once the whole program is linked.
#[derive(Debug)]
struct Linked {
    index: usize,
    task_types: Vec<&'static TaskType>,
    task_names: Vec<&'static str>,
}

/// What a derive reads from the source code. The fields are [`Declaration`]'s accessors.
#[doc(hidden)]
#[derive(Debug)]
pub struct Source {
    pub name: &'static str,
    pub has_explicit_name: bool,
    pub is_standalone: bool,
    pub doc: &'static str,
    pub module_path: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub settings: &'static [(&'static str, &'static str)],
    pub fixed: &'static [&'static str],
}

impl Source {
    /// The value of the pool's static.
    #[must_use]
    pub const fn declare(self) -> Declaration {
        Declaration {
            source: self,
            linked: OnceLock::new(),
            standalone: OnceLock::new(),
            lone_instances: OnceLock::new(),
        }
    }
}

/// What each derive submits: the type's pool, and the type itself if it is a task.
#[doc(hidden)]
#[derive(Debug)]
pub struct Registration {
    pub pool: &'static Declaration,
    pub task_type: Option<&'static TaskType>,
}

inventory::collect!(Registration);

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::declarations;
    use crate::Pool;

    #[derive(Pool)]
    #[pool(crate = crate, name = "given")]
    struct Named;

    #[derive(Pool)]
    #[pool(crate = crate)]
    struct Unnamed;

    #[test]
    fn an_index_is_the_position_in_the_list() {
        for pool in [Named::DECLARATION, Unnamed::DECLARATION] {
            let index = pool.index().expect("the pool is listed");
            assert!(ptr::eq(declarations()[index], pool));
        }
        assert_ne!(Named::DECLARATION.index(), Unnamed::DECLARATION.index());
    }

    #[test]
    fn a_name_is_explicit_only_if_the_attribute_gives_it() {
        assert!(Named::DECLARATION.describe().explicit_name);
        assert!(!Unnamed::DECLARATION.describe().explicit_name);
    }
}
