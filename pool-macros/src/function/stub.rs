//! What is written for a function that cannot be a task, so that its callers add no errors of their own.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Error, Ident};

use super::check::is_receiver;
use super::parse::Function;

/// A function with the first of the `mistakes` inside its return type. The compiler reports that one, and
/// then accepts any use of the result. `struct_name` becomes an alias of the same type.
pub(super) fn expand(
    function: &Function,
    struct_name: Option<&Ident>,
    mistakes: Error,
) -> TokenStream {
    let Function { vis, ident, generics, .. } = function;
    let where_clause = &generics.where_clause;
    let mut mistakes = mistakes.into_iter().map(Error::into_compile_error);
    // As an array's length. In the place of a type, `compile_error!` would stand for `()`.
    let first = mistakes.next().map(|error| quote!([(); #error]));
    let (alias, output) = match struct_name {
        Some(name) => (Some(quote!(#vis type #name = #first;)), name.to_token_stream()),
        None => (None, first.to_token_stream()),
    };
    let parameters = function.parameters.iter().map(|parameter| match parameter.ty() {
        Some(ty) if !is_receiver(parameter) => quote!(_: #ty),
        _ => parameter.to_token_stream(),
    });
    // It keeps the body's imports in use, and the body known to an editor.
    let original = function.renamed(&format_ident!("__{ident}"), |_| None);
    quote! {
        #(#mistakes)*
        #alias
        #vis fn #ident #generics(#(#parameters),*) -> #output #where_clause { loop {} }
        #original
    }
}
