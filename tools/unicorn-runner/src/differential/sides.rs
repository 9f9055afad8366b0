//! Runs a case on the core and on Unicorn, and brings both results into one form.

use anyhow::Result;
use glitchwright_cpu::{Board, Cpu, End, FaultKind, Machine, Mark, Register};

use super::{
    case::{CODE, Case, Ending, Outcome, RAM, Registers, THUMB_BIT},
    encoding::{Encoding, is},
};
use crate::unicorn::{Exit, Saved, Unicorn};

pub struct Ours<'a> {
    machine: Machine<'a>,
    start: Mark,
    ram: &'a [u8],
}

pub struct Reference<'a> {
    unicorn: Unicorn,
    start: Saved,
    ram: &'a [u8],
    ram_after: Vec<u8>,
}

/// The registers on which the case's reservation runs, if it has one.
fn reserving(case: &Case) -> Option<Registers> {
    case.reservation.map(|pc| Registers {
        pc,
        xpsr: THUMB_BIT,
        ..case.before
    })
}

/// For an access across the end of a region, the core names its start and Unicorn its second part.
fn blamed(address: u32) -> u32 {
    let mut ends = [CODE, RAM]
        .into_iter()
        .map(|region| region.start + region.size);
    ends.find(|end| (end - 3..*end).contains(&address))
        .unwrap_or(address)
}

impl<'a> Ours<'a> {
    pub fn new(board: &'a Board, ram: &'a [u8]) -> Self {
        let mut machine = Machine::new(board, Machine::MOST_TICKS);
        Self {
            start: machine.mark(),
            machine,
            ram,
        }
    }

    pub fn run(&mut self, case: &Case) -> Outcome {
        self.machine.roll_back(&self.start);
        if let Some(registers) = reserving(case) {
            self.load(case.cpu, &registers);
            if self.machine.step().is_err() {
                self.machine.roll_back(&self.start);
            }
        }
        self.load(case.cpu, &case.before);
        let mut written = Vec::new();
        let stepped = self.machine.step_watching(&mut |access| {
            if access.is_write {
                written.extend((0..access.size).map(|byte| access.address.wrapping_add(byte)));
            }
        });

        let mut after = Registers::default();
        for register in Register::all(case.cpu) {
            *after.get_mut(register) = self.machine.register(register);
        }
        let ending = match (stepped, self.machine.first_fault().map(|fault| fault.kind)) {
            (_, Some(FaultKind::Stacking)) => return case.untouched(Ending::Call),
            (Ok(()), None) if after.xpsr & 0x1ff == 11 => return case.untouched(Ending::Call),
            (Ok(()), None) if self.machine.is_asleep() => Ending::Asleep,
            (Ok(()), None) => Ending::Completed,
            (Err(End::Fault), Some(kind)) => Ending::Fault(kind),
            (Err(End::Unsupported(_)), None) => Ending::Unsupported,
            other => panic!("{} {} ended as {other:?}", case.cpu, case.encoding),
        };
        written.sort_unstable();
        let change = |address: u32| {
            let byte = self.machine.read(address, 1)?[0];
            let old = self.ram.get(address.wrapping_sub(RAM.start) as usize);
            (old != Some(&byte)).then_some((address, byte))
        };
        let changed = written.into_iter().filter_map(change).collect();
        let refused = self
            .machine
            .first_fault()
            .filter(|fault| matches!(fault.kind, FaultKind::Load | FaultKind::Store))
            .map(|fault| blamed(fault.address));
        Outcome {
            ending,
            after,
            changed,
            refused,
        }
    }

    fn load(&mut self, cpu: Cpu, registers: &Registers) {
        for register in Register::all(cpu) {
            self.machine.set_register(register, registers.get(register));
        }
    }
}

impl<'a> Reference<'a> {
    pub fn new(cpu: Cpu, code: &[u8], ram: &'a [u8]) -> Result<Self> {
        let mut unicorn = Unicorn::new(cpu)?;
        for (region, bytes) in [(CODE, code), (RAM, ram)] {
            unicorn.map(region.start, region.size, region.access)?;
            unicorn.write(region.start, bytes)?;
        }
        Ok(Self {
            start: unicorn.save()?,
            unicorn,
            ram,
            ram_after: ram.to_vec(),
        })
    }

    pub fn run(&mut self, case: &Case) -> Result<Outcome> {
        self.unicorn.restore(self.start)?;
        if let Some(registers) = reserving(case)
            && self.step(case.cpu, &registers)? != Exit::Paused
        {
            self.unicorn.restore(self.start)?;
        }
        let exit = self.step(case.cpu, &case.before)?;

        let mut after = Registers::default();
        for register in Register::all(case.cpu) {
            *after.get_mut(register) = self.unicorn.register(register)?;
        }
        let changed = self.take_changes()?;
        Ok(match ending(case, exit, &after) {
            Ending::Completed => Outcome {
                ending: Ending::Completed,
                after,
                changed,
                refused: None,
            },
            // Unicorn's state after a fault is not exact, and the architectures leave it as it was.
            ending => Outcome {
                refused: self.unicorn.refused_address().map(blamed),
                ..case.untouched(ending)
            },
        })
    }

    fn step(&mut self, cpu: Cpu, registers: &Registers) -> Result<Exit> {
        for register in Register::all(cpu).filter(|&register| register != Register::Pc) {
            self.unicorn
                .set_register(register, registers.get(register))?;
        }
        Ok(self.unicorn.run(registers.pc, 1)?)
    }

    fn take_changes(&mut self) -> Result<Vec<(u32, u8)>> {
        self.unicorn.read(RAM.start, &mut self.ram_after)?;
        if self.ram_after == self.ram {
            return Ok(Vec::new());
        }
        self.unicorn.write(RAM.start, self.ram)?;
        let bytes = (RAM.start..).zip(self.ram_after.iter().zip(self.ram));
        Ok(bytes
            .filter(|(_, (new, old))| new != old)
            .map(|(address, (&new, _))| (address, new))
            .collect())
    }
}

/// What goes wrong at the next instruction is no part of the case.
fn ending(case: &Case, exit: Exit, after: &Registers) -> Ending {
    let moved_on = after.pc != case.before.pc || after.xpsr != case.before.xpsr;
    Ending::Fault(match (case.cpu, exit) {
        (_, Exit::Paused | Exit::BadFetch) => return Ending::Completed,
        (_, Exit::BadLoad) => FaultKind::Load,
        (_, Exit::BadStore) => FaultKind::Store,
        (Cpu::Arm(_), Exit::Invalid | Exit::Exception(arm::BKPT)) if moved_on => {
            return Ending::Completed;
        }
        (_, Exit::Invalid) => FaultKind::Undefined,
        (Cpu::Arm(_), Exit::Exception(number)) => match number {
            arm::SWI => return Ending::Call,
            arm::PREFETCH_ABORT | arm::EXCEPTION_EXIT => return Ending::Completed,
            // With no MPU, only alignment aborts an access.
            arm::DATA_ABORT if is_thumb_load(case.encoding) => FaultKind::UnalignedLoad,
            arm::DATA_ABORT => FaultKind::UnalignedStore,
            arm::BKPT => FaultKind::Breakpoint,
            arm::NOCP => FaultKind::NoCoprocessor,
            _ => return Ending::Foreign(number),
        },
        (Cpu::RiscV(_), Exit::Exception(cause)) => match cause {
            2 => FaultKind::Undefined,
            3 => FaultKind::Breakpoint,
            4 => FaultKind::UnalignedLoad,
            5 => FaultKind::Load,
            6 => FaultKind::UnalignedStore,
            7 => FaultKind::Store,
            _ => return Ending::Foreign(cause),
        },
    })
}

/// For an encoding that is either a load or a store.
pub fn is_thumb_load(encoding: Encoding) -> bool {
    match encoding.is_wide {
        true => encoding.bit(20),
        false => encoding.bit(11) || is!(encoding, "0101 011. .... ...."),
    }
}

/// QEMU's `EXCP_` numbers.
mod arm {
    pub const SWI: u32 = 2;
    pub const PREFETCH_ABORT: u32 = 3;
    pub const DATA_ABORT: u32 = 4;
    pub const BKPT: u32 = 7;
    pub const EXCEPTION_EXIT: u32 = 8;
    pub const NOCP: u32 = 17;
}
