//! The pools' variables, as a provider whose values keep their names.

use std::ffi::OsString;
use std::sync::Arc;

use figment::value::{Dict, Map, Value};
use figment::{Metadata, Profile, Provider};

use super::figment_error;
use crate::load::draft::Draft;
use crate::load::environment::{Meaning, Prefix, Variable};
use crate::load::metadata::{self, VARIABLES};
use crate::{Declared, Origin, Problem};

/// The variables `POOL_<NAME>_<KEY>`, as a provider for an application's own `Figment`.
///
/// It gives each value's text at `pools.NAME.KEY` or `pools.NAME.tasks.TYPE.KEY`, and an origin
/// reads `POOL_IO_MAX`. A mistake in a name or a value is the `Figment`'s error. `POOL_CONFIG`,
/// `POOL_PROFILE` and `POOL_CPUS` set no key, and have no effect here.
#[derive(Clone, Debug)]
pub struct Variables {
    /// Each value and its variable, by its dotted path. No name in a path has a `.` of its own.
    values: Arc<Map<String, (String, Origin)>>,
    problems: Vec<Problem>,
}

impl Variables {
    /// Those of `pairs` that begin with `prefix`. Only the declared names can tell which pool a
    /// variable is for, so applications call `pooltask::variables`, which knows them.
    pub fn new(
        prefix: &str,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
        declared: &[Declared],
    ) -> Self {
        let mut draft = Draft::new(declared, Prefix::new(prefix));
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.into()));
        let variables = Variable::among(pairs, &draft.prefix, &draft.catalog);
        draft.set_variables(&variables);

        let values = variables.iter().filter_map(|variable| {
            let Meaning::Setting(target, key) = &variable.meaning else { return None };
            let pool = target.pool().map_or("*", |pool| draft.catalog.label(pool));
            let text = variable.text().ok()?.to_owned();
            Some((format!("pools.{pool}.{key}"), (text, variable.origin())))
        });
        Self { values: Arc::new(values.collect()), problems: draft.problems }
    }
}

impl Provider for Variables {
    fn metadata(&self) -> Metadata {
        let values = Arc::clone(&self.values);
        metadata::with_origins(Metadata::named(VARIABLES), move |path| {
            values.get(&path.join(".")).map(|(_, origin)| origin.clone())
        })
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        if !self.problems.is_empty() {
            return Err(figment_error(&self.problems));
        }
        let mut root = Dict::from([("pools".to_owned(), Dict::new().into())]);
        self.values.iter().for_each(|(path, (text, _))| insert(&mut root, path, text));
        Ok(Profile::Default.collect(root))
    }
}

/// Puts `text` at a dotted path. Using a figment merge for each value would take quadratic time.
fn insert(table: &mut Dict, path: &str, text: &str) {
    let Some((first, rest)) = path.split_once('.') else {
        table.insert(path.to_owned(), text.into());
        return;
    };
    if let Value::Dict(_, inner) = table.entry(first.to_owned()).or_insert(Dict::new().into()) {
        insert(inner, rest, text);
    }
}
