//! The video instructions that work on two or four fields of a word.

use gantry_ptx::{Operand, Type as Ptx};

use super::compare::integer_test;
use super::decode::{Decoder, WORDS, is_signed};
use super::function::Lowerer;
use super::integer::{clamp, field};
use crate::error::Result;
use crate::ir::Type;

impl<'m> Lowerer<'m, '_> {
    pub fn packed_video(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let (op, count) = d.opcode().split_at(d.opcode().len() - 1);
        let (part, count, letter) =
            if count == "2" { (Type::I16, 2, 'h') } else { (Type::I8, 4, 'b') };
        let result_signed = op != "vset" && is_signed(d.ty(&[WORDS])?);
        let signed = [is_signed(d.ty(&[WORDS])?), is_signed(d.ty(&[WORDS])?)];
        let test =
            (op == "vset").then(|| d.one_of(&["eq", "ne", "lt", "le", "gt", "ge"])).transpose()?;
        let accumulate = d.has("add");
        let saturate = !accumulate && d.has("sat");
        let [to, x, y, z] = d.operands()?;

        // Field numbers from a suffix such as `.b3210`, the last digit first.
        let select = |operand: &'m Operand, first: u32, exact: bool| -> Result<Vec<u32>> {
            let Operand::Component(_, suffix) = operand else {
                return Ok((first..first + count).collect());
            };
            let limit = if exact { 2 * count } else { count };
            let digits = suffix.strip_prefix(letter).and_then(|digits| {
                digits
                    .chars()
                    .rev()
                    .map(|digit| digit.to_digit(limit))
                    .collect::<Option<Vec<u32>>>()
            });
            let valid = digits.filter(|digits| !exact || digits.len() == count as usize);
            valid.ok_or_else(|| d.invalid(&format!("cannot select `.{suffix}`")))
        };
        let written = select(to, 0, false)?;
        let selected = [select(x, 0, true)?, select(y, count, true)?];
        let words = [self.read_unselected(x)?, self.read_unselected(y)?];
        let mut result = self.read(z, Ptx::B32)?;

        let b = &self.b;
        for index in written {
            let [x, y] = [0, 1].map(|side| {
                let number = selected[side][index as usize];
                field(b, words[(number / count) as usize], part, number % count, signed[side])
            });
            let value = match (op, test) {
                (_, Some(test)) => b.cast(integer_test(b, test, x, y, true), Type::I32),
                ("vadd", _) => b.add(x, y),
                ("vsub", _) => b.sub(x, y),
                ("vabsdiff", _) => b.smax(b.sub(x, y), b.sub(y, x)),
                ("vmin", _) => b.smin(x, y),
                ("vmax", _) => b.smax(x, y),
                // The average, with halves rounded away from zero.
                _ => b.ashr(b.add(b.add(b.add(x, y), 1), b.ashr(b.add(x, y), 31)), 1),
            };
            let value = if saturate { clamp(b, value, part, result_signed) } else { value };
            let place = index * part.bits();
            result = if accumulate {
                b.add(result, value)
            } else {
                b.or(
                    b.and(result, !(part.ones() << place)),
                    b.shl(b.and(value, part.ones()), place),
                )
            };
        }
        self.write_unselected(to, result)
    }
}
