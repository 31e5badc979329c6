//! `#[task]`: a function becomes a struct of its parameters, which then takes the derive's path.

mod attributes;
mod check;
mod expand;
mod parse;
mod stub;
mod terms;

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::{Error, Ident, Result};

use self::parse::Function;
use crate::ast::{Derive, Input};
use crate::attr::{self, Entry};
use crate::errors::Errors;
use crate::keyword::{FunctionKey, Keyword};
use crate::{doc, valid, value};

pub(crate) fn run(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let function = match syn::parse2::<Function>(item.clone()) {
        Ok(function) => function,
        Err(error) => return TokenStream::from_iter([error.into_compile_error(), item]),
    };
    let mut errors = Errors::default();
    let mut entries = attr::arguments(arguments, &mut errors);
    entries.extend(attr::entries(&function.attrs, &mut errors));

    if let Err(mistake) = check::is_free(&function) {
        return stub::expand(&function, None, mistake);
    }
    let ident = match struct_name(&function, &entries) {
        Ok(ident) => ident,
        Err(mistake) => return stub::expand(&function, None, mistake),
    };
    if let Err(mistakes) = check::signature(&function) {
        return stub::expand(&function, Some(&ident), mistakes);
    }

    let input = Input {
        derive: Derive::Function,
        ident: &ident,
        generics: &function.generics,
        is_deprecated: false,
        doc: doc::lines(&function.attrs),
        origin: Span::call_site(),
        entries,
    };
    let plan = valid::plan(&input, &mut errors);
    let (items, task_impl) = expand::expand(&function, &input, &mut errors);
    let derived = crate::expand::expand(&input, &plan, &task_impl);
    TokenStream::from_iter([errors.into_compile_errors(), items, derived])
}

/// The value of `struct`, or else the function's name in camel case.
fn struct_name(function: &Function, entries: &[Entry]) -> Result<Ident> {
    let ident = match Keyword::Function(FunctionKey::Struct).find(entries) {
        Some(entry) => value::struct_name(entry)?,
        None => camel_case(&function.ident)?,
    };
    let pool = Keyword::On.find(entries).map(|on| on.value.clone());
    if function.types().chain(pool).any(|tokens| valid::mentions(tokens, &ident)) {
        let message = format!(
            "this task's struct would be called `{ident}`, which is taken: \
             name it in the attribute, as in `struct = {ident}Task`"
        );
        return Err(Error::new(function.ident.span(), message));
    }
    Ok(ident)
}

/// The struct's default name. Its span is placed at the function's name, for go-to-definition, but
/// belongs to the macro, so that lints warn only about the function.
fn camel_case(function: &Ident) -> Result<Ident> {
    let mut name = String::new();
    for word in function.unraw().to_string().split('_') {
        let mut letters = word.chars();
        name.extend(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters));
    }
    if !name.starts_with(char::is_alphabetic) || name == "Self" {
        let message = "no struct can be named after this function: write `struct = Name`";
        return Err(Error::new(function.span(), message));
    }
    Ok(Ident::new(&name, Span::call_site().located_at(function.span())))
}
