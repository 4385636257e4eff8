//! Loops over lanes, in the best vector instructions that the processor has.

use gantry_simt::Isa;
use gantry_simt::bytecode::CHUNK;

/// A vector extension that this processor has.
#[derive(Clone, Copy)]
pub struct Simd(Isa);

impl Simd {
    /// # Safety
    /// The processor has the extension.
    pub unsafe fn new(isa: Isa) -> Self {
        Self(isa)
    }

    /// Its own among the functions of [`for_each_isa`].
    pub fn choose<T>(self, [avx512, avx2, portable]: [T; 3]) -> T {
        match self.0 {
            Isa::Avx512 => avx512,
            Isa::Avx2 => avx2,
            Isa::Portable => portable,
        }
    }

    /// Runs `body`, which must be `#[inline(always)]` to be compiled for the extension.
    #[inline(always)]
    pub fn run<T>(self, body: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        #[inline(never)]
        fn plainly<T>(body: impl FnOnce() -> T) -> T {
            body()
        }

        // SAFETY: the processor has the extension.
        unsafe {
            match self.0 {
                Isa::Avx512 => with_avx512(body),
                Isa::Avx2 => with_avx2(body),
                Isa::Portable => plainly(body),
            }
        }
    }
}

/// Compiles a function for each extension, so that a step costs one call.
macro_rules! for_each_isa {
    (|$($arg:ident: $ty:ty),*| $body:block) => {{
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        unsafe fn with_avx512($($arg: $ty),*) $body
        #[target_feature(enable = "avx2,fma")]
        unsafe fn with_avx2($($arg: $ty),*) $body
        unsafe fn plainly($($arg: $ty),*) $body
        [with_avx512, with_avx2, plainly]
    }};
}
pub(crate) use for_each_isa;

/// The mask of the lanes whose value passes a test.
#[inline(always)]
pub fn lanes_where<T: Copy>(chunks: &[[T; CHUNK]], test: impl Fn(T, usize) -> bool) -> u64 {
    let mut mask = 0;
    for (chunk, first) in chunks.iter().zip((0..).step_by(CHUNK)) {
        let mut bits = 0_u32;
        for (lane, &value) in chunk.iter().enumerate() {
            bits |= if test(value, first + lane) { 1 << lane } else { 0 };
        }
        mask |= u64::from(bits) << first;
    }
    mask
}

/// Copies the lanes of `mask`.
#[inline(always)]
pub fn blend<T: Copy>(to: &mut [[T; CHUNK]], from: &[[T; CHUNK]], mut mask: u64) {
    for (to, from) in to.iter_mut().zip(from) {
        let (mut blended, from) = (*to, *from);
        for lane in 0..CHUNK {
            blended[lane] = if mask as u32 & 1 << lane != 0 { from[lane] } else { blended[lane] };
        }
        *to = blended;
        mask >>= CHUNK;
    }
}

/// The lanes of a mask, lowest first.
#[inline(always)]
pub fn each(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
