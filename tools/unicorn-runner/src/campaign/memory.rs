//! The campaign's regions in Unicorn, which maps whole pages.

use std::collections::BTreeMap;

use glitchwright_cpu::{Access, Cpu};

use crate::unicorn::{Result, Unicorn};

pub struct Region {
    pub start: u32,
    pub access: Access,
    /// At power-on.
    pub bytes: Vec<u8>,
}

pub struct Memory {
    /// Each with whether it has been written from outside since the last reset.
    regions: Vec<(Region, bool)>,
}

impl Memory {
    /// A page that regions share allows what any of them does.
    pub fn map(unicorn: &mut Unicorn, cpu: Cpu, regions: Vec<Region>) -> Result<Self> {
        let page_size = if matches!(cpu, Cpu::Arm(_)) {
            1024
        } else {
            4096
        };
        let mut pages = BTreeMap::<u32, Access>::new();
        for region in &regions {
            let last = region.start + (region.bytes.len() as u32 - 1);
            for page in region.start / page_size..=last / page_size {
                let access = pages.entry(page).or_default();
                access.read |= region.access.read;
                access.write |= region.access.write;
                access.execute |= region.access.execute;
            }
        }
        let pages: Vec<_> = pages.into_iter().collect();
        for alike in pages.chunk_by(|a, b| (a.0 + 1, a.1) == *b) {
            let (first, access) = alike[0];
            unicorn.map(first * page_size, alike.len() as u32 * page_size, access)?;
        }
        let regions = regions.into_iter().map(|region| (region, true)).collect();
        Ok(Self { regions })
    }

    pub fn restore(&mut self, unicorn: &mut Unicorn) -> Result<()> {
        for (region, is_written) in &mut self.regions {
            if std::mem::take(is_written) || region.access.write {
                unicorn.write(region.start, &region.bytes)?;
                if region.access.execute {
                    unicorn.forget_code(region.start, region.bytes.len())?;
                }
            }
        }
        Ok(())
    }

    pub fn write(&mut self, unicorn: &mut Unicorn, address: u32, bytes: &[u8]) -> Result<()> {
        let end = |start: u32, bytes: &[u8]| u64::from(start) + bytes.len() as u64;
        for (region, is_written) in &mut self.regions {
            if u64::from(region.start) < end(address, bytes)
                && u64::from(address) < end(region.start, &region.bytes)
            {
                *is_written = true;
                if region.access.execute {
                    unicorn.forget_code(region.start, region.bytes.len())?;
                }
            }
        }
        unicorn.write(address, bytes)
    }
}
