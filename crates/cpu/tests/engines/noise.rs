//! No bit pattern panics the tool or sets the engines apart.

use fastrand::Rng;
use glitchwright_cpu::{Cpu, Exceptions, Patch, Unaligned};

use crate::{
    compare,
    program::{CODE, Program, RAM, random_bytes},
    seeds,
};

const NOISE: usize = 256;

/// A value for a register: mostly an address of memory or of a core peripheral.
fn pointer(rng: &mut Rng) -> u32 {
    let bases = [
        0,
        CODE,
        RAM,
        RAM + 0x200,
        0xe000_e000,
        0xe000_e200,
        0xe000_ed00,
        0x0200_4000,
        0xffff_fff0,
    ];
    bases[rng.usize(..bases.len())] + rng.u32(..16) / 2 * rng.u32(..3)
}

#[test]
fn engines_agree_on_random_bytes() {
    for cpu in Cpu::all().filter(|cpu| !matches!(cpu, Cpu::RiscV(has) if has.embedded)) {
        let program = Program::around(cpu, &mut Rng::with_seed(1), |w| {
            w.line(format!("function_0: .space {NOISE}"));
        });
        for seed in seeds() {
            let mut rng = Rng::with_seed(seed);
            let noise = Patch {
                address: program.firmware.address("function_0"),
                bytes: random_bytes(&mut rng, NOISE),
            };
            let pointers = Patch {
                address: RAM,
                bytes: (0..64)
                    .flat_map(|_| pointer(&mut rng).to_le_bytes())
                    .collect(),
            };
            let unaligned = [Unaligned::Allow, Unaligned::Trap][rng.usize(..2)];
            let writes = vec![noise, pointers];
            let mut case = program.case(Exceptions::Enter, unaligned, "rwx", writes, &mut rng);
            case.name += &format!(", noise {seed}");
            compare::engines(&case, &mut rng);
        }
    }
}
