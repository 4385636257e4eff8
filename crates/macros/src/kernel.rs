//! One method for each kernel.

use gantry_abi::{Param, ParamKind, PointerSpace};
use gantry_image::mangled::CppType;
use gantry_image::{Image, Kernel};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use crate::Member;
use crate::names::{Names, words};

pub fn members(image: &Image, names: &mut Names) -> Vec<Member> {
    // The host cannot make a pointer to constant or local memory, so such a kernel gets no stub.
    let unmakeable = |param: &Param| {
        param.pointee().is_some_and(|pointee| {
            matches!(pointee.space, PointerSpace::Const | PointerSpace::Local)
        })
    };
    let kernels = || {
        image.kernels().iter().filter(|kernel| !kernel.signature.params().iter().any(unmakeable))
    };
    names
        .assign(kernels().map(|kernel| kernel.name.as_str()))
        .into_iter()
        .zip(kernels())
        .map(|(name, kernel)| member(name, kernel))
        .collect()
}

fn member(name: Ident, kernel: &Kernel) -> Member {
    let types = kernel.parameter_types();
    let mut names = Names::new(["queue", "shape"]);
    let mut stub = Stub::default();
    for (index, param) in kernel.signature.params().iter().enumerate() {
        let made_up = param.name.is_empty() || param.name.ends_with(&format!("_param_{index}"));
        let argument =
            names.claim(if made_up { format!("arg{index}") } else { words(&param.name) });
        stub.add(kernel, index, &argument, types.as_ref().map(|types| &types[index]));
    }
    let Stub { generics, parameters, checks, arguments } = stub;
    let (symbol, summary) = (&kernel.name, format!("Launches `{}`.", kernel.demangled()));
    let method = quote! {
        #[doc = #summary]
        ///
        /// # Safety
        /// The kernel must meet the contract of `gantry::Launch::run`.
        pub unsafe fn #name<'a, #(#generics),*>(
            &'a self,
            queue: &'a ::gantry::Queue,
            shape: ::gantry::Shape,
            #(#parameters),*
        ) -> ::gantry::Result<()> {
            #(#checks)*
            // SAFETY: the caller's contract.
            unsafe { queue.launch(&self.#name, shape) #(.arg(#arguments))* .run() }
        }
    };
    Member { name, field_type: quote!(::gantry::Kernel), look_up: quote!(kernel(#symbol)), method }
}

#[derive(Default)]
struct Stub {
    generics: Vec<TokenStream>,
    parameters: Vec<TokenStream>,
    checks: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
}

impl Stub {
    fn add(&mut self, kernel: &Kernel, index: usize, name: &Ident, cpp: Option<&CppType>) {
        let param = &kernel.signature.params()[index];
        let (generic, size) = (format_ident!("T{index}"), Literal::u32_unsuffixed(param.size));
        let mut argument = quote!(#name);
        let rust_type = match (cpp, param.kind) {
            (_, ParamKind::Pointer(pointee)) if pointee.space == PointerSpace::Shared => {
                let known = match cpp {
                    Some(CppType::Pointer { pointee, .. }) => element(pointee),
                    _ => None,
                };
                let element = known.unwrap_or_else(|| self.generic(&generic, quote!()));
                quote!(::gantry::Local<#element>)
            }
            (Some(CppType::Pointer { pointee, is_const }), _) => {
                let element = element(pointee)
                    .unwrap_or_else(|| self.generic(&generic, quote!(: ::gantry::bytemuck::Pod)));
                let view = if *is_const {
                    quote!(::gantry::View<'a, #element>)
                } else {
                    quote!(::gantry::ViewMut<'a, #element>)
                };
                argument = quote!(::core::convert::Into::<#view>::into(#name));
                quote!(impl ::core::convert::Into<#view>)
            }
            (Some(CppType::Bool), _) => quote!(bool),
            (Some(cpp), _) if let Some(exact) = element(cpp) => exact,
            (None, ParamKind::Float) if matches!(param.size, 4 | 8) => number('f', param.size),
            (None, ParamKind::Pointer(_)) => {
                quote!(impl ::gantry::stub::Fits<'a, ::gantry::stub::Pointer>)
            }
            (None, ParamKind::Integer) => {
                quote!(impl ::gantry::stub::Fits<'a, ::gantry::stub::Integer<#size>>)
            }
            // Two untyped bytes are usually a half, and other sizes a struct.
            (None, ParamKind::Untyped) if matches!(param.size, 4 | 8) => {
                quote!(impl ::gantry::stub::Fits<'a, ::gantry::stub::Bits<#size>>)
            }
            _ => {
                let message = format!(
                    "parameter {index} of `{}` has {size} bytes, and its argument does not",
                    kernel.demangled()
                );
                self.checks.push(quote!(const { ::core::assert!(::core::mem::size_of::<#generic>() == #size, "{}", #message) };));
                self.generic(&generic, quote!(: ::gantry::bytemuck::NoUninit))
            }
        };
        self.parameters.push(quote!(#name: #rust_type));
        self.arguments.push(argument);
    }

    fn generic(&mut self, name: &Ident, bound: TokenStream) -> TokenStream {
        self.generics.push(quote!(#name #bound));
        quote!(#name)
    }
}

/// `u32`, `f64` and the like.
pub fn number(letter: char, bytes: u32) -> TokenStream {
    let name = format_ident!("{letter}{}", 8 * bytes);
    quote!(#name)
}

/// The Rust type that a buffer of this C++ type has, if there is just one.
fn element(cpp: &CppType) -> Option<TokenStream> {
    match *cpp {
        CppType::Void => None,
        // A kernel could leave any byte there, which a Rust `bool` must not hold.
        CppType::Bool => Some(number('u', 1)),
        CppType::Integer { bytes, signed } => Some(number(if signed { 'i' } else { 'u' }, bytes)),
        CppType::Float { bytes } => Some(number('f', bytes)),
        CppType::Pointer { .. } => Some(number('u', 8)),
        CppType::Other(ref name) => vector(name),
    }
}

/// CUDA's vector types, such as `float4` and `uchar3`.
fn vector(name: &str) -> Option<TokenStream> {
    let stem = name.strip_suffix(['1', '2', '3', '4'])?;
    let lanes = Literal::usize_unsuffixed(name[stem.len()..].parse().ok()?);
    let (letter, integer) = stem.strip_prefix('u').map_or(('i', stem), |rest| ('u', rest));
    let lane = match (stem, integer) {
        ("float", _) => number('f', 4),
        ("double", _) => number('f', 8),
        (_, "char") => number(letter, 1),
        (_, "short") => number(letter, 2),
        (_, "int") => number(letter, 4),
        (_, "long" | "longlong") => number(letter, 8),
        _ => return None,
    };
    Some(quote!([#lane; #lanes]))
}
