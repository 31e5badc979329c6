//! What an instance takes from the `reconfigure` calls on its declared pool.

use super::{Changes, Settings, in_order};
use crate::ConfigError;
use crate::setting::{Precedence, Setting};

impl Settings {
    /// These settings of an instance, with the overrides that [`reconfigured`](Self::reconfigured)
    /// has put on its `declared` pool. They replace any that the instance inherited before. They
    /// outrank every source, but not the instance's own overrides.
    ///
    /// # Errors
    ///
    /// If the result is invalid, changes a fixed key or cannot apply live.
    pub fn inheriting(self, declared: &Self) -> Result<(Self, Changes), ConfigError> {
        let inherit = |setting: &Setting| match setting.precedence {
            Precedence::Override(call) => {
                Some(Setting { precedence: Precedence::Inherited(call), ..setting.clone() })
            }
            _ => None,
        };
        let inherited = Vec::from_iter(declared.stack.iter().filter_map(inherit));
        if inherited.is_empty() && !self.stack.iter().any(Setting::is_inherited) {
            return Ok((self, Changes::default()));
        }
        let own = self.stack.iter().filter(|setting| !setting.is_inherited());
        self.change_to(in_order(own.chain(&inherited)), self.cpus)
    }
}
