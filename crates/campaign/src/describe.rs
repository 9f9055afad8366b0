//! Instructions, registers and endings as results and messages show them.

use glitchwright_cpu::{Cpu, End, Machine, Register};
use glitchwright_results::{Address, Instruction};

use crate::{firmware::Inspector, plan::Plan};

/// All but the PC, by name.
pub(crate) fn registers(machine: &Machine<'_>, cpu: Cpu) -> Vec<(&'static str, u32)> {
    let registers = Register::all(cpu).filter(|&register| register != Register::Pc);
    registers
        .map(|register| (register.name(cpu), machine.register(register)))
        .collect()
}

impl Plan {
    pub(crate) fn ending(&self, end: End) -> String {
        match end {
            End::Stop(stop) => format!("stop `{}`", self.stops[stop].name),
            End::Limit | End::Loop => "the limit, with no stop".to_owned(),
            End::Fault => "a fault exception".to_owned(),
            End::Lockup => "a lockup: no handler can run".to_owned(),
            End::Unsupported(what) => format!("{what}, which is not modelled"),
        }
    }
}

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
            context: None,
        }
    }
}

pub(crate) fn stack_pointer(machine: &Machine<'_>, cpu: Cpu) -> u32 {
    let number = if matches!(cpu, Cpu::Arm(_)) { 13 } else { 2 };
    machine.register(Register::General(number))
}
