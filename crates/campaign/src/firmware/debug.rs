//! The DWARF sections that source locations need.

use std::sync::Arc;

use gimli::{Dwarf, EndianArcSlice, LittleEndian, Relocate, RelocateReader, SectionId};
use object::{Object, ObjectSection};

use super::elf::{Elf, ElfError};
use crate::limits::MAX_DEBUG_BYTES;

pub(super) type Reader = RelocateReader<EndianArcSlice<LittleEndian>, Discarded>;

pub(super) struct Sections(Arc<Dwarf<Reader>>);

/// Linkers keep the line tables of functions that they discard, and move them to address zero,
/// where they would cover real code. This moves them on to the address that DWARF readers skip.
#[derive(Clone, Copy, Debug)]
pub(super) struct Discarded {
    at_zero: bool,
}

impl Relocate for Discarded {
    fn relocate_address(&self, _: usize, address: u64) -> gimli::Result<u64> {
        Ok(if self.at_zero && address == 0 {
            u32::MAX.into()
        } else {
            address
        })
    }

    fn relocate_offset(&self, _: usize, offset: usize) -> gimli::Result<usize> {
        Ok(offset)
    }
}

impl Sections {
    /// A section that cannot be read counts as absent: the firmware runs without it.
    pub fn read(file: &Elf, code_at_zero: bool) -> Result<Self, ElfError> {
        let mut total = 0u64;
        let dwarf = Dwarf::load(|id| {
            let section = file.section_by_name(id.name());
            let stored = section.and_then(|section| section.compressed_data().ok());
            total = total.saturating_add(stored.map_or(0, |stored| stored.uncompressed_size));
            if total > MAX_DEBUG_BYTES {
                return Err(ElfError::DebugTooLarge);
            }
            let bytes = stored
                .and_then(|stored| stored.decompress().ok())
                .unwrap_or_default();
            let at_zero = id == SectionId::DebugLine && !code_at_zero;
            Ok(Reader::new(
                EndianArcSlice::new(bytes.into(), LittleEndian),
                Discarded { at_zero },
            ))
        })?;
        Ok(Self(Arc::new(dwarf)))
    }

    pub fn context(&self) -> Option<addr2line::Context<Reader>> {
        addr2line::Context::from_arc_dwarf(self.0.clone()).ok()
    }
}
