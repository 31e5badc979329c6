//! The function that `#[task]` is written on.
//!
//! Only its signature is parsed. The body passes through as tokens, so it costs nothing to read, an
//! editor can complete it while it is half written, and syn builds without its feature `full`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::token::Paren;
use syn::{
    Attribute, Generics, Ident, LitStr, Result, ReturnType, Token, Type, Visibility, parenthesized,
};

use crate::attr::flatten;

pub(super) struct Function {
    pub(super) attrs: Vec<Attribute>,
    pub(super) vis: Visibility,
    /// `async`, `unsafe` and the like.
    pub(super) qualifiers: Vec<TokenTree>,
    pub(super) fn_token: Token![fn],
    pub(super) ident: Ident,
    pub(super) generics: Generics,
    parentheses: Paren,
    /// The first parameter, if its type is `&Context`.
    pub(super) context: Option<Parameter>,
    /// Those that the caller passes.
    pub(super) parameters: Vec<Parameter>,
    pub(super) output: ReturnType,
    pub(super) body: TokenStream,
}

pub(super) struct Parameter {
    pub(super) attrs: Vec<Attribute>,
    pub(super) pattern: Vec<TokenTree>,
    /// `None` for a `self` that has no type written.
    pub(super) typed: Option<(Token![:], Type)>,
}

impl Function {
    /// Every part of the signature that can name a type.
    pub(super) fn types(&self) -> impl Iterator<Item = TokenStream> {
        let Self { generics, output, .. } = self;
        let where_clause = &generics.where_clause;
        let parameters = self.context.iter().chain(&self.parameters);
        parameters
            .map(|it| it.ty().to_token_stream())
            .chain([quote!(#generics #output #where_clause)])
    }

    /// The types of the caller's parameters that no `cfg` can remove.
    pub(super) fn unconditional_types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().filter(|it| it.conditions().is_empty()).filter_map(Parameter::ty)
    }

    /// The function as it was written, under another name and with no visibility. `annotate` adds
    /// attributes to a parameter.
    pub(super) fn renamed(
        &self,
        ident: &Ident,
        annotate: impl Fn(&Parameter) -> Option<TokenStream>,
    ) -> TokenStream {
        let Self { qualifiers, generics, output, body, .. } = self;
        // The `fn` token gets the macro's span. Lints about a whole function then skip this copy,
        // and warn only about the one that callers see.
        let fn_token = Token![fn](Span::call_site().located_at(self.fn_token.span));
        let where_clause = &generics.where_clause;
        let mut tokens = quote!(#(#qualifiers)* #fn_token #ident #generics);
        self.parentheses.surround(&mut tokens, |tokens| {
            for parameter in self.context.iter().chain(&self.parameters) {
                let annotation = annotate(parameter);
                tokens.extend(quote!(#annotation #parameter,));
            }
        });
        quote!(#tokens #output #where_clause #body)
    }
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attrs, vis) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let mut qualifiers = Vec::new();
        while input.peek(Token![const])
            || input.peek(Token![async])
            || input.peek(Token![unsafe])
            || input.peek(Token![extern])
            || input.peek(LitStr)
        {
            qualifiers.push(input.parse()?);
        }
        if !input.peek(Token![fn]) {
            return Err(
                input.error("`#[task]` is for functions: on a type, write `#[derive(PoolTask)]`")
            );
        }
        let (fn_token, ident, mut generics) =
            (input.parse()?, input.parse()?, input.parse::<Generics>()?);
        let list;
        let parentheses = parenthesized!(list in input);
        let mut parameters =
            Vec::from_iter(Punctuated::<Parameter, Token![,]>::parse_terminated(&list)?);
        let has_context = parameters.first().and_then(Parameter::ty).is_some_and(is_context);
        let context = has_context.then(|| parameters.remove(0));
        let output = input.parse()?;
        generics.where_clause = input.parse()?;
        let body = input.parse()?;
        Ok(Self {
            attrs,
            vis,
            qualifiers,
            fn_token,
            ident,
            generics,
            parentheses,
            context,
            parameters,
            output,
            body,
        })
    }
}

impl Parameter {
    pub(super) fn ty(&self) -> Option<&Type> {
        self.typed.as_ref().map(|(_, ty)| ty)
    }

    /// The parameter's name, unless it is a pattern such as `(x, y)` or `_`.
    pub(super) fn name(&self) -> Option<&Ident> {
        match self.pattern.as_slice() {
            [modes @ .., TokenTree::Ident(name)] if modes.iter().all(is_binding_mode) => {
                is_variable(name).then_some(name)
            }
            _ => None,
        }
    }

    /// The `cfg` attributes, which whatever stands for the parameter must repeat.
    pub(super) fn conditions(&self) -> TokenStream {
        let conditions = self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
        quote!(#(#conditions)*)
    }
}

impl Parse for Parameter {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attrs, mut pattern) = (input.call(Attribute::parse_outer)?, TokenStream::new());
        let mut typed = None;
        while typed.is_none() && !input.is_empty() && !input.peek(Token![,]) {
            if input.peek(Token![::]) {
                input.parse::<Token![::]>()?.to_tokens(&mut pattern);
            } else if input.peek(Token![:]) {
                typed = Some((input.parse()?, input.parse()?));
            } else {
                pattern.append(input.parse::<TokenTree>()?);
            }
        }
        Ok(Self { attrs, pattern: flatten(pattern), typed })
    }
}

impl ToTokens for Parameter {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.append_all(&self.attrs);
        tokens.append_all(&self.pattern);
        tokens.append_all(self.typed.iter().map(|(colon, ty)| quote!(#colon #ty)));
    }
}

pub(super) fn is_binding_mode(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(word) if word == "mut" || word == "ref")
}

/// Whether a name in a pattern binds a value. One with a capital is taken for a unit struct.
pub(super) fn is_variable(name: &Ident) -> bool {
    name != "_" && !name.to_string().starts_with(char::is_uppercase)
}

/// Whether the type is `&Context`. A `&'static Context` is some other crate's, and the caller passes it.
pub(super) fn is_context(ty: &Type) -> bool {
    let Type::Reference(reference) = ungrouped(ty) else { return false };
    let Type::Path(referent) = ungrouped(&reference.elem) else { return false };
    reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident != "static")
        && referent.path.segments.last().is_some_and(|last| last.ident == "Context")
}

/// Looks through the invisible group that `macro_rules!` puts around a type.
pub(super) fn ungrouped(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { ungrouped(&group.elem) } else { ty }
}
