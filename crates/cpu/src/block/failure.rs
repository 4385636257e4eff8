//! Why a block failed, and how that is put to the user.

use std::io;
use std::mem::discriminant;

use gantry_check::Kind;
use gantry_device::{Fault, FaultKind};
use gantry_simt::runtime::Trap;

use super::Grid;
use super::deadlock::{self, Waiter};
use super::reach::Refusal;
use crate::cluster::Misuse;
use crate::guard::Crash;
use crate::process::Process;

#[derive(Debug)]
pub enum Failure {
    Crash(Crash),
    Refused(Refusal),
    OutsideShared(i32),
    OutsideLocal,
    /// With its byte offset in the PTX.
    Trap(Trap, u32),
    /// What each warp waits for.
    Deadlock(Vec<Waiter>),
    Misuse(Box<Misuse>),
    NoSuchBarrier(u32),
    NoMemory(io::Error),
    /// A service's own account.
    Service(FaultKind, String),
    /// In one of so many blocks that ran together.
    OfStrip(Box<Failure>, u32),
}

impl From<Box<Misuse>> for Failure {
    fn from(misuse: Box<Misuse>) -> Self {
        Self::Misuse(misuse)
    }
}

impl Failure {
    /// What `gantry check` reports it as, with a thread, and where in the PTX.
    pub fn as_finding(&self) -> Option<(Kind, usize, u32)> {
        match self {
            Self::Deadlock(waits) => {
                let Waiter { warp, wait, .. } = waits.first()?;
                Some((Kind::Sync, (warp * 32 + wait.lanes.trailing_zeros()) as usize, wait.offset))
            }
            Self::Trap(Trap::DivergentBarrier, offset) => Some((Kind::Sync, 0, *offset)),
            Self::Trap(
                Trap::MisalignedRow | Trap::MisalignedCopy | Trap::MisalignedVector,
                offset,
            ) => Some((Kind::Misaligned, 0, *offset)),
            Self::Misuse(it) => Some((it.kind.finding(), it.site.thread as usize, it.site.offset)),
            Self::Refused(it) => Some((it.kind(), it.thread, it.touch.offset)),
            _ => None,
        }
    }

    /// Whether both are of one kind, and at one instruction as far as that is known.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Trap(a, at), Self::Trap(b, bt)) => (a, at) == (b, bt),
            (Self::Refused(a), Self::Refused(b)) => {
                (a.kind(), a.touch.offset) == (b.kind(), b.touch.offset)
            }
            _ => discriminant(self) == discriminant(other),
        }
    }

    pub fn into_fault(self, grid: &Grid, [x, y, z]: [u32; 3]) -> Fault {
        let program = &grid.code.program;
        let (kind, what) =
            self.describe(grid, |offset| program.image.line_of(grid.code.kernel, offset));
        let kernel = program.image.kernels()[grid.code.kernel].demangled();
        Fault { kind, kernel, details: format!("block ({x}, {y}, {z}) {what}") }
    }

    fn describe(self, grid: &Grid, line: impl Fn(u32) -> u32) -> (FaultKind, String) {
        use FaultKind::{Deadlock, IllegalAddress, OutOfResources, StackOverflow};
        match self {
            Self::Crash(Crash::Access(address)) => {
                (IllegalAddress, format!("touched {}", bad_address(address)))
            }
            Self::Crash(Crash::Stack) => (StackOverflow, "overflowed the worker's stack".into()),
            Self::Crash(Crash::Instruction | Crash::Abandoned) => {
                (FaultKind::Trap, "ran an instruction that the processor refused".into())
            }
            Self::Refused(refusal) => refusal.describe(grid, line(refusal.touch.offset)),
            Self::OutsideShared(offset) => {
                let bytes = grid.shared_bytes();
                let what = format!("touched offset {offset} of its {bytes} bytes of shared memory");
                (IllegalAddress, what)
            }
            Self::OutsideLocal => (IllegalAddress, "went outside its local memory".into()),
            Self::Trap(trap, offset) => {
                let (kind, what, help) = describe_trap(trap);
                (kind, format!("{what} at PTX line {}{help}", line(offset)))
            }
            Self::Deadlock(waits) => (Deadlock, deadlock::describe(&waits, line)),
            Self::Misuse(it) => (it.kind.fault(), it.describe(line)),
            Self::NoSuchBarrier(number) => {
                (FaultKind::Trap, format!("used barrier {number}, but they are numbered 0 to 15"))
            }
            Self::NoMemory(error) => {
                (OutOfResources, format!("could not get its shared and local memory: {error}"))
            }
            Self::Service(kind, what) => (kind, what),
            Self::OfStrip(failure, blocks) => {
                let ((kind, what), axis) = (failure.describe(grid, line), grid.axis().name());
                let help = "\n  help: `gantry check` names the block";
                (kind, format!("or one of the next {} along {axis} {what}{help}", blocks - 1))
            }
        }
    }

    /// A service was given a pointer that it could not follow.
    pub fn bad_pointer(function: &str, crash: Crash) -> Self {
        let address = if let Crash::Access(address) = crash { address } else { None };
        let what = format!("made `{function}` read {}", bad_address(address));
        Self::Service(FaultKind::IllegalAddress, what)
    }
}

fn bad_address(address: Option<u64>) -> String {
    match address {
        Some(address @ ..0x10000) => format!("the address {address:#x}, through a null pointer"),
        Some(address) if Process::current().is_some_and(|it| it.is_plain_host(address)) => {
            format!("the address {address:#x}, which is in plain host memory")
        }
        Some(address) => format!("the address {address:#x}, which is in no allocation"),
        None => "an address that is misaligned or outside the address space".into(),
    }
}

fn describe_trap(trap: Trap) -> (FaultKind, &'static str, &'static str) {
    match trap {
        Trap::Instruction => (FaultKind::Trap, "trapped", ""),
        Trap::Assert => (FaultKind::Assert, "failed an assertion", ""),
        Trap::StackOverflow => (
            FaultKind::StackOverflow,
            "overflowed a thread's stack",
            "\n  help: raise the limit, as with cudaDeviceSetLimit(cudaLimitStackSize, bytes)",
        ),
        Trap::InvalidCall => {
            (FaultKind::InvalidCall, "called an address that is no function of that type", "")
        }
        Trap::BarrierCount => (
            FaultKind::IllegalInstruction,
            "gave a barrier a count of threads that is no positive multiple of 32",
            "",
        ),
        Trap::PartialWarp => (
            FaultKind::Trap,
            "ran a matrix instruction with fewer than 32 threads of a warp",
            "\n  note: a GPU's result would be undefined",
        ),
        Trap::FarLocal => (
            FaultKind::IllegalAddress,
            "made an access far outside a thread's local memory",
            "\n  help: an index into an array that is declared in a function is out of bounds",
        ),
        Trap::MisalignedLocal => (
            FaultKind::MisalignedAddress,
            "made an access to local memory that is not on a multiple of its size",
            "",
        ),
        Trap::MisalignedRow => (
            FaultKind::MisalignedAddress,
            "moved a matrix whose rows are misaligned",
            "\n  help: start each row on a multiple of 16 bytes, and a `wmma` matrix on 32",
        ),
        Trap::MisalignedCopy => (
            FaultKind::MisalignedAddress,
            "started a copy whose source is not on a multiple of its size",
            "",
        ),
        Trap::MisalignedVector => (
            FaultKind::MisalignedAddress,
            "made an access that is not on a multiple of its size",
            "\n  note: a vector counts as a whole, and `st.bulk` clears multiples of 8 bytes",
        ),
        Trap::Multicast => (
            FaultKind::Trap,
            "used `multimem` on an address that is in no multicast object",
            "\n  note: the CPU has no multicast objects, and a GPU's result would be undefined",
        ),
        Trap::IndexOverflow => (
            FaultKind::Trap,
            "started a loop whose 32-bit index overflows",
            "\n  note: a GPU's result would be undefined\n  help: count in 64 bits",
        ),
        Trap::DivergentBarrier => (
            FaultKind::Deadlock,
            "had threads disagree on which barrier comes next",
            "\n  note: the condition was read from memory that another thread was writing",
        ),
    }
}
