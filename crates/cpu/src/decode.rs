//! From the bits at the PC to a lowered instruction, for either architecture.

use crate::{
    Cpu, FaultKind, Unaligned,
    ir::{Condition, Emitter, Flow, Location, Op},
    riscv,
    system::Instruction,
    thumb,
};

pub(crate) struct Decoded {
    pub ops: Vec<Op>,
    pub flow: Flow,
    /// From the IT block. When it fails, the instruction does nothing but take its tick.
    pub condition: Condition,
    /// Where execution goes on, unless the flow says otherwise.
    pub next: Location,
}

/// What a decoder returns for an encoding that is undefined on the CPU.
pub(crate) struct Undefined;

pub(crate) type Lowered = Result<(), Undefined>;

pub(crate) fn require(defined: bool) -> Lowered {
    if defined { Ok(()) } else { Err(Undefined) }
}

impl Decoded {
    pub fn new(emitter: Emitter, lowered: Lowered, condition: Condition, next: Location) -> Self {
        match lowered {
            Ok(()) => Self {
                ops: emitter.ops,
                flow: emitter.flow,
                condition,
                next,
            },
            Err(Undefined) => Self {
                condition,
                ..Self::raising(FaultKind::Undefined, 0, next)
            },
        }
    }

    pub fn raising(kind: FaultKind, address: u32, next: Location) -> Self {
        let flow = Flow::System(Instruction::Raise { kind, address });
        Self {
            ops: Vec::new(),
            flow,
            condition: Condition::ALWAYS,
            next,
        }
    }
}

/// The length in bytes of the instruction that starts with this halfword.
#[inline(always)]
pub(crate) fn length(cpu: Cpu, first_half: u32) -> u32 {
    let narrow = match cpu {
        Cpu::Arm(_) => first_half < 0xe800,
        Cpu::RiscV(has) => has.compressed && first_half & 3 != 3,
    };
    if narrow { 2 } else { 4 }
}

/// `halves` are in the order of memory; the second is ignored in a 16-bit instruction.
pub(crate) fn decode(cpu: Cpu, unaligned: Unaligned, at: Location, halves: [u32; 2]) -> Decoded {
    let [first, second] = halves;
    let next = at.after(length(cpu, first));
    let narrow = length(cpu, first) == 2;
    match cpu {
        Cpu::Arm(_) if at.has(Location::NOT_THUMB) => {
            Decoded::raising(FaultKind::InvalidState, 0, next)
        }
        Cpu::Arm(core) if narrow => thumb::decode_narrow(core, at, next, first),
        Cpu::Arm(core) => thumb::decode_wide(core, at, next, first << 16 | second),
        Cpu::RiscV(has) if narrow => riscv::decode(has, unaligned, at.pc, next, first),
        Cpu::RiscV(has) => riscv::decode(has, unaligned, at.pc, next, second << 16 | first),
    }
}
