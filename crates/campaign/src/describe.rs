//! Instructions as results and messages show them.

use glitchwright_cpu::Machine;
use glitchwright_results::{Address, Instruction};

use crate::firmware::Inspector;

impl Inspector<'_> {
    /// The instruction that the machine now has at `pc`, which in RAM may not be the image's.
    pub(crate) fn describe(&self, machine: &Machine<'_>, pc: u32) -> Instruction {
        let location = self.locate(pc);
        Instruction {
            address: Address(pc),
            disassembly: match machine.instruction_at(pc) {
                Some(bytes) => self.disassemble(pc, &bytes),
                None => "(no executable memory)".to_owned(),
            },
            function: location.function,
            offset: location.offset,
            inlined: location.inlined,
            file: location.file,
            line: location.line,
        }
    }
}
