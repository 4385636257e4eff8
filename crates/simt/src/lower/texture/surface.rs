//! `suld`, `sust` and `sured`.

use gantry_ptx::Type as Ptx;

use super::{Geometry, Location, Object, field, variable, when};
use crate::error::Result;
use crate::ir::{Access, AtomicOp, IntOp, Op, Space, Type, Value, Values};
use crate::lower::decode::{BITS, Decoder, LONGS, WORDS};
use crate::lower::function::Lowerer;
use crate::lower::scope::value_type;
use crate::runtime::service::texture::Misuse;

impl Object<'_, '_> {
    /// Builds `access` for the address of `bytes` at a location, as the mode `outside` allows.
    /// Without `bytes` it is that of a whole texel, and x counts texels.
    fn reach(
        self,
        location: &Location,
        bytes: Option<u32>,
        outside: &str,
        access: impl FnOnce(Value),
    ) {
        let b = self.b;
        let texel = b.shl(field!(self, channels), field!(self, channel_shift));
        let (size, row_bytes) =
            (bytes.map_or(texel, |bytes| b.word(bytes)), b.mul(self.size(0), texel));
        let coordinate = |axis: usize| location.coordinates.get(axis).copied().unwrap_or(b.word(0));
        let mut place =
            [coordinate(0), coordinate(1), coordinate(2), location.layer.unwrap_or(b.word(0))];
        let fail = |misuse| self.fail(misuse, &[&[size], &place[..]].concat());
        // How many values of each coordinate are in range.
        let columns = match bytes {
            Some(bytes) => {
                when(b, b.ne(b.and(place[0], bytes - 1), 0), || fail(Misuse::Misaligned));
                b.and(row_bytes, !(bytes - 1))
            }
            None => self.size(0),
        };
        let counts = [columns, self.size(1), self.size(2), field!(self, layers)];
        let tests = place.iter().zip(counts).map(|(&at, count)| b.ult(at, count));
        let mut is_inside = tests.fold(b.int(Type::I1, 1), |all, one| b.and(all, one));
        match outside {
            "trap" => when(b, b.not(is_inside), || fail(Misuse::Outside)),
            "clamp" => {
                let steps = [bytes.unwrap_or(1), 1, 1, 1];
                place =
                    [0, 1, 2, 3].map(|i| b.smax(b.smin(place[i], b.sub(counts[i], steps[i])), 0));
                is_inside = b.ne(columns, 0);
            }
            _ => {}
        }
        let [x, y, z, layer] = place;
        let row = b.add(b.mul(b.add(b.mul(layer, counts[2]), z), counts[1]), y);
        let wide = |value| b.cast(value, Type::I64);
        let start = b.add(self.base(), b.mul(wide(row), wide(row_bytes)));
        let address = b.add(start, wide(if bytes.is_some() { x } else { b.mul(x, texel) }));
        if outside == "trap" { access(address) } else { when(b, is_inside, || access(address)) }
    }
}

impl<'m> Lowerer<'m, '_> {
    pub fn surface_access(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let opcode = d.opcode();
        let by_texel = d.one_of(if opcode == "suld" { &["b"] } else { &["b", "p"] })? == "p";
        let geometry = Geometry::take(d, &["1d", "2d", "3d", "a1d", "a2d"])?;
        let outside = d.one_of(&["trap", "clamp", "zero"])?;
        let volatile = matches!(d.any(&["ca", "cg", "cs", "cv", "wb", "wt"]), Some("cg" | "cv"));
        let reduction = (opcode == "sured")
            .then(|| d.one_of(&["add", "min", "max", "and", "or"]))
            .transpose()?;
        let count = if reduction.is_some() { 1 } else { d.vector() };
        let ty = d.ty(match reduction {
            Some(_) => &[WORDS, LONGS, &[Ptx::B32, Ptx::B64]],
            None if by_texel => &[&[Ptx::B32]],
            None => &[BITS, &[Ptx::B8]],
        })?;
        let [first, second] = d.operands()?;
        let (data, location) = if opcode == "suld" { (first, second) } else { (second, first) };
        let location = self.location(d, location, geometry, Ptx::S32)?;
        let values = match opcode {
            "suld" => {
                (0..count).map(|_| variable(&self.b, self.b.int(value_type(ty), 0))).collect()
            }
            _ => self.read_elements(data, ty, count)?,
        };

        let (b, access) = (&self.b, Access { volatile, ..Access::plain(Space::Global) });
        let object = Object::checked(b, location.handle, location.settings, Misuse::NoSurface);
        let reduce = |address, op| {
            _ = b.emit(
                Op::Atomic(AtomicOp::Int(op), Space::Global),
                &[address, values[0]],
                value_type(ty),
            )
        };
        let bytes = (!by_texel).then_some(ty.bytes() * count as u32);
        object.reach(&location, bytes, outside, |address| match reduction {
            None if opcode == "suld" => b.push(Op::Load(access), &[address], &values),
            None if by_texel => object.write(address, &values),
            None => b.push(
                Op::Store(access),
                &[address].into_iter().chain(values.clone()).collect::<Values>(),
                &[],
            ),
            Some("add") => reduce(address, IntOp::Add),
            Some("and") => reduce(address, IntOp::And),
            Some("or") => reduce(address, IntOp::Or),
            Some(extreme) => {
                let by_format = || b.ne(field!(object, is_signed), 0);
                let has_sign =
                    if by_texel { by_format() } else { b.int(Type::I1, ty.is_signed().into()) };
                for signed in [false, true] {
                    let op = if extreme == "min" {
                        IntOp::Min { signed }
                    } else {
                        IntOp::Max { signed }
                    };
                    when(b, if signed { has_sign } else { b.not(has_sign) }, || {
                        reduce(address, op)
                    });
                }
            }
        });
        if opcode == "suld" { self.write_elements(data, &values, ty) } else { Ok(()) }
    }
}
