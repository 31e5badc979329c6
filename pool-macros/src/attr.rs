//! The syntax of `#[pool(...)]`: a list of `key = value`, `fixed(keys)` and `derive(traits)`.
//!
//! Syn's nested-meta parser stops at the first mistake and refuses `keep-alive`, so the list is cut
//! up here.

use pooltask_config::snake_case;
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use syn::{Attribute, Error, Meta, Result};

use crate::errors::Errors;

/// One `key = value`.
pub(crate) struct Entry {
    /// The key as it was spelled.
    pub(crate) key: String,
    pub(crate) key_tokens: TokenStream,
    /// Empty if the key stands alone, or nothing follows its `=`.
    pub(crate) value: TokenStream,
    /// The keys in the parentheses of `fixed(..)`, which has no value.
    pub(crate) list: Option<Vec<Entry>>,
}

impl Entry {
    fn new(key: &[TokenTree], value: &[TokenTree]) -> Self {
        let (key_tokens, value) = (stream(key), stream(value));
        Self { key: key.iter().map(ToString::to_string).collect(), key_tokens, value, list: None }
    }
}

pub(crate) fn pool_attributes(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("pool"))
}

/// The well-formed entries of all the `#[pool]` attributes in `attrs`.
pub(crate) fn entries(attrs: &[Attribute], errors: &mut Errors) -> Vec<Entry> {
    let mut entries = Vec::new();
    for attr in pool_attributes(attrs) {
        match &attr.meta {
            Meta::Path(_) => {}
            Meta::List(list) => read_list(&flatten(list.tokens.clone()), &mut entries, errors),
            Meta::NameValue(pair) => errors.report(
                pair,
                "`pool` takes a list: write `#[pool(name = \"...\")]` or `#[pool(on = Type)]`",
            ),
        }
    }
    entries
}

/// The well-formed entries in the parentheses of `#[task(...)]`.
pub(crate) fn arguments(tokens: TokenStream, errors: &mut Errors) -> Vec<Entry> {
    let mut entries = Vec::new();
    read_list(&flatten(tokens), &mut entries, errors);
    entries
}

/// Removes the invisible groups that `macro_rules!` puts around its fragments.
pub(crate) fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        token => vec![token],
    };
    tokens.into_iter().flat_map(open).collect()
}

fn read_list(mut tokens: &[TokenTree], entries: &mut Vec<Entry>, errors: &mut Errors) {
    while !tokens.is_empty() {
        let (entry, rest) = tokens.split_at(entry_len(tokens));
        if !entry.is_empty() {
            entries.extend(read_fixed(entry, errors).or_else(|| errors.check(read_entry(entry))));
        }
        let Some((next, after_separator)) = rest.split_first() else { return };
        tokens = after_separator;
        if is_punct(next, ';') {
            errors.report(next, "write `,` instead of `;`");
        } else if !is_punct(next, ',') {
            errors.report(next, "write a comma before this key");
            tokens = rest;
        } else if entry.is_empty() {
            errors.report(next, "remove this extra comma");
        }
    }
}

/// The length of the first entry, which ends at a separator or where another `key =` begins.
fn entry_len(tokens: &[TokenTree]) -> usize {
    if fixed_list(tokens).is_some() {
        return 2;
    }
    let value_start = key_len(tokens) + 1;
    // The commas of `on = Shard<A, B>` and `size::<A, B>()` separate nothing. In `a < b`, nothing opens.
    let is_type = tokens.first().is_some_and(|key| is_word(key, "on"));
    let opens = |at: usize| is_type || tokens[..at].last().is_some_and(|it| is_punct(it, ':'));
    let mut open_angles = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        if is_punct(token, '<') && (open_angles > 0 || opens(at)) {
            open_angles += 1;
        } else if is_punct(token, '>') {
            open_angles = open_angles.saturating_sub(1);
        } else if open_angles == 0
            && (is_punct(token, ',')
                || is_punct(token, ';')
                || at > value_start && begins_entry(tokens.split_at(at)))
        {
            return at;
        }
    }
    tokens.len()
}

/// Whether `tokens` begin with `key =`, which is not part of an `a == b` or an `if let None = a`.
fn begins_entry((before, tokens): (&[TokenTree], &[TokenTree])) -> bool {
    let len = key_len(tokens);
    let is_equals = |at| tokens.get(at).is_some_and(|token| is_punct(token, '='));
    len > 0 && is_equals(len) && !is_equals(len + 1) && !before.iter().any(|it| is_word(it, "let"))
}

/// The length of the leading words joined by `-`, or 0 if no word leads.
fn key_len(tokens: &[TokenTree]) -> usize {
    let [TokenTree::Ident(_), rest @ ..] = tokens else { return 0 };
    let continues = |pair: &&[TokenTree]| match pair {
        [dash, TokenTree::Ident(_)] => is_punct(dash, '-'),
        _ => false,
    };
    1 + 2 * rest.chunks(2).take_while(continues).count()
}

/// What is in the parentheses, if the tokens begin with `fixed(..)`.
fn fixed_list(tokens: &[TokenTree]) -> Option<TokenStream> {
    let [TokenTree::Ident(word), TokenTree::Group(list), ..] = tokens else { return None };
    (snake_case(&word.to_string()) == "fixed").then(|| list.stream())
}

fn read_fixed(tokens: &[TokenTree], errors: &mut Errors) -> Option<Entry> {
    let listed = flatten(fixed_list(tokens)?);
    if listed.is_empty() {
        errors.report(&tokens[1], "name the keys that must not change, as in `fixed(max)`");
    }
    let mut keys = Vec::new();
    for item in listed.split(|token| is_punct(token, ',')).filter(|item| !item.is_empty()) {
        match item.split_at(key_len(item)) {
            (key, []) => keys.push(Entry::new(key, &[])),
            ([_, ..], [equals, ..]) if is_punct(equals, '=') => errors.report(
                stream(item),
                "`fixed` takes no values: write them beside it, as in `max = 1, fixed(max)`",
            ),
            _ => errors.report(stream(item), "write keys without quotes, as in `fixed(core, max)`"),
        }
    }
    Some(Entry { list: Some(keys), ..Entry::new(&tokens[..1], &[]) })
}

fn read_entry(tokens: &[TokenTree]) -> Result<Entry> {
    let (key_tokens, rest) = tokens.split_at(key_len(tokens));
    let key: String = key_tokens.iter().map(ToString::to_string).collect();
    let mistake = |tokens, message: &str| Err(Error::new_spanned(stream(tokens), message));
    match (key_tokens, rest) {
        ([], [TokenTree::Literal(name)]) if name.to_string().starts_with('"') => mistake(
            tokens,
            &format!("this value has no key: to name the pool, write `name = {name}`"),
        ),
        ([], _) => mistake(&tokens[..1], "expected a key without quotes, as in `core = 4`"),
        (_, []) => Ok(Entry::new(key_tokens, &[])),
        (_, [equals, value @ ..]) if is_punct(equals, '=') => Ok(Entry::new(key_tokens, value)),
        (_, [TokenTree::Punct(colon), ..])
            if colon.as_char() == ':' && colon.spacing() == Spacing::Alone =>
        {
            mistake(&rest[..1], "write `=` instead of `:`")
        }
        (_, [TokenTree::Group(_)]) if key == "derive" => Ok(Entry::new(key_tokens, rest)),
        (_, [TokenTree::Group(value)]) => {
            mistake(rest, &format!("write `{key} = {}`", value.stream()))
        }
        (_, _) => mistake(&rest[..1], &format!("write `=` after `{key}`")),
    }
}

fn is_punct(token: &TokenTree, punct: char) -> bool {
    matches!(token, TokenTree::Punct(token) if token.as_char() == punct)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(token) if token == word)
}

fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}
