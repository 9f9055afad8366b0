//! Counts what the random programs really do, so that the comparison cannot pass by missing it.

use std::collections::{BTreeMap, HashMap, HashSet};

use glitchwright_cpu::{Cpu, End, Machine, MemoryAccess, Register};

use crate::{
    compare::golden_ticks,
    program::{CODE, Case, RAM},
};

const AT_LEAST: u32 = 5;
const IT_BITS: u32 = 0x0600_fc00;
const MRET: [u8; 4] = 0x3020_0073_u32.to_le_bytes();
const MTIMECMP: u32 = 0x0200_4000;

#[derive(Default)]
pub struct Census(BTreeMap<&'static str, u32>);

impl Census {
    fn count(&mut self, event: &'static str, happened: bool) {
        *self.0.entry(event).or_default() += u32::from(happened);
    }

    pub fn count_end(&mut self, end: End) {
        self.count("ends at a stop", matches!(end, End::Stop(_)));
        self.count("ends at the limit", end == End::Limit);
        self.count("proven hangs", end == End::Loop);
        self.count("ends at a fault", end == End::Fault);
    }

    /// Watches the golden run and a few faulted ones.
    pub fn observe(&mut self, case: &Case) {
        let mut machine = Machine::new(&case.board, case.limit);
        let _ = machine.run_to(golden_ticks(case) / 4);
        let (start, mut addresses) = (machine.mark(), HashMap::<_, HashSet<u32>>::new());
        for width in 0..6 {
            let mut visited = HashSet::new();
            let mut state = machine.skip(width);
            while state.is_ok() && machine.arrive().is_ok() {
                let pc = machine.pc();
                self.count_place(case, &machine);
                state = machine.step_watching(&mut |access| {
                    self.count_access(case, pc, access);
                    if access.address.wrapping_sub(RAM) < 0x100 && visited.insert(pc) {
                        addresses.entry(pc).or_default().insert(access.address);
                    }
                });
            }
            let survived = machine.first_fault().is_some() && machine.arrive() == Err(End::Stop(0));
            self.count("faults that a handler recovered from", survived);
            machine.roll_back(&start);
        }
        for seen in addresses.values() {
            self.count(
                "look-ups whose address differs between runs",
                seen.len() > 2,
            );
        }
    }

    fn count_place(&mut self, case: &Case, machine: &Machine<'_>) {
        self.count("ticks asleep", machine.is_asleep());
        self.count("arrivals at a delayed write", machine.pc() == case.trigger);
        match case.board.cpu() {
            Cpu::Arm(core) => {
                let xpsr = machine.register(Register::Xpsr);
                self.count("ticks in the SysTick handler", xpsr & 0x1ff == 15);
                if core.is_mainline() {
                    self.count("ticks in IT blocks", xpsr & IT_BITS != 0);
                }
            }
            Cpu::RiscV(_) => {
                let instruction = machine.instruction_at(machine.pc());
                self.count(
                    "trap returns",
                    instruction.is_some_and(|bytes| bytes == MRET),
                );
            }
        }
    }

    fn count_access(&mut self, case: &Case, pc: u32, access: MemoryAccess) {
        let MemoryAccess {
            address,
            size,
            is_write,
            ..
        } = access;
        let is_code = is_write && (CODE..CODE + 0x10000).contains(&address);
        self.count("stores to code ahead", is_code && address > pc);
        self.count("stores to code behind", is_code && address < pc);
        let cpu = case.board.cpu();
        if !matches!(cpu, Cpu::Arm(core) if !core.is_mainline()) {
            self.count("unaligned accesses", address % size != 0);
        }
        if matches!(cpu, Cpu::RiscV(_)) {
            self.count("timer interrupts", address == MTIMECMP && pc > CODE + 0x60);
        }
    }

    pub fn assert_hard_paths_were_reached(&self, cpu: Cpu) {
        println!("{cpu}: {:#?}", self.0);
        for (event, &count) in &self.0 {
            assert!(count >= AT_LEAST, "{cpu} had only {count} {event}");
        }
    }
}
