//! What a plan transforms, and how its input and output are laid out.

use gantry_dense::Format;
use gantry_library::{In, Result, refuse, unsupported};

use crate::status::{INVALID_SIZE, INVALID_TYPE};

/// The formats of the input and of the output.
pub type Formats = [Format; 2];

/// Those of a `cufftType`.
pub fn typed(number: i32) -> Result<Formats> {
    use Format::{C32, C64, F32, F64};
    Ok(match number {
        0x29 => [C32, C32],
        0x2A => [F32, C32],
        0x2C => [C32, F32],
        0x69 => [C64, C64],
        0x6A => [F64, C64],
        0x6C => [C64, F64],
        _ => refuse!(INVALID_TYPE, "{number:#x} is no `cufftType`"),
    })
}

/// Those of an `Xt` plan, which names the type that it computes in too.
pub fn extended(input: i32, output: i32, execution: i32) -> Result<Formats> {
    let formats = [Format::numbered("inputtype", input)?, Format::numbered("outputtype", output)?];
    let within = Format::numbered("executiontype", execution)?;
    let is_float = matches!(within, Format::C16 | Format::CBF16 | Format::C32 | Format::C64);
    if !is_float
        || !formats.contains(&within)
        || formats.iter().any(|it| it.real() != within.real())
    {
        refuse!(
            INVALID_TYPE,
            "there is no transform of {} to {} in {within}",
            formats[0],
            formats[1]
        );
    }
    Ok(formats)
}

/// One side of an advanced layout: its `nembed`, `stride` and `dist`.
pub type Embedding<I> = (In<I>, I, I);

#[derive(Clone, Debug)]
pub struct Problem {
    pub formats: Formats,
    /// The batch, and then the dimensions of a transform.
    pub sizes: Vec<usize>,
    /// For the same dimensions, if the layout is advanced.
    strides: Option<[Vec<usize>; 2]>,
}

/// No device has so many elements.
const TOO_MANY: usize = 1 << 40;

/// Whether two transforms of a batch, which is the first dimension, share an element.
fn overlaps(sizes: &[usize], strides: &[usize]) -> bool {
    /// Whether steps forwards or back along these dimensions can add up to `distance`.
    fn reaches(distance: usize, sizes: &[usize], strides: &[usize]) -> bool {
        let ([size, sizes @ ..], [stride, strides @ ..]) = (sizes, strides) else {
            return distance == 0;
        };
        // Each stride spans all the later dimensions, so only the two nearest multiples can.
        let nearest = [distance / stride, distance / stride + 1].into_iter();
        (nearest.filter(|steps| steps < size))
            .any(|steps| reaches(distance.abs_diff(steps * stride), sizes, strides))
    }
    let span = sizes[1].saturating_mul(strides[1]);
    let distances = (1..sizes[0]).map(|apart| apart.saturating_mul(strides[0]));
    distances.take_while(|&it| it < span).any(|it| reaches(it, &sizes[1..], &strides[1..]))
}

impl Problem {
    pub fn basic<I: Copy + Into<i64>>(formats: Formats, lengths: &[I], batch: I) -> Result<Self> {
        let sizes: Vec<i64> = [batch].iter().chain(lengths).map(|&it| it.into()).collect();
        let count = sizes.iter().fold(1i64, |count, &size| count.saturating_mul(size));
        if sizes.iter().any(|&it| it < 1) || count >= TOO_MANY as i64 {
            refuse!(INVALID_SIZE, "{} transforms of {:?} are not possible", sizes[0], &sizes[1..]);
        }
        let sizes: Vec<usize> = sizes.into_iter().map(|it| it as usize).collect();
        if formats[0].real().bytes() == 2 && !sizes[1..].iter().all(|it| it.is_power_of_two()) {
            unsupported!("transforms of 16-bit numbers need powers of two, not {:?}", &sizes[1..]);
        }
        Ok(Self { formats, sizes, strides: None })
    }

    pub fn many<I: Copy + Into<i64>>(
        formats: Formats,
        (rank, lengths): (i32, In<I>),
        sides: [Embedding<I>; 2],
        batch: I,
    ) -> Result<Self> {
        if !(1..=3).contains(&rank) {
            refuse!(INVALID_SIZE, "`rank` is {rank}, and must be 1, 2 or 3");
        }
        let mut problem = Self::basic(formats, &lengths.array("n", rank as usize)?, batch)?;
        if sides[0].0.is_null() != sides[1].0.is_null() {
            refuse!("`inembed` and `onembed` must both be null, or neither");
        }
        if !sides[0].0.is_null() {
            let strides = |side: usize| {
                let (embedding, stride, distance) = sides[side];
                let embedding = embedding.array(["inembed", "onembed"][side], rank as usize)?;
                let inward = embedding[1..].iter().map(|&it| it.into());
                problem.embed(side, inward.collect(), stride.into(), distance.into())
            };
            let strides = [strides(0)?, strides(1)?];
            if overlaps(&problem.stored(1), &strides[1]) {
                refuse!(
                    "the outputs overlap: `ostride`, `odist` and `onembed` leave too little room"
                );
            }
            problem.strides = Some(strides);
        }
        Ok(problem)
    }

    /// `inner` is the embedding but for its first dimension, which has no bearing on the strides.
    fn embed(
        &self,
        side: usize,
        inner: Vec<i64>,
        stride: i64,
        distance: i64,
    ) -> Result<Vec<usize>> {
        let (sizes, name) = (self.stored(side), ["input", "output"][side]);
        if inner.iter().zip(&sizes[2..]).any(|(&room, &size)| room < size as i64) {
            refuse!(INVALID_SIZE, "the {name}, {:?}, does not fit its embedding", &sizes[1..]);
        }
        let mut strides = vec![stride];
        for room in inner.iter().rev() {
            strides.insert(0, strides[0].saturating_mul(*room));
        }
        if distance == 0 && sizes[0] > 1 {
            refuse!("the {name} of a batch has a distance of 0");
        }
        strides.insert(0, if sizes[0] == 1 { 0 } else { distance });
        if stride < 1 || strides.iter().any(|it| !(0..TOO_MANY as i64).contains(it)) {
            refuse!(
                INVALID_SIZE,
                "the {name} has a stride of {stride} and a distance of {distance}"
            );
        }
        Ok(strides.into_iter().map(|it| it as usize).collect())
    }

    pub fn is_real(&self) -> bool {
        self.formats[0] != self.formats[1]
    }

    /// The sizes of the input or the output. Only half of a real transform's spectrum is there.
    pub fn stored(&self, side: usize) -> Vec<usize> {
        let (mut sizes, last) = (self.sizes.clone(), self.sizes.len() - 1);
        if self.is_real() && self.formats[side].is_complex() {
            sizes[last] = sizes[last] / 2 + 1;
        }
        sizes
    }

    pub fn strides(&self, side: usize, is_in_place: bool) -> Vec<usize> {
        if let Some(both) = &self.strides {
            return both[side].clone();
        }
        let (mut room, last) = (self.stored(side), self.sizes.len() - 1);
        if is_in_place && !self.formats[side].is_complex() {
            room[last] = 2 * (room[last] / 2 + 1);
        }
        (0..=last).map(|dimension| room[dimension + 1..].iter().product()).collect()
    }
}
