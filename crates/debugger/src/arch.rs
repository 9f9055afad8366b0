//! The registers of either architecture, as GDB is told about them.

use gdbstub::arch::{Arch, Registers};
use glitchwright_cpu::{Cpu, Machine, Register};

/// Any 32-bit core. [`description`] says which.
pub enum Core {}

impl Arch for Core {
    type Usize = u32;
    type Registers = RegisterFile;
    type BreakpointKind = usize;
    type RegId = ();
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegisterFile {
    pc: u32,
    /// In the order of the description.
    values: Vec<u32>,
}

/// GDB counts x0, which is no register to the core.
fn listed(cpu: Cpu) -> impl Iterator<Item = Option<Register>> {
    let zero = matches!(cpu, Cpu::RiscV(_)).then_some(None);
    zero.into_iter().chain(Register::all(cpu).map(Some))
}

impl RegisterFile {
    pub fn of(machine: &Machine<'_>, cpu: Cpu) -> Self {
        let values = listed(cpu).map(|register| register.map_or(0, |it| machine.register(it)));
        Self {
            pc: machine.pc(),
            values: values.collect(),
        }
    }
}

impl Registers for RegisterFile {
    type ProgramCounter = u32;

    fn pc(&self) -> u32 {
        self.pc
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        let bytes = self.values.iter().flat_map(|value| value.to_le_bytes());
        bytes.map(Some).for_each(write_byte);
    }

    /// The target refuses every write, so there is nothing to decode.
    fn gdb_deserialize(&mut self, _: &[u8]) -> Result<(), ()> {
        Ok(())
    }
}

/// Without `osabi`, GDB may assume Linux and step with breakpoints, which a skip jumps over.
pub fn description(cpu: Cpu) -> String {
    let (architecture, feature) = match cpu {
        Cpu::Arm(_) => ("arm", "org.gnu.gdb.arm.m-profile"),
        Cpu::RiscV(_) => ("riscv:rv32", "org.gnu.gdb.riscv.cpu"),
    };
    let registers = listed(cpu).map(|register| {
        let name = register.map_or("zero", |register| register.name(cpu));
        let kind = match name {
            "pc" | "ra" => "code_ptr",
            "sp" => "data_ptr",
            _ => "int",
        };
        format!(r#"<reg name="{name}" bitsize="32" type="{kind}"/>"#)
    });
    format!(
        r#"<?xml version="1.0"?><target version="1.0"><architecture>{architecture}</architecture><osabi>none</osabi><feature name="{feature}">{}</feature></target>"#,
        registers.collect::<String>()
    )
}
