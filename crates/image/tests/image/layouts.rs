//! The layout model against real compilers, on seeded random parameter lists.

use gantry_abi::{Kernarg, Param, ParamKind, Signature};
use gantry_image::Image;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::tools::Folder;
use crate::{layout, load_one};

const LISTS: usize = 300;

fn param(kind: ParamKind, size: u32, align: u32) -> Param {
    Param { name: String::new(), size, align, kind }
}

fn lists() -> Vec<Signature> {
    let aggregate = |(align, count): (u32, u32)| param(ParamKind::Aggregate, align * count, align);
    let any_param = prop_oneof![
        8 => select(&[1, 2, 4, 8][..]).prop_map(|size| param(ParamKind::Integer, size, size)),
        2 => select(&[4, 8][..]).prop_map(|size| param(ParamKind::Float, size, size)),
        5 => (select(&[1, 2, 4, 8, 16][..]), 1..8u32).prop_map(aggregate),
        3 => (select(&[32, 64, 128, 256][..]), 1..3u32).prop_map(aggregate),
        1 => (select(&[1, 4][..]), 900..1100u32).prop_map(aggregate),
    ];
    let list = prop::collection::vec(any_param, 0..10);
    let mut runner = TestRunner::deterministic();
    let mut lists: Vec<_> =
        (0..LISTS).map(|_| list.new_tree(&mut runner).unwrap().current()).collect();
    // Lists that end on either side of the size at which ptxas changes its ways.
    let near_limit = |end: u32| [(1, 1), (64, 1), (1, end - 128)].map(aggregate).to_vec();
    lists.extend([4096, 4097, 4352, 4353, 4368, 4369, 4384, 4385, 32764].map(near_limit));
    let lists: Vec<_> = lists.into_iter().map(|params| Signature::new(params).unwrap()).collect();
    let count =
        |wanted: fn(u32) -> bool| lists.iter().filter(|list| wanted(list.param_bytes())).count();
    assert!(count(|bytes| bytes == 0) > 10 && count(|bytes| bytes > 4352) > 10);
    lists
}

fn placed(signature: &Signature, offsets: &[u32]) -> Vec<(u32, u32)> {
    offsets.iter().zip(signature.params()).map(|(&offset, param)| (offset, param.size)).collect()
}

/// One kernel for each list, named by its index.
fn kernels(
    lists: &[Signature],
    param: impl Fn(usize, &Param) -> String,
    kernel: impl Fn(usize, String) -> String,
) -> String {
    let params = |list: &Signature| {
        list.params().iter().enumerate().map(|(i, p)| param(i, p)).collect::<Vec<_>>()
    };
    lists.iter().enumerate().map(|(index, list)| kernel(index, params(list).join(", "))).collect()
}

#[test]
#[ignore = "needs ptxas"]
fn device_layouts_are_those_of_ptxas() {
    let lists = lists();
    let declare = |index, param: &Param| match param.kind {
        ParamKind::Integer => format!(".param .u{} p{index}", param.size * 8),
        ParamKind::Float => format!(".param .f{} p{index}", param.size * 8),
        _ => format!(".param .align {} .b8 p{index}[{}]", param.align, param.size),
    };
    let entries =
        kernels(&lists, declare, |index, params| format!(".entry k{index}({params}) {{ ret; }}\n"));
    let text = format!(".version 8.8\n.target sm_80\n.address_size 64\n{entries}");
    let (ptx, folder) = (Image::from_ptx(&text).unwrap(), Folder::with(&[("a.ptx", &text)]));
    for sm in [80, 90, 100] {
        let cubin = load_one(&folder.run(&format!("ptxas -O0 -arch=sm_{sm} a.ptx -o out")));
        assert_eq!(cubin.target().sm(), Some(sm));
        for (kernel, list) in ptx.kernels().iter().zip(&lists) {
            let expected = placed(list, &kernel.signature.device_offsets(sm));
            assert_eq!(layout(&cubin, &kernel.name), expected, "sm_{sm}: {list:?}");
        }
    }
}

#[test]
#[ignore = "needs clang-22"]
fn kernarg_segments_are_those_of_clang() {
    let lists = lists();
    let declare = |index, param: &Param| match (param.kind, param.size) {
        (ParamKind::Integer, 8) => format!("int *p{index}"),
        (ParamKind::Integer, size) => format!("__INT{}_TYPE__ p{index}", size * 8),
        (ParamKind::Float, size) => {
            format!("{} p{index}", if size == 4 { "float" } else { "double" })
        }
        (_, size) => format!("Bytes<{size}, {}> p{index}", param.align),
    };
    let define = |index, params| {
        format!("extern \"C\" [[clang::amdgpu_kernel]] void k{index}({params}) {{}}\n")
    };
    let prelude =
        "template <int Size, int Align> struct alignas(Align) Bytes { char data[Size]; };\n";
    let folder =
        Folder::with(&[("a.cpp", &(prelude.to_owned() + &kernels(&lists, declare, define)))]);
    for level in ["-O0", "-O3"] {
        let command = format!(
            "clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib {level} -c a.cpp -o out"
        );
        let object = load_one(&folder.run(&command));
        for (index, list) in lists.iter().enumerate() {
            let name = format!("k{index}");
            assert_eq!(layout(&object, &name), placed(list, list.offsets()), "{level}: {list:?}");
            let found =
                object.kernels()[object.kernel_index(&name).unwrap()].kernarg.as_ref().unwrap();
            let model = Kernarg::with_every_hidden_argument(list);
            assert!(found.hidden.iter().all(|hidden| model.hidden.contains(hidden)), "{found:?}");
            if level == "-O0" {
                assert_eq!((found.size, found.align), (model.size, model.align), "{list:?}");
                assert!(found.hidden.len() >= 13, "{found:?}");
            } else {
                assert_eq!(found.size, list.param_bytes().next_multiple_of(4), "{list:?}");
            }
        }
    }
}
