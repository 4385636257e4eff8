//! Finds the registers that hold nothing but a known texture's handle. Their instructions get no
//! code for other formats and filters, which would take longer to fold away than the rest to compile.

use gantry_ptx::{Operand, Statement};

use crate::lower::function::Lowerer;
use crate::runtime::service::texture::Settings;

impl<'m> Lowerer<'m, '_> {
    /// Notes that `to` is loaded from this offset among the kernel's arguments.
    pub fn note_argument(&mut self, to: &'m Operand, offset: u32) {
        let texture = self.unit.textures.iter().flatten().find(|it| it.argument == offset);
        let (Operand::Name(register), Some(texture)) = (to, texture) else { return };
        let mut writes = 0;
        for statement in self.unit.module.functions[self.index].statements() {
            if let Statement::Instruction(instruction) = statement
                && let Some(result) = instruction.operands.first()
                && !matches!(result, Operand::Indexed(_))
            {
                result.for_each_name(&mut |name| writes += u32::from(name == register));
            }
        }
        if writes == 1 {
            self.handles.insert(register, texture.settings);
        }
    }

    pub fn settings_of(&self, handle: &Operand) -> Option<Settings> {
        let Operand::Name(register) = handle else { return None };
        self.handles.get(register.as_str()).copied()
    }
}
