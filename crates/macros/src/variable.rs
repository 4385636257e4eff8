//! One typed handle for each variable.

use gantry_image::ptx::Type;
use gantry_image::{Image, Variable, VariableSpace};
use proc_macro2::TokenStream;
use quote::quote;

use crate::Member;
use crate::kernel::number;
use crate::names::Names;

pub fn members(image: &Image, names: &mut Names) -> Vec<Member> {
    let variables = || image.variables().iter().filter(|variable| is_for_the_host(variable));
    let member = |(name, variable): (_, &Variable)| {
        let (symbol, contents) = (&variable.name, contents(image, variable));
        let summary = format!("The device variable `{}`.", gantry_image::mangled::demangle(symbol));
        let field_type = quote!(::gantry::Variable<#contents>);
        let method = quote! {
            #[doc = #summary]
            pub fn #name(&self) -> &#field_type {
                &self.#name
            }
        };
        Member { name, field_type, look_up: quote!(variable(#symbol)), method }
    };
    names
        .assign(variables().map(|variable| variable.name.as_str()))
        .into_iter()
        .zip(variables())
        .map(member)
        .collect()
}

/// Leaves out what has no storage, and the string literals and tables that compilers add.
fn is_for_the_host(variable: &Variable) -> bool {
    let made_up = variable.name.contains('$') || variable.name.starts_with("__unnamed_");
    !variable.is_extern && variable.space != VariableSpace::Shared && !made_up
}

fn contents(image: &Image, variable: &Variable) -> TokenStream {
    let Some(declared) =
        image.ptx().zip(variable.declaration).map(|(module, index)| &module.variables[index])
    else {
        return quote!([u8]);
    };
    let letter = match declared.ty {
        Type::F32 | Type::F64 => 'f',
        Type::S8 | Type::S16 | Type::S32 | Type::S64 => 'i',
        _ => 'u',
    };
    let element = number(letter, declared.ty.bytes().max(1));
    if declared.dims.is_empty() && declared.vector == 1 { element } else { quote!([#element]) }
}
