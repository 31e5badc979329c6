//! The values in force for one pool.

use std::time::Duration;

use crate::count::{Count, Cpus};
use crate::escape::Quoted;
use crate::grammar::{self, Syntax, unquoted};
use crate::setting::{Setting, winner};
use crate::{ConfigError, Grow, Invalid, Key, MAX_THREADS, Origin, Problem, keys};

macro_rules! define_spec {
    ($(#[doc = $doc:literal] $key:ident $name:ident {
        syntax: $syntax:ty,
        reaches: $reach:ident,
        values: $values:literal,
        default: $words:literal => $default:expr,
        $(#[$note:meta])* get: $type:ty,
        $($rest:tt)*
    })*) => {
        /// The values in force for one pool, and where each came from.
        ///
        /// A `Spec` is always valid: `core <= max`, and `max` is from 1 to 32,768. Two are equal
        /// when their values are, whatever the origins.
        #[derive(Clone, Debug)]
        pub struct Spec {
            $($name: <$syntax as Syntax>::Value,)*
            core_capped_from: Option<usize>,
            origins: [Origin; Key::ALL.len()],
        }

        impl Spec {
            $(
                #[doc = $doc]
                $(#[$note])*
                #[must_use]
                pub fn $name(&self) -> $type {
                    self.$name.lend()
                }
            )*

            pub(crate) fn text(&self, key: Key) -> String {
                match key {
                    $(Key::$key => <$syntax>::text(&self.$name),)*
                }
            }

            /// Each key's own value, before `max` caps `core`.
            fn uncapped(pool: &mut Resolver<'_>) -> Self {
                $(let $name = pool.value::<$syntax>(Key::$key, $default);)*
                Self { $($name,)* core_capped_from: None, origins: [$(pool.origin(Key::$key)),*] }
            }
        }
    };
}

keys!(define_spec);

/// How an accessor returns its field: a copy if it is `Copy`, and else a borrow.
trait Lend<'a, T> {
    fn lend(&'a self) -> T;
}

impl<T: Copy> Lend<'_, T> for T {
    fn lend(&self) -> T {
        *self
    }
}

impl<'a> Lend<'a, &'a str> for String {
    fn lend(&'a self) -> &'a str {
        self
    }
}

impl<'a> Lend<'a, Option<&'a [usize]>> for Option<Vec<usize>> {
    fn lend(&'a self) -> Option<&'a [usize]> {
        self.as_deref()
    }
}

impl Spec {
    /// If `max` has capped `core`, the value that `core` would otherwise have.
    #[must_use]
    pub fn core_capped_from(&self) -> Option<usize> {
        self.core_capped_from
    }

    /// A key's value as text that parses back to it, or `None` if there is no such key.
    #[must_use]
    pub fn get(&self, key: &str) -> Option<String> {
        Key::find(key).map(|key| self.text(key))
    }

    /// Where a key's value came from, or `None` if there is no such key.
    #[must_use]
    pub fn origin(&self, key: &str) -> Option<&Origin> {
        Key::find(key).map(|key| self.origin_of(key))
    }

    pub(crate) fn origin_of(&self, key: Key) -> &Origin {
        &self.origins[key as usize]
    }

    /// Takes the strongest setting of each key, or else its default.
    pub(crate) fn resolve(
        name: &str,
        stack: &[Setting],
        cpus: &Cpus,
        max_fixed_at: Option<&Origin>,
    ) -> Result<Self, ConfigError> {
        let mut pool = Resolver::new(name, stack, cpus);
        let mut spec = Self::uncapped(&mut pool);
        pool.problems.extend(pool.core_above_max(max_fixed_at));
        ConfigError::unless_empty(pool.problems)?;

        spec.core_capped_from = (spec.core > spec.max).then_some(spec.core);
        spec.core = spec.core.min(spec.max);
        Ok(spec)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        Key::ALL.iter().copied().all(|key| self.text(key) == other.text(key))
    }
}

impl Eq for Spec {}

/// One pool or task type whose values are being resolved. A default in `keys!` is a function of this.
pub(crate) struct Resolver<'a> {
    name: &'a str,
    pub(crate) stack: &'a [Setting],
    cpus: &'a Cpus,
    pub(crate) problems: Vec<Problem>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(name: &'a str, stack: &'a [Setting], cpus: &'a Cpus) -> Self {
        Self { name, stack, cpus, problems: Vec::new() }
    }

    /// The value of a key's strongest setting, unless there is none or it is refused.
    pub(crate) fn given<S: Syntax>(&mut self, key: Key) -> Option<S::Value> {
        let Setting { text, origin, .. } = winner(self.stack, key)?;
        let value = key.value::<S>(text, Some(self.cpus));
        value.map_err(|invalid| self.problems.push(invalid.at(origin))).ok()
    }

    /// A refused value gives way to the default, so that the later keys are checked too.
    fn value<S: Syntax>(&mut self, key: Key, default: impl FnOnce(&Self) -> S::Value) -> S::Value {
        self.given::<S>(key).unwrap_or_else(|| default(self))
    }

    /// Whether `grow` is `auto`. The default of `core` depends on that, and is resolved before
    /// `grow` is.
    fn sizes_itself(&self) -> bool {
        let grow = winner(self.stack, Key::Grow);
        grow.is_some_and(|grow| Key::Grow.value::<Grow>(&grow.text, None) == Ok(Grow::Auto))
    }

    fn origin(&self, key: Key) -> Origin {
        winner(self.stack, key).map(|setting| setting.origin.clone()).unwrap_or_default()
    }

    fn cpus(&self) -> usize {
        self.cpus.get().min(MAX_THREADS)
    }

    fn declares(&self, key: Key) -> bool {
        self.stack.iter().any(|s| s.key == key && s.is_declared())
    }

    /// The problem, if `core` is above `max`. A `max` from a stronger layer is no mistake: it caps
    /// `core`. Nor is a fixed `max`, if `core` comes from `"*"`: with `core = 4` there, a pool that
    /// fixes `max = 1` gets `core = 1`.
    fn core_above_max(&self, max_fixed_at: Option<&Origin>) -> Option<Problem> {
        let (core, max) = winner(self.stack, Key::Core).zip(winner(self.stack, Key::Max))?;
        let (above, below) = contradiction(&core.text, &max.text)?;
        let advice = match max_fixed_at {
            _ if max.precedence > core.precedence => return None,
            Some(_) if core.is_for_every_pool => return None,
            Some(origin) => format!("which is fixed at {origin}; lower `core`"),
            None => format!("from {}; raise `max` or lower `core`", max.origin),
        };
        let name = Quoted(self.name);
        let message = format!("pool {name} has `core` = {above}, above `max` = {below} {advice}");
        Some(Problem::at(&core.origin, message))
    }
}

/// The two counts, if `core` is above `max` on every machine.
fn contradiction(core: &str, max: &str) -> Option<(usize, usize)> {
    let constant = |text| {
        let count = Count::parse(unquoted(text), 0..=MAX_THREADS, None).ok()?;
        (!count.uses_cpus).then_some(count.number)
    };
    constant(core).zip(constant(max)).filter(|(core, max)| core > max)
}

/// Checks a `core` and a `max` that are written side by side, without knowing `cpus`.
///
/// # Errors
///
/// If either is invalid, or `core` is above `max` on every machine.
pub fn check_core_and_max(core: &str, max: &str) -> Result<(), Invalid> {
    Key::Core.check(core)?;
    Key::Max.check(max)?;
    let Some((core, max)) = contradiction(core, max) else { return Ok(()) };
    Err(Invalid(format!("`core` = {core} is above `max` = {max}; raise `max` or lower `core`")))
}
