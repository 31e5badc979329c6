//! The code that `#[task]` writes besides the derive's.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, ReturnType, Type, Visibility};

use super::attributes::Attributes;
use super::parse::{Function, Parameter, ungrouped};
use super::terms::Term;
use crate::ast::Input;
use crate::errors::Errors;
use crate::keyword::{FunctionKey, Keyword};
use crate::valid::mentions;
use crate::value;

/// The struct and the function that makes it; then its `impl Task`, which goes among the derive's impls.
pub(super) fn expand(
    function: &Function,
    input: &Input,
    errors: &mut Errors,
) -> (TokenStream, TokenStream) {
    let mut attributes = Attributes::sort(&function.attrs);
    let derives = Keyword::Function(FunctionKey::Derive).find(&input.entries);
    attributes.of_struct.extend(derives.and_then(|entry| errors.check(value::derives(entry))));

    let field = |(position, parameter): (usize, &Parameter)| {
        parameter.name().cloned().unwrap_or_else(|| format_ident!("__{position}"))
    };
    let names = function.parameters.iter().enumerate().map(field);
    let fields = names.zip(&function.parameters).collect();
    let task = Task { function, ident: input.ident, attributes, fields };
    let items = TokenStream::from_iter([task.definition(), task.constructor()]);
    (items, task.implementation(&Term::all(&input.entries, errors)))
}

struct Task<'a> {
    function: &'a Function,
    /// The struct's name.
    ident: &'a Ident,
    attributes: Attributes,
    /// Each parameter, after the name of its field.
    fields: Vec<(Ident, &'a Parameter)>,
}

impl Task<'_> {
    fn definition(&self) -> TokenStream {
        let Self { function: Function { vis, generics, .. }, ident, .. } = self;
        let Attributes { of_struct, lints, .. } = &self.attributes;
        let where_clause = &generics.where_clause;
        let fields = self.fields.iter().map(|(field, parameter)| {
            let (conditions, ty) = (parameter.conditions(), parameter.ty());
            let vis = parameter.name().map(|_| vis);
            let doc = matches!(vis, Some(Visibility::Public(_)))
                .then(|| quote!(#[doc = "The function's parameter of this name."]));
            quote!(#conditions #doc #vis #field: #ty)
        });
        let unused = self.types_without_field();
        let marker = (!unused.is_empty())
            .then(|| quote!(__types: ::core::marker::PhantomData<(#(fn(&#unused),)*)>));
        quote! {
            #of_struct
            #lints
            #vis struct #ident #generics #where_clause { #(#fields,)* #marker }
        }
    }

    /// The function that callers see, which makes the struct. It has the span of the user's
    /// function name, so that the compiler reports it as dead code if nothing calls it.
    fn constructor(&self) -> TokenStream {
        let Function { vis, fn_token, ident: name, generics, .. } = self.function;
        let Attributes { of_constructor, lints, .. } = &self.attributes;
        let (_, type_generics, where_clause) = generics.split_for_impl();
        let parameters = self.fields.iter().map(|(field, parameter)| {
            let (conditions, ty) = (parameter.conditions(), parameter.ty());
            quote!(#conditions #field: #ty)
        });
        let fields = self.fields.iter().map(|(field, parameter)| {
            let conditions = parameter.conditions();
            quote!(#conditions #field)
        });
        let marker = (!self.types_without_field().is_empty())
            .then(|| quote!(__types: ::core::marker::PhantomData));
        let mut ident = self.ident.clone();
        ident.set_span(name.span());
        let value = quote!(#ident { #(#fields,)* #marker });
        quote_spanned! {name.span()=>
            #of_constructor
            #lints
            #[inline]
            #vis const #fn_token #name #generics(#(#parameters),*) -> #ident #type_generics
            #where_clause { #value }
        }
    }

    /// The body stays a function with its own name and signature. As an associated function, it does not
    /// hide the constructor from a task that submits another of its kind.
    fn implementation(&self, terms: &[Term]) -> TokenStream {
        let Self { function, ident, .. } = self;
        let Attributes { of_body, lints, .. } = &self.attributes;
        let (impl_generics, type_generics, where_clause) = function.generics.split_for_impl();

        let mut name = function.ident.clone();
        name.set_span(Span::call_site().located_at(name.span()));
        let body = function.renamed(&name, |parameter| {
            let is_used = terms.iter().any(|term| !term.uses(parameter).is_empty());
            is_used.then(|| quote!(#[allow(unused_variables)]))
        });

        let output = self.output();
        let bounds = where_clause.into_iter().flat_map(|clause| &clause.predicates);
        let send = quote!(::core::marker::Send);
        let (is_task, send_check) = if function.generics.params.is_empty() {
            // Under `for<..>` the impl is not checked, so a parameter that is not `Send` is one error, on its type.
            let checks = function.unconditional_types().map(must_be_send);
            (quote!(for<'__any> Self: #send), Some(quote!(impl __Function where #(#checks),* {})))
        } else {
            // As with the derive, a generic function may be a task for only some of its instantiations.
            (quote!(Self: #send + 'static, #output: #send + 'static), None)
        };
        let turbofish = type_generics.as_turbofish();
        let context = function.context.iter().map(|it| (it.conditions(), quote!(__context)));
        let fields = self.fields.iter().map(|(field, it)| (it.conditions(), quote!(self.#field)));
        let arguments = context.chain(fields).map(|(conditions, value)| quote!(#conditions #value));
        let is_failure = matches!(function.output, ReturnType::Type(..)).then(|| {
            quote! {
                #[inline]
                fn is_failure(__output: &Self::Output) -> ::core::primitive::bool {
                    __pooltask::__private::Probe(__output).failed()
                }
            }
        });
        let terms = terms.iter().map(|term| term.method(&self.fields));
        quote! {
            use __pooltask::__private::Fallback as _;

            enum __Function {}
            #send_check

            impl __Function {
                #lints
                #of_body
                #body
            }

            #lints
            #[automatically_derived]
            impl #impl_generics __pooltask::Task for #ident #type_generics
            where #(#bounds,)* #is_task {
                type Output = #output;

                #[inline]
                fn run(self, __context: &__pooltask::Context) -> Self::Output {
                    __Function::#name #turbofish(#(#arguments),*)
                }

                #is_failure
                #(#terms)*
            }
        }
    }

    fn output(&self) -> TokenStream {
        match &self.function.output {
            ReturnType::Default => quote!(()),
            // `!` is not yet a type that an impl can name.
            ReturnType::Type(_, ty) if matches!(ungrouped(ty), Type::Never(_)) => {
                quote!(::core::convert::Infallible)
            }
            ReturnType::Type(_, ty) => ty.to_token_stream(),
        }
    }

    /// The type parameters that the struct would not use, such as one that only the output names.
    fn types_without_field(&self) -> Vec<&Ident> {
        let has_field = |name| {
            self.function.unconditional_types().any(|ty| mentions(ty.to_token_stream(), name))
        };
        let names = self.function.generics.type_params().map(|param| &param.ident);
        names.filter(|name| !has_field(name)).collect()
    }
}

/// A bound that begins and ends where `ty` does, since the compiler underlines the bound.
fn must_be_send(ty: &Type) -> TokenStream {
    let end = ty.to_token_stream().into_iter().last().span();
    let send = Ident::new("Send", end);
    quote_spanned!(ty.span()=> #ty: ::core::marker::#send)
}
