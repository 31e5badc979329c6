//! Which of the items that `#[task]` writes gets each of the function's attributes.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Meta};

#[derive(Default)]
pub(super) struct Attributes {
    pub(super) of_struct: TokenStream,
    /// For the function that callers see, which makes the struct.
    pub(super) of_constructor: TokenStream,
    /// For the function that has the body: `inline`, `tracing::instrument`, and any that is unknown here.
    pub(super) of_body: TokenStream,
    /// For every item, since any of them may repeat the token that a lint is about.
    pub(super) lints: TokenStream,
}

impl Attributes {
    pub(super) fn sort(attrs: &[Attribute]) -> Self {
        let mut sorted = Self::default();
        for attr in attrs {
            let name = attr.path().get_ident().map(ToString::to_string).unwrap_or_default();
            match (name.as_str(), &attr.meta) {
                ("pool", _) => {}
                ("doc", _) => {
                    attr.to_tokens(&mut sorted.of_struct);
                    attr.to_tokens(&mut sorted.of_constructor);
                }
                ("derive", _) => attr.to_tokens(&mut sorted.of_struct),
                ("deprecated" | "must_use", _) => attr.to_tokens(&mut sorted.of_constructor),
                ("allow" | "warn" | "deny" | "forbid", _) => attr.to_tokens(&mut sorted.lints),
                // Only one of the items would fulfil the expectation, and the others would warn.
                ("expect", Meta::List(list)) => {
                    let lints = &list.tokens;
                    sorted.lints.extend(quote!(#[allow(#lints)]));
                }
                _ => attr.to_tokens(&mut sorted.of_body),
            }
        }
        if !attrs.iter().any(|attr| attr.path().is_ident("must_use")) {
            let must_use =
                quote!(#[must_use = "a task does nothing until it is submitted or awaited"]);
            sorted.of_constructor.extend(must_use);
        }
        sorted
    }
}
