//! Known differences on RV32.

use glitchwright_cpu::{Cpu, Extensions, FaultKind};

use super::{Difference, Expect, UNDEFINED, faults};
use crate::differential::{
    case::{Case, Ending, Outcome},
    encoding::is,
};

pub const DIFFERENCES: &[Difference] = &[
    ("breakpoint", breakpoint),
    ("environment-call", environment_call),
    ("rv32-wfi", wait_for_interrupt),
    ("atomic-fault", atomic_fault),
    ("clint", clint),
    ("other-csr", other_csr),
    ("misaligned-jump", misaligned_jump),
    ("reserved-encoding", reserved_encoding),
    ("absent-extension", absent_extension),
];

fn extensions(case: &Case) -> Extensions {
    match case.cpu {
        Cpu::RiscV(has) => has,
        Cpu::Arm(_) => Extensions::default(),
    }
}

/// Unicorn reports EBREAK as an invalid instruction.
fn breakpoint(case: &Case, _: &Outcome) -> Option<Expect> {
    is!(
        case.encoding,
        "100 1 00000 00000 10" | "0000000 00001 00000 000 00000 1110011"
    )
    .then(|| faults(FaultKind::Breakpoint))
}

/// Unicorn reports ECALL, and the core goes to `mtvec`, which is zero.
fn environment_call(case: &Case, reference: &Outcome) -> Option<Expect> {
    (reference.ending == Ending::Foreign(8)).then(|| {
        let mut outcome = case.untouched(Ending::Completed);
        outcome.after.pc = 0;
        Expect::Exactly(outcome)
    })
}

/// The core sleeps with its PC at the WFI, and Unicorn returns with the PC after it.
fn wait_for_interrupt(case: &Case, _: &Outcome) -> Option<Expect> {
    is!(case.encoding, "0001000 00101 00000 000 00000 1110011")
        .then_some(Expect::Ends(Ending::Asleep))
}

/// SC and the AMOs fault as stores, and SC checks its alignment even without a reservation.
fn atomic_fault(case: &Case, reference: &Outcome) -> Option<Expect> {
    let e = case.encoding;
    let stores = is!(e, "....... ..... ..... 010 ..... 0101111") && e.bits(31, 27) != 0b00010;
    if !stores || reference.ending == UNDEFINED {
        None
    } else if case.before.general[e.bits(19, 15) as usize] & 3 != 0 {
        Some(faults(FaultKind::UnalignedStore))
    } else {
        let ending = Ending::Fault(FaultKind::Store);
        reference.refused.map(|_| {
            Expect::Exactly(Outcome {
                ending,
                ..reference.clone()
            })
        })
    }
}

/// Unicorn has no CLINT.
fn clint(case: &Case, reference: &Outcome) -> Option<Expect> {
    let reserved = case
        .reservation
        .map(|_| case.before.general[case.encoding.bits(19, 15) as usize]);
    matches!(reference.refused.or(reserved)?, 0x0200_0000..0x0200_0004 | 0x0200_4000..0x0200_4008 | 0x0200_bff8..0x0200_c000)
        .then_some(Expect::OrAny(|_, ours| ours.ending == Ending::Completed && ours.changed.is_empty()))
}

/// Which CSRs exist, and what they hold, is up to the implementation. Only `mscratch` is compared.
fn other_csr(case: &Case, _: &Outcome) -> Option<Expect> {
    let e = case.encoding;
    let is_csr = is!(e, "....... ..... ..... ... ..... 1110011") && e.bits(13, 12) != 0;
    (is_csr && e.bits(31, 20) != 0x340).then_some(Expect::OrAny(|case, ours| {
        let mut allowed = case.untouched(ours.ending);
        if ours.ending == Ending::Completed {
            let rd = case.encoding.bits(11, 7) as usize;
            allowed.after.general[rd] = ours.after.general[rd];
            allowed.after.pc += 4;
        }
        *ours == allowed
            && matches!(
                ours.ending,
                Ending::Completed | Ending::Unsupported | UNDEFINED
            )
    }))
}

/// Unicorn's core always has C, and with it targets on any halfword.
fn misaligned_jump(case: &Case, reference: &Outcome) -> Option<Expect> {
    (!extensions(case).compressed && reference.after.pc & 2 != 0)
        .then(|| faults(FaultKind::MisalignedJump))
}

/// Unicorn runs these, though its core lacks them too.
fn reserved_encoding(case: &Case, _: &Outcome) -> Option<Expect> {
    let is_reserved = is!(
        case.encoding,
        "..1 . ..... ..... .0" // floating-point loads and stores
        | "100 . ..... ..... 00"
        | "000 1 ..... ..... 10" // shifts by 32 or more
        | "100 1 0.... ..... 01"
        | "100 1 11... ..... 01" // C.SUBW, C.ADDW and their reserved neighbours
        | "....... ..... ..... ... ..... 1010011" // floating-point operations
        | "0001001 ..... ..... 000 00000 1110011" // SFENCE.VMA
    );
    is_reserved.then_some(Expect::Ends(UNDEFINED))
}

/// Unicorn's core always has M, A and C.
fn absent_extension(case: &Case, _: &Outcome) -> Option<Expect> {
    let (has, e) = (extensions(case), case.encoding);
    let is_absent = !has.compressed && !e.is_wide
        || !has.multiply && is!(e, "0000001 ..... ..... ... ..... 0110011")
        || !has.atomic && is!(e, "....... ..... ..... ... ..... 0101111");
    is_absent.then_some(Expect::Ends(UNDEFINED))
}
