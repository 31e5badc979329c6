//! The type that a derive is written on.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Attribute, Data, DeriveInput, Fields, Generics, Ident};

use crate::attr::{self, Entry};
use crate::doc;
use crate::errors::Errors;

/// Which macro is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Derive {
    Pool,
    PoolTask,
    /// `#[task]`, which derives `PoolTask` for the struct that it makes.
    Function,
}

/// All that the later stages need of the type.
pub(crate) struct Input<'a> {
    pub(crate) derive: Derive,
    pub(crate) ident: &'a Ident,
    pub(crate) generics: &'a Generics,
    pub(crate) is_deprecated: bool,
    /// The lines of the doc comment, as arguments for `concat!`.
    pub(crate) doc: Vec<TokenStream>,
    /// The first `#[pool]` attribute, or the type's name if it has none.
    pub(crate) origin: Span,
    pub(crate) entries: Vec<Entry>,
}

impl<'a> Input<'a> {
    pub(crate) fn read(derive: Derive, item: &'a DeriveInput, errors: &mut Errors) -> Self {
        let first_attribute = attr::pool_attributes(&item.attrs).next();
        let entries = attr::entries(&item.attrs, errors);
        check_body(item, errors);
        Self {
            derive,
            ident: &item.ident,
            generics: &item.generics,
            is_deprecated: item.attrs.iter().any(|attr| attr.path().is_ident("deprecated")),
            doc: doc::lines(&item.attrs),
            origin: first_attribute.map_or(item.ident.span(), |attr| attr.pound_token.span),
            entries,
        }
    }
}

/// Refuses a union, and a `#[pool]` anywhere but on the type itself.
fn check_body(item: &DeriveInput, errors: &mut Errors) {
    match &item.data {
        Data::Struct(data) => check_fields(&data.fields, item, errors),
        Data::Enum(data) => {
            for variant in &data.variants {
                refuse_attributes(&variant.attrs, "variant", item, errors);
                check_fields(&variant.fields, item, errors);
            }
        }
        Data::Union(data) => {
            let keyword = data.union_token.to_token_stream();
            errors.report(keyword, "a union cannot have a pool: wrap it in a struct");
        }
    }
}

fn check_fields(fields: &Fields, item: &DeriveInput, errors: &mut Errors) {
    for field in fields {
        refuse_attributes(&field.attrs, "field", item, errors);
    }
}

fn refuse_attributes(attrs: &[Attribute], part: &str, item: &DeriveInput, errors: &mut Errors) {
    for attr in attr::pool_attributes(attrs) {
        let ident = &item.ident;
        errors.report(attr, format!("a {part} has no pool of its own: put `#[pool]` on `{ident}`"));
    }
}
