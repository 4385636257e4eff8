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
        data.append(init, self.ty, &extents)
            .map_err(|problem| format!("the initialiser of `{}` {problem}", self.name))?;
        Ok(data)
    }
}

impl Data {
    /// A short row is not padded, unlike in C: ptxas puts the next row straight after it.
    fn append(&mut self, init: &Initializer, ty: Type, extents: &[u64]) -> Result<(), String> {
        let bytes = ty.bytes() as usize;
        match (init, extents) {
            (Initializer::List(items), [extent, inner @ ..]) => {
                if items.len() as u64 > *extent {
                    return Err(format!("has {} elements where {extent} fit", items.len()));
                }
                items.iter().try_for_each(|item| self.append(item, ty, inner))?;
            }
            (Initializer::Fields(_), _) => return Err("has named fields".into()),
            (Initializer::List(_), []) => return Err("has braces around a single value".into()),
            (_, [_, ..]) => return Err("needs braces around the elements of each dimension".into()),
            (Initializer::Literal(literal), []) => {
                let bits = encode(*literal, ty)
                    .ok_or_else(|| format!("has `{literal}`, which is not a `.{}`", ty.name()))?;
                self.bytes.extend(&u128::from(bits).to_le_bytes()[..bytes]);
            }
            (Initializer::Address { symbol, offset, generic, mask }, []) => {
                if bytes > 8 || (bytes < 4 && mask.is_none()) {
                    return Err(format!("puts the address of `{symbol}` in a `.{}`", ty.name()));
                }
                self.relocations.push(Relocation {
                    offset: self.bytes.len(),
                    bytes,
                    symbol: symbol.clone(),
                    addend: *offset,
                    generic: *generic,
                    mask: mask.unwrap_or(u64::MAX),
                });
                self.bytes.extend(&[0; 8][..bytes]);
            }
        }
        Ok(())
    }
}

/// The bits that ptxas stores. It narrows a double, but does not convert a `0f` literal.
fn encode(literal: Literal, ty: Type) -> Option<u64> {
    match (literal, ty) {
        (Literal::F32(bits), Type::F32 | Type::B32 | Type::F64 | Type::B64) => Some(bits.into()),
        (Literal::F64(bits), Type::F64 | Type::B64) => Some(bits),
        (Literal::F64(bits), Type::F32 | Type::B32) => {
            Some((f64::from_bits(bits) as f32).to_bits().into())
        }
        (Literal::F32(_) | Literal::F64(_), _) | (Literal::Int(_), Type::F32 | Type::F64) => None,
        (Literal::Int(value), _) => Some(value as u64),
    }
}
