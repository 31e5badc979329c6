//! What a task's function cannot be: each is a mistake that would otherwise surface in generated code.

use proc_macro2::{Span, TokenTree};
use syn::{
    Error, GenericArgument, Ident, Lifetime, Path, PathArguments, Result, ReturnType, Type,
    TypeParamBound,
};

use super::parse::{Function, Parameter, is_context, ungrouped};
use crate::valid::mentions;

/// Refuses what is plainly inside an `impl` or a trait, where no struct can be declared.
pub(super) fn is_free(function: &Function) -> Result<()> {
    const ADVICE: &str = "a task cannot be a method: move the function out of its `impl` or trait";
    if let Some(receiver) = function.parameters.first().filter(|first| is_receiver(first)) {
        let message = format!("{ADVICE}, and pass what it needs as a parameter, such as an `Arc`");
        return Err(Error::new_spanned(receiver, message));
    }
    let own_type = Ident::new("Self", Span::call_site());
    if function.types().any(|ty| mentions(ty, &own_type)) {
        return Err(Error::new_spanned(&function.ident, ADVICE));
    }
    if let Some(TokenTree::Punct(semicolon)) = function.body.clone().into_iter().next() {
        return Err(Error::new_spanned(semicolon, "a task needs a body"));
    }
    Ok(())
}

pub(super) fn is_receiver(parameter: &Parameter) -> bool {
    matches!(parameter.pattern.last(), Some(TokenTree::Ident(name)) if name == "self")
}

/// Gives at most one error for each qualifier, parameter and return type.
pub(super) fn signature(function: &Function) -> Result<()> {
    let qualifiers = function.qualifiers.iter().filter_map(qualifier);
    let context = function.context.iter().filter_map(Parameter::ty).filter_map(mutable_context);
    let parameters = function.parameters.iter().filter_map(Parameter::ty).filter_map(|ty| {
        let misplaced = || Error::new_spanned(ty, "`&Context` must be the first parameter");
        is_context(ty).then(misplaced).or_else(|| Place::Parameter.mistake_in(ty))
    });
    let output = match &function.output {
        ReturnType::Type(_, ty) => Place::Output.mistake_in(ty),
        ReturnType::Default => None,
    };
    let mistakes = qualifiers.chain(context).chain(parameters).chain(output);
    let all = mistakes.reduce(|mut all, next| {
        all.combine(next);
        all
    });
    // A lifetime that a parameter uses has been reported there.
    let lifetime = || {
        let message = "a task borrows nothing, so it has no lifetime parameter: remove this one";
        function.generics.lifetimes().next().map(|it| Error::new_spanned(it, message))
    };
    all.or_else(lifetime).map_or(Ok(()), Err)
}

fn qualifier(word: &TokenTree) -> Option<Error> {
    let message = match word.to_string().as_str() {
        "async" => {
            "a task runs on a thread, and may block: remove `async`; its callers can still `.await` it"
        }
        "unsafe" => "a pool cannot keep an `unsafe fn`'s contract: write an `unsafe` block inside",
        _ => return None,
    };
    Some(Error::new_spanned(word, message))
}

fn mutable_context(ty: &Type) -> Option<Error> {
    let Type::Reference(reference) = ungrouped(ty) else { return None };
    reference
        .mutability
        .as_ref()
        .map(|word| Error::new_spanned(word, "write `&Context`, without `mut`"))
}

/// Where a type stands in the signature.
#[derive(Clone, Copy)]
enum Place {
    Parameter,
    Output,
}

impl Place {
    /// The first borrow or `impl Trait` in `ty`. The borrows of `fn(&str)` and `Fn(&str)` are not the task's.
    fn mistake_in(self, ty: &Type) -> Option<Error> {
        match ty {
            Type::ImplTrait(_) => Some(Error::new_spanned(ty, self.advice_on_impl())),
            Type::Reference(it) if it.lifetime.as_ref().is_some_and(is_static) => {
                self.mistake_in(&it.elem)
            }
            Type::Reference(_) => Some(Error::new_spanned(ty, self.advice_on_borrow())),
            Type::Array(it) => self.mistake_in(&it.elem),
            Type::Group(it) => self.mistake_in(&it.elem),
            Type::Paren(it) => self.mistake_in(&it.elem),
            Type::Slice(it) => self.mistake_in(&it.elem),
            Type::Tuple(it) => it.elems.iter().find_map(|ty| self.mistake_in(ty)),
            Type::Path(it) => self.mistake_in_path(&it.path),
            Type::TraitObject(it) => it.bounds.iter().find_map(|bound| match bound {
                TypeParamBound::Trait(it) if it.lifetimes.is_none() => {
                    self.mistake_in_path(&it.path)
                }
                TypeParamBound::Lifetime(lifetime) => self.mistake_in_lifetime(lifetime),
                _ => None,
            }),
            _ => None,
        }
    }

    fn mistake_in_path(self, path: &Path) -> Option<Error> {
        let lists = path.segments.iter().filter_map(|segment| match &segment.arguments {
            PathArguments::AngleBracketed(list) => Some(&list.args),
            _ => None,
        });
        lists.flatten().find_map(|argument| match argument {
            GenericArgument::Lifetime(lifetime) => self.mistake_in_lifetime(lifetime),
            GenericArgument::Type(ty) => self.mistake_in(ty),
            GenericArgument::AssocType(binding) => self.mistake_in(&binding.ty),
            _ => None,
        })
    }

    fn mistake_in_lifetime(self, lifetime: &Lifetime) -> Option<Error> {
        (!is_static(lifetime)).then(|| Error::new_spanned(lifetime, self.advice_on_borrow()))
    }

    fn advice_on_impl(self) -> &'static str {
        match self {
            Self::Parameter => {
                "a task's struct must name each parameter's type: \
                 write a type parameter, as in `fn name<T: Trait>(value: T)`"
            }
            Self::Output => {
                "a task must name its output: write the type, or a `Box<dyn Trait + Send>`"
            }
        }
    }

    fn advice_on_borrow(self) -> &'static str {
        match self {
            Self::Parameter => {
                "a task may outlive its caller, so it cannot borrow: \
                 write an owned type such as `String`, an `Arc`, or `'static`"
            }
            Self::Output => {
                "a task's output outlives the task, so it cannot borrow: \
                 write an owned type, or `'static`"
            }
        }
    }
}

fn is_static(lifetime: &Lifetime) -> bool {
    lifetime.ident == "static"
}
