//! Writes each format from its description, so that these tests need no compiler. Every image has
//! a kernel `k(int*, short)` and a variable `g` of 4 bytes.

use serde_json::json;

pub fn ptx(target: &str) -> Vec<u8> {
    let items =
        ".visible .global .u32 g;\n.visible .entry k(.param .u64 p, .param .u16 s) { ret; }";
    format!(".version 8.0\n.target {target}\n.address_size 64\n{items}\n").into()
}

/// Little-endian fields, each a value and its size.
fn fields(list: &[(u64, usize)]) -> Vec<u8> {
    list.iter().flat_map(|&(value, size)| value.to_le_bytes().into_iter().take(size)).collect()
}

fn padded(bytes: &[u8], to: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes.resize(bytes.len().next_multiple_of(to), 0);
    bytes
}

#[derive(Clone, Copy)]
pub enum Storage {
    Plain,
    Lz4,
    Zstd,
}

pub fn fatbin_entry(sm: u64, code: &[u8], storage: Storage) -> Vec<u8> {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};
    let (flags, stored) = match storage {
        Storage::Plain => (0x11, code.to_vec()),
        Storage::Lz4 => (0x2011, lz4_flex::block::compress(code)),
        Storage::Zstd => (0x8011, compress_to_vec(code, CompressionLevel::Fastest)),
    };
    let kind = if code.starts_with(b"\x7FELF") { 2 } else { 1 };
    let (exact, payload) = (stored.len() as u64, padded(&stored, 8));
    let head =
        [(kind, 2), (0x101, 2), (64, 4), (payload.len() as u64, 8), (exact, 4), (0, 8), (sm, 4)];
    let tail = [(0, 8), (flags, 8), (0, 8), (code.len() as u64, 8)];
    [fields(&head), fields(&tail), payload].concat()
}

pub fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [fields(&[(0xBA55_ED50, 4), (1, 2), (16, 2), (entries.len() as u64, 8)]), entries].concat()
}

pub fn offload_binary(image: &[u8]) -> Vec<u8> {
    let size = image.len() as u64;
    let header = fields(&[(0xAD10_FF10, 4), (1, 4), (104 + size, 8), (32, 8), (40, 8)]);
    let entry =
        fields(&[(1, 2), (2, 2), (0, 4), (72, 8), (1, 8), (104, 8), (size, 8), (88, 8), (93, 8)]);
    [header, entry, padded(b"arch\0sm_80\0", 16), image.to_vec()].concat()
}

pub fn bundle(image: &[u8]) -> Vec<u8> {
    let record = |name: &str, size| {
        [&fields(&[(256, 8), (size, 8), (name.len() as u64, 8)]), name.as_bytes()].concat()
    };
    let records =
        [record("host-x86_64", 0), record("hipv4-amdgcn-amd-amdhsa--gfx90a", image.len() as u64)];
    let header = [b"__CLANG_OFFLOAD_BUNDLE__".to_vec(), fields(&[(2, 8)]), records.concat()];
    [&padded(&header.concat(), 256), image].concat()
}

pub fn archive(members: &[&[u8]]) -> Vec<u8> {
    let mut file = b"!<arch>\n".to_vec();
    for member in members {
        file.extend(format!("{:<48}{:<10}`\n", "a.o/", member.len()).bytes());
        file.extend(padded(member, 2));
    }
    file
}

/// Symbols are a name, a type and `st_other`; each has 4 bytes in the first section.
fn elf(
    machine: u64,
    abi: [u8; 2],
    flags: u64,
    sections: &[(&str, u64, &[u8])],
    symbols: &[(&str, u64, u64)],
) -> Vec<u8> {
    let mut strings = b"\0.strtab\0.symtab\0".to_vec();
    let mut intern = |name: &str| {
        strings.extend([name.as_bytes(), b"\0"].concat());
        (strings.len() - name.len() - 1) as u64
    };
    let mut symbol_table = vec![0; 24];
    for &(name, kind, other) in symbols {
        symbol_table.extend(fields(&[
            (intern(name), 4),
            (kind, 1),
            (other, 1),
            (1, 2),
            (0, 8),
            (4, 8),
        ]));
    }
    let mut all: Vec<_> =
        sections.iter().map(|&(name, kind, data)| (intern(name), kind, data)).collect();
    all.extend([(9, 2, &symbol_table[..]), (1, 3, &strings[..])]);

    let (mut contents, mut table, last) = (Vec::new(), vec![0; 64], all.len() as u64);
    for (name, kind, data) in all {
        let (offset, size) = (64 + contents.len() as u64, data.len() as u64);
        table.extend(fields(&[(name, 4), (kind, 4), (3, 8), (0, 8), (offset, 8), (size, 8)]));
        table.extend(fields(&[(last, 8), (4, 8), (24, 8)]));
        contents.extend(padded(data, 8));
    }
    let identity = padded(&[0x7F, b'E', b'L', b'F', 2, 1, 1, abi[0], abi[1]], 16);
    let head = [(2, 2), (machine, 2), (1, 4), (0, 8), (0, 8), (64 + contents.len() as u64, 8)];
    let tail = [(flags, 4), (64, 2), (56, 2), (0, 2), (64, 2), (last + 1, 2), (last, 2)];
    [identity, fields(&head), fields(&tail), contents, table].concat()
}

pub fn host_object(section: &str, contents: &[u8]) -> Vec<u8> {
    elf(62, [0, 0], 0, &[(section, 1, contents)], &[])
}

pub fn cubin(sm: u64, large_records: bool) -> Vec<u8> {
    let record = |ordinal, offset, size: u64| {
        let (attribute, packed) =
            if large_records { (0x45, size) } else { (0x17, size << 18 | 0x1F000) };
        fields(&[(4, 1), (attribute, 1), (12, 2), (0, 4), (ordinal, 2), (offset, 2), (packed, 4)])
    };
    let info = [record(1, 8, 2), record(0, 0, 8), vec![3, 0x19, 10, 0]].concat();
    let sections = [(".nv.global.init", 1, &[0; 4][..]), (".nv.info.k", 0x7000_0000, &info)];
    elf(190, [0x41, 8], sm << 8, &sections, &[("g", 1, 0), ("k", 2, 0x10)])
}

pub fn amdgpu() -> Vec<u8> {
    let argument =
        |kind, offset, size| json!({".value_kind": kind, ".offset": offset, ".size": size});
    let metadata = json!({
        "amdhsa.target": "amdgcn-amd-amdhsa--gfx90a:xnack-",
        "amdhsa.kernels": [{
            ".name": "k",
            ".args": [argument("global_buffer", 0, 8), argument("by_value", 8, 2), argument("hidden_block_count_x", 16, 4)],
            ".kernarg_segment_size": 272,
            ".kernarg_segment_align": 8,
            ".group_segment_fixed_size": 0,
        }],
    });
    let body = rmp_serde::to_vec(&metadata).unwrap();
    let note = [
        fields(&[(7, 4), (body.len() as u64, 4), (32, 4)]),
        padded(b"AMDGPU", 8),
        padded(&body, 4),
    ];
    elf(
        224,
        [64, 4],
        0,
        &[(".data", 1, &[0; 4]), (".note", 7, &note.concat())],
        &[("g", 1, 0), ("k.kd", 1, 0)],
    )
}

/// Every binary format, each holding one image.
pub fn samples() -> Vec<Vec<u8>> {
    let fat = |code: &[u8], storage| fatbin(&[fatbin_entry(80, code, storage)]);
    let text = ptx("sm_80");
    vec![
        cubin(80, false),
        cubin(80, true),
        amdgpu(),
        fat(&text, Storage::Plain),
        fat(&text, Storage::Lz4),
        fat(&text, Storage::Zstd),
        fat(&cubin(80, false), Storage::Zstd),
        offload_binary(&text),
        offload_binary(&amdgpu()),
        host_object(".hip_fatbin", &bundle(&amdgpu())),
        host_object(".llvm.offloading", &offload_binary(&text)),
        archive(&[&host_object(".nv_fatbin", &fat(&text, Storage::Lz4))]),
    ]
}
