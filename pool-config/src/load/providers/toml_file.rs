//! A TOML file, as a provider whose values keep their lines.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use figment::value::{Dict, Map};
use figment::{Metadata, Profile, Provider};

use super::figment_error;
use super::syntax::{self, Position, Spans};
use crate::load::pipes::Pipes;
use crate::load::{file, metadata};
use crate::{Origin, Problem};

/// A TOML file, as a provider for an application's own `Figment`.
///
/// Unlike figment's `Toml`, it keeps each value's line, so an origin reads `app.toml:12`. The file
/// must exist, no parent directory is searched, and the limits of `pools.toml` apply. It may hold
/// the application's keys beside `pools`.
///
/// ```no_run
/// # use pooltask_config::{TomlFile, figment::Figment};
/// let figment = Figment::from(TomlFile::read("app.toml"));
/// let port: u16 = figment.extract_inner("port")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct TomlFile {
    name: String,
    contents: Result<Arc<(Dict, Spans)>, Vec<Problem>>,
}

impl TomlFile {
    /// Reads the file now. If it cannot be read or is not TOML, the `Figment` has that error.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let bytes = Pipes::default().read(path).unwrap_or_else(|| file::read(path));
        Self::new(&path.to_string_lossy(), bytes, None)
    }

    /// `named_by` is the variable that gave the file's name, if one did.
    pub(in crate::load) fn new(
        name: &str,
        bytes: io::Result<Vec<u8>>,
        named_by: Option<&Origin>,
    ) -> Self {
        let contents = match bytes.map(String::from_utf8) {
            Ok(Ok(text)) => syntax::parse(name, &text).map(Arc::new),
            Ok(Err(error)) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let origin = Origin::line(name, valid.split(|&byte| byte == b'\n').count());
                Err(vec![Problem::at(&origin, "not UTF-8 text; save the file as UTF-8")])
            }
            Err(error) => {
                let by = named_by.map(|variable| format!(", which {variable} names"));
                let message = format!("cannot use this file{}: {error}", by.unwrap_or_default());
                Err(vec![Problem::at(&Origin::named(name), message)])
            }
        };
        Self { name: name.to_owned(), contents }
    }

    /// The file's tables, or why it has none, with the places that a figment's error would lose.
    pub(in crate::load) fn tables(&self) -> Result<&Dict, &[Problem]> {
        self.contents.as_deref().map(|(tables, _)| tables).map_err(Vec::as_slice)
    }

    /// Where the key at a path is written.
    pub(in crate::load) fn locate(&self, path: &[&str]) -> Option<(Origin, Position)> {
        let (_, spans) = self.contents.as_deref().ok()?;
        let position @ (line, _) = spans.position(path)?;
        Some((Origin::line(self.name.as_str(), line), position))
    }
}

impl Provider for TomlFile {
    fn metadata(&self) -> Metadata {
        let file = self.clone();
        let origin = move |path: &[&str]| file.locate(path).map(|(origin, _)| origin);
        metadata::with_origins(Metadata::from(metadata::FILE, self.name.clone()), origin)
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Ok(Profile::Default.collect(self.tables().map_err(figment_error)?.clone()))
    }
}

/// Shows the name and not the contents, which may hold the application's secrets.
impl fmt::Debug for TomlFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TomlFile").field("name", &self.name).finish_non_exhaustive()
    }
}
