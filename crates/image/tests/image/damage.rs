//! Files that are cut, corrupt or made to exhaust memory.

use std::sync::LazyLock;

use gantry_image::Error;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::build::{self, Storage, fatbin, fatbin_entry};
use crate::load_all;

/// Every cut past the magic number is refused with an offset.
pub fn assert_cuts_are_damage(file: &[u8], step: usize) {
    // An archive's last byte may be padding.
    for cut in (9..file.len() - 1).step_by(step) {
        let result = load_all(&file[..cut]);
        assert!(matches!(result, Err(Error::Damaged { .. })), "cut at {cut}: {:?}", result.err());
    }
}

/// A changed byte may go unnoticed; what is noticed is explained.
pub fn assert_loads_or_explains(file: &[u8]) {
    if let Err(error) = load_all(file) {
        let message = error.to_string();
        let has_place = message.contains("offset ") || message.contains("line ");
        assert!(
            has_place || matches!(error, Error::NotAnImage(_) | Error::NoCodeForDevice(_)),
            "{message}"
        );
    }
}

#[test]
fn cut_files_give_an_offset() {
    build::samples().iter().for_each(|sample| assert_cuts_are_damage(sample, 1));
}

#[test]
fn offsets_count_from_the_start_of_the_file() {
    let mut container = fatbin(&[fatbin_entry(80, &build::ptx("sm_80"), Storage::Plain)]);
    container[16 + 4] = 8;
    let error = load_all(&build::host_object(".nv_fatbin", &container)).unwrap_err();
    let expected = "damaged fat binary at offset 84 (0x54): an entry's header claims to be 8 bytes";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn decompression_stops_at_the_declared_size() {
    for storage in [Storage::Zstd, Storage::Lz4] {
        let declaring = |size: u64| {
            let mut entry = fatbin_entry(80, &vec![b' '; 1 << 20], storage);
            entry[56..64].copy_from_slice(&size.to_le_bytes());
            load_all(&fatbin(&[entry])).unwrap_err()
        };
        assert!(matches!(declaring(100), Error::Damaged { offset: 80, .. }));
        assert!(matches!(declaring(1 << 29), Error::Damaged { offset: 80, .. }));
        assert!(declaring(1 << 40).to_string().contains("over the limit of 1 GiB"));
    }
}

#[test]
fn containers_nest_only_so_deep() {
    let nested = (0..100).fold(build::ptx("sm_80"), |inner, _| build::offload_binary(&inner));
    assert!(load_all(&nested).unwrap_err().to_string().contains("containers nest more than"));
}

static SAMPLES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(build::samples);

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn corrupt_files_load_or_are_explained(
        sample in any::<Index>(),
        edits in prop::collection::vec(
            (any::<Index>(), select(&[1, 1, 4, 8][..]), prop_oneof![Just(0), Just(255), any::<u8>()]),
            1..4,
        ),
    ) {
        let mut file = sample.get(&SAMPLES).clone();
        for (at, length, byte) in edits {
            let at = at.index(file.len() - length);
            file[at..at + length].fill(byte);
        }
        assert_loads_or_explains(&file);
        if let Ok(gantry_image::Length::AtLeast(more)) = gantry_image::length(&file) {
            prop_assert!(more > file.len());
        }
    }
}
