//! Typed launches, and the words in which wrong ones are refused.

use gantry::ErrorKind::*;
use gantry::{Local, Shape};

use crate::support::*;

const SCALE: &str =
    ".entry _Z5scalePis(.param .u64 _Z5scalePis_param_0, .param .u16 _Z5scalePis_param_1) { ret; }";

#[test]
fn wrong_arguments_name_the_kernel_the_parameter_and_what_came() {
    let queue = queue();
    let (scale, one) = (kernel(&queue, SCALE), Shape::new(1, 1));
    let (ints, floats) = (queue.zeros::<i32>(1).unwrap(), queue.zeros::<f32>(1).unwrap());
    let cases = [
        (launch!(queue, scale, one, &ints), ArgumentCount, "it takes 2 arguments, and got 1"),
        (
            launch!(queue, scale, one, &ints, 1i16, 2i16),
            ArgumentCount,
            "it takes 2 arguments, and got 3",
        ),
        (
            launch!(queue, scale, one, &ints, 1),
            ArgumentSize,
            "parameter 1 is `short`, of 2 bytes, and its argument is `i32`, of 4 bytes",
        ),
        (
            launch!(queue, scale, one, 1.0f64, 1i16),
            ArgumentKind,
            "parameter 0 is `int*`, of 8 bytes, and its argument is `f64`, of 8 bytes",
        ),
        (
            launch!(queue, scale, one, &floats, 1i16),
            ArgumentKind,
            "parameter 0 is `int*`, of 8 bytes, and its argument is a buffer of `f32`",
        ),
        (
            launch!(queue, scale, one, Local::<i32>::new(1), 1i16),
            ArgumentKind,
            "parameter 0 is `int*`, of 8 bytes, and its argument is a local array of `i32`",
        ),
        (
            launch!(queue, scale, one, &ints, &ints),
            ArgumentKind,
            "parameter 1 is `short`, of 2 bytes, and its argument is a buffer of `i32`",
        ),
    ];
    for (outcome, kind, reason) in cases {
        assert_eq!(refusal(outcome, kind), format!("cannot launch `scale(int*, short)`: {reason}"));
    }
    launch!(queue, scale, one, &ints, 1i16).unwrap();
}

#[test]
fn without_a_mangled_name_the_declaration_decides() {
    let queue = queue();
    let (k, one) = (
        kernel(&queue, ".entry k(.param .f32 gain, .param .u32 count, .param .b32 bits) { ret; }"),
        Shape::new(1, 1),
    );
    assert_eq!(
        refusal(launch!(queue, k, one, 1, 1, 1), ArgumentKind),
        "cannot launch `k`: parameter 0 (`gain`) is a float of 4 bytes, and its argument is `i32`, of 4 bytes"
    );
    refusal(launch!(queue, k, one, 1f32, 1f32, 1), ArgumentKind);
    launch!(queue, k, one, 1f32, 1, 1f32).unwrap();
    launch!(queue, k, one, 1f32, 1u32, [1u8; 4]).unwrap();
}

#[test]
fn objects_of_another_device_are_refused() {
    let (queue, other) = (queue(), queue());
    let (scale, one) = (kernel(&queue, SCALE), Shape::new(1, 1));
    let (own, foreign) = (queue.zeros::<i32>(1).unwrap(), other.zeros::<i32>(1).unwrap());
    assert_eq!(
        refusal(launch!(queue, scale, one, &foreign, 1i16), WrongDevice),
        "cannot launch `scale(int*, short)`: the buffer for parameter 0 belongs to another context, opened separately on device `cpu`"
    );
    assert!(
        refusal(launch!(other, scale, one, &own, 1i16), WrongDevice).contains("the kernel belongs")
    );
    refusal(queue.download(&foreign), WrongDevice);
    // SAFETY: the kernel does nothing.
    refusal(
        unsafe { queue.launch(&scale, one).arg(&own).arg(1i16).reads(&foreign).run() },
        WrongDevice,
    );
}

#[test]
fn alignment_promises_are_kept() {
    let queue = queue();
    let (k, one) = (
        kernel(
            &queue,
            ".entry k(.param .u64 .ptr .global .align 16 rows, .param .u64 .ptr any) { ret; }",
        ),
        Shape::new(1, 1),
    );
    let bytes = queue.zeros::<u8>(64).unwrap();
    let at = |offset| bytes.slice(offset..).unwrap();
    launch!(queue, k, one, at(16), at(4)).unwrap();
    assert_eq!(
        refusal(launch!(queue, k, one, at(8), at(4)), ArgumentAlignment),
        format!(
            "cannot launch `k`: parameter 0 (`rows`) must point to a multiple of 16 bytes, and its argument {:#x} is only a multiple of 8",
            at(8).address()
        )
    );
    assert!(
        refusal(launch!(queue, k, one, at(0), at(2)), ArgumentAlignment)
            .ends_with("note: `.ptr` without `.align` promises 4")
    );
}

#[test]
fn shapes_are_held_to_the_device_and_the_kernel() {
    let queue = queue();
    let [free, bounded, exact] = ["", ".maxntid 64", ".reqntid 8, 4"]
        .map(|bounds| kernel(&queue, &format!(".entry k() {bounds} {{ ret; }}")));
    let cases = [
        (&free, Shape::linear(0), InvalidShape, "the grid (0, 1, 1) is empty"),
        (&free, Shape::covering(8, (4, 0)), InvalidShape, "the block (4, 0, 1) is empty"),
        (
            &free,
            Shape::new((1, 65536), 1),
            InvalidShape,
            "the grid is (1, 65536, 1), and the device's limit is (2147483647, 65535, 65535)",
        ),
        (
            &free,
            Shape::new(1, (32, 11, 3)),
            InvalidShape,
            "the block (32, 11, 3) has 1056 threads, and the device's limit is 1024",
        ),
        (
            &bounded,
            Shape::new(1, (13, 5)),
            LaunchBounds,
            "the block (13, 5, 1) has 65 threads, and the kernel was compiled for at most 64",
        ),
        (
            &exact,
            Shape::new(1, 32),
            LaunchBounds,
            "the block is (32, 1, 1), and the kernel was compiled for exactly (8, 4, 1)",
        ),
    ];
    for (kernel, shape, kind, reason) in cases {
        assert_eq!(
            refusal(launch!(queue, kernel, shape), kind),
            format!("cannot launch `k`: {reason}")
        );
    }
    refusal(launch!(queue, free, Shape::linear(usize::MAX)), InvalidShape);
    refusal(launch!(queue, free, Shape::new(1, 1).shared_bytes(1 << 32)), SharedMemory);

    let most = free.resident_blocks(128, 0).unwrap();
    refusal(launch!(queue, free, Shape::new(most + 1, 128).cooperative()), CooperativeTooLarge);
    launch!(queue, free, Shape::new(most, 128).cooperative()).unwrap();
    launch!(queue, free, Shape::new(1, 1024).shared_bytes(64 << 10)).unwrap();
    launch!(queue, bounded, Shape::new(1, (8, 8))).unwrap();
    launch!(queue, exact, Shape::new(1, (8, 4))).unwrap();
    queue.synchronize().unwrap();
}

#[test]
fn a_long_parameter_list_arrives_whole() {
    let queue = queue();
    let last = kernel(
        &queue,
        ".entry last(.param .u8 tag, .param .align 16 .b8 table[32000], .param .u64 out) {
           .reg .b64 %out; .reg .b32 %value;
           ld.param.u64 %out, [out];
           ld.param.u32 %value, [table+31996];
           st.u32 [%out], %value;
           ret;
         }",
    );
    let mut out = queue.zeros::<u32>(1).unwrap();
    launch!(
        queue,
        last,
        Shape::new(1, 1),
        true,
        std::array::from_fn::<u32, 8000, _>(|index| index as u32),
        &mut out
    )
    .unwrap();
    assert_eq!(queue.download(&out).unwrap(), [7999]);
}

#[test]
fn kernels_are_found_by_their_source_names() {
    let text = ptx(&format!(
        "{SCALE} .entry _Z3addi(.param .u32 a) {{ ret; }} .entry _Z3addf(.param .f32 a) {{ ret; }}"
    ));
    let module = queue().device().load(text).unwrap();
    assert_eq!(module.kernel("scale").unwrap().name(), "_Z5scalePis");
    assert_eq!(module.kernel("add(float)").unwrap().name(), "_Z3addf");
    assert_eq!(
        refusal(module.kernel("add"), NotFound),
        "`add` is overloaded: name one in full\n  note: there is `add(int)`\n  note: there is `add(float)`"
    );
    assert_eq!(
        refusal(module.kernel("scal"), NotFound),
        "the module has no kernel `scal`\n  note: it has `_Z5scalePis`, `_Z3addi`, `_Z3addf`"
    );
}
