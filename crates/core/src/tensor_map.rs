//! Encoding tensor maps, by the rules that `cuda.h` states and those that its driver adds.

use gantry_device::Address;
pub use gantry_device::tensor_map::{
    BYTES, Element, Interleave, MAX_RANK, Mode, Swizzle, TensorMap,
};

use crate::{Context, Error, ErrorKind, Result};

/// The compute capabilities that brought tensor maps, and their later forms.
const FIRST: (u32, u32) = (9, 0);
const SECOND: (u32, u32) = (10, 0);

const MAX_EXTENT: u64 = 1 << 32;
const STRIDE_LIMIT: u64 = 1 << 40;
const MAX_SIDE: u32 = 256;
const MAX_PIXELS: u32 = 1024;
const MAX_STEP: u32 = 8;
/// The elements in a row of a box, where sixteen of them are padded to 16 bytes.
const PADDED_ROW: u32 = 128;

macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err(Error::new(ErrorKind::InvalidValue, format!($($message)+)));
        }
    };
}

impl Context {
    /// Fails unless its device has such maps.
    pub fn check_has_tensor_maps(&self, mode: Mode) -> Result<()> {
        self.check()?;
        match mode {
            Mode::Tiled | Mode::Im2col => self.need(FIRST, ErrorKind::Unsupported, "tensor maps"),
            _ => self.need(SECOND, ErrorKind::Unsupported, "wide im2col tensor maps"),
        }
    }

    /// The bytes by which kernels know a tensor. `promotion` is a wish about the L2 cache.
    pub fn encode_tensor_map(&self, map: &TensorMap, promotion: u32) -> Result<[u8; BYTES]> {
        self.check_has_tensor_maps(map.mode)?;
        let check = || {
            check(map)?;
            self.check_has_layout(map)?;
            self.check_has_room(map)
        };
        if !self.device().is_gpu() {
            check()?;
        }
        // A driver has the last word, but gives no reason.
        self.backend.encode_tensor_map(map, promotion).map_err(|refusal| match check() {
            Ok(()) => refusal.into(),
            Err(reason) => Error::from(refusal).note(reason.to_string()),
        })
    }

    /// Makes an encoded map describe the same tensor at another address.
    pub fn move_tensor_map(&self, bytes: &mut [u8; BYTES], address: Address) -> Result<()> {
        self.check_has_tensor_maps(Mode::Tiled)?;
        if self.device().is_gpu() {
            return Ok(self.backend.move_tensor_map(bytes, address)?);
        }
        let Some(map) = TensorMap::from_bytes(bytes).filter(|map| map.sides[0] != 0) else {
            return Err(Error::new(ErrorKind::InvalidValue, "the bytes are no encoded tensor map"));
        };
        let moved = TensorMap { address, ..map };
        check_address(&moved)?;
        *bytes = moved.to_bytes();
        Ok(())
    }

    fn check_has_room(&self, map: &TensorMap) -> Result<()> {
        let elements: u64 = match map.mode {
            Mode::Tiled => {
                (0..map.rank).map(|it| u64::from(map.sides[it] / map.steps[it])).product()
            }
            _ => (map.sides[0] * map.sides[1]).into(),
        };
        let bytes = elements * u64::from(map.element.shared_bits()) / 8;
        let most = self.device().info().shared_bytes_per_multiprocessor;
        require!(
            bytes <= most.into(),
            "the box takes {bytes} bytes, and a multiprocessor has {most} of shared memory"
        );
        Ok(())
    }

    fn check_has_layout(&self, map: &TensorMap) -> Result<()> {
        if map.element.bits() < 8 {
            self.need(SECOND, ErrorKind::InvalidValue, "elements of 4 or 6 bits")?;
        }
        if map.swizzle.span() == Some(128) && map.swizzle != Swizzle::Bytes128 {
            self.need(SECOND, ErrorKind::InvalidValue, "swizzles with atoms of 32 or 64 bytes")?;
        }
        Ok(())
    }

    fn need(&self, needed: (u32, u32), kind: ErrorKind, what: &str) -> Result<()> {
        let has = self.device().info().compute_capability;
        if has >= needed && self.device().info().has_clusters {
            return Ok(());
        }
        let message = format!(
            "{what} need compute capability {}.{}, and the device has {}.{}",
            needed.0, needed.1, has.0, has.1
        );
        Err(self.device().suggest_model(Error::new(kind, message), needed))
    }
}

/// Checks a number of dimensions, before arrays of that length are read.
pub fn check_rank(rank: usize, mode: Mode) -> Result<()> {
    let (least, which) = if mode == Mode::Tiled { (1, "a tiled") } else { (3, "an im2col") };
    require!(
        (least..=MAX_RANK).contains(&rank),
        "the tensor has {rank} dimensions, and {which} map must have {least} to {MAX_RANK}"
    );
    Ok(())
}

/// A corner of an im2col map's bounding box. Its one to three offsets share 16 bits.
pub fn corner(which: &str, offsets: &[i32]) -> Result<[i16; 3]> {
    let (reach, mut corner) = (1 << (16 / offsets.len() - 1), [0; 3]);
    for (stored, &offset) in corner.iter_mut().zip(offsets) {
        require!(
            (-reach..reach).contains(&offset),
            "the bounding box's {which} corner has the offset {offset}, and in a corner of {} \
             each must be from -{reach} to {}",
            offsets.len(),
            reach - 1
        );
        *stored = offset as i16;
    }
    Ok(corner)
}

fn check(map: &TensorMap) -> Result<()> {
    check_address(map)?;
    check_tensor(map)?;
    if map.mode == Mode::Tiled { check_box(map) } else { check_columns(map) }?;
    for (dimension, &step) in map.steps[..map.rank].iter().enumerate() {
        require!(
            (1..=MAX_STEP).contains(&step),
            "the step between elements in dimension {dimension} is {step}, and must be 1 to \
             {MAX_STEP}"
        );
    }
    check_layout(map)?;
    require!(
        !map.fills_with_nan || map.element.is_float(),
        "what lies outside the tensor is to be filled with NaN, but its elements are not floats"
    );
    Ok(())
}

fn is_padded(map: &TensorMap) -> bool {
    matches!(map.element, Element::U4Padded | Element::U6Padded)
}

/// What the address and the strides must be multiples of, and when.
fn alignment(map: &TensorMap) -> (u64, &'static str) {
    match map.interleave {
        Interleave::Bytes32 => (32, " with an interleave of 32 bytes"),
        _ if is_padded(map) => (32, " with padded elements"),
        _ => (16, ""),
    }
}

fn check_address(map: &TensorMap) -> Result<()> {
    let (address, (bytes, when)) = (map.address, alignment(map));
    require!(
        address.is_multiple_of(bytes),
        "the tensor is at {address:#x}, and{when} its address must be a multiple of {bytes} bytes"
    );
    Ok(())
}

fn check_tensor(map: &TensorMap) -> Result<()> {
    for (dimension, &extent) in map.extents[..map.rank].iter().enumerate() {
        require!(
            (1..=MAX_EXTENT).contains(&extent),
            "the tensor has {extent} elements in dimension {dimension}, and must have 1 to 2^32"
        );
    }
    let group = match map.element {
        _ if is_padded(map) => PADDED_ROW,
        Element::U4Packed => 2,
        _ => 1,
    };
    require!(
        map.extents[0].is_multiple_of(group.into()),
        "the tensor has {} elements in dimension 0, and those of its type come in groups of {group}",
        map.extents[0]
    );
    // Strides need not grow: CUTLASS gives a batch of one a stride of 0.
    let (bytes, when) = alignment(map);
    for (dimension, &stride) in (1..).zip(&map.strides[..map.rank - 1]) {
        require!(
            stride.is_multiple_of(bytes),
            "the stride of dimension {dimension} is {stride} bytes, and{when} must be a multiple \
             of {bytes}"
        );
        require!(
            stride < STRIDE_LIMIT,
            "the stride of dimension {dimension} is {stride} bytes, and must be less than 2^40"
        );
    }
    Ok(())
}

/// The bits that a row of the box, or a pixel's channels, take in shared memory.
fn row_bits(map: &TensorMap) -> u32 {
    map.sides[0] * map.element.shared_bits()
}

fn check_box(map: &TensorMap) -> Result<()> {
    for (dimension, &side) in map.sides[..map.rank].iter().enumerate() {
        require!(
            (1..=MAX_SIDE).contains(&side),
            "the box has {side} elements in dimension {dimension}, and must have 1 to {MAX_SIDE}"
        );
    }
    check_row(map)
}

fn check_row(map: &TensorMap) -> Result<()> {
    require!(
        row_bits(map).is_multiple_of(16 * 8),
        "a row of the box has {} elements of {} bits, and must take a multiple of 16 bytes",
        map.sides[0],
        map.element.bits()
    );
    Ok(())
}

fn check_columns(map: &TensorMap) -> Result<()> {
    let [channels, pixels, ..] = map.sides;
    require!(
        (1..=MAX_SIDE).contains(&channels),
        "a pixel has {channels} channels, and must have 1 to {MAX_SIDE}"
    );
    require!(
        (1..=MAX_PIXELS).contains(&pixels),
        "a column has {pixels} pixels, and must have 1 to {MAX_PIXELS}"
    );
    if map.interleave == Interleave::None {
        check_row(map)?;
    }
    let bounded = if map.mode == Mode::Im2col { map.rank - 2 } else { 1 };
    for (axis, name) in ["W", "H", "D"].into_iter().enumerate().take(bounded) {
        let (lower, upper) = (map.lower_corner[axis], map.upper_corner[axis]);
        // The driver takes it as a signed word.
        let extent = i64::from(map.extents[axis + 1] as i32);
        require!(
            map.interleave != Interleave::None || extent + i64::from(upper) > lower.into(),
            "the bounding box is empty along {name}: the tensor has {extent} pixels there, and \
             the corners are offset by {lower} and {upper}"
        );
    }
    Ok(())
}

fn check_layout(map: &TensorMap) -> Result<()> {
    use Swizzle::*;
    let is_wide = matches!(map.mode, Mode::Im2colWide | Mode::Im2colWide128);
    require!(
        !is_padded(map) || map.sides[0] == PADDED_ROW,
        "a row of the box has {} padded elements, and must have {PADDED_ROW}",
        map.sides[0]
    );
    require!(
        !is_wide || matches!(map.swizzle, Bytes64 | Bytes128 | Bytes128Atom32),
        "a wide im2col map must be swizzled by 64 bytes, or by 128 in atoms of 16 or 32"
    );
    match (map.element, map.swizzle) {
        (_, None | Bytes128 | Bytes128Atom32) | (Element::U6Padded, Bytes128Atom64) => {}
        _ => require!(
            !is_padded(map),
            "padded elements can be swizzled only by 128 bytes, in atoms of 16 or 32, or for \
             those of 6 bits in atoms of 64"
        ),
    }
    if map.interleave == Interleave::None {
        let (bytes, span) = (row_bits(map).div_ceil(8), map.swizzle.span().unwrap_or(u32::MAX));
        require!(
            bytes <= span,
            "a row of the box takes {bytes} bytes, and may be no wider than the swizzle's {span}"
        );
        return Ok(());
    }
    require!(map.rank >= 3, "an interleaved tensor needs 3 dimensions, and this has {}", map.rank);
    require!(map.element != Element::U6Padded, "elements of 6 bits cannot be interleaved");
    require!(
        is_wide || map.interleave != Interleave::Bytes32 || map.swizzle == Bytes32,
        "an interleave of 32 bytes needs the swizzle of 32 bytes"
    );
    Ok(())
}
