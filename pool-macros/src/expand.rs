//! The code that a derive writes.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use crate::ast::{Derive, Input};
use crate::task_type;
use crate::valid::{OwnPool, Plan, Target};

/// Each path that the user wrote appears once, so a wrong one gives one error. `beside` goes among
/// the impls, where it can name the library as `__pooltask`.
pub(crate) fn expand(input: &Input, plan: &Plan, beside: &TokenStream) -> TokenStream {
    let ident = input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let import = import(plan.library.as_ref());
    let allow_deprecated = input.is_deprecated.then(|| quote!(#[allow(deprecated)]));
    let (declaration, limits) = match &plan.target {
        Target::Own(pool) => (declaration(input, pool), None),
        Target::On(pool, limits) => {
            (quote!(<#pool as __pooltask::Pool>::DECLARATION), Some(limits.as_slice()))
        }
    };
    let (task_impl, task_type) = match input.derive {
        Derive::Pool => (None, quote!(None)),
        Derive::PoolTask | Derive::Function => {
            let items = [task_type::declaration(input, limits), task_impl(input)];
            (Some(TokenStream::from_iter(items)), quote!(Some(&__TASK_TYPE)))
        }
    };
    // A pool may be reached by its name alone. Mentioning its type keeps `dead_code` quiet.
    let registered = if input.derive == Derive::Pool && input.generics.params.is_empty() {
        quote!(<#ident as __pooltask::Pool>::DECLARATION)
    } else {
        quote!(__POOL)
    };
    quote! {
        #allow_deprecated
        const _: () = {
            #import

            const __POOL: &__pooltask::Declaration = #declaration;

            #[automatically_derived]
            impl #impl_generics __pooltask::Pool for #ident #type_generics #where_clause {
                const DECLARATION: &'static __pooltask::Declaration = __POOL;
            }

            #task_impl
            #beside

            __pooltask::__private::submit! {
                __pooltask::__private::Registration {
                    pool: #registered,
                    task_type: ::core::option::Option::#task_type,
                }
            }
        };
    }
}

/// Names the library `__pooltask`. If the path given does not resolve, the error lands on it.
fn import(library: Option<&Path>) -> TokenStream {
    match library {
        Some(path) => quote_spanned!(path.span()=> use #path as __pooltask;),
        None => quote! { use ::pooltask as __pooltask; },
    }
}

/// A reference to a new static. It stands outside the impls, so all instantiations share it.
fn declaration(input: &Input, pool: &OwnPool) -> TokenStream {
    let OwnPool { name, has_explicit_name, is_standalone, settings, fixed } = pool;
    let fixed = fixed.iter().map(|key| key.name());
    let settings = settings.iter().map(|(key, text)| {
        let key = key.name();
        quote!((#key, #text))
    });
    let doc = &input.doc;
    let line = quote_spanned!(input.origin=> ::core::line!());
    quote! {{
        static __DECLARATION: __pooltask::Declaration = __pooltask::__private::Source {
            name: #name,
            has_explicit_name: #has_explicit_name,
            is_standalone: #is_standalone,
            doc: ::core::concat!(#(#doc, "\n"),*),
            module_path: ::core::module_path!(),
            file: ::core::file!(),
            line: #line,
            settings: &[#(#settings),*],
            fixed: &[#(#fixed),*],
        }
        .declare();
        &__DECLARATION
    }}
}

fn task_impl(input: &Input) -> TokenStream {
    let ident = input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let bounds = Vec::from_iter(where_clause.into_iter().flat_map(|clause| &clause.predicates));
    // A generic type may be a task for only some of its instantiations, and `#[task]` checks its own struct.
    // Under `for<..>` a bound is checked only where it is used, so a missing `impl Task` stays one error.
    let is_task = (!input.generics.params.is_empty() || input.derive == Derive::Function)
        .then(|| quote!(for<'__any> Self: __pooltask::Task));
    quote! {
        #[automatically_derived]
        impl #impl_generics __pooltask::PoolTask for #ident #type_generics
        where #(#bounds,)* #is_task {}

        #[automatically_derived]
        impl #impl_generics ::core::future::IntoFuture for #ident #type_generics
        where #(#bounds,)* for<'__any> Self: __pooltask::PoolTask {
            type Output = __pooltask::__private::RunResult<Self>;
            type IntoFuture = __pooltask::TaskFuture<Self>;

            #[inline]
            fn into_future(self) -> Self::IntoFuture {
                __pooltask::__private::run(self)
            }
        }
    }
}
