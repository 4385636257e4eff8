//! Initialisers as bytes and relocations.

use crate::{Initializer, Literal, Name, Type, Variable};

/// The initial contents of a variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// Its first bytes. The rest of the variable is zero.
    pub bytes: Vec<u8>,
    /// Places in `bytes` that hold part or all of an address.
    pub relocations: Vec<Relocation>,
}

/// An address to write into a variable once it is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where in the variable.
    pub offset: usize,
    /// How many bytes to write.
    pub bytes: usize,
    /// The variable or function whose address it is.
    pub symbol: Name,
    /// Added to the address.
    pub addend: i64,
    /// Whether the generic address is meant, rather than the one in the symbol's own space.
    pub generic: bool,
    /// The bits of the address that are wanted. They are moved down to bit 0.
    pub mask: u64,
}

impl Relocation {
    /// Writes the symbol's `address` into the variable's bytes.
    pub fn apply(&self, data: &mut [u8], address: u64) {
        let value = pick(address.wrapping_add_signed(self.addend), self.mask);
        let slot = &mut data[self.offset..self.offset + self.bytes];
        slot.copy_from_slice(&value.to_le_bytes()[..self.bytes]);
    }
}

/// The meaning of `mask(value)`.
pub(crate) fn pick(value: u64, mask: u64) -> u64 {
    (value & mask).unbounded_shr(mask.trailing_zeros())
}

/// Sparse rows of a huge array would otherwise make a short text ask for any amount of memory.
const MAX_INITIALISED_BYTES: u64 = 1 << 31;

impl Variable {
    /// Flattens its initialiser, which is empty if it has none. The error is one line that
    /// belongs with the variable's span.
    pub fn initial_data(&self) -> Result<Data, String> {
        let mut data = Data::default();
        let Some(init) = self.init.as_ref().filter(|_| !self.ty.is_opaque()) else {
            return Ok(data);
        };
        let mut extents = self.dims.clone();
        extents.extend((self.vector > 1).then_some(u64::from(self.vector)));
        if self.size() > MAX_INITIALISED_BYTES {
            let name = &self.name;
            return Err(format!("`{name}` is over the limit of 2 GiB for an initialised variable"));
        }
        data.put(init, self.ty, &extents, 0)
            .map_err(|problem| format!("the initialiser of `{}` {problem}", self.name))?;
        Ok(data)
    }
}

impl Data {
    fn put(
        &mut self,
        init: &Initializer,
        ty: Type,
        extents: &[u64],
        at: u64,
    ) -> Result<(), String> {
        let bytes = ty.bytes() as usize;
        match (init, extents) {
            (Initializer::List(items), [extent, inner @ ..]) => {
                if items.len() as u64 > *extent {
                    return Err(format!("has {} elements where {extent} fit", items.len()));
                }
                let stride = inner.iter().fold(bytes as u64, |all, &dim| all.saturating_mul(dim));
                for (index, item) in items.iter().enumerate() {
                    self.put(item, ty, inner, at + index as u64 * stride)?;
                }
            }
            (Initializer::Fields(_), _) => return Err("has named fields".into()),
            (Initializer::List(_), []) => return Err("has braces around a single value".into()),
            (_, [_, ..]) => return Err("needs braces around the elements of each dimension".into()),
            (Initializer::Literal(literal), []) => {
                let bits = encode(*literal, ty)
                    .ok_or_else(|| format!("has a value that is not a `.{}`", ty.name()))?;
                self.write(at, &bits.to_le_bytes()[..bytes]);
            }
            (Initializer::Address { symbol, offset, generic, mask }, []) => {
                if bytes > 8 || (bytes < 4 && mask.is_none()) {
                    return Err(format!("puts the address of `{symbol}` in a `.{}`", ty.name()));
                }
                self.write(at, &[0; 8][..bytes]);
                self.relocations.push(Relocation {
                    offset: at as usize,
                    bytes,
                    symbol: symbol.clone(),
                    addend: *offset,
                    generic: *generic,
                    mask: mask.unwrap_or(u64::MAX),
                });
            }
        }
        Ok(())
    }

    /// Elements come in rising order, so this only ever appends.
    fn write(&mut self, at: u64, bytes: &[u8]) {
        self.bytes.resize(at as usize, 0);
        self.bytes.extend_from_slice(bytes);
    }
}

fn encode(literal: Literal, ty: Type) -> Option<i128> {
    Some(match (literal, ty) {
        (Literal::F32(bits), Type::F32 | Type::B32) => bits.into(),
        (Literal::F64(bits), Type::F64 | Type::B64) => bits.into(),
        (Literal::F32(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits().into(),
        (Literal::F64(bits), Type::F32 | Type::B32) => {
            (f64::from_bits(bits) as f32).to_bits().into()
        }
        (Literal::F32(_) | Literal::F64(_), _) => return None,
        (Literal::Int(value), Type::F32) => (value as f32).to_bits().into(),
        (Literal::Int(value), Type::F64) => (value as f64).to_bits().into(),
        (Literal::Int(value), _) => value.into(),
    })
}
