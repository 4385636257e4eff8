//! Reads just enough LLVM bitcode to tell its target.

use crate::bytes::Bytes;
use crate::container::Finder;
use crate::{Format, Result, Target};

const ENTER_BLOCK: u64 = 1;
const PLAIN_RECORD: u64 = 3;
const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const TRIPLE_RECORD: u64 = 2;

pub(crate) fn find<'a>(bytes: Bytes<'a>, finder: &mut Finder<'a>) -> Result<()> {
    let mut top = Block { bytes: bytes.read_as("bitcode"), bit: 32, code_width: 2 };
    let mut module = None;
    // Every block is visited, so that a cut is noticed. Padding ends the walk.
    while top.bit / 8 < bytes.len() {
        match top.next()? {
            Some(Item::Block(MODULE_BLOCK, block)) => module = module.or(Some(block)),
            Some(_) => {}
            None => break,
        }
    }
    let mut module = module.ok_or_else(|| top.bytes.damaged(top.bit / 8, "it holds no module"))?;
    let (mut triple, mut processor) = (String::new(), None);
    while let Some(item) = module.next()? {
        match item {
            Item::Block(ATTRIBUTE_GROUP_BLOCK, groups) => processor = groups.target_cpu()?,
            Item::Record(TRIPLE_RECORD, text) => triple = text,
            _ => {}
        }
    }
    if triple.starts_with("nvptx") || triple.starts_with("amdgcn") {
        let unstated = if triple.starts_with("amdgcn") { "amdgcn" } else { "" };
        finder.add(Format::Bitcode, Target::new(processor.unwrap_or(unstated.into())), bytes, None);
    } else {
        finder.skipped =
            Some(format!("LLVM bitcode for `{}`, which is not a GPU", triple.escape_debug()));
    }
    Ok(())
}

enum Item<'a> {
    Block(u64, Block<'a>),
    /// The code, and the operands as characters.
    Record(u64, String),
}

struct Block<'a> {
    bytes: Bytes<'a>,
    bit: u64,
    code_width: u64,
}

impl<'a> Block<'a> {
    fn bits(&mut self, width: u64) -> Result<u64> {
        let mut value = 0;
        for place in 0..width {
            value |= u64::from(self.bytes.u8(self.bit / 8)? >> (self.bit % 8) & 1) << place;
            self.bit += 1;
        }
        Ok(value)
    }

    /// A number in chunks whose top bit says that another follows.
    fn variable(&mut self, width: u64) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.bits(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.bytes.damaged(self.bit / 8, "a number is over 64 bits"))
    }

    /// Stops at the end of the block or its first abbreviation: LLVM writes the target ahead of any.
    fn next(&mut self) -> Result<Option<Item<'a>>> {
        match self.bits(self.code_width)? {
            ENTER_BLOCK => {
                let (id, code_width) = (self.variable(8)?, self.variable(4)?.min(32));
                self.bit = self.bit.next_multiple_of(32);
                let length = self.bits(32)? * 4;
                let bytes = self.bytes.slice(self.bit / 8, length, "a block")?;
                self.bit += length * 8;
                Ok(Some(Item::Block(id, Block { bytes, bit: 0, code_width })))
            }
            PLAIN_RECORD => {
                let (code, count) = (self.variable(6)?, self.variable(6)?);
                let text = (0..count).map(|_| Ok(self.variable(6)? as u8 as char));
                Ok(Some(Item::Record(code, text.collect::<Result<_>>()?)))
            }
            _ => Ok(None),
        }
    }

    fn target_cpu(mut self) -> Result<Option<String>> {
        while let Some(Item::Record(_, attributes)) = self.next()? {
            if let Some((_, rest)) = attributes.split_once("target-cpu\0") {
                return Ok(rest.split('\0').next().map(Into::into));
            }
        }
        Ok(None)
    }
}
