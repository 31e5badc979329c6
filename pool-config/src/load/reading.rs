//! One pass over the sources.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use super::document::Document;
use super::environment::{Control, Meaning, Variable};
use super::layers::{Layers, Section};
use super::sources::Source;
use super::tree::Entry;
use super::{Declared, Loaded, Snapshot, Sourced, Sources, file, provider, syntax};
use crate::escape::Quoted;
use crate::grammar::unquoted;
use crate::setting::{Precedence, Setting};
use crate::{Invalid, MAX_THREADS, Origin, Problem};

/// All that the sources say, right or wrong, before any pool is resolved.
pub(super) struct Reading<'a> {
    pub(super) sources: &'a Sources,
    /// The load that this one replaces.
    pub(super) previous: Option<&'a Loaded>,
    pub(super) catalog: Catalog,
    pub(super) layers: Layers,
    pub(super) problems: Vec<Problem>,
    pub(super) profile: Option<Sourced<String>>,
    pub(super) cpus: Option<Sourced<usize>>,
    pub(super) files: Vec<PathBuf>,
    pub(super) snapshot: Snapshot,
    pub(super) ignored: Vec<String>,
    /// Counts the sources that hold settings, to rank them.
    taken: usize,
}

impl<'a> Reading<'a> {
    pub(super) fn new(
        sources: &'a Sources,
        declared: &[Declared],
        previous: Option<&'a Loaded>,
    ) -> Self {
        let catalog = Catalog::new(declared);
        let mut reading = Self {
            sources,
            previous,
            problems: catalog.repeated_names().collect(),
            catalog,
            layers: Layers::default(),
            profile: None,
            cpus: None,
            files: Vec::new(),
            snapshot: Snapshot::default(),
            ignored: Vec::new(),
            taken: 0,
        };
        reading.problems.extend(sources.prefix.check().err().map(Problem::new));
        reading.attributes(declared);
        reading.sources();
        reading
    }

    fn attributes(&mut self, declared: &[Declared]) {
        for (index, pool) in declared.iter().enumerate() {
            for (key, text) in &pool.attributes {
                match Setting::new(key, text, pool.origin(), Precedence::Declaration) {
                    Ok(setting) => self.layers.declare(index, setting),
                    Err(problem) => self.problems.push(problem),
                }
            }
        }
    }

    fn sources(&mut self) {
        let list = &self.sources.list;
        // Variables first, because one of them can replace a file that comes before it.
        let variables: Vec<_> = list.iter().map(|(source, _)| self.variables_of(source)).collect();
        let config_named = variables.iter().flatten().any(|variable| variable.is(Control::Config));
        for ((source, call), variables) in list.iter().zip(variables) {
            match source {
                Source::File(path) => self.file(path, None),
                Source::DefaultFile(_) if config_named => {}
                Source::DefaultFile(path) => self.default_file(path),
                Source::Toml(text) => self.text("<toml>", text),
                Source::Environment | Source::Variables(_) => self.environment(variables),
                Source::Set { pool, key, text } => self.document().set(pool, key, text, call),
                Source::Overrides(overrides) => self.tree(Ok(overrides.tree(call))),
                Source::Provider(figment) => self.tree(provider::read(&figment(), call)),
                Source::Profile(name) => self.select_profile(name, call),
                Source::Cpus(cpus) => self.set_cpus(&cpus.to_string(), call),
            }
        }
    }

    fn variables_of(&self, source: &Source) -> Vec<Variable> {
        let pairs: Vec<(OsString, OsString)> = match source {
            Source::Environment => std::env::vars_os().collect(),
            Source::Variables(pairs) => pairs.clone(),
            _ => Vec::new(),
        };
        Variable::among(pairs.into_iter(), &self.sources.prefix, &self.catalog)
    }

    fn environment(&mut self, variables: Vec<Variable>) {
        // The file is the weaker, so it goes before any setting from these variables.
        for control in [Control::Config, Control::Profile, Control::Cpus] {
            let mut spellings = variables.iter().filter(|variable| variable.is(control));
            let Some(first) = spellings.next() else { continue };
            let repeat = format!("this is also set as {}; keep one", first.origin());
            self.problems.extend(spellings.map(|again| Problem::at(&again.origin(), &repeat)));
            let outcome = self.control(control, first);
            self.problems.extend(outcome.err().map(|invalid| invalid.at(&first.origin())));
        }
        let section = Section { source: self.next_rank(), profile: None };
        for variable in variables {
            let origin = variable.origin();
            let problem = match (&variable.meaning, variable.text()) {
                (&Meaning::Setting(target, key), Ok(text)) => {
                    self.layers.add(section, Some(target), (key.name(), text), origin).err()
                }
                (Meaning::Setting(..), Err(invalid)) => Some(invalid.at(&origin)),
                (Meaning::Mistake(invalid), _) => Some(invalid.clone().at(&origin)),
                (Meaning::Control(_), _) => None,
                (Meaning::Stranger, _) => {
                    self.ignored.push(variable.name.clone());
                    None
                }
            };
            self.problems.extend(problem);
        }
    }

    fn control(&mut self, control: Control, variable: &Variable) -> Result<(), Invalid> {
        let origin = variable.origin();
        let text = variable.text().map(unquoted);
        match control {
            Control::Config => {
                self.file(text.map_or(Path::new(&variable.value), Path::new), Some(&origin));
            }
            Control::Profile => self.select_profile(text?, &origin),
            Control::Cpus => self.set_cpus(text?, &origin),
        }
        Ok(())
    }

    fn select_profile(&mut self, name: &str, origin: &Origin) {
        self.profile = Some(Sourced { value: name.to_owned(), origin: origin.clone() });
    }

    fn set_cpus(&mut self, text: &str, origin: &Origin) {
        if let Ok(value @ 1..=MAX_THREADS) = text.replace('_', "").parse() {
            self.cpus = Some(Sourced { value, origin: origin.clone() });
        } else {
            let advice = format!("write a whole number from 1 to {MAX_THREADS}");
            let message = format!("invalid `cpus` value {}: {advice}", Quoted(text));
            self.problems.push(Problem::at(origin, message));
        }
    }

    fn default_file(&mut self, path: &Path) {
        let full = self.sources.directory.join(path);
        let read_before = self.previous.is_some_and(|load| load.snapshot.has_contents(&full));
        // A link to nothing is a broken deployment, and not an absent file.
        match full.symlink_metadata() {
            Err(absent) if absent.kind() == ErrorKind::NotFound && !read_before => {
                self.snapshot.record(&full, &Err(absent));
            }
            _ => self.file(path, None),
        }
    }

    fn file(&mut self, path: &Path, named_by: Option<&Origin>) {
        let full = self.sources.directory.join(path);
        let name = path.to_string_lossy();
        let contents = file::read(&full);
        self.snapshot.record(&full, &contents);
        match contents.map(String::from_utf8) {
            Err(error) => self.unreadable(&name, named_by, &error),
            Ok(Err(error)) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let origin = Origin::line(name, valid.split(|&byte| byte == b'\n').count());
                self.tree(Err(vec![Problem::at(
                    &origin,
                    "not UTF-8 text; save the file as UTF-8",
                )]));
            }
            Ok(Ok(text)) if text.is_empty() && self.previous.is_some() => {
                let reason = "it is empty, as if half saved; to set nothing, leave a comment in it";
                self.unreadable(&name, named_by, &io::Error::other(reason));
            }
            Ok(Ok(text)) => {
                self.files.push(path.to_owned());
                self.text(&name, &text);
            }
        }
    }

    fn unreadable(&mut self, name: &str, named_by: Option<&Origin>, error: &io::Error) {
        let by = named_by.map(|variable| format!(", which {variable} names")).unwrap_or_default();
        let problem =
            Problem::at(&Origin::named(name), format!("cannot use this file{by}: {error}"));
        self.tree(Err(vec![problem]));
    }

    fn text(&mut self, name: &str, text: &str) {
        match file::check_size(text.as_bytes()) {
            Ok(()) => self.tree(syntax::parse(name, text)),
            Err(error) => self.unreadable(name, None, &error),
        }
    }

    fn tree(&mut self, root: Result<Vec<Entry>, Vec<Problem>>) {
        match root {
            Ok(root) => self.document().read(&root),
            Err(problems) => {
                self.layers.source_lost = true;
                self.problems.extend(problems);
            }
        }
    }

    fn document(&mut self) -> Document<'_> {
        let source = self.next_rank();
        let Self { catalog, layers, problems, .. } = self;
        Document { catalog, layers, problems, source }
    }

    fn next_rank(&mut self) -> usize {
        self.taken += 1;
        self.taken
    }
}
