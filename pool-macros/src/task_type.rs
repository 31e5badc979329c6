//! A task type's identity, and the limits that it may have of its own beside `on`.

use pooltask_config::Key;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use crate::ast::Input;
use crate::attr::Entry;
use crate::errors::Errors;
use crate::keyword::Keyword;
use crate::value;

/// The key of an entry that, beside `on`, limits the task type and not its pool.
pub(crate) fn limit(keyword: Keyword) -> Option<Key> {
    let Keyword::Setting(key) = keyword else { return None };
    Key::OF_TASKS.contains(&key).then_some(key)
}

/// The valid limits among the entries beside `on`.
pub(crate) fn limits(entries: &[(Keyword, &Entry)], errors: &mut Errors) -> Vec<(Key, String)> {
    let limits = entries.iter().filter_map(|&(keyword, entry)| {
        let key = limit(keyword)?;
        let values = key.for_tasks()?.values;
        let text = value::checked(key, entry, values, |text| key.check_for_task(text));
        Some((key, errors.check(text)?))
    });
    limits.collect()
}

/// The static `__TASK_TYPE`. It stands outside the impls, so all instantiations share it.
/// `limits` is `None` for a type that declares its own pool.
pub(crate) fn declaration(input: &Input, limits: Option<&[(Key, String)]>) -> TokenStream {
    let (name, declares_pool) = (input.ident.unraw().to_string(), limits.is_none());
    let attributes = limits.into_iter().flatten().map(|(key, text)| {
        let key = key.name();
        quote!((#key, #text))
    });
    let line = quote_spanned!(input.origin=> ::core::line!());
    // A generic type cannot be named without its parameters, so a marker beside it gives its path.
    let (ident, is_generic) = (input.ident, !input.generics.params.is_empty());
    let (marker, named) = match is_generic {
        true => (
            Some(quote!(
                struct __Beside;
            )),
            quote!(__Beside),
        ),
        false => (None, quote!(#ident)),
    };
    quote! {
        #marker
        static __TASK_TYPE: __pooltask::__private::TaskType = __pooltask::__private::TaskType {
            name: #name,
            module_path: ::core::module_path!(),
            file: ::core::file!(),
            line: #line,
            type_name: ::core::option::Option::Some(::core::any::type_name::<#named>),
            declares_pool: #declares_pool,
            attributes: &[#(#attributes),*],
        };
    }
}
