//! Floats of each format, rounded by `rustc_apfloat`.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

/// The rounding that a modifier such as `.rz` or `.rmi` names. With none it is to nearest.
pub fn rounding(modifier: &str) -> Round {
    match modifier.trim_end_matches('i') {
        ".rz" => Round::TowardZero,
        ".rm" => Round::TowardNegative,
        ".rp" => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    }
}

fn convert<From: FloatConvert<To>, To: Float>(x: From, round: Round) -> To {
    x.convert_r(round, &mut false).value
}

pub fn quad(x: f64) -> Quad {
    convert(Double::from_bits(x.to_bits().into()), Round::TowardZero)
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        let all =
            [("f16", Self::F16), ("bf16", Self::Bf16), ("f32", Self::F32), ("f64", Self::F64)];
        all.into_iter().find(|(known, _)| *known == name).map(|(_, format)| format)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn least_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    pub fn infinity(self) -> u64 {
        self.sign() - self.least_normal()
    }

    /// The number that these bits stand for.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => {
                let wide: Double = convert(Half::from_bits(bits.into()), Round::TowardZero);
                f64::from_bits(wide.to_bits() as u64)
            }
            Self::Bf16 => Self::F32.value(bits << 16),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    pub fn round(self, x: Quad, round: Round) -> u64 {
        (match self {
            Self::F16 => convert::<_, Half>(x, round).to_bits(),
            Self::Bf16 => convert::<_, BFloat>(x, round).to_bits(),
            Self::F32 => convert::<_, Single>(x, round).to_bits(),
            Self::F64 => convert::<_, Double>(x, round).to_bits(),
        }) as u64
    }

    pub fn nearest(self, x: f64) -> u64 {
        self.round(quad(x), Round::NearestTiesToEven)
    }

    /// Rounds the exact result of `operation` once. An odd last bit among a quad's 113 stands for
    /// whatever was cut off.
    pub fn compute(self, round: Round, operation: impl Fn(Round) -> StatusAnd<Quad>) -> u64 {
        let cut = operation(Round::TowardZero);
        let result = match cut.status.contains(Status::INEXACT) {
            true => Quad::from_bits(cut.value.to_bits() | 1),
            false if cut.value.is_zero() => operation(round).value,
            false => cut.value,
        };
        self.round(result, round)
    }

    /// Replaces a subnormal with a zero of its sign, if `modifiers` say so.
    pub fn flush(self, modifiers: &str, bits: u64) -> u64 {
        let is_tiny = bits & !self.sign() < self.least_normal();
        if is_tiny && modifiers.contains(".ftz") { bits & self.sign() } else { bits }
    }

    /// Applies `.sat`, `.satfinite` and `.relu`, if they are among `modifiers`.
    pub fn limit(self, modifiers: &str, bits: u64) -> u64 {
        let has = |wanted: &str| modifiers.split('.').any(|word| word == wanted);
        let x = self.value(bits);
        match () {
            () if has("sat") && (x.is_nan() || x <= 0.0) => 0,
            () if has("sat") && x > 1.0 => self.nearest(1.0),
            () if has("relu") && x <= 0.0 => 0,
            () if has("satfinite") && x.is_infinite() => bits - 1,
            () => bits,
        }
    }
}
