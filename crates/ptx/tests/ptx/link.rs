//! Joining modules.

use gantry_ptx::{LinkError, Linked, Module, Statement, Unresolved, parse};

use crate::{listing, module};

fn link(inputs: &[&str]) -> Result<Linked, LinkError> {
    let modules: Vec<_> = inputs.iter().map(|items| module(items)).collect();
    gantry_ptx::link(&modules.iter().collect::<Vec<_>>())
}

fn linked(inputs: &[&str]) -> Module {
    parse(link(inputs).unwrap().text).unwrap()
}

fn declarations(module: &Module) -> Vec<String> {
    module.variables.iter().map(ToString::to_string).collect()
}

#[test]
fn statics_stay_apart() {
    let inputs = [
        ".global .u32 r1 = 1; .visible .entry a() { ld.u32 %r, [r1]; }",
        ".global .u32 r1 = 2; .global .u64 p = r1; .func add() { }
         .visible .entry b() { ld.u32 %r, [r1]; call add; { .reg .b32 r<2>; add.u32 r1, r0, 1; } }",
        ".visible .func add() { }",
    ];
    let module = linked(&inputs);
    assert_eq!(listing(&module, "a"), ["ld.u32 %r, [r1]"]);
    assert_eq!(
        listing(&module, "b"),
        ["ld.u32 %r, [r1$unit1]", "call add$unit1", "add.u32 r1, r0, 1"]
    );
    let expected =
        [".global .u32 r1 = 1", ".global .u32 r1$unit1 = 2", ".global .u64 p = r1$unit1"];
    assert_eq!(declarations(&module), expected);
    assert_eq!(link(&inputs).unwrap().renamed[1][1], ("r1".into(), "r1$unit1".into()));
}

#[test]
fn the_strongest_definition_wins() {
    let module = linked(&[
        ".extern .global .u32 e; .global .u64 p = e; .weak .global .u32 w = 1; .common .global .b8 c[4];
         .weak .func f() { first; } .extern .shared .align 4 .b8 s[];",
        ".visible .global .u32 e = 7; .visible .global .u32 w = 2; .common .global .b8 c[16];
         .weak .func f() { second; } .extern .shared .align 16 .b8 s[];",
    ]);
    let expected = [
        ".visible .global .u32 e = 7",
        ".global .u64 p = e",
        ".visible .global .u32 w = 2",
        ".common .global .b8 c[16]",
        ".extern .shared .align 16 .b8 s[]",
    ];
    assert_eq!(declarations(&module), expected);
    assert_eq!(listing(&module, "f"), ["first"]);
}

#[test]
fn only_needed_symbols_are_unresolved() {
    let linked = link(&[
        ".extern .func needed(); .extern .func spare(); .extern .func malloc();
         .func dead() { call spare; } .visible .entry k() { call needed; call malloc; }",
        ".extern .global .u32 unused;",
    ]);
    assert_eq!(
        linked.unwrap().unresolved,
        [Unresolved { symbol: "needed".into(), kernel: "k".into() }]
    );
}

#[test]
fn clashes_are_reported_when_they_matter() {
    let (function, caller) =
        (".visible .func f() { }", ".extern .func f(); .entry k() { call f; }");
    assert_eq!(linked(&[function, function]).functions.len(), 1);
    let message = |inputs: &[&str]| link(inputs).unwrap_err().to_string();
    assert_eq!(message(&[caller, function, function]), "`f` is defined twice, in inputs 2 and 3");
    assert_eq!(
        message(&[".extern .global .u64 v;", ".visible .global .u32 v;"]),
        "`v` is a global variable of 8 bytes in input 1, but a global variable of 4 bytes in input 2"
    );
    assert!(message(&[caller, ".visible .func f(.param .b32 x) { }"]).contains("takes [4] bytes"));
}

#[test]
fn locations_and_malformed_statements_survive() {
    let module = linked(&[
        ".file 1 \"a.cu\"\n.entry a() { ret; }",
        ".file 1 \"b.cu\"\n.entry b() { .loc 1 5 0\n add , 1; }",
    ]);
    let first = module.functions[1].statements().next();
    let Some(Statement::Location { file, .. }) = first else { panic!("{first:?}") };
    assert!(module.files.contains(&(*file, "b.cu".into())));
    assert!(listing(&module, "b")[0].ends_with("expected an operand, found `,`"));
}

#[test]
fn the_newest_version_and_target_are_kept() {
    let other = parse(".version 7.0 .target sm_100").unwrap();
    let text = gantry_ptx::link(&[&module(""), &other]).unwrap().text;
    assert!(text.starts_with(".version 8.0\n.target sm_100\n"), "{text}");
}
