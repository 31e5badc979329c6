//! One layer of one pool's settings, and the merge of its layers.

use std::sync::Arc;

use super::catalog::Target;
use crate::setting::{Precedence, Setting, set_twice};
use crate::{Key, Origin, Problem};

/// What an attribute, a table, the variables or a call in code says about one pool, or about all.
#[derive(Clone, Default)]
pub(super) struct Layer(Arc<Vec<Entry>>);

type Entry = (Key, String, Origin);

impl Layer {
    pub(super) fn insert(
        &mut self,
        key: Key,
        text: String,
        origin: &Origin,
    ) -> Result<(), Problem> {
        if let Some(first) = self.origin(key.name()) {
            return Err(set_twice(key, first, origin));
        }
        Arc::make_mut(&mut self.0).push((key, text, origin.clone()));
        Ok(())
    }

    fn origin(&self, name: &str) -> Option<&Origin> {
        self.0.iter().find(|(key, ..)| key.name() == name).map(|(.., origin)| origin)
    }
}

/// A pool's declaration is the first layer that is merged, even when it sets nothing.
fn setting_at(position: usize, target: Target, (key, text, origin): Entry) -> Setting {
    let precedence =
        if position == 0 { Precedence::Declaration } else { Precedence::Source(position) };
    Setting { key, text, origin, precedence, is_for_every_pool: target == Target::Every }
}

/// Every setting in the layers, each key's from the weakest to the strongest.
///
/// Each pool has a figment of its own, because a merge copies all that was merged before it.
#[cfg(feature = "load")]
pub(super) fn merge(layers: &[(Target, &Layer)]) -> Vec<Setting> {
    use figment::Figment;
    use figment::value::Value;

    let figment = layers.iter().map(|&(_, layer)| layer).fold(Figment::new(), Figment::admerge);
    let merged = figment.find_value("").expect("a layer always has its data");
    let setting = |key: Key, value: &Value| {
        let metadata = figment.get_metadata(value.tag())?;
        let position = figment.metadata().position(|merged| std::ptr::eq(merged, metadata))?;
        let (origin, _) = super::metadata::locate(metadata, &[key.name()]);
        let text = value.as_str()?.to_owned();
        Some(setting_at(position, layers[position].0, (key, text, origin)))
    };
    let history = |key: Key| merged.find_ref(key.name()).and_then(Value::as_array);
    let values = Key::ALL
        .iter()
        .flat_map(|&key| history(key).unwrap_or_default().iter().map(move |value| (key, value)));
    values.map(|(key, value)| setting(key, value).expect("a layer gives tagged text")).collect()
}

/// Every setting in the layers, from the weakest to the strongest.
#[cfg(not(feature = "load"))]
pub(super) fn merge(layers: &[(Target, &Layer)]) -> Vec<Setting> {
    let settings = layers.iter().enumerate().flat_map(|(position, &(target, layer))| {
        layer.0.iter().map(move |entry| setting_at(position, target, entry.clone()))
    });
    settings.collect()
}

#[cfg(feature = "load")]
impl figment::Provider for Layer {
    fn metadata(&self) -> figment::Metadata {
        use super::metadata::{LAYER, with_origins};

        let layer = self.clone();
        with_origins(LAYER, move |path| layer.origin(path.first()?).cloned())
    }

    /// Each value is a list of one. `admerge` joins lists, so a key keeps what it overrode.
    fn data(&self) -> figment::Result<figment::value::Map<figment::Profile, figment::value::Dict>> {
        let values =
            self.0.iter().map(|(key, text, _)| (key.name().to_owned(), vec![&**text].into()));
        Ok(figment::Profile::Default.collect(values.collect()))
    }
}
