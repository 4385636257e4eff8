//! Finds the instructions that the compiler reports by position.

use std::collections::BTreeSet;

use gantry_ptx::{Module, Statement};

use super::Gather;

/// Describes the instructions that start at these bytes of the module's text, in its order.
pub fn describe(module: &Module, starts: &[u32]) -> Vec<Gather> {
    let mut search = Search { module, wanted: starts.iter().copied().collect(), found: Vec::new() };
    for body in module.functions.iter().filter_map(|function| function.body.as_ref()) {
        search.visit(body, &mut None);
    }
    search.found.sort_by_key(|(start, _)| *start);

    let (mut counted, mut line) = (0, 1);
    let numbered = search.found.into_iter().map(|(start, gather)| {
        line += module.source[counted..start].matches('\n').count() as u32;
        counted = start;
        Gather { ptx_line: line, ..gather }
    });
    numbered.collect()
}

struct Search<'m> {
    module: &'m Module,
    wanted: BTreeSet<u32>,
    found: Vec<(usize, Gather)>,
}

impl Search<'_> {
    /// `place` is the file and line of the latest `.loc`.
    fn visit(&mut self, block: &[Statement], place: &mut Option<(u32, u32)>) {
        for statement in block {
            match statement {
                Statement::Block(inner) => self.visit(inner, place),
                Statement::Location { file, line, .. } => *place = Some((*file, *line)),
                Statement::Instruction(it) if self.wanted.contains(&it.span.start) => {
                    let source = place.filter(|&(_, line)| line > 0).and_then(|(file, line)| {
                        let (_, path) = self.module.files.iter().find(|(at, _)| *at == file)?;
                        Some(format!("{path}:{line}"))
                    });
                    let gather = Gather { ptx_line: 0, instruction: it.to_string(), source };
                    self.found.push((it.span.start as usize, gather));
                }
                _ => {}
            }
        }
    }
}
