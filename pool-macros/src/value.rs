//! What follows a key's `=`: text for a setting or a name, a path for `on` or `crate`, and so on.

use pooltask_config::{Key, check_pool_name, snake_case};
use proc_macro2::{Delimiter, Group, TokenStream};
use quote::quote;
use syn::{Error, Ident, Lit, LitBool, LitStr, Path, Result, parse2};

use crate::attr::Entry;

/// The suffixes that give an integer its Rust type. Any other is a unit, as in `60s`.
const INTEGER_TYPES: [&str; 12] =
    ["u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize"];

/// The text of a setting, which the run-time parser accepts.
pub(crate) fn setting(key: Key, entry: &Entry) -> Result<String> {
    checked(key, entry, key.values(), |text| key.check(text))
}

/// The text of a value that `check` accepts. `values` says in words which those are.
pub(crate) fn checked(
    key: Key,
    entry: &Entry,
    values: &str,
    check: impl Fn(&str) -> std::result::Result<(), pooltask_config::Invalid>,
) -> Result<String> {
    if entry.value.is_empty() {
        return Err(mistake(entry, format!("`{key}` needs `=` and a value: write {values}")));
    }
    if let Some(text) = literal(entry) {
        check(&text).map_err(|invalid| mistake(entry, invalid))?;
        return Ok(text);
    }
    let text = entry.value.to_string();
    let advice = if is_constant(entry) {
        format!(
            "an attribute cannot read a constant: write its value here, \
             or set `{key}` in code with `Pools::builder().set(..)`"
        )
    } else if check(&text).is_ok() {
        format!("this value needs quotes: write `{key} = {text:?}`")
    } else {
        format!("`{key}` takes a literal, not Rust code: write, in quotes, {values}")
    };
    Err(mistake(entry, advice))
}

/// The value of `name`, in snake case.
pub(crate) fn name(entry: &Entry) -> Result<String> {
    let Ok(name) = parse2::<LitStr>(entry.value.clone()) else {
        let text = entry.value.to_string();
        let is_the_name = check_pool_name(&text).is_ok() && !is_constant(entry);
        let example = if is_the_name { &text } else { "io" };
        return Err(mistake(entry, format!("`name` takes a string: write `name = {example:?}`")));
    };
    check_pool_name(&name.value()).map_err(|invalid| mistake(entry, invalid))?;
    Ok(snake_case(&name.value()))
}

/// The value of `on`.
pub(crate) fn pool_type(entry: &Entry) -> Result<Path> {
    parse2(entry.value.clone()).map_err(|_| {
        mistake(
            entry,
            "`on` takes the type that declares the pool, without quotes, as in `on = Io`",
        )
    })
}

/// The value of `crate`, which may be in quotes, as serde's is.
pub(crate) fn library(entry: &Entry) -> Result<Path> {
    let path = match parse2::<LitStr>(entry.value.clone()) {
        Ok(quoted) => quoted.parse(),
        Err(_) => parse2(entry.value.clone()),
    };
    path.map_err(|_| {
        mistake(entry, "`crate` takes the path of `pooltask`, as in `crate = ::renamed_pooltask`")
    })
}

/// The value of `standalone`.
pub(crate) fn flag(entry: &Entry) -> Result<bool> {
    let key = &entry.key;
    let flag = parse2::<LitBool>(entry.value.clone()).map(|flag| flag.value);
    flag.map_err(|_| mistake(entry, format!("write `{key} = true` or `{key} = false`")))
}

/// The value of `struct`.
pub(crate) fn struct_name(entry: &Entry) -> Result<Ident> {
    parse2(entry.value.clone()).map_err(|_| {
        mistake(entry, "`struct` takes a name, without quotes, as in `struct = MakeThumbnail`")
    })
}

/// The attribute that `derive(..)` stands for.
pub(crate) fn derives(entry: &Entry) -> Result<TokenStream> {
    match parse2::<Group>(entry.value.clone()) {
        Ok(traits) if traits.delimiter() == Delimiter::Parenthesis => Ok(quote!(#[derive #traits])),
        _ => Err(mistake(entry, "`derive` takes traits in parentheses, as in `derive(Clone)`")),
    }
}

/// The value of `order_key`, `weight` or `priority`, which the compiler checks.
pub(crate) fn expression(entry: &Entry) -> Result<&TokenStream> {
    let key = &entry.key;
    if entry.value.is_empty() {
        return Err(mistake(
            entry,
            format!("`{key}` needs `=` and an expression over the parameters"),
        ));
    }
    // Other keys take quotes, and `order_key = "account"` would silently give every task one key.
    if let Ok(quoted) = parse2::<LitStr>(entry.value.clone()) {
        let advice = format!("write `{key} = {}`", quoted.value().escape_debug());
        return Err(mistake(
            entry,
            format!("`{key}` takes an expression, without quotes: {advice}"),
        ));
    }
    Ok(&entry.value)
}

/// The text of a string, a boolean or a number without a unit.
fn literal(entry: &Entry) -> Option<String> {
    match parse2(entry.value.clone()).ok()? {
        Lit::Str(text) => Some(text.value()),
        Lit::Bool(flag) => Some(flag.value.to_string()),
        Lit::Int(number)
            if number.suffix().is_empty() || INTEGER_TYPES.contains(&number.suffix()) =>
        {
            Some(number.base10_digits().to_owned())
        }
        Lit::Float(number) if number.suffix().is_empty() => Some(number.base10_digits().to_owned()),
        _ => None,
    }
}

/// Whether the value is a path that ends in capitals, such as `limits::WORKERS`.
fn is_constant(entry: &Entry) -> bool {
    let in_capitals = |ident: &Ident| !ident.to_string().contains(char::is_lowercase);
    parse2::<Path>(entry.value.clone())
        .is_ok_and(|path| path.segments.last().is_some_and(|last| in_capitals(&last.ident)))
}

/// An error on the value, or on the key if there is no value.
fn mistake(entry: &Entry, message: impl std::fmt::Display) -> Error {
    let tokens = if entry.value.is_empty() { &entry.key_tokens } else { &entry.value };
    Error::new_spanned(tokens, message)
}
