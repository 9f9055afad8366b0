//! Instructions, registers and endings as results and messages show them.

use glitchwright_cpu::{Cpu, Machine, Register};
use glitchwright_firmware::Inspector;
use glitchwright_results::{Address, Instruction};

/// Up to four bytes of memory, which is little-endian.
pub(crate) fn word(bytes: &[u8]) -> u32 {
    (bytes.iter()).rfold(0, |word, &byte| word << 8 | u32::from(byte))
}

/// All but the PC, by name.
pub(crate) fn registers(machine: &Machine<'_>, cpu: Cpu) -> Vec<(&'static str, u32)> {
    let registers = Register::all(cpu).filter(|&register| register != Register::Pc);
    registers
        .map(|register| (register.name(cpu), machine.register(register)))
        .collect()
}

/// The instruction that the machine now has at `pc`, which in RAM may not be the image's.
pub(crate) fn instruction(
    inspector: &Inspector<'_>,
    machine: &Machine<'_>,
    pc: u32,
) -> Instruction {
    let location = inspector.locate(pc);
    Instruction {
        address: Address(pc),
        disassembly: match machine.instruction_at(pc) {
            Some(bytes) => inspector.disassemble(pc, &bytes),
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
