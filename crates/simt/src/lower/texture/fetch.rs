//! `tex` and `tld4`.

use gantry_ptx::{Operand, Type as Ptx};

use super::coordinates::{Face, to_float};
use super::sample::Point;
use super::{Geometry, Location, Object, field, when};
use crate::error::Result;
use crate::ir::{Builder, IntOp, Op, Rounding, Type, Value, Values};
use crate::lower::decode::{Decoder, WORDS};
use crate::lower::function::Lowerer;
use crate::numeric::Format;
use crate::runtime::service::texture::Misuse;

const COMPONENTS: [&str; 4] = ["r", "g", "b", "a"];
const FACES: u32 = 6;

/// How an instruction chooses among levels.
enum Detail {
    Base,
    Level(Value),
    Gradients([Values; 2]),
}

impl<'m> Lowerer<'m, '_> {
    pub fn tex(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        if d.mentions("2dms") || d.mentions("a2dms") {
            return Err(self.unsupported("the CPU has no multi-sample textures"));
        }
        let gathered = (d.opcode() == "tld4").then(|| d.one_of(&COMPONENTS)).transpose()?;
        let names = ["2d", "a2d", "cube", "acube", "1d", "a1d", "3d"];
        let geometry = Geometry::take(d, &names[..if gathered.is_some() { 4 } else { 7 }])?;
        let mode = if gathered.is_some() { None } else { d.any(&["base", "level", "grad"]) };
        let ty = d.ty(&[WORDS, &[Ptx::F32, Ptx::F16, Ptx::F16x2]])?;
        d.require(if ty == Ptx::F16x2 { "v2" } else { "v4" })?;
        let needs_floats = geometry.is_cube || gathered.is_some();
        let given = d.ty(if needs_floats { &[&[Ptx::F32]] } else { &[&[Ptx::F32, Ptx::S32]] })?;

        let wrong_count = || d.invalid("has the wrong number of operands");
        let [to, location, rest @ ..] = &d.instruction.operands[..] else {
            return Err(wrong_count());
        };
        let location = self.location(d, location, geometry, given)?;
        let (detail, rest) = match (mode, rest) {
            (Some("level"), [level, rest @ ..]) => {
                let level = self.read(level, given)?;
                (
                    Detail::Level(if given == Ptx::S32 { to_float(&self.b, level) } else { level }),
                    rest,
                )
            }
            (Some("grad"), [across, down, rest @ ..]) => {
                let mut read = |from| self.read_words(d, from, Ptx::F32, geometry.dimensions);
                (Detail::Gradients([read(across)?, read(down)?]), rest)
            }
            (Some("level" | "grad"), _) => return Err(wrong_count()),
            _ => (Detail::Base, rest),
        };
        let offsets = match rest {
            [] => Values::new(),
            [offsets @ Operand::Vector(_)] if !geometry.is_cube => {
                self.read_words(d, offsets, Ptx::S32, geometry.dimensions)?
            }
            _ => return Err(self.unsupported("the CPU has no depth textures to compare with")),
        };

        let b = &self.b;
        let (point, detail) = locate(b, location, geometry, given, offsets, detail);
        let words = match COMPONENTS.iter().position(|&name| Some(name) == gathered) {
            Some(channel) => {
                let object = point.object;
                when(b, b.eq(field!(object, allows_gathers), 0), || {
                    object.fail(Misuse::NoGathers, &[])
                });
                point.gather(channel)
            }
            None => point.sample(detail),
        };
        let halves = || {
            words.iter().map(|&x| Format::F16.round(b, x, Rounding::Nearest)).collect::<Values>()
        };
        let results = match ty {
            Ptx::F16 => halves(),
            Ptx::F16x2 => halves().chunks(2).map(|pair| b.pack(pair, Type::I32)).collect(),
            _ => words,
        };
        let Operand::Pair(to, is_resident) = to else {
            return self.write_elements(to, &results, ty);
        };
        self.write_elements(to, &results, ty)?;
        self.write(is_resident, self.b.int(Type::I1, 1))
    }
}

/// The point that the operands name, and its level of detail.
fn locate<'a, 'f>(
    b: &'a Builder<'f>,
    Location { handle, settings, layer, mut coordinates }: Location,
    geometry: Geometry,
    given: Ptx,
    offsets: Values,
    mut detail: Detail,
) -> (Point<'a, 'f>, Option<Value>) {
    let misuse = match given {
        _ if geometry.is_cube => Misuse::NoCubemap,
        Ptx::F32 => Misuse::NoSampledTexture,
        _ => Misuse::NoTexture,
    };
    let object = Object::checked(b, handle, settings, misuse);
    let (layers, is_normalized) = (field!(object, layers), b.ne(field!(object, is_normalized), 0));
    let point = if geometry.is_cube {
        let face = Face::new(b, &coordinates);
        if let Detail::Gradients(gradients) = &mut detail {
            gradients.iter_mut().for_each(|it| *it = face.gradient(&coordinates, it)[..].into());
        }
        let last = b.sub(b.binary(Op::Int(IntOp::Div { signed: false }), layers, FACES), 1);
        let first_face = layer.map_or(b.word(0), |cube| b.mul(b.umin(cube, last), FACES));
        let (layer, coordinates) =
            (Some(b.add(first_face, face.number())), face.coordinates(&coordinates)[..].into());
        Point {
            object,
            layer,
            coordinates,
            offsets,
            is_normalized: Some(b.int(Type::I1, 1)),
            is_first_row: false,
        }
    } else {
        let layer = layer.map(|layer| b.umin(layer, b.sub(layers, 1)));
        let is_first_row = coordinates.len() == 1 && layer.is_none() && given == Ptx::F32;
        coordinates.extend(is_first_row.then(|| b.word(0)));
        Point {
            object,
            layer,
            coordinates,
            offsets,
            is_normalized: (given == Ptx::F32).then_some(is_normalized),
            is_first_row,
        }
    };
    let detail = match detail {
        Detail::Base => None,
        Detail::Level(level) => Some(level),
        Detail::Gradients([across, down]) => {
            Some(object.detail([&across, &down], point.is_normalized.unwrap_or(b.int(Type::I1, 0))))
        }
    };
    (point, detail)
}
