//! Reading files, variables and providers into a draft.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::Path;

use figment::value::Dict;
use figment::{Figment, Provider};

use super::external::External;
use super::{Source, Sources};
use crate::escape::Escaped;
use crate::grammar::unquoted;
use crate::load::catalog::Catalog;
use crate::load::document::{self, OtherKeys};
use crate::load::draft::Draft;
use crate::load::environment::{Control, Variable};
use crate::load::loaded::Provided;
use crate::load::pipes::Pipes;
use crate::load::{file, metadata};
use crate::{Invalid, Loaded, Origin, Problem, TomlFile};

/// One pass over the external sources, in their order.
pub(super) struct Reader<'a> {
    directory: &'a Path,
    pipes: &'a Pipes,
    /// The load that this one replaces.
    previous: Option<&'a Loaded>,
    /// The variables of each source that has some, until its turn.
    variables: VecDeque<Vec<Variable>>,
    /// Whether `POOL_CONFIG` replaces the default file.
    config_is_named: bool,
}

impl<'a> Reader<'a> {
    /// Reads the variables at once, because one of them can replace a file that comes before it.
    pub(super) fn new(
        sources: &'a Sources,
        previous: Option<&'a Loaded>,
        catalog: &Catalog,
    ) -> Self {
        let variables = VecDeque::from_iter(sources.list.iter().filter_map(|(source, _)| {
            let pairs = match source {
                Source::External(External::Environment) => std::env::vars_os().collect(),
                Source::External(External::Variables(pairs)) => pairs.clone(),
                _ => return None,
            };
            Some(Variable::among(pairs.into_iter(), &sources.prefix, catalog))
        }));
        let config_is_named =
            variables.iter().flatten().any(|variable| variable.is(Control::Config));
        Self {
            directory: &sources.directory,
            pipes: &sources.pipes,
            previous,
            variables,
            config_is_named,
        }
    }

    pub(super) fn read(&mut self, draft: &mut Draft, source: &External, call: &Origin) {
        match source {
            External::File(path) => self.file(draft, path, None),
            External::DefaultFile(_) if self.config_is_named => {}
            External::DefaultFile(path) => self.default_file(draft, path),
            External::Toml(text) => {
                let bytes = file::within_limit(text.clone().into_bytes());
                document::read_file(draft, &TomlFile::new("<toml>", bytes, None));
            }
            External::Environment | External::Variables(_) => self.environment(draft),
            External::Overrides(overrides) => {
                document::read_figment(draft, &overrides.figment(call), OtherKeys::Refuse, call);
            }
            External::Provider(figment) => self.provider(draft, &figment(), call),
            External::Profile(name) => draft.select_profile(name, call),
        }
    }

    /// Reads an application's provider. figment reads an empty file as no values, which would put
    /// every setting at its default. So on a reload, a provider that has become empty is an error.
    fn provider(&self, draft: &mut Draft, figment: &Figment, call: &Origin) {
        let position = draft.provided.len();
        let provided = if is_empty(figment) { Provided::Nothing } else { Provided::Something };
        draft.provided.push(provided);
        let before = self.previous.and_then(|load| load.provided.get(position));
        if (before, provided) == (Some(&Provided::Something), Provided::Nothing) {
            let name = figment.metadata().next().map(metadata::source).unwrap_or_default();
            let message = format!(
                "{} is empty, as if half saved; to set nothing, leave a comment in its file or \
                 give an empty `pools` table",
                Escaped(&name)
            );
            return draft.report_unread([Problem::at(call, message)]);
        }
        document::read_figment(draft, figment, OtherKeys::Ignore, call);
    }

    fn environment(&mut self, draft: &mut Draft) {
        let variables = self.variables.pop_front().unwrap_or_default();
        // The file that `POOL_CONFIG` names is weaker than the variables, so it is read before
        // them.
        for control in [Control::Config, Control::Profile, Control::Cpus] {
            let mut spellings = variables.iter().filter(|variable| variable.is(control));
            let Some(first) = spellings.next() else { continue };
            let repeat = format!("this is also set as {}; keep one", first.origin());
            draft.problems.extend(spellings.map(|again| Problem::at(&again.origin(), &repeat)));
            let outcome = self.control(draft, control, first);
            draft.problems.extend(outcome.err().map(|invalid| invalid.at(&first.origin())));
        }
        draft.set_variables(&variables);
    }

    fn control(
        &self,
        draft: &mut Draft,
        control: Control,
        variable: &Variable,
    ) -> Result<(), Invalid> {
        let origin = variable.origin();
        let text = variable.text().map(unquoted);
        match control {
            Control::Config => {
                self.file(draft, text.map_or(Path::new(&variable.value), Path::new), Some(&origin));
            }
            Control::Profile => draft.select_profile(text?, &origin),
            Control::Cpus => draft.set_cpus(text?, &origin),
        }
        Ok(())
    }

    fn default_file(&self, draft: &mut Draft, path: &Path) {
        let full = self.directory.join(path);
        let read_before = self.previous.is_some_and(|load| load.snapshot.has_contents(&full));
        // A link to nothing is a broken deployment, and not an absent file.
        match full.symlink_metadata() {
            Err(absent) if absent.kind() == ErrorKind::NotFound && !read_before => {
                draft.snapshot.record(&full, &Err(absent));
            }
            _ => self.file(draft, path, None),
        }
    }

    fn file(&self, draft: &mut Draft, path: &Path, named_by: Option<&Origin>) {
        let full = self.directory.join(path);
        // A reload opens no pipe, so that it never waits for a writer.
        let piped =
            if self.previous.is_some() { self.pipes.kept(&full) } else { self.pipes.read(&full) };
        let mut bytes = if let Some(bytes) = piped {
            draft.snapshot.record_pipe(&full);
            bytes
        } else {
            let bytes = file::read(&full);
            draft.snapshot.record(&full, &bytes);
            bytes
        };
        draft.files.push(path.to_owned());
        if self.previous.is_some() && bytes.as_ref().is_ok_and(Vec::is_empty) {
            let reason = "it is empty, as if half saved; to set nothing, leave a comment in it";
            bytes = Err(io::Error::other(reason));
        }
        document::read_file(draft, &TomlFile::new(&path.to_string_lossy(), bytes, named_by));
    }
}

/// Whether the figment has no values, and its files have no bytes. A file that holds only comments
/// gives no values either, but was cleared on purpose.
fn is_empty(figment: &Figment) -> bool {
    let mut files = figment.metadata().filter_map(|metadata| metadata.source.as_ref()?.file_path());
    figment.data().is_ok_and(|profiles| profiles.values().all(Dict::is_empty))
        && !files.any(|path| path.metadata().is_ok_and(|file| file.len() > 0))
}
