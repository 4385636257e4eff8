//! The three ways in which CUDA names the format of a texel.

use gantry_core::texture::ChannelKind::*;
use gantry_core::texture::{self, ChannelKind, Format};

use super::{FlatShape, Shape};
use crate::cuda::structs::ChannelFormat;
use crate::edge::{Cause, Failure, Result, refuse};

const INVALID_CHANNEL_DESCRIPTOR: Cause = Cause::Code(20);

const CHANNELS: [u32; 3] = [1, 2, 4];

/// The runtime's first three kinds.
const KINDS: [ChannelKind; 3] = [Signed, Unsigned, Float];

/// The driver's code for each kind and width, in the order in which views list them.
const PLAIN: [(u32, ChannelKind, u32); 8] = [
    (0x01, Unsigned, 8),
    (0x08, Signed, 8),
    (0x02, Unsigned, 16),
    (0x09, Signed, 16),
    (0x03, Unsigned, 32),
    (0x0a, Signed, 32),
    (0x10, Float, 16),
    (0x20, Float, 32),
];

/// Both interfaces number these in this order, each with one, two and four channels.
const FRACTIONS: [(ChannelKind, u32); 4] =
    [(UnsignedFraction, 8), (UnsignedFraction, 16), (SignedFraction, 8), (SignedFraction, 16)];
const FIRST_RUNTIME_FRACTION: u32 = 5;
const FIRST_DRIVER_FRACTION: u32 = 0xc0;

fn fraction(number: u32) -> Option<Format> {
    let &(kind, bits) = FRACTIONS.get(number as usize / 3)?;
    Some(Format { kind, bits, channels: CHANNELS[number as usize % 3] })
}

fn fraction_number(format: Format) -> Option<u32> {
    (0..3 * FRACTIONS.len() as u32).find(|&number| fraction(number) == Some(format))
}

fn exotic() -> Failure {
    Failure::new(Cause::UNSUPPORTED, "gantry has no compressed, packed or video formats of texel")
}

impl ChannelFormat {
    pub fn format(self) -> Result<Format> {
        let widths = [self.x, self.y, self.z, self.w];
        let channels = widths.iter().take_while(|&&bits| bits != 0).count();
        let (kind, implied) =
            match (self.f, fraction((self.f as u32).wrapping_sub(FIRST_RUNTIME_FRACTION))) {
                (0..=2, _) => (KINDS[self.f as usize], None),
                (_, Some(format)) => (format.kind, Some(format)),
                (4..=31, _) => return Err(exotic()),
                (other, _) => {
                    refuse!(INVALID_CHANNEL_DESCRIPTOR, "there is no kind of channel {other}")
                }
            };
        let format = Format { kind, bits: self.x as u32, channels: channels as u32 };
        let is_even =
            (0..4).all(|index| widths[index] == if index < channels { self.x } else { 0 });
        if !is_even || implied.is_some_and(|implied| implied != format) {
            refuse!(
                INVALID_CHANNEL_DESCRIPTOR,
                "channels of {widths:?} bits are not all alike, or not as their kind says"
            );
        }
        texture::check_format(format)
            .map_err(|error| Failure::from(error).with_cause(INVALID_CHANNEL_DESCRIPTOR))?;
        Ok(format)
    }

    pub fn of(format: Format) -> Self {
        let [x, y, z, w] =
            [0, 1, 2, 3].map(|index| if index < format.channels { format.bits as i32 } else { 0 });
        let plain =
            || KINDS.iter().position(|&kind| kind == format.kind).unwrap_or_default() as u32;
        let kind =
            fraction_number(format).map_or_else(plain, |number| FIRST_RUNTIME_FRACTION + number);
        Self { x, y, z, w, f: kind as i32 }
    }
}

pub fn driver_format(code: u32, channels: u32) -> Result<Format> {
    let plain = PLAIN.iter().find(|known| known.0 == code).map(|&(_, kind, bits)| Format {
        kind,
        bits,
        channels,
    });
    match plain.or(fraction(code.wrapping_sub(FIRST_DRIVER_FRACTION))) {
        Some(format) if format.channels == channels => {
            Ok(texture::check_format(format).map(|()| format)?)
        }
        Some(format) => {
            refuse!("the format {code:#x} has {} channels, not {channels}", format.channels)
        }
        None if matches!(code, 0x50 | 0x91..=0xb5) => Err(exotic()),
        None => refuse!("there is no format of texel {code:#x}"),
    }
}

pub fn driver_code(format: Format) -> u32 {
    let plain = PLAIN.iter().find(|known| (known.1, known.2) == (format.kind, format.bits));
    plain.map_or_else(
        || FIRST_DRIVER_FRACTION + fraction_number(format).unwrap_or_default(),
        |known| known.0,
    )
}

pub fn view_format(code: u32) -> Result<Format> {
    let Some(number) = (code as usize).checked_sub(1) else {
        refuse!("a view must state its format, even where that is its array's");
    };
    match PLAIN.get(number / 3) {
        Some(&(_, kind, bits)) => Ok(Format { kind, bits, channels: CHANNELS[number % 3] }),
        None if code <= 0x22 => Err(exotic()),
        None => refuse!("there is no format of view {code:#x}"),
    }
}

impl FlatShape {
    pub fn format(self) -> Result<Format> {
        driver_format(self.Format, self.NumChannels)
    }

    pub fn size(self) -> [u64; 3] {
        [self.Width, self.Height, 0]
    }
}

impl Shape {
    pub fn format(self) -> Result<Format> {
        driver_format(self.Format, self.NumChannels)
    }

    pub fn size(self) -> [u64; 3] {
        [self.Width, self.Height, self.Depth]
    }
}
