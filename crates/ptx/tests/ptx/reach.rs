//! What kernels reach.

use gantry_ptx::References;

use crate::module;

const PROGRAM: &str = "
    .shared .align 8 .b8 tile[9];
    .global .u32 count;
    .global .u32 hidden;
    .func leaf() { .shared .u32 own; ld.u32 %r, [count]; ld.u32 %r, [tile]; call leaf; }
    .func virtual() { }
    .func unused() { }
    .global .u64 table[1] = {virtual};
    .entry child() { .shared .b8 big[999]; call unused; }
    .entry direct() { call leaf; { .reg .b32 hidden; mov.u32 hidden, 0; } }
    .entry indirect(.param .u64 count) { ld.param.u64 %rd, [count]; call %rd, (), shape; }
    .entry parent() { mov.u64 %rd, child; mov.u64 %rd, table; }";

fn reached(kernel: &str) -> String {
    let module = module(PROGRAM);
    let reachable = module.reachable(module.function_index(kernel).unwrap());
    let functions = reachable.functions.iter().map(|&index| &*module.functions[index].name);
    let variables = reachable.variables.iter().map(|&index| &*module.variables[index].name);
    functions.chain(variables).collect::<Vec<_>>().join(" ")
}

#[test]
fn calls_are_followed_and_hidden_names_are_not() {
    assert_eq!(reached("direct"), "leaf direct tile count");
}

#[test]
fn an_indirect_call_reaches_whatever_has_its_address_taken() {
    assert_eq!(reached("indirect"), "virtual indirect");
}

#[test]
fn initialisers_are_followed_and_other_kernels_are_not() {
    assert_eq!(reached("parent"), "virtual child parent table");
}

#[test]
fn static_shared_memory_counts_what_is_reached() {
    let module = module(PROGRAM);
    let references = References::new(&module);
    let bytes = |kernel| references.static_shared_bytes(module.function_index(kernel).unwrap());
    assert_eq!(["direct", "parent", "child"].map(bytes), [16, 0, 999]);
}
