//! `order_key`, `weight` and `priority`: expressions over the parameters, which become methods of `Task`.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::parse::{Parameter, is_binding_mode, is_variable};
use crate::attr::Entry;
use crate::errors::Errors;
use crate::keyword::{FunctionKey, Keyword};
use crate::value;

/// An `order_key`, a `weight` or a `priority`, as the attribute gives it.
pub(super) struct Term<'a> {
    key: FunctionKey,
    expression: &'a TokenStream,
    /// The expression's text, so that the `id` of `format!("{id}")` counts as a use too.
    text: String,
}

impl<'a> Term<'a> {
    pub(super) fn all(entries: &'a [Entry], errors: &mut Errors) -> Vec<Self> {
        let read = |key| {
            let expression =
                errors.check(value::expression(Keyword::Function(key).find(entries)?))?;
            Some(Self { key, expression, text: expression.to_string() })
        };
        let keys = [FunctionKey::OrderKey, FunctionKey::Weight, FunctionKey::Priority];
        keys.into_iter().filter_map(read).collect()
    }

    /// The variables of the parameter that the expression names.
    pub(super) fn uses(&self, parameter: &Parameter) -> Vec<Ident> {
        let words = || self.text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut used = variables(&parameter.pattern);
        used.retain(|name| words().any(|word| name.unraw() == word));
        used
    }

    /// The method of `Task`. It has only `&self`, so the expression sees a copy of each variable that
    /// is `Copy`, and a reference to any other.
    pub(super) fn method(&self, fields: &[(Ident, &Parameter)]) -> TokenStream {
        let bindings = fields.iter().filter_map(|(field, parameter)| {
            let used = Some(self.uses(parameter)).filter(|used| !used.is_empty())?;
            let (conditions, pattern) = (parameter.conditions(), borrowing(&parameter.pattern));
            Some(quote! {
                #conditions
                #[allow(unused_variables)]
                let (#(#used,)*) = {
                    let #pattern = &self.#field;
                    (#(__pooltask::__private::Probe(#used).variable(),)*)
                };
            })
        });
        let expression = self.expression;
        let span = Span::call_site().located_at(expression.span());
        let (signature, value) = match self.key {
            FunctionKey::Weight => (
                quote!(weight(&self) -> ::core::primitive::u64),
                quote_spanned!(span=> __pooltask::__private::weight(#expression)),
            ),
            FunctionKey::Priority => (
                quote!(priority(&self) -> ::core::primitive::i32),
                quote_spanned!(span=> __pooltask::__private::priority(#expression)),
            ),
            _ => (
                quote!(order_key(&self) -> ::core::option::Option<__pooltask::OrderKey>),
                quote_spanned!(span=> ::core::option::Option::Some(__pooltask::OrderKey::of(&(#expression)))),
            ),
        };
        quote! {
            #[inline]
            fn #signature {
                #(#bindings)*
                #value
            }
        }
    }
}

/// The names that a pattern binds: those that are no part of a path, and name no field.
fn variables(pattern: &[TokenTree]) -> Vec<Ident> {
    let mut found = Vec::new();
    for (at, token) in pattern.iter().enumerate() {
        match (token, pattern.get(at + 1)) {
            (TokenTree::Group(group), _) => {
                found.extend(variables(&Vec::from_iter(group.stream())))
            }
            (_, Some(TokenTree::Punct(next))) if next.as_char() == ':' => {}
            (TokenTree::Ident(name), _) if is_variable(name) && !is_binding_mode(token) => {
                found.push(name.clone());
            }
            _ => {}
        }
    }
    found
}

/// The pattern without `mut` and `ref`, so that it matches a reference and binds references.
fn borrowing(pattern: &[TokenTree]) -> TokenStream {
    let strip = |token: &TokenTree| match token {
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), borrowing(&Vec::from_iter(group.stream()))).into()
        }
        other => other.clone(),
    };
    pattern.iter().filter(|token| !is_binding_mode(token)).map(strip).collect()
}
