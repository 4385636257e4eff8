//! Layouts, packing, local arguments and the kernarg segment.

use gantry_abi::*;

fn param((size, align): (u32, u32)) -> Param {
    Param { name: String::new(), size, align, kind: ParamKind::Untyped }
}

fn signature(sizes_and_alignments: &[(u32, u32)]) -> Signature {
    Signature::new(sizes_and_alignments.iter().copied().map(param).collect()).unwrap()
}

fn pointer_and_short() -> Signature {
    signature(&[(8, 8), (2, 2)])
}

#[test]
fn a_list_ends_with_its_last_parameter() {
    let sizes = |signature: Signature| (signature.param_bytes(), signature.struct_bytes());
    assert_eq!(sizes(pointer_and_short()), (10, 16));
    assert_eq!(sizes(signature(&[])), (0, 0));
    let odd = signature(&[(1, 1), (3, 1), (2, 2), (12, 4), (1, 1), (16, 8)]);
    assert_eq!(odd.offsets(), [0, 1, 4, 8, 20, 24]);
}

#[test]
fn over_aligned_parameters_move_before_sm_100() {
    let around = |align| signature(&[(1, 1), (align, align), (1, 1)]);
    assert_eq!(around(16).device_offsets(90), [0, 16, 32]);
    assert_eq!(around(32).device_offsets(80), [0, 32, 64]);
    assert_eq!(around(32).device_offsets(90), [0, 16, 48]);
    assert_eq!(around(64).device_offsets(80), [0, 32, 96]);
    assert_eq!(around(1024).device_offsets(90), [0, 496, 1520]);
    assert_eq!(around(1024).device_offsets(100), [0, 1024, 2048]);
}

#[test]
fn impossible_layouts_name_the_parameter() {
    let lay_out = |second| Signature::new(vec![param((1, 1)), param(second)]);
    assert_eq!(lay_out((4, 3)), Err(LayoutError::Alignment { index: 1, align: 3 }));
    assert_eq!(lay_out((u32::MAX, 1)), Err(LayoutError::TooLarge { index: 1 }));
    assert_eq!(lay_out((1, 1 << 31)), Err(LayoutError::TooLarge { index: 1 }));
    let overlapping = Signature::with_offsets(vec![(0, param((8, 1))), (4, param((4, 1)))]);
    assert_eq!(overlapping, Err(LayoutError::Overlap { index: 1, offset: 4 }));
}

#[test]
fn stated_offsets_imply_alignments() {
    let placed = |list: &[(u32, u32)]| {
        Signature::with_offsets(list.iter().map(|&(at, size)| (at, param((size, 1)))).collect())
            .unwrap()
    };
    assert_eq!(placed(&[(0, 8), (8, 2)]).struct_bytes(), 16);
    assert_eq!(placed(&[(0, 1), (32, 32)]).params()[1].align, 32);
    assert_eq!(placed(&[(0, 1), (32, 32)]).first_gap_unlike_c(), None);
    assert_eq!(placed(&[(0, 1), (48, 64)]).first_gap_unlike_c(), Some((1, 48)));
}

#[test]
fn packing_zeroes_padding_and_splitting_undoes_it() {
    let signature = signature(&[(1, 1), (4, 4), (2, 2)]);
    let values: [&[u8]; 3] = [&[1], &[2, 3, 4, 5], &[6, 7]];
    let mut buffer = [0xFF; 10];
    signature.pack(values.into_iter(), &mut buffer).unwrap();
    assert_eq!(buffer, [1, 0, 0, 0, 2, 3, 4, 5, 6, 7]);
    assert!(signature.split(&buffer, TailPadding::Refuse).unwrap().eq(values));
}

#[test]
fn wrong_arguments_are_told_apart() {
    use ArgumentError::*;
    let signature = pointer_and_short();
    let pack = |values: &[&[u8]]| signature.pack(values.iter().copied(), &mut [0; 10]);
    assert_eq!(pack(&[&[0; 8]]), Err(Count { expected: 2, given: 1 }));
    assert_eq!(pack(&[&[0; 8], &[0; 4]]), Err(Size { index: 1, expected: 2, given: 4 }));

    let check = |given, tail| signature.check_buffer(&vec![0; given], tail).map(<[u8]>::len);
    let too_long =
        |given, tail_padding| Err(BufferTooLong { given, param_bytes: 10, tail_padding });
    assert_eq!(check(16, TailPadding::Ignore), Ok(10));
    assert_eq!(check(16, TailPadding::Refuse), too_long(16, true));
    assert_eq!(check(12, TailPadding::Refuse), too_long(12, false));
    assert_eq!(check(9, TailPadding::Ignore), Err(BufferTooShort { given: 9, param_bytes: 10 }));
}

#[test]
fn local_arguments_of_unknown_type_align_by_size() {
    let mut layout = LocalLayout::after(0);
    let offsets = [4, 12, 0, 200].map(|bytes| layout.place(LocalArgument { bytes, align: None }));
    assert_eq!(offsets, [0, 8, 20, 128]);
    assert_eq!(layout.finish(72, 400), Ok(328));
    let error = LocalMemoryError { static_bytes: 73, dynamic_bytes: 328, limit: 400 };
    assert_eq!(layout.finish(73, 400), Err(error));
}

#[test]
fn huge_local_arguments_do_not_wrap() {
    let mut layout = LocalLayout::after(16);
    layout.place(LocalArgument { bytes: u64::MAX - 8, align: Some(4) });
    layout.place(LocalArgument { bytes: 32, align: Some(32) });
    assert_eq!(layout.finish(0, u32::MAX).unwrap_err().dynamic_bytes, u64::MAX);
}

#[test]
fn hidden_arguments_describe_the_launch() {
    let signature = pointer_and_short();
    let kernarg = Kernarg::with_every_hidden_argument(&signature);
    let dispatch = Dispatch {
        grid: Dim3::new(300, 2, 1),
        block: Dim3::new(64, 4, 1),
        dynamic_shared_bytes: 96,
    };
    let mut expected = vec![0; 272];
    expected[..10].fill(0xAA);
    expected[16..34].copy_from_slice(&[44, 1, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 64, 0, 4, 0, 1, 0]);
    expected[16 + 64] = 2;
    expected[16 + 120] = 96;
    assert_eq!(kernarg.fill(&signature, &[0xAA; 16], &dispatch), Ok(expected));

    let none = Kernarg { size: 0, align: 4, hidden: Vec::new() };
    assert_eq!(none.fill(&Signature::default(), &[], &dispatch), Ok(Vec::new()));
}
