//! `txq` and `suq`.

use gantry_ptx::{Operand, Type as Ptx};

use super::{Object, field};
use crate::error::Result;
use crate::ir::Type;
use crate::lower::decode::Decoder;
use crate::lower::function::Lowerer;
use crate::runtime::service::texture::Misuse;

const SIZES: [&str; 3] = ["width", "height", "depth"];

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
        // NVIDIA's driver cannot load a kernel that asks an object anything else.
        let query = d.take(|word| SIZES.iter().position(|&name| name == word));
        let axis = query.ok_or_else(|| d.unsupported())?;

        let b = &self.b;
        let misuse = if is_texture { Misuse::NoTexture } else { Misuse::NoSurface };
        let object = Object::checked(b, b.cast(handle, Type::I64), None, misuse);
        let size = field!(object, answers[axis]);
        let answer = level.map_or(size, |level| {
            let shrunk = b.smax(b.lshr(size, level), b.umin(size, 1));
            let counts_layers = b.eq(field!(object, layer_axis), axis as u64);
            let shrunk = b.select(counts_layers, size, shrunk);
            b.select(b.ult(level, field!(object, levels)), shrunk, b.word(0))
        });
        self.write(&operands[0], answer)
    }
}
