//! Arrays, textures and surfaces.

crate::edge::c_structs! {}
