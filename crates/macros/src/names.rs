//! Rust names for C++ symbols.

use std::collections::{HashMap, HashSet};

use gantry_image::mangled::demangle;
use proc_macro2::{Ident, Span};

/// The names that a generated struct has so far.
pub struct Names(HashSet<String>);

impl Names {
    pub fn new(reserved: impl IntoIterator<Item = &'static str>) -> Self {
        Self(reserved.into_iter().chain(["__module"]).map(String::from).collect())
    }

    /// A distinct name for each symbol. Overloads all get their parameter types appended, so that
    /// no name depends on the order of the symbols.
    pub fn assign<'a>(&mut self, symbols: impl Iterator<Item = &'a str>) -> Vec<Ident> {
        let spellings: Vec<String> = symbols.map(demangle).collect();
        let mut uses = HashMap::<String, usize>::new();
        for spelling in &spellings {
            *uses.entry(words(without_parameters(spelling))).or_default() += 1;
        }
        let name = |spelling: &String| {
            let short = words(without_parameters(spelling));
            self.claim(if uses[&short] == 1 { short } else { words(spelling) })
        };
        spellings.iter().map(name).collect()
    }

    /// `wanted`, with underscores added until it is free and no keyword.
    pub fn claim(&mut self, mut wanted: String) -> Ident {
        if wanted.starts_with(|first: char| first.is_ascii_digit()) {
            wanted.insert(0, '_');
        }
        while wanted == "gen"
            || syn::parse_str::<Ident>(&wanted).is_err()
            || !self.0.insert(wanted.clone())
        {
            wanted.push('_');
        }
        Ident::new(&wanted, Span::call_site())
    }
}

fn without_parameters(spelling: &str) -> &str {
    let mut depth = 0;
    let opens_list = |&(_, character): &(usize, char)| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    };
    match spelling.char_indices().rev().find(opens_list) {
        Some((at, '(')) => &spelling[..at],
        _ => spelling,
    }
}

/// The words of a C++ name, joined by underscores.
pub fn words(spelling: &str) -> String {
    let spelling = spelling.replace("(anonymous namespace)::", "").replace('*', " ptr ");
    let words =
        spelling.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_become_distinct_identifiers() {
        let symbols = [
            "plain",
            "_ZN2ns5scaleIfEEvPT_",
            "_Z3addPi",
            "_Z3addPKf",
            "loop",
            "load",
            "a$b",
            "$",
            "_ZN12_GLOBAL__N_14stepEv",
        ];
        let names = Names::new(["load"]).assign(symbols.into_iter());
        assert_eq!(
            names.iter().map(Ident::to_string).collect::<Vec<_>>(),
            [
                "plain",
                "ns_scale_float",
                "add_int_ptr",
                "add_float_const_ptr",
                "loop_",
                "load_",
                "a_b",
                "__",
                "step"
            ]
        );
    }
}
