//! The identities that [`super::simplify`] applies. A constant operand comes last where it can.

use super::simplify::Simplifier;
use crate::ir::{Inst, IntOp, IntTest, Op, Space, Special, Type, Value, Values, evaluate};

const SHIFT_RIGHT: IntOp = IntOp::Shr { signed: false };

pub fn pure(s: &mut Simplifier<'_>, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    let constants: Option<smallvec::SmallVec<[u64; 3]>> =
        args.iter().map(|&arg| s.f.constant(arg)).collect();
    if let Some(bits) = constants.and_then(|all| evaluate(op, s.f.ty(*args.first()?), &all)) {
        return Some(s.f.int(ty, bits));
    }
    match (op, args) {
        (Op::Copy, &[x]) => Some(x),
        (Op::Int(op), &[x, y]) => match s.f.constant(y) {
            Some(c) => with_constant(s, op, x, c, ty),
            None if op == IntOp::Or && ty == Type::I64 => {
                raised(s, x, y).or_else(|| raised(s, y, x))
            }
            None if op == IntOp::Add => one_more(s, x, y).or_else(|| one_more(s, y, x)),
            None if x == y && matches!(op, IntOp::Sub | IntOp::Xor) => Some(s.f.int(ty, 0)),
            None => (s.f.constant(x) == Some(0) && matches!(op, IntOp::Shl | IntOp::Shr { .. }))
                .then_some(x),
        },
        (Op::Compare(IntTest::Less { signed }), &[x, y]) => {
            let (bound, greatest) = (s.f.constant(x)?, possible_bits(s, y, 0));
            let fits = !signed || (bound | greatest) < s.f.ty(x).sign_bit();
            (fits && greatest <= bound).then(|| s.f.int(ty, 0))
        }
        // nvcc narrows what a `switch` tests, and vectors would be packed and unpacked for it.
        (Op::Compare(IntTest::Equal), &[x, y]) if s.f.ty(x) == Type::I16 => {
            let (narrow, mask) = s.with_constant(IntOp::And, x)?;
            let (case, word) = (s.f.constant(y)?, before_narrowing(s, narrow)?);
            let args = [binary(s, IntOp::And, word, mask), s.f.int(Type::I32, case)];
            Some(s.make(op, &args, ty))
        }
        (Op::Select, &[condition, yes, no]) => match s.f.constant(condition) {
            Some(holds) => Some(if holds == 1 { yes } else { no }),
            None if yes == no => Some(yes),
            None => {
                let (negated, _) = s.with_constant(IntOp::Xor, condition)?;
                Some(s.make(op, &[negated, no, yes], ty))
            }
        },
        (Op::Extend { signed }, &[x]) => match s.definition(x)? {
            (inner @ Op::Extend { signed: first }, &[x]) if signed || !first => {
                Some(s.make(inner, &[x], ty))
            }
            _ => None,
        },
        (Op::Truncate, &[x]) => truncate(s, x, ty),
        (Op::FromGeneric(space), &[x]) => match s.definition(x)? {
            (Op::ToGeneric(from), &[offset]) if from == space => Some(offset),
            _ => None,
        },
        _ => None,
    }
}

/// Narrows an access to the space that its address is known to lie in. Returns the results of a
/// load that turns out to read the kernel's arguments, and none for a trap that cannot happen.
pub fn memory(s: &mut Simplifier<'_>, inst: &mut Inst) -> Option<Values> {
    if matches!(inst.op, Op::TrapIf(_)) && s.f.constant(inst.args[0]) == Some(0) {
        return Some(Values::new());
    }
    let (definition, operands) = s.definition(*inst.args.first()?)?;
    match (&mut inst.op, definition) {
        (Op::Load(_), Op::Special(Special::ArgumentAddress(start))) => {
            let ty = s.f.ty(inst.results[0]);
            let offsets = (start..).step_by(ty.bytes() as usize).take(inst.results.len());
            return Some(offsets.map(|offset| s.make(Op::Argument(offset), &[], ty)).collect());
        }
        (Op::Load(access) | Op::Store(access), Op::ToGeneric(space))
            if access.space == Space::Generic =>
        {
            access.volatile &= space != Space::Local;
            (access.space, inst.args[0]) = (space, operands[0]);
        }
        (Op::Atomic(_, space @ Space::Generic), Op::ToGeneric(Space::Shared)) => {
            (*space, inst.args[0]) = (Space::Shared, operands[0]);
        }
        _ => {}
    }
    None
}

fn binary(s: &mut Simplifier<'_>, op: IntOp, x: Value, c: u64) -> Value {
    let ty = s.f.ty(x);
    let c = s.f.int(ty, c);
    s.make(Op::Int(op), &[x, c], ty)
}

fn resize(s: &mut Simplifier<'_>, x: Value, ty: Type, signed: bool) -> Value {
    match s.f.ty(x).cmp(&ty) {
        std::cmp::Ordering::Less => s.make(Op::Extend { signed }, &[x], ty),
        std::cmp::Ordering::Equal => x,
        std::cmp::Ordering::Greater => s.make(Op::Truncate, &[x], ty),
    }
}

fn with_constant(s: &mut Simplifier<'_>, op: IntOp, x: Value, c: u64, ty: Type) -> Option<Value> {
    use IntOp::*;
    let possible = possible_bits(s, x, 0);
    match (op, c) {
        (Add | Or | Xor | Shl | Shr { .. }, 0) | (Mul, 1) => return Some(x),
        (And, _) if possible & !c == 0 => return Some(x),
        (And, _) if possible & c == 0 => return Some(s.f.int(ty, 0)),
        (Mul, 0) => return Some(s.f.int(ty, 0)),
        (Shr { signed: false }, _) if possible.unbounded_shr(c.min(64) as u32) == 0 => {
            return Some(s.f.int(ty, 0));
        }
        (Div { signed: false }, _) if c.is_power_of_two() => {
            return Some(binary(s, SHIFT_RIGHT, x, c.ilog2().into()));
        }
        (Rem { signed: false }, _) if c.is_power_of_two() => return Some(binary(s, And, x, c - 1)),
        (Sub, _) => return Some(binary(s, Add, x, c.wrapping_neg())),
        _ => {}
    }
    if matches!(op, Add | Mul | And | Or | Xor)
        && let Some((inner, first)) = s.with_constant(op, x)
    {
        return Some(binary(s, op, inner, evaluate(Op::Int(op), ty, &[first, c])?));
    }
    // Compilers extend the low half of a 64-bit value with a mask or a pair of shifts.
    match (op, s.definition(x), s.with_constant(Shl, x)) {
        (Shr { signed }, _, Some((inner, 32))) if ty == Type::I64 && c <= 32 => {
            let low = resize(s, inner, Type::I32, false);
            let extended = resize(s, low, ty, signed);
            Some(binary(s, Shl, extended, 32 - c))
        }
        (Shr { signed: false } | And, Some((Op::Int(Or), &[a, b])), _) => {
            let vanishes =
                |part| evaluate(Op::Int(op), ty, &[possible_bits(s, part, 0), c]) == Some(0);
            let kept = [(a, b), (b, a)].into_iter().find(|&(_, other)| vanishes(other))?.0;
            Some(binary(s, op, kept, c))
        }
        (And, _, _)
            if ty == Type::I64
                && (c == Type::I32.ones() || (c >> 32 == 0 && is_widened(s, x, Type::I32, 0))) =>
        {
            let low = resize(s, x, Type::I32, false);
            let kept = binary(s, And, low, c);
            Some(resize(s, kept, ty, false))
        }
        (Add, Some((convert @ Op::ToGeneric(_), &[offset])), _)
            if i32::try_from(c as i64).is_ok() =>
        {
            let moved = binary(s, Add, offset, c);
            Some(s.make(convert, &[moved], ty))
        }
        (Add, Some((Op::Special(Special::ArgumentAddress(start)), _)), _) => {
            let moved = Special::ArgumentAddress(start.checked_add(u16::try_from(c).ok()?.into())?);
            Some(s.make(Op::Special(moved), &[], ty))
        }
        _ => None,
    }
}

/// nvcc writes `4 * i` as `i + 3 * i` for some fields of a record, and as a shift for others.
fn one_more(s: &mut Simplifier<'_>, x: Value, multiple: Value) -> Option<Value> {
    let (_, factor) = s.with_constant(IntOp::Mul, multiple).filter(|it| it.0 == x)?;
    Some(match factor.wrapping_add(1) & s.f.ty(x).ones() {
        sum if sum.is_power_of_two() => binary(s, IntOp::Shl, x, sum.ilog2().into()),
        sum => binary(s, IntOp::Mul, x, sum),
    })
}

fn truncate(s: &mut Simplifier<'_>, x: Value, ty: Type) -> Option<Value> {
    match s.definition(x)? {
        (Op::Extend { signed }, &[inner]) => Some(resize(s, inner, ty, signed)),
        (Op::Truncate, &[inner]) => Some(resize(s, inner, ty, false)),
        (Op::Int(IntOp::Or), &[a, b]) => {
            let vanishes = |part| possible_bits(s, part, 0) & ty.ones() == 0;
            let kept = [(a, b), (b, a)].into_iter().find(|&(_, other)| vanishes(other))?.0;
            Some(resize(s, kept, ty, false))
        }
        // Compilers divide by a constant through the top of a wide product.
        (Op::Int(shift @ IntOp::Shr { .. }), &[product, count]) if ty == Type::I32 => {
            let count = s.f.constant(count).filter(|count| (32..64).contains(count))?;
            let high = high_product(s, product)?;
            Some(binary(s, shift, high, count - 32))
        }
        // clang computes shared and local offsets in 64 bits.
        (op @ Op::Int(IntOp::Add | IntOp::Mul | IntOp::Shl), &[a, b])
            if is_widened(s, x, ty, 0) =>
        {
            let args = [resize(s, a, ty, false), resize(s, b, ty, false)];
            Some(s.make(op, &args, ty))
        }
        _ => None,
    }
}

/// A word whose low bits are `x`, if that is cut from one or is one operation on two such.
fn before_narrowing(s: &mut Simplifier<'_>, x: Value) -> Option<Value> {
    let word = |x: Value| match s.definition(x)? {
        (Op::Truncate, &[word]) => (s.f.ty(word) == Type::I32).then_some(word),
        _ => None,
    };
    match s.definition(x)? {
        (op @ Op::Int(IntOp::Add | IntOp::Or | IntOp::Xor), &[a, b]) => {
            let words = [word(a)?, word(b)?];
            Some(s.make(op, &words, Type::I32))
        }
        _ => word(x),
    }
}

/// One addition, if `low | high` puts a value together again with something added to its upper word.
/// That is how a double's exponent is changed.
fn raised(s: &mut Simplifier<'_>, low: Value, high: Value) -> Option<Value> {
    let inside =
        |op: Op, value: Value| s.definition(value).filter(|it| it.0 == op).map(|it| it.1[0]);
    let word =
        |value| inside(Op::Extend { signed: false }, value).filter(|&it| s.f.ty(it) == Type::I32);
    let whole = inside(Op::Truncate, word(low)?)?;
    let (upper, 32) = s.with_constant(IntOp::Shl, high)? else { return None };
    let (Op::Int(IntOp::Add), &[a, b]) = s.definition(word(upper)?)? else { return None };
    let is_upper = |x| {
        inside(Op::Truncate, x).and_then(|it| s.with_constant(SHIFT_RIGHT, it)) == Some((whole, 32))
    };
    let (_, term) = [(a, b), (b, a)].into_iter().find(|&(own, _)| is_upper(own))?;
    let term = resize(s, term, Type::I64, false);
    let term = binary(s, IntOp::Shl, term, 32);
    Some(s.make(Op::Int(IntOp::Add), &[whole, term], Type::I64))
}

/// The upper word of `product`, if that multiplies two words.
fn high_product(s: &mut Simplifier<'_>, product: Value) -> Option<Value> {
    let (Op::Int(IntOp::Mul), &[a, b]) = s.definition(product)? else { return None };
    let (extend @ Op::Extend { signed }, _) = s.definition(a)? else { return None };
    let is_word = |x: Value| match s.f.constant(x) {
        Some(bits) => evaluate(extend, Type::I32, &[bits & Type::I32.ones()]) == Some(bits),
        None => s.definition(x).is_some_and(|(op, _)| op == extend),
    };
    if !is_word(a) || !is_word(b) {
        return None;
    }
    let words = [a, b].map(|x| resize(s, x, Type::I32, false));
    Some(s.make(Op::Int(IntOp::MulHigh { signed }), &words, Type::I32))
}

/// How deep the searches below go.
const DEPTH: u32 = 5;

/// Whether `x` is wrapping arithmetic on values that were extended from `ty` or less.
fn is_widened(s: &Simplifier<'_>, x: Value, ty: Type, depth: u32) -> bool {
    let operand = |x| depth < DEPTH && is_widened(s, x, ty, depth + 1);
    match s.definition(x) {
        Some((Op::Extend { .. }, &[inner])) => s.f.ty(inner) <= ty,
        Some((Op::Int(IntOp::Add | IntOp::Mul), &[a, b])) => operand(a) && operand(b),
        Some((Op::Int(IntOp::Shl), &[a, b])) => {
            s.f.constant(b).is_some_and(|c| c < 64) && operand(a)
        }
        _ => s.f.is_constant(x),
    }
}

/// The bits of `x` that may be set.
fn possible_bits(s: &Simplifier<'_>, x: Value, depth: u32) -> u64 {
    let (ty, of) = (s.f.ty(x), |x| possible_bits(s, x, depth + 1));
    let known = match s.definition(x).filter(|_| depth < DEPTH) {
        Some((Op::Extend { signed: false } | Op::Truncate, &[a])) => Some(of(a)),
        Some((Op::Int(IntOp::And), &[a, b])) => Some(of(a) & of(b)),
        Some((Op::Int(IntOp::Or | IntOp::Xor), &[a, b]) | (Op::Select, &[_, a, b])) => {
            Some(of(a) | of(b))
        }
        Some((op @ Op::Int(IntOp::Shl | SHIFT_RIGHT), &[a, b])) => {
            s.f.constant(b).and_then(|count| evaluate(op, ty, &[of(a), count]))
        }
        Some((Op::Special(Special::WarpLane), _)) => Some(31),
        _ => s.f.constant(x),
    };
    known.unwrap_or(!0) & ty.ones()
}
