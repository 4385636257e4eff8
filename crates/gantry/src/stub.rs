//! The types of the arguments that [`module`](macro@crate::module)'s generated methods take.
//!
//! A mangled C++ name gives exact types:
//!
//! | C++ | Rust |
//! | --- | --- |
//! | `int`, `unsigned short`, `float`, `bool`, ... | `i32`, `u16`, `f32`, `bool`, ... |
//! | `float4`, `int2`, ... | `[f32; 4]`, `[i32; 2]`, ... |
//! | `const T*` | `&Buffer<T>` or a [`View`] |
//! | `T*` | `&mut Buffer<T>` or a [`ViewMut`] |
//! | `void*`, or a pointer to a class | the same, with any element type |
//! | a class or enum | any [`NoUninit`](bytemuck::NoUninit) type of its size |
//!
//! For other kernels the image says less:
//!
//! | PTX | Rust |
//! | --- | --- |
//! | `.f32`, `.f64` | `f32`, `f64` |
//! | `.ptr .shared` | [`Local<T>`] |
//! | any other `.ptr` | what [`Fits`] a [`Pointer`] |
//! | `.u32`, `.s16`, ... | what [`Fits`] an [`Integer`] |
//! | `.b32`, `.b64`, ... | what [`Fits`] [`Bits`] |
//! | an array of bytes | any [`NoUninit`](bytemuck::NoUninit) type of its size |
#![cfg_attr(doctest, doc = include_str!("../tests/wrong_calls.md"))]

use bytemuck::Pod;

use crate::{Argument, Buffer, Local, View, ViewMut};

/// An argument that suits a parameter of which only `P` is known.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not fit this kernel parameter, which is a `{P}`"
)]
pub trait Fits<'a, P>: Argument<'a> {}

/// A pointer to elements of an unknown type. Any buffer or view fits.
#[derive(Debug)]
pub enum Pointer {}

/// An integer of unknown sign. Compilers declare other things so too: a buffer fits one of 8
/// bytes, and a [`Local`] one of 4 or 8.
#[derive(Debug)]
pub enum Integer<const BYTES: usize> {}

/// A scalar of unknown type. A float of that size fits, and whatever fits the [`Integer`].
#[derive(Debug)]
pub enum Bits<const BYTES: usize> {}

macro_rules! fits {
    ($generics:tt $type:ty: $($parameter:ty),+) => { $(fits!(@one $generics $type, $parameter);)+ };
    (@one [$($generics:tt)*] $type:ty, $parameter:ty) => {
        impl<'a, $($generics)*> Fits<'a, $parameter> for $type {}
    };
}

macro_rules! integers {
    ($($type:ty),*) => { $(fits!([] $type: Integer<{ size_of::<$type>() }>, Bits<{ size_of::<$type>() }>);)* };
}

integers!(bool, u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, usize, isize);
fits!([] f32: Bits<4>);
fits!([] f64: Bits<8>);
fits!([T] Local<T>: Integer<4>, Integer<8>, Bits<4>, Bits<8>);
fits!(['b: 'a, T: Pod] &'b Buffer<T>: Pointer, Integer<8>, Bits<8>);
fits!(['b: 'a, T: Pod] &'b mut Buffer<T>: Pointer, Integer<8>, Bits<8>);
fits!(['b: 'a, T: Pod] View<'b, T>: Pointer, Integer<8>, Bits<8>);
fits!(['b: 'a, T: Pod] ViewMut<'b, T>: Pointer, Integer<8>, Bits<8>);
fits!(['b: 'a, T: Pod] &'b mut ViewMut<'_, T>: Pointer, Integer<8>, Bits<8>);
