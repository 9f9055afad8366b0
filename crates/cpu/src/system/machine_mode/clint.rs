//! The core-local interruptor, at the addresses that SiFive and QEMU use, and the 64-bit counters.

use super::{Hart, MSIP, MTIME, MTIMECMP};
use crate::{bus::Written, ir::Bits, state::Word};

const MSIP_AT: u32 = 0x0200_0000;
const MTIMECMP_AT: u32 = 0x0200_4000;
const MTIME_AT: u32 = 0x0200_bff8;

pub fn is_in_clint(address: u32) -> bool {
    address & !3 == MSIP_AT || matches!(address & !7, MTIMECMP_AT | MTIME_AT)
}

impl Hart<'_, '_> {
    /// `None` is an access fault.
    pub fn read_device(&mut self, address: u32) -> Option<u32> {
        match address & !4 {
            _ if address == MSIP_AT => Some(self.get(MSIP)),
            MTIMECMP_AT => Some(self.get(MTIMECMP.plus(address.bits(2, 2)))),
            MTIME_AT => Some(self.read_counter(MTIME, address.bit(2))),
            _ => None,
        }
    }

    pub fn write_device(&mut self, address: u32, bits: Written) -> Option<()> {
        let value = bits.over(self.read_device(address)?);
        match address & !4 {
            MSIP_AT => self.set(MSIP, value & 1),
            MTIMECMP_AT => self.set(MTIMECMP.plus(address.bits(2, 2)), value),
            _ => self.write_counter(MTIME, address.bit(2), value),
        }
        Some(())
    }

    /// `None` once mtime has reached mtimecmp.
    pub(super) fn ticks_to_timer(&mut self) -> Option<u64> {
        let now = self.counter(MTIME);
        self.long(MTIMECMP)
            .checked_sub(now)
            .filter(|&ticks| ticks != 0)
    }

    fn long(&self, low: Word) -> u64 {
        u64::from(self.get(low.plus(1))) << 32 | u64::from(self.get(low))
    }

    fn counter(&mut self, lead: Word) -> u64 {
        self.long(lead).wrapping_add(self.core.now().into())
    }

    pub(super) fn read_counter(&mut self, lead: Word, high: bool) -> u32 {
        (self.counter(lead) >> if high { 32 } else { 0 }) as u32
    }

    /// The next instruction reads what was written.
    pub(super) fn write_counter(&mut self, lead: Word, high: bool, value: u32) {
        let shift = if high { 32 } else { 0 };
        let new = self.counter(lead) & !(0xffff_ffff << shift) | u64::from(value) << shift;
        let ahead = new.wrapping_sub(u64::from(self.core.now()) + 1);
        self.set(lead, ahead as u32);
        self.set(lead.plus(1), (ahead >> 32) as u32);
    }
}
