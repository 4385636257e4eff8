//! What cubins, AMDGPU code objects and host files share: 64-bit little-endian ELF.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use crate::bytes::Bytes;
use crate::{Error, Result, Variable, VariableSpace};

pub(crate) const HEADER_BYTES: u64 = 64;
const SECTION_HEADER_BYTES: u64 = 64;

pub(crate) enum Machine {
    Nvidia,
    Amd,
    Host,
}

pub(crate) fn machine(bytes: Bytes<'_>) -> Result<Machine> {
    let header = bytes.read_as("ELF file").slice(0, HEADER_BYTES, "the header")?;
    if header.data[4..6] != [2, 1] {
        let offset = header.start();
        return Err(Error::Unsupported(format!(
            "the ELF file at offset {offset} is not 64-bit little-endian"
        )));
    }
    Ok(match header.u16(18)? {
        190 => Machine::Nvidia,
        224 => Machine::Amd,
        _ => Machine::Host,
    })
}

/// The offset and size of the program headers, then of the section headers.
fn tables(header: Bytes<'_>) -> Result<[(u64, u64); 2]> {
    let size = |at| Ok::<_, Error>(u64::from(header.u16(at)?) * u64::from(header.u16(at + 2)?));
    Ok([(header.u64(32)?, size(54)?), (header.u64(40)?, size(58)?)])
}

/// How far the file reaches, as far as these first bytes of it tell.
pub(crate) fn known_bytes(bytes: Bytes<'_>) -> Result<u64> {
    machine(bytes)?;
    let tables @ [_, (sections, sections_size)] = tables(bytes)?;
    let mut end =
        tables.iter().fold(HEADER_BYTES, |end, (at, size)| end.max(at.saturating_add(*size)));
    if end <= bytes.len() {
        for header in (sections..sections + sections_size).step_by(SECTION_HEADER_BYTES as usize) {
            if has_contents(bytes.u32(header + 4)?) {
                end = end.max(bytes.u64(header + 24)?.saturating_add(bytes.u64(header + 32)?));
            }
        }
    }
    Ok(end)
}

/// Relocatable cubins have types of their own for zeroed global, local and shared memory.
fn has_contents(section_type: u32) -> bool {
    !matches!(section_type, 0 | 8 | 0x7000_0007 | 0x7000_0009 | 0x7000_000A | 0x7000_0015)
}

pub(crate) struct Section<'a> {
    pub name: &'a str,
    pub kind: elf::SectionType,
    pub size: u64,
    pub align: u64,
    pub is_writable: bool,
    /// Empty if it takes no room in the file.
    pub contents: Bytes<'a>,
}

pub(crate) struct Symbol<'a> {
    pub name: &'a str,
    pub kind: elf::SymbolType,
    /// `st_other`
    pub other: u8,
    pub value: u64,
    pub size: u64,
    pub is_undefined: bool,
    /// An index into [`Elf::sections`], or a special value beyond it.
    pub section: usize,
}

impl Symbol<'_> {
    /// The symbol as a variable, with the alignment that its place in `section` guarantees.
    pub fn variable(&self, section: Option<&Section<'_>>, space: VariableSpace) -> Variable {
        let section_align = section.map_or(1, |section| section.align.max(1));
        Variable {
            name: self.name.into(),
            size: self.size,
            align: 1 << (self.value | section_align).trailing_zeros().min(31),
            space,
            is_extern: self.is_undefined,
            is_managed: false,
            declaration: None,
        }
    }
}

pub(crate) struct Elf<'a> {
    pub bytes: Bytes<'a>,
    pub sections: Vec<Section<'a>>,
    table: SectionTable<'a, FileHeader64<Le>>,
}

impl<'a> Elf<'a> {
    /// Checks that the tables and every section lie inside the file.
    pub fn parse(bytes: Bytes<'a>) -> Result<Self> {
        bytes.slice(0, HEADER_BYTES, "the header")?;
        let [(programs_at, programs_size), (table_at, table_size)] = tables(bytes)?;
        bytes.slice(table_at, table_size, "the section table")?;
        bytes.slice(programs_at, programs_size, "the segment table")?;
        let header = FileHeader64::<Le>::parse(bytes.data).map_err(|why| bytes.damaged(0, why))?;
        let table = header.sections(Le, bytes.data).map_err(|why| bytes.damaged(table_at, why))?;
        let sections = table.iter().zip(0..).map(|(section, index)| {
            let name =
                table.section_name(Le, section).ok().and_then(|name| str::from_utf8(name).ok());
            let name = name.ok_or_else(|| {
                bytes.damaged(table_at + index * SECTION_HEADER_BYTES, "a section has a bad name")
            })?;
            let (kind, size) = (section.sh_type(Le), section.sh_size(Le));
            let contents = if has_contents(kind.0) {
                bytes.slice(section.sh_offset(Le), size, "a section")?
            } else {
                bytes.skip(bytes.len())
            };
            let is_writable = section.sh_flags(Le).contains(elf::SHF_WRITE);
            Ok(Section { name, kind, size, align: section.sh_addralign(Le), is_writable, contents })
        });
        Ok(Self { bytes, sections: sections.collect::<Result<_>>()?, table })
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The full symbol table, or the dynamic one of a stripped file.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let of_kind = |kind| self.sections.iter().find(|section| section.kind == kind);
        let Some(section) = of_kind(elf::SHT_SYMTAB).or_else(|| of_kind(elf::SHT_DYNSYM)) else {
            return Ok(Vec::new());
        };
        let table = self.table.symbols(Le, self.bytes.data, section.kind);
        let table = table.map_err(|why| section.contents.damaged(0, why))?;
        let symbols = table.enumerate().map(|(index, symbol)| {
            let at = (index.0 * size_of_val(symbol)) as u64;
            let name =
                table.symbol_name(Le, symbol).ok().and_then(|name| str::from_utf8(name).ok());
            let home = table.symbol_section(Le, symbol, index).ok().flatten();
            Ok(Symbol {
                name: name
                    .ok_or_else(|| section.contents.damaged(at, "a symbol has a bad name"))?,
                kind: symbol.st_type(),
                other: symbol.st_other().0,
                value: symbol.st_value(Le),
                size: symbol.st_size(Le),
                is_undefined: symbol.is_undefined(Le),
                section: home.map_or(usize::MAX, |index| index.0),
            })
        });
        symbols.collect()
    }
}
