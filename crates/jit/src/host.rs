//! The processor that code is generated for.

use std::fs::File;
use std::io::{BufRead, BufReader};

use gantry_simt::{Isa, Tuning};

/// The best vector extension of this processor.
pub fn isa() -> Isa {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
            return Isa::Avx512;
        }
        if has!("avx2") && has!("fma") && has!("f16c") {
            return Isa::Avx2;
        }
    }
    Isa::Portable
}

/// Which instructions this processor prefers.
pub fn tuning() -> Tuning {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid;
        /// AMD's leaf of hints, whose lowest bit says that the vector units have 128 bits.
        const HINTS: u32 = 0x8000_001a;
        if __cpuid(0).ebx.to_le_bytes() == *b"Genu" {
            return Tuning::Intel;
        }
        if __cpuid(0x8000_0000).eax >= HINTS && __cpuid(HINTS).eax & 1 == 1 {
            return Tuning::Halved;
        }
    }
    Tuning::Generic
}

/// The processor as `/proc/cpuinfo` describes its first core.
pub struct Processor {
    /// As its maker sells it.
    pub name: String,
    /// The model and features, on which generated code depends.
    pub(crate) identity: String,
}

impl Processor {
    pub(crate) fn detect() -> Self {
        let mut processor = Self { name: "CPU".into(), identity: cpuid() };
        // The kernel writes the file as it is read, and stopping early saves much on many cores.
        let file = File::open("/proc/cpuinfo").map(|file| BufReader::with_capacity(512, file));
        for line in file.into_iter().flat_map(BufRead::lines).map_while(Result::ok) {
            let Some((key, value)) = line.split_once(':') else { break };
            match (key.trim(), value.trim()) {
                ("model name", name) => processor.name = name.into(),
                ("Features" | "CPU implementer" | "CPU part", value) => processor.identity += value,
                _ => {}
            }
        }
        processor
    }
}

#[cfg(target_arch = "x86_64")]
fn cpuid() -> String {
    use std::arch::x86_64::__cpuid_count as leaf;
    // Leaf 1's EBX is left out: it names the core that asks.
    let (basic, extended) = (leaf(1, 0), leaf(0x8000_0001, 0));
    let words = [basic.eax, basic.ecx, basic.edx, extended.ecx, extended.edx];
    let structured = (leaf(0, 0).eax >= 7).then(|| [leaf(7, 0), leaf(7, 1)]);
    format!("{words:x?} {structured:x?}")
}

#[cfg(not(target_arch = "x86_64"))]
fn cpuid() -> String {
    String::new()
}
