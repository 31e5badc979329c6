//! The names of some declarations, and which of them a spelling means.

#![cfg_attr(
    not(feature = "declare"),
    expect(dead_code, reason = "without declarations, every list of names is empty")
)]

use std::collections::{BTreeMap, HashMap};

use crate::escape::Quoted;
use crate::name::{Letters, allowed_edits, choices, fold, nearest_folded};
use crate::{Invalid, snake_case};

/// A pool or a task type, with what tells it from its namesakes.
pub(crate) struct Named {
    pub(crate) name: String,
    /// The name after its module's path.
    pub(crate) qualified: String,
    /// The declaring file and line.
    pub(crate) place: (&'static str, u32),
}

/// Why a name gives no declaration.
pub(crate) enum LookupError {
    Unknown,
    Ambiguous(Invalid),
}

/// The names of the declared pools, or of one pool's task types. Each is known by its position.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    /// What these are the names of, for messages: `pools`.
    plural: &'static str,
    /// The distinct names under which the declarations are listed.
    labels: Vec<String>,
    /// The declarations that answer to each folded spelling: label, bare name and qualified name.
    spellings: BTreeMap<String, Vec<usize>>,
    /// The spellings to suggest, each with its letters and its first declaration.
    suggestions: Vec<(String, Letters, usize)>,
}

impl Directory {
    pub(crate) fn new(plural: &'static str, declared: &[Named]) -> Self {
        let mut labels = Vec::from_iter(declared.iter().map(|named| named.name.clone()));
        for position in clashes(&labels).into_iter().flatten() {
            labels[position].clone_from(&declared[position].qualified);
        }
        // Declarations inside functions share their module's path.
        for mut clash in clashes(&labels) {
            clash.sort_by_key(|&position| declared[position].place);
            for (ordinal, position) in (1..).zip(clash) {
                labels[position] += &format!("::{ordinal}");
            }
        }
        let mut spellings = BTreeMap::<_, Vec<_>>::new();
        for (position, (named, label)) in declared.iter().zip(&labels).enumerate() {
            for spelling in [label, &named.name, &named.qualified] {
                let found = spellings.entry(fold(spelling)).or_default();
                if found.last() != Some(&position) {
                    found.push(position);
                }
            }
        }
        // Qualified names are left out of the suggestions unless they are needed, as a long module
        // path would make any two names in the module look alike.
        let suggestions = (spellings.iter())
            .filter(|(spelling, found)| found.len() > 1 || spelling.len() <= labels[found[0]].len())
            .map(|(spelling, found)| (spelling.clone(), Letters::of(spelling), found[0]))
            .collect();
        Self { plural, labels, spellings, suggestions }
    }

    pub(crate) fn label(&self, position: usize) -> &str {
        &self.labels[position]
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> + Clone {
        self.labels.iter().map(String::as_str)
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize, LookupError> {
        let found = self.spellings.get(&fold(name)).ok_or(LookupError::Unknown)?;
        if let [only] = found[..] {
            return Ok(only);
        }
        // `ab_c` and `a_bc` fold alike, and are told apart by where their words end.
        let exact = capitalized(name);
        let is_exact = |&position: &usize| capitalized(self.label(position)) == exact;
        found.iter().copied().find(is_exact).ok_or_else(|| {
            let (plural, labels) = (self.plural, choices(self.namesakes(name)));
            let message = format!("{} names several {plural}; {labels}", Quoted(name));
            LookupError::Ambiguous(Invalid(message))
        })
    }

    /// The labels of all that answer to a name.
    pub(crate) fn namesakes(&self, name: &str) -> impl Iterator<Item = &str> {
        self.spellings.get(&fold(name)).into_iter().flatten().map(|&position| self.label(position))
    }

    /// The declaration that an unknown name most likely misspells.
    pub(crate) fn nearest(&self, name: &str) -> Option<usize> {
        let name = fold(name);
        let (letters, allowed) = (Letters::of(&name), allowed_edits(&name));
        let alike =
            self.suggestions.iter().filter(|(_, own, _)| own.may_be_within(letters, allowed));
        nearest_folded(&name, alike.map(|(spelling, _, position)| (spelling, *position)))
    }
}

/// A label as it appears in a variable's name: in capitals, with `__` for `::`. Every pool needs
/// variables of its own, so labels must differ in this form.
pub(crate) fn capitalized(label: &str) -> String {
    let segments: Vec<_> = label.replace("__", "::").split("::").map(snake_case).collect();
    segments.join("__").to_uppercase()
}

/// The groups of positions that share a label.
fn clashes(labels: &[String]) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (position, label) in labels.iter().enumerate() {
        groups.entry(capitalized(label)).or_default().push(position);
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}
