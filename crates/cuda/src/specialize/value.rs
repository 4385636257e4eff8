//! Integers as sums of unknowns, in the wrapping arithmetic of their width.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A longer sum becomes a single unknown.
const MOST_TERMS: usize = 8;

/// A set of pointer arguments, by their numbers.
pub type Pointers = u64;

/// What an address was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is an index, a size or a product, and no address by itself.
    Number,
    /// The 64-bit argument with this number, plus numbers.
    Argument(usize),
    /// Anything else, such as a pointer from memory.
    Unknown,
}

/// What holds for a value wherever it is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    /// How many of its lowest bits are known.
    pub known: u32,
    /// Those bits.
    pub low: u64,
    pub origin: Origin,
    /// The pointers on whose alignment this rests.
    pub assumes: Pointers,
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

impl Fact {
    pub const NOTHING: Self = Self { known: 0, low: 0, origin: Origin::Unknown, assumes: 0 };

    /// What holds for a value that is one or the other.
    pub fn or(self, other: Self) -> Self {
        let known = self.known.min(other.known).min((self.low ^ other.low).trailing_zeros());
        let origin = if self.origin == other.origin { self.origin } else { Origin::Unknown };
        Self { known, low: self.low & mask(known), origin, assumes: self.assumes | other.assumes }
    }

    /// How many of its lowest bits are known to be 0.
    pub fn zeros(self) -> u32 {
        self.known.min(self.low.trailing_zeros())
    }
}

/// A number that is fixed while one stretch of code runs, and of which little is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unknown {
    id: u32,
    /// It is a multiple of two to this power.
    zeros: u32,
}

/// Each unknown with its factor, which is not 0, in the order of their ids.
pub type Terms = SmallVec<[(Unknown, u64); 3]>;

/// `constant + factor * unknown + ...`
#[derive(Clone, Debug)]
pub struct Value {
    pub terms: Terms,
    pub constant: u64,
    pub bits: u32,
    /// The pointers on whose alignment this rests.
    pub assumes: Pointers,
}

impl Value {
    pub fn constant(value: u64, bits: u32) -> Self {
        Self { terms: Terms::new(), constant: value & mask(bits), bits, assumes: 0 }
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// How many of its lowest bits are those of its constant.
    pub fn known(&self) -> u32 {
        let zeros =
            self.terms.iter().map(|(unknown, factor)| unknown.zeros + factor.trailing_zeros());
        zeros.fold(self.bits, u32::min)
    }

    pub fn assuming(mut self, pointers: Pointers) -> Self {
        self.assumes |= pointers;
        self
    }

    pub fn times(mut self, by: u64) -> Self {
        let mask = mask(self.bits);
        self.constant = self.constant.wrapping_mul(by) & mask;
        self.terms.retain(|(_, factor)| {
            *factor = factor.wrapping_mul(by) & mask;
            *factor != 0
        });
        self
    }
}

/// The source of unknowns, and the operations that may need a new one.
#[derive(Default)]
pub struct Algebra {
    /// Of each unknown, by its id.
    origins: Vec<Origin>,
    resized: FxHashMap<Resized, Unknown>,
}

#[derive(PartialEq, Eq, Hash)]
struct Resized {
    terms: Terms,
    constant: u64,
    bits: (u32, u32),
    signed: bool,
}

impl Algebra {
    fn unknown(&mut self, zeros: u32, origin: Origin) -> Unknown {
        self.origins.push(origin);
        Unknown { id: self.origins.len() as u32 - 1, zeros }
    }

    /// A new value of which only `fact` is known.
    pub fn some(&mut self, fact: Fact, bits: u32) -> Value {
        let mut value = Value::constant(fact.low, bits).assuming(fact.assumes);
        if fact.known < bits {
            let origin = if bits == 64 { fact.origin } else { Origin::Number };
            value.terms.push((self.unknown(fact.known, origin), 1));
        }
        value
    }

    pub fn fact(&self, value: &Value) -> Fact {
        // A scaled term is an index. A pointer that is subtracted may cancel another.
        let origins = value.terms.iter().map(|&(unknown, factor)| {
            match (self.origins[unknown.id as usize], factor) {
                (origin, 1) | (origin @ Origin::Number, _) => origin,
                (_, u64::MAX) => Origin::Unknown,
                _ => Origin::Number,
            }
        });
        let origin = origins.fold(Origin::Number, |sum, term| match (sum, term) {
            (Origin::Number, other) | (other, Origin::Number) => other,
            _ => Origin::Unknown,
        });
        let known = value.known();
        Fact { known, low: value.constant & mask(known), origin, assumes: value.assumes }
    }

    pub fn add(&mut self, mut sum: Value, other: &Value) -> Value {
        let mask = mask(sum.bits);
        sum.constant = sum.constant.wrapping_add(other.constant) & mask;
        sum.assumes |= other.assumes;
        for &(unknown, factor) in &other.terms {
            match sum.terms.binary_search_by_key(&unknown.id, |(it, _)| it.id) {
                Ok(at) => sum.terms[at].1 = sum.terms[at].1.wrapping_add(factor) & mask,
                Err(at) => sum.terms.insert(at, (unknown, factor)),
            }
        }
        sum.terms.retain(|(_, factor)| *factor != 0);
        if sum.terms.len() > MOST_TERMS { self.some(self.fact(&sum), sum.bits) } else { sum }
    }

    pub fn multiply(&mut self, a: Value, b: Value) -> Value {
        let assumes = a.assumes | b.assumes;
        match (a.as_constant(), b.as_constant()) {
            (Some(by), _) => b.times(by).assuming(assumes),
            (_, Some(by)) => a.times(by).assuming(assumes),
            _ => {
                let (x, y) = (self.fact(&a), self.fact(&b));
                let known = (x.known + y.zeros()).min(y.known + x.zeros()).min(a.bits);
                let low = x.low.wrapping_mul(y.low) & mask(known);
                self.some(Fact { known, low, origin: Origin::Number, assumes }, a.bits)
            }
        }
    }

    pub fn and(&mut self, a: &Value, b: &Value) -> Value {
        let (x, y) = (self.fact(a), self.fact(b));
        let known = x.known.min(y.known).max(x.zeros()).max(y.zeros());
        let fact = Fact { known, low: x.low & y.low & mask(known), ..combined(x, y) };
        self.some(fact, a.bits)
    }

    /// Compilers write `i + 1` as `i | 1` where `i` is even.
    pub fn or(&mut self, a: &Value, b: &Value) -> Value {
        let (x, y) = (self.fact(a), self.fact(b));
        for (value, known, other) in [(a, x.known, b), (b, y.known, a)] {
            if let Some(bits) = other.as_constant().filter(|bits| bits & !mask(known) == 0) {
                let constant = value.constant | bits;
                return Value { constant, ..value.clone() }.assuming(other.assumes);
            }
        }
        let known = x.known.min(y.known);
        self.some(Fact { known, low: (x.low | y.low) & mask(known), ..combined(x, y) }, a.bits)
    }

    /// Extends or truncates. The known low bits carry into no others, so they stay outside the new
    /// unknown, and `i` and `i + 1` remain neighbours.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        if bits == value.bits {
            return value;
        }
        if let Some(constant) = value.as_constant() {
            let negative = signed && constant >> (value.bits - 1) == 1;
            let extension = if negative { !mask(value.bits) } else { 0 };
            return Value::constant(constant | extension, bits).assuming(value.assumes);
        }
        let known = value.known().min(value.bits - 1).min(bits);
        let low = value.constant & mask(known);
        let (terms, constant) = (value.terms, value.constant - low);
        let key = Resized { terms, constant, bits: (value.bits, bits), signed };
        let unknown = match self.resized.get(&key) {
            Some(&unknown) => unknown,
            None => self.unknown(known, Origin::Number),
        };
        self.resized.insert(key, unknown);
        Value { terms: smallvec![(unknown, 1)], constant: low, bits, assumes: value.assumes }
    }
}

/// What holds for a bitwise combination of the two, apart from its bits.
fn combined(a: Fact, b: Fact) -> Fact {
    let are_numbers = a.origin == Origin::Number && b.origin == Origin::Number;
    let origin = if are_numbers { Origin::Number } else { Origin::Unknown };
    Fact { origin, assumes: a.assumes | b.assumes, ..Fact::NOTHING }
}
