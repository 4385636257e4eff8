//! Input that is too large or too deep is refused with its limit, as docs/limits.md states them.

use gantry_simt::{BlockShape, Isa, Options};

/// Why a kernel with this body is refused, if it is.
fn refusal(declarations: &str, body: &str) -> Option<String> {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{declarations}
         .entry k() {{ .reg .b32 r; .reg .pred p; mov.u32 r, %tid.x; {body} ret; }}"
    );
    let module = match gantry_ptx::parse(text.as_bytes()) {
        Ok(module) => module,
        Err(error) => return Some(error.message),
    };
    let options = Options::new(Isa::Portable, BlockShape::Any);
    let kernel = module.function_index("k").unwrap();
    gantry_simt::compile(&module, kernel, &options).err().map(|error| error.message)
}

#[test]
fn calls() {
    let nested = |depth| {
        let callers = (2..=depth).map(|n| format!(".func f{n}() {{ call f{}; }}\n", n - 1));
        let functions = ".func f1() { ret; }".to_owned() + &callers.collect::<String>();
        refusal(&functions, &format!("call f{depth};"))
    };
    assert_eq!(nested(256), None);
    assert_eq!(nested(257).unwrap(), "calls nest 257 deep, over the limit of 256");
    assert_eq!(nested(5000).unwrap(), "calls nest 5000 deep, over the limit of 256");
}

#[test]
fn loops() {
    let nested = |depth| {
        let headers = (0..depth).map(|n| format!("L{n}: add.u32 r, r, 1;"));
        let latches = (0..depth).rev().map(|n| format!("setp.eq.u32 p, r, 7; @p bra L{n};"));
        refusal("", &headers.chain(latches).collect::<String>())
    };
    assert_eq!(nested(64), None);
    assert_eq!(nested(257).unwrap(), "loops nest 257 deep, over the limit of 256");
}

#[test]
fn operations() {
    // Each of these takes many operations, which keeps the text short.
    let message = refusal("", &"vadd4.u32.u32.u32.sat r, r, r, r;".repeat(70_000)).unwrap();
    assert!(message.ends_with("operations, over the limit of 2000000"), "{message}");
}

#[test]
fn nesting() {
    let around = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    let refusals = [
        refusal("", &around("{", "}")),
        refusal("", &format!("mov.u32 r, {};", around("(", ")"))),
        refusal("", &format!("mov.u32 r, {};", around("-", ""))),
        refusal(&format!(".global .u32 g[1] = {};", around("{", "}")), ""),
    ];
    assert_eq!(refusals.map(Option::unwrap), ["nesting is over the limit of 128"; 4]);
}

#[test]
fn registers_cost_nothing_until_they_are_used() {
    assert_eq!(refusal("", ".reg .b32 %r<4294967295>; mov.u32 %r4294967294, r;"), None);
    assert!(refusal("", ".reg .b32 %r<4294967296>;").is_some());
}

#[test]
fn local_memory() {
    let array = |bytes| refusal("", &format!(".local .b8 a[{bytes}]; st.local.u32 [a], r;"));
    assert_eq!(array(512 << 10), None);
    assert!(array((512 << 10) + 1).unwrap().contains("over its 524288 bytes"));
}
