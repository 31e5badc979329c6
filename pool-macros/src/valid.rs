//! What the entries mean together: which pool the type has, and that pool's name and settings.

use pooltask_config::{Key, check_core_and_max, check_pool_name, snake_case};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Ident, Path, Result};

use crate::ast::{Derive, Input};
use crate::attr::Entry;
use crate::errors::Errors;
use crate::keyword::{FunctionKey, Keyword};
use crate::{task_type, value};

/// What to generate. Whatever was wrong has been left out.
pub(crate) struct Plan {
    /// The value of `crate`.
    pub(crate) library: Option<Path>,
    pub(crate) target: Target,
}

/// The pool that the type stands for.
pub(crate) enum Target {
    Own(OwnPool),
    /// Another type's pool, and this type's own limits in it.
    On(Path, Vec<(Key, String)>),
}

pub(crate) struct OwnPool {
    pub(crate) name: String,
    pub(crate) has_explicit_name: bool,
    pub(crate) is_standalone: bool,
    pub(crate) settings: Vec<(Key, String)>,
    pub(crate) fixed: Vec<Key>,
}

pub(crate) fn plan(input: &Input, errors: &mut Errors) -> Plan {
    let keyed = Keyed::new(&input.entries, errors);
    if input.derive != Derive::Function {
        refuse_function_keys(&keyed, errors);
    }
    let library = keyed.get(Keyword::Crate).and_then(|entry| errors.check(value::library(entry)));
    let shared = keyed.get(Keyword::On).and_then(|on| errors.check(shared_pool(input, on)));
    let target = match shared {
        Some(pool) => {
            refuse_settings(&keyed, &pool, errors);
            Target::On(pool, task_type::limits(&keyed.0, errors))
        }
        None => Target::Own(own_pool(input, &keyed, errors)),
    };
    Plan { library, target }
}

/// The entries whose keys are known, each key once, in the order written.
struct Keyed<'a>(Vec<(Keyword, &'a Entry)>);

impl<'a> Keyed<'a> {
    fn new(entries: &'a [Entry], errors: &mut Errors) -> Self {
        let mut keyed = Self(Vec::new());
        for entry in entries {
            let Some(keyword) = errors.check(Keyword::of(entry)) else { continue };
            let Some(first) = keyed.get(keyword) else {
                keyed.0.push((keyword, entry));
                continue;
            };
            let (first, again) = (&first.key, &entry.key);
            let spelled =
                if first == again { String::new() } else { format!(", first as `{first}`") };
            errors
                .report(&entry.key_tokens, format!("`{again}` is set twice{spelled}: remove one"));
        }
        keyed
    }

    fn get(&self, wanted: Keyword) -> Option<&'a Entry> {
        self.0.iter().find(|(keyword, _)| *keyword == wanted).map(|(_, entry)| *entry)
    }
}

fn own_pool(input: &Input, keyed: &Keyed, errors: &mut Errors) -> OwnPool {
    let explicit_name = keyed.get(Keyword::Name);
    let name = errors.check(explicit_name.map_or_else(|| type_name(input.ident), value::name));
    let standalone = keyed.get(Keyword::Standalone).and_then(|it| errors.check(value::flag(it)));
    OwnPool {
        name: name.unwrap_or_default(),
        has_explicit_name: explicit_name.is_some(),
        is_standalone: standalone.unwrap_or(false),
        settings: settings(keyed, errors),
        fixed: keyed.get(Keyword::Fixed).map(|entry| fixed(entry, errors)).unwrap_or_default(),
    }
}

fn type_name(ident: &Ident) -> Result<String> {
    let name = snake_case(&ident.unraw().to_string());
    check_pool_name(&name).map_err(|invalid| {
        Error::new(ident.span(), format!("{invalid}; give one with `#[pool(name = \"...\")]`"))
    })?;
    Ok(name)
}

fn settings(keyed: &Keyed, errors: &mut Errors) -> Vec<(Key, String)> {
    let mut settings = Vec::new();
    for &(keyword, entry) in &keyed.0 {
        if let Keyword::Setting(key) = keyword {
            settings.extend(errors.check(value::setting(key, entry)).map(|text| (key, text)));
        }
    }
    let text = |wanted| settings.iter().find(|(key, _)| *key == wanted).map(|(_, text)| text);
    if let (Some(core), Some(max)) = (text(Key::Core), text(Key::Max))
        && let Err(invalid) = check_core_and_max(core, max)
    {
        errors.report(keyed.get(Keyword::Setting(Key::Core)).map(|core| &core.value), invalid);
    }
    settings
}

fn fixed(entry: &Entry, errors: &mut Errors) -> Vec<Key> {
    if entry.list.is_none() {
        errors.report(&entry.key_tokens, "`fixed` takes keys in parentheses, as in `fixed(max)`");
    }
    let mut keys = Vec::new();
    for listed in entry.list.iter().flatten() {
        match Key::parse(&listed.key) {
            Ok(key) if keys.contains(&key) => {
                errors.report(&listed.key_tokens, format!("`{key}` is fixed twice: remove one"));
            }
            Ok(key) => keys.push(key),
            Err(unknown) => errors.report(&listed.key_tokens, unknown),
        }
    }
    keys
}

/// The type that `on` names, if this type may run on its pool.
fn shared_pool(input: &Input, on: &Entry) -> Result<Path> {
    if input.derive == Derive::Pool {
        let message = "`on` is for tasks: write `#[derive(PoolTask)]`, or remove `on`";
        return Err(Error::new_spanned(&on.key_tokens, message));
    }
    let pool = value::pool_type(on)?;
    if pool.is_ident(input.ident) || pool.is_ident("Self") {
        let message = "without `on`, a task already runs on a pool of its own: remove `on`";
        return Err(Error::new_spanned(pool, message));
    }
    let types = input.generics.type_params().map(|param| &param.ident);
    let mut parameters = types.chain(input.generics.const_params().map(|param| &param.ident));
    if let Some(parameter) = parameters.find(|ident| mentions(pool.to_token_stream(), ident)) {
        let message = format!(
            "all instantiations of `{}` share one pool: name a type that does not use `{parameter}`",
            input.ident
        );
        return Err(Error::new_spanned(pool, message));
    }
    Ok(pool)
}

/// Whether `ident` appears in `tokens`, other than after `::`.
pub(crate) fn mentions(tokens: TokenStream, ident: &Ident) -> bool {
    let (mut after_colon, mut in_path) = (false, false);
    tokens.into_iter().any(|token| {
        let found = match &token {
            TokenTree::Ident(word) => word == ident && !in_path,
            TokenTree::Group(group) => mentions(group.stream(), ident),
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        };
        let is_colon = matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':');
        (after_colon, in_path) = (is_colon, is_colon && after_colon);
        found
    })
}

fn refuse_function_keys(keyed: &Keyed, errors: &mut Errors) {
    for &(keyword, entry) in &keyed.0 {
        let (Keyword::Function(key), name) = (keyword, keyword.name()) else { continue };
        let advice = match key {
            FunctionKey::Struct => "remove it".to_owned(),
            FunctionKey::Derive => "write `#[derive(..)]` on the type".to_owned(),
            _ => format!("write `fn {name}` in the type's `impl Task`"),
        };
        errors.report(
            &entry.key_tokens,
            format!("`{name}` is for `#[task]` on a function: {advice}"),
        );
    }
}

/// A pool's settings beside `on` are one mistake, however many there are.
fn refuse_settings(keyed: &Keyed, pool: &Path, errors: &mut Errors) {
    let (keys, entries): (Vec<_>, Vec<&Entry>) = keyed
        .0
        .iter()
        .filter(|(keyword, _)| task_type::limit(*keyword).is_none())
        .filter(|(keyword, _)| {
            matches!(
                keyword,
                Keyword::Name | Keyword::Fixed | Keyword::Standalone | Keyword::Setting(_)
            )
        })
        .map(|&(_, entry)| (format!("`{}`", entry.key), entry))
        .unzip();
    if let (Some(first), Some(pool)) = (entries.first(), pool.segments.last()) {
        let (keys, pool) = (keys.join(", "), &pool.ident);
        let message = format!(
            "with `on`, the pool is `{pool}`'s: move {keys} to the `#[pool]` on `{pool}`, or remove `on`"
        );
        errors.report(&first.key_tokens, message);
    }
}
