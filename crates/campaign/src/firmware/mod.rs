//! A firmware file: its image, its symbols, the CPU it was built for and its debug information.

mod attributes;
mod debug;
mod disassembly;
mod elf;
mod inspector;
mod layout;
mod symbols;

use std::fmt;

use glitchwright_cpu::Patch;

pub use attributes::BuiltFor;
pub use elf::ElfError;
pub use inspector::{Inspector, Location};
pub(crate) use layout::Section;
pub(crate) use symbols::{Symbol, Symbols};

/// Immutable, so threads share it. Each of them makes its own [`Inspector`].
pub struct Firmware {
    pub(crate) built_for: BuiltFor,
    pub(crate) entry: u32,
    /// At load addresses: ascending, not overlapping, not empty.
    pub(crate) image: Vec<Patch>,
    pub(crate) sections: Vec<Section>,
    pub(crate) symbols: Symbols,
    debug: debug::Sections,
}

impl Firmware {
    /// The function or variable that holds `address` at run time, demangled, and the offset into it.
    pub fn symbol_at(&self, address: u32) -> Option<(&str, u32)> {
        let symbol = self.symbols.at(address)?;
        Some((symbol.name(), address - symbol.address))
    }

    /// [`Self::symbol_at`] as `check` or `check+0x20`.
    pub fn label(&self, address: u32) -> Option<String> {
        Some(match self.symbol_at(address)? {
            (name, 0) => name.to_owned(),
            (name, offset) => format!("{name}+{offset:#x}"),
        })
    }

    /// The word that the image puts at a load address.
    pub(crate) fn word_at(&self, address: u32) -> Option<u32> {
        self.image.iter().find_map(|patch| {
            let offset = address.checked_sub(patch.address)?;
            let bytes = patch.bytes.get(offset as usize..)?.first_chunk()?;
            Some(u32::from_le_bytes(*bytes))
        })
    }
}

impl fmt::Debug for Firmware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Firmware")
            .field("built_for", &self.built_for)
            .field("entry", &self.entry)
            .finish_non_exhaustive()
    }
}
