//! Warns, once, of a kernel that is pointed at plain host memory. That works here by accident.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::code::Code;
use crate::sys;

pub fn warn(code: &Code, arguments: &[u8]) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    for (&offset, latest) in code.layout.pointers.iter().zip(&code.latest_pointers) {
        let bytes = arguments.get(offset as usize..).and_then(<[u8]>::first_chunk);
        let Some(address) = bytes.copied().map(u64::from_le_bytes) else { continue };
        if address == latest.load(Relaxed) {
            continue;
        }
        latest.store(address, Relaxed);
        let is_host = !code.program.process.mappings.contains(address) && sys::is_mapped(address);
        if is_host && !HAS_WARNED.swap(true, Relaxed) {
            let kernel = &code.program.image.kernels()[code.kernel];
            let before =
                kernel.signature.offsets().iter().filter(|&&start| start <= offset).count();
            // The launch goes ahead whether or not this can be said.
            let _ = writeln!(
                std::io::stderr(),
                "warning: parameter {} of `{}` points to plain host memory ({address:#x}), which a GPU cannot reach\n  \
                 note: it works on the CPU by accident; `gantry check` finds every such access",
                before.saturating_sub(1),
                kernel.demangled(),
            );
        }
    }
}
