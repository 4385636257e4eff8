//! Textures and surfaces, as ordinary loads and stores by way of a [`Descriptor`].
//!
//! An instruction does not say what format it reads or how it filters. The code branches on those,
//! and [`crate::passes::optimize::textures`] decides the branches for handles that are arguments,
//! unless [`handles`] has.

mod coordinates;
mod fetch;
mod handles;
mod query;
mod sample;
mod surface;
mod texel;

use std::mem::offset_of;

use gantry_ptx::{Operand, Type as Ptx};

use super::decode::Decoder;
use super::function::Lowerer;
use crate::error::Result;
use crate::ir::{Access, Builder, Space, Type, Value, Values};
use crate::runtime::service::texture::{
    Axis, Descriptor, Kind, LEAST_HANDLE, Misuse, SETTINGS, Settings,
};
use crate::runtime::{Service, Trap};

const GLOBAL: Access = Access::plain(Space::Global);

/// Reads a word of an [`Object`]'s descriptor, or of an array in it.
macro_rules! field {
    ($object:expr, $name:ident $([$index:expr])?) => {
        $object.word(
            std::mem::offset_of!($crate::runtime::service::texture::Descriptor, $name)
                $(+ 4 * $index)?
        )
    };
}
use field;

/// Builds code that runs only where `condition` holds.
fn when(b: &Builder<'_>, condition: Value, body: impl FnOnce()) {
    match b.constant(condition) {
        Some(0) => {}
        Some(_) => body(),
        None => {
            let after = b.new_block();
            b.branch_if(b.not(condition), after);
            body();
            b.fall_into(after);
        }
    }
}

/// A value that can be assigned again.
fn variable(b: &Builder<'_>, initial: Value) -> Value {
    b.unary(crate::ir::Op::Copy, initial)
}

/// A texture or surface whose handle has been checked.
#[derive(Clone, Copy)]
struct Object<'a, 'f> {
    b: &'a Builder<'f>,
    handle: Value,
    settings: Option<Settings>,
}

impl<'a, 'f> Object<'a, 'f> {
    /// Fails the block with `misuse` unless the handle is of a kind that this excludes.
    fn checked(
        b: &'a Builder<'f>,
        handle: Value,
        settings: Option<Settings>,
        misuse: Misuse,
    ) -> Self {
        let [first, last] = match misuse {
            Misuse::NoTexture => [Kind::Linear, Kind::Cubemap],
            Misuse::NoSampledTexture => [Kind::Texture, Kind::Cubemap],
            Misuse::NoCubemap => [Kind::Cubemap; 2],
            _ => [Kind::Surface; 2],
        };
        let (this, failed, passed) = (Self { b, handle, settings }, b.new_block(), b.new_block());
        b.branch_if(b.ult(handle, LEAST_HANDLE), failed);
        let number = b.sub(field!(this, kind), first as u32);
        b.branch_if(b.ult(number, last as u32 - first as u32 + 1), passed);
        b.fall_into(failed);
        this.fail(misuse, &[]);
        b.fall_into(passed);
        this
    }

    fn fail(self, misuse: Misuse, details: &[Value]) {
        let b = self.b;
        b.service(
            Service::TextureFault,
            &[&[b.word(misuse as u32), self.handle], details].concat(),
        );
        b.trap(Trap::Instruction);
    }

    fn word(self, offset: usize) -> Value {
        match self.settings.zip(SETTINGS.iter().position(|&it| it == offset)) {
            Some((settings, index)) => self.b.word(settings[index]),
            None => self.b.load(GLOBAL, self.b.add(self.handle, offset as u64), Type::I32),
        }
    }

    fn pointer(self, offset: usize) -> Value {
        self.b.load(GLOBAL, self.b.add(self.handle, offset as u64), Type::I64)
    }

    fn base(self) -> Value {
        self.pointer(offset_of!(Descriptor, base))
    }

    fn of_axis(self, axis: usize, offset: usize) -> Value {
        self.word(offset_of!(Descriptor, axes) + axis * size_of::<Axis>() + offset)
    }

    fn size(self, axis: usize) -> Value {
        self.of_axis(axis, offset_of!(Axis, size))
    }

    fn addressing(self, axis: usize) -> Value {
        self.of_axis(axis, offset_of!(Axis, addressing))
    }
}

#[derive(Clone, Copy)]
struct Geometry {
    /// Coordinates, without the layer.
    dimensions: usize,
    is_layered: bool,
    is_cube: bool,
}

impl Geometry {
    fn take(d: &mut Decoder<'_>, names: &[&str]) -> Result<Self> {
        let name = d.one_of(names)?;
        let dimensions = match name.trim_start_matches('a') {
            "1d" => 1,
            "2d" => 2,
            _ => 3,
        };
        Ok(Self { dimensions, is_layered: name.starts_with('a'), is_cube: name.ends_with("cube") })
    }
}

/// `[handle, {layer, coordinates...}]`
struct Location {
    handle: Value,
    settings: Option<Settings>,
    layer: Option<Value>,
    coordinates: Values,
}

impl<'m> Lowerer<'m, '_> {
    /// The first `count` words of a vector, which may have padding.
    fn read_words(
        &mut self,
        d: &Decoder<'m>,
        from: &'m Operand,
        ty: Ptx,
        count: usize,
    ) -> Result<Values> {
        let given = self.element_count(from)?;
        if given < count {
            return Err(d.invalid(&format!("has {given} coordinates where {count} are needed")));
        }
        Ok(self.read_elements(from, ty, given)?[..count].into())
    }

    fn location(
        &mut self,
        d: &Decoder<'m>,
        operand: &'m Operand,
        geometry: Geometry,
        ty: Ptx,
    ) -> Result<Location> {
        let (handle, coordinates) = match operand {
            Operand::Indexed(parts) if parts.len() == 2 => (&parts[0], &parts[1]),
            Operand::Indexed(parts) if parts.len() == 3 => {
                return Err(self.unsupported("the CPU has no samplers apart from their textures"));
            }
            _ => return Err(d.invalid("needs a handle and coordinates in brackets")),
        };
        let (settings, handle) = (self.settings_of(handle), self.read(handle, Ptx::B64)?);
        let count = geometry.dimensions + usize::from(geometry.is_layered);
        let mut words = self.read_words(d, coordinates, ty, count)?;
        let layer = match coordinates {
            _ if !geometry.is_layered => None,
            // A literal layer is an integer, even among floats.
            Operand::Vector(items) => Some(self.read(&items[0], Ptx::U32)?),
            _ => Some(words[0]),
        };
        words.drain(..count - geometry.dimensions);
        Ok(Location { handle, settings, layer, coordinates: words })
    }
}
