//! The pools' variables, as a provider whose values keep their names.

use std::ffi::OsString;
use std::sync::Arc;

use figment::value::{Dict, Map, Value};
use figment::{Metadata, Profile, Provider};

use super::figment_error;
use crate::load::catalog::Target;
use crate::load::draft::Draft;
use crate::load::environment::{Meaning, Prefix, Variable};
use crate::load::metadata::{self, VARIABLES};
use crate::{Declared, Origin, Problem};

/// The variables `POOL_<NAME>_<KEY>`, as a provider for an application's own `Figment`.
///
/// It gives each value's text at `pools.NAME.KEY`, and an origin reads `POOL_IO_MAX`. A mistake in
/// a name or a value is the `Figment`'s error. `POOL_CONFIG`, `POOL_PROFILE` and `POOL_CPUS` set no
/// key, and have no effect here.
#[derive(Clone, Debug)]
pub struct Variables {
    pools: Arc<Map<String, Keys>>,
    problems: Vec<Problem>,
}

/// One pool's values, each with its variable, by key.
type Keys = Map<&'static str, (String, Origin)>;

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

        let mut pools = Map::<_, Keys>::new();
        for variable in &variables {
            if let (Meaning::Setting(target, key), Ok(text)) = (&variable.meaning, variable.text())
            {
                let pool = match *target {
                    Target::Every => "*",
                    Target::One(pool) | Target::Instance(pool, _) => draft.catalog.label(pool),
                };
                let keys = pools.entry(pool.to_owned()).or_default();
                keys.insert(key.name(), (text.to_owned(), variable.origin()));
            }
        }
        Self { pools: pools.into(), problems: draft.problems }
    }
}

impl Provider for Variables {
    fn metadata(&self) -> Metadata {
        let pools = Arc::clone(&self.pools);
        metadata::with_origins(Metadata::named(VARIABLES), move |path| {
            let [.., pool, key] = path else { return None };
            pools.get(*pool)?.get(key).map(|(_, origin)| origin.clone())
        })
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        if !self.problems.is_empty() {
            return Err(figment_error(&self.problems));
        }
        let pools = self.pools.iter().map(|(pool, keys)| {
            (pool, Map::from_iter(keys.iter().map(|(key, (text, _))| (key, text.as_str()))))
        });
        let pools = Value::from(Map::from_iter(pools));
        Ok(Profile::Default.collect(Dict::from([("pools".to_owned(), pools)])))
    }
}
