//! A type's doc comment, which describes its pool.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Attribute, Expr, ExprLit, Lit};

/// One expression for each `doc` attribute. A macro such as `include_str!` is left to the compiler.
pub(crate) fn lines(attrs: &[Attribute]) -> Vec<TokenStream> {
    attrs
        .iter()
        .filter(|attr| attr.path().is_ident("doc"))
        .filter_map(|attr| attr.meta.require_name_value().ok())
        .map(|doc| match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
                without_margin(&text.value()).into_token_stream()
            }
            other => other.to_token_stream(),
        })
        .collect()
}

/// Removes the space after `///`, and the indent and stars down the side of a `/** */`.
fn without_margin(comment: &str) -> String {
    let mut lines = comment.lines();
    let first = lines.next();
    let rest = lines.map(|line| match line.trim_start() {
        "*" => "",
        line => line.strip_prefix("* ").unwrap_or(line),
    });
    let first = first.map(|line| line.strip_prefix(' ').unwrap_or(line));
    Vec::from_iter(first.into_iter().chain(rest)).join("\n")
}
