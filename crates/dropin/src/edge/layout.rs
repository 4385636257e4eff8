//! C structures, declared so that a test can hold them against the originals' headers.

/// Where gantry believes the fields of a C structure to be.
#[cfg(test)]
pub struct Layout {
    /// The C types that have this layout.
    pub c_types: &'static [&'static str],
    /// The size in bytes.
    pub size: usize,
    /// Each field's name in the first type, its offset and its size.
    pub fields: &'static [(&'static str, usize, usize)],
}

/// Declares `#[repr(C)]` structures with C's field names, and lists them in `LAYOUTS`.
macro_rules! c_structs {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident = $($c_type:literal)|+ { $($field:ident: $type:ty),* $(,)? }
    )*) => {
        $(
            $(#[$attribute])*
            #[derive(Clone, Copy, Debug)]
            #[allow(non_snake_case)]
            #[repr(C)]
            pub struct $name {
                $(pub $field: $type,)*
            }
        )*

        /// The layouts of this module's structures.
        #[cfg(test)]
        pub static LAYOUTS: &[$crate::edge::Layout] = &[$($crate::edge::Layout {
            c_types: &[$($c_type),+],
            size: size_of::<$name>(),
            fields: &[$(
                (stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),
            )*],
        },)*];
    };
}
pub(crate) use c_structs;
