//! Initialisers as bytes. The expected bytes are those that ptxas 13.0 stores.

use gantry_ptx::Data;

use crate::module;

fn data(declaration: &str) -> Result<Data, String> {
    module(&format!(".global {declaration};")).variables[0].initial_data()
}

#[test]
fn numbers_become_bytes() {
    let cases: [(&str, &[u8]); 8] = [
        (".u32 x", &[]),
        (".s16 x[4] = {-2, 258}", &[0xFE, 0xFF, 2, 1]),
        (".u8 x = 300", &[44]),
        (".u8 x[2][3] = {{1}, {3, 4}}", &[1, 3, 4]),
        (".v2 .u8 x[2] = {{1, 2}, {3, 4}}", &[1, 2, 3, 4]),
        (".f32 x = 1.5", &[0, 0, 0xC0, 0x3F]),
        (".f64 x = 0f3F800000", &[0, 0, 0x80, 0x3F, 0, 0, 0, 0]),
        (".b8 x[] = {0xFF00(0x1234)}", &[0x12]),
    ];
    for (declaration, bytes) in cases {
        assert_eq!(data(declaration).unwrap().bytes, bytes, "{declaration}");
    }
}

#[test]
fn addresses_become_relocations() {
    let relocated = |declaration| {
        let Data { mut bytes, relocations } = data(declaration).unwrap();
        for relocation in &relocations {
            relocation.apply(&mut bytes, if relocation.generic { 0x7700_1000 } else { 0x20 });
        }
        bytes
    };
    let words = [5u64, 0x7700_1008, 0x20].map(u64::to_le_bytes).concat();
    assert_eq!(relocated(".u64 x[] = {5, generic(a)+8, a}"), words);
    assert_eq!(
        relocated(".u8 x[] = {9, 0xFF(generic(a)+4), 0xFF000000(generic(a)+4)}"),
        [9, 4, 0x77]
    );
}

#[test]
fn what_does_not_fit_is_refused() {
    for (declaration, cause) in [
        (".u32 x[2] = {1, 2, 3}", "has 3 elements where 2 fit"),
        (".u32 x = {1}", "braces around a single value"),
        (".u32 x[2] = 1", "needs braces"),
        (".f32 x = 1", "has `1`, which is not a `.f32`"),
        (".u16 x = a", "puts the address of `a` in a `.u16`"),
    ] {
        let message = data(declaration).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn variables_inside_bodies_have_data_too() {
    let module = module(".entry k() { .const .u8 a = 1; { .global .u8 a = 2; } }");
    let bytes =
        module.functions[0].variables().map(|variable| variable.initial_data().unwrap().bytes);
    assert_eq!(bytes.collect::<Vec<_>>(), [[1], [2]]);
}
