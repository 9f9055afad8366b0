//! What each fault model does to the other side. Nothing here comes from our core, so that a
//! mistake in how it applies a fault shows.

use glitchwright_campaign::Model;
use glitchwright_cpu::{Cpu, Register};

use crate::{
    error::{Error, Result},
    run::Run,
    target::word,
};

/// Where the xPSR keeps the IT state.
const IT_BITS: u32 = 0x0600_fc00;

/// The run has arrived at the fault's tick.
pub(crate) fn strike(run: &mut Run<'_>, model: Model) -> Result<()> {
    match model {
        Model::Skip(width) => skip(run, width)?,
        _ => return Err(Error::UnknownModel(model.family())),
    }
    run.arrive()
}

fn skip(run: &mut Run<'_>, width: u8) -> Result<()> {
    let cpu = run.subject.plan.setup.cpu;
    for _ in 0..width {
        let pc = run.pc();
        if !run.can_fetch(pc) {
            return run.refuse_fetch();
        }
        let first = word(&run.target.read(pc, 2)?);
        let is_wide = match cpu {
            Cpu::Arm(_) => first >= 0xe800,
            Cpu::RiscV(has) => !has.compressed || first & 3 == 3,
        };
        if is_wide && !run.can_fetch(pc.wrapping_add(2)) {
            return run.refuse_fetch();
        }
        if let Cpu::Arm(_) = cpu {
            let xpsr = run.target.register(Register::Xpsr);
            if xpsr & IT_BITS != 0 {
                run.target.set_register(Register::Xpsr, advance_it(xpsr))?;
            }
        }
        run.pass_over(if is_wide { 4 } else { 2 })?;
    }
    Ok(())
}

/// `ITAdvance()` of the ARMv7-M Architecture Reference Manual, A7.3.3.
fn advance_it(xpsr: u32) -> u32 {
    let state = xpsr >> 25 & 3 | xpsr >> 8 & 0xfc;
    let next = match state & 7 {
        0 => 0,
        _ => state & 0xe0 | state << 1 & 0x1f,
    };
    xpsr & !IT_BITS | (next & 3) << 25 | (next & 0xfc) << 8
}
