//! `txq` and `suq`.

use gantry_ptx::{Operand, Type as Ptx};

use super::{Object, field};
use crate::error::Result;
use crate::ir::Type;
use crate::lower::decode::Decoder;
use crate::lower::function::Lowerer;
use crate::runtime::service::texture::{Kind, Misuse};

const SIZES: [&str; 3] = ["width", "height", "depth"];
const MODES: [&str; 3] = ["addr_mode_0", "addr_mode_1", "addr_mode_2"];

impl<'m> Lowerer<'m, '_> {
    pub fn query_object(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.require("b32")?;
        let is_texture = d.opcode() == "txq";
        let has_level = is_texture && d.has("level");
        let operands = d.exactly(2 + usize::from(has_level))?;
        let Operand::Address(Some(name), 0) = &operands[1] else {
            return Err(d.invalid("needs a handle in brackets"));
        };
        let handle = self.read_name(name, 0, Ptx::B64)?;
        let level = operands.get(2).map(|level| self.read(level, Ptx::U32)).transpose()?;
        let query = if has_level { d.one_of(&SIZES)? } else { d.take(Some).unwrap_or_default() };

        let b = &self.b;
        let misuse = if is_texture { Misuse::NoTexture } else { Misuse::NoSurface };
        let object = Object::checked(b, b.cast(handle, Type::I64), misuse);
        let axis = |names: [&str; 3]| names.iter().position(|&name| name == query);
        let answer = match (query, axis(SIZES), axis(MODES)) {
            (_, Some(axis), _) => {
                level.map_or(object.size(axis), |level| b.smax(b.lshr(object.size(axis), level), 1))
            }
            ("array_size", ..) => field!(object, array_size),
            ("memory_layout", ..) => {
                b.cast(b.eq(field!(object, kind), Kind::Linear as u32), Type::I32)
            }
            _ if !is_texture => return Err(d.unsupported()),
            (.., Some(axis)) => object.addressing(axis),
            ("normalized_coords", ..) => field!(object, is_normalized),
            ("filter_mode", ..) => field!(object, is_filtered),
            ("num_mipmap_levels", ..) => {
                b.select(b.eq(field!(object, levels), 1), 0, field!(object, levels))
            }
            ("num_samples" | "force_unnormalized_coords", ..) => b.word(0),
            _ => return Err(d.unsupported()),
        };
        self.write(&operands[0], answer)
    }
}
