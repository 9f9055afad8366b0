//! The control and status registers.

use super::{
    CsrChange, EXTERNAL, Hart, MCAUSE, MCYCLE, MEPC, MIE, MINSTRET, MSCRATCH, MSTATUS, MSTATUS_MIE,
    MSTATUS_MPIE, MTIME, MTVAL, MTVEC, SOFTWARE, TIMER,
};
use crate::{FaultKind, Unsupported, end::Abort, ir::Bits, state::Word};

/// The previous privilege is always machine mode.
const MSTATUS_MPP: u32 = 0b11 << 11;
/// Only a locked entry applies to machine mode.
const PMP_LOCKS: u32 = 0x8080_8080;

enum Csr {
    /// With the bits that can be written.
    Stored(Word, u32),
    Status,
    TrapVector,
    Pending,
    Counter(Word),
    PmpConfiguration,
    Constant(u32),
}

impl Hart<'_, '_> {
    /// Returns the old value.
    pub(super) fn access_csr(
        &mut self,
        number: u32,
        change: Option<CsrChange>,
        operand: u32,
    ) -> Result<u32, Abort> {
        let is_read_only = number.bits(11, 10) == 0b11;
        let csr = self
            .find_csr(number)
            .filter(|_| change.is_none() || !is_read_only);
        let csr = csr.ok_or(Abort::Fault(FaultKind::Undefined, 0))?;
        let high_half = number.bit(7);
        let old = match csr {
            Csr::Stored(word, _) => self.get(word),
            Csr::Status => self.get(MSTATUS) | MSTATUS_MPP,
            Csr::TrapVector => self.get(MTVEC),
            Csr::Pending => self.pending_among(u32::MAX),
            Csr::Counter(lead) => self.read_counter(lead, high_half),
            Csr::PmpConfiguration => 0,
            Csr::Constant(value) => value,
        };
        let new = match change {
            None => return Ok(old),
            Some(CsrChange::Write) => operand,
            Some(CsrChange::Set) => old | operand,
            Some(CsrChange::Clear) => old & !operand,
        };
        match csr {
            Csr::Stored(word, writable) => self.set(word, new & writable),
            Csr::Status => self.set(MSTATUS, new & (MSTATUS_MIE | MSTATUS_MPIE)),
            Csr::TrapVector if !new.bit(1) => self.set(MTVEC, new),
            Csr::Counter(lead) => self.write_counter(lead, high_half, new),
            Csr::PmpConfiguration if new & PMP_LOCKS != 0 => {
                return Err(Abort::Unsupported(Unsupported::MemoryProtection));
            }
            _ => {}
        }
        self.core.request_poll();
        Ok(old)
    }

    fn find_csr(&self, number: u32) -> Option<Csr> {
        Some(match number {
            0x300 => Csr::Status,
            0x301 => Csr::Constant(self.misa()),
            0x304 => Csr::Stored(MIE, 1 << SOFTWARE | 1 << TIMER | 1 << EXTERNAL),
            0x305 => Csr::TrapVector,
            0x340 => Csr::Stored(MSCRATCH, u32::MAX),
            0x341 => Csr::Stored(MEPC, if self.has.compressed { !1 } else { !3 }),
            0x342 => Csr::Stored(MCAUSE, u32::MAX),
            0x343 => Csr::Stored(MTVAL, u32::MAX),
            0x344 => Csr::Pending,
            0x3a0..=0x3af => Csr::PmpConfiguration,
            0xb00 | 0xb80 | 0xc00 | 0xc80 => Csr::Counter(MCYCLE),
            0xc01 | 0xc81 => Csr::Counter(MTIME),
            0xb02 | 0xb82 | 0xc02 | 0xc82 => Csr::Counter(MINSTRET),
            // The manual lets these read as zero: mstatush, mcountinhibit, the event selectors and
            // counters, the PMP addresses and the identity registers.
            0x310
            | 0x320
            | 0x323..=0x33f
            | 0xb03..=0xb1f
            | 0xb83..=0xb9f
            | 0x3b0..=0x3ef
            | 0xf11..=0xf15 => Csr::Constant(0),
            _ => return None,
        })
    }

    fn misa(&self) -> u32 {
        let has = self.has;
        let letters = [
            (if has.embedded { b'E' } else { b'I' }, true),
            (b'M', has.multiply),
            (b'A', has.atomic),
            (b'C', has.compressed),
        ];
        let bits = letters.map(|(letter, present)| u32::from(present) << (letter - b'A'));
        1 << 30 | bits.into_iter().sum::<u32>()
    }
}
