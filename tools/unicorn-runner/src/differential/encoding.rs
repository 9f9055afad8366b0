//! Instructions as bits, and patterns that match them.

use std::fmt;

use glitchwright_cpu::Cpu;

/// As the manuals draw it: a wide Thumb instruction has its first halfword on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub word: u32,
    pub is_wide: bool,
}

#[derive(Clone, Copy)]
pub struct Pattern {
    pub mask: u32,
    pub value: u32,
    pub is_wide: bool,
}

impl Pattern {
    /// From 16 or 32 of `0`, `1` and `.` for either, spaced at will.
    pub const fn new(text: &str) -> Self {
        let (mut mask, mut value, mut width, mut index) = (0, 0, 0, 0);
        while index < text.len() {
            let symbol = text.as_bytes()[index];
            if symbol != b' ' {
                mask = mask << 1 | (symbol != b'.') as u32;
                value = value << 1 | (symbol == b'1') as u32;
                width += 1;
            }
            index += 1;
        }
        assert!(width == 16 || width == 32);
        Self {
            mask,
            value,
            is_wide: width == 32,
        }
    }

    pub fn matches(self, encoding: Encoding) -> bool {
        encoding.is_wide == self.is_wide && encoding.word & self.mask == self.value
    }
}

/// Whether an encoding matches any of the patterns.
macro_rules! is {
    ($encoding:expr, $($pattern:literal)|+) => {
        ($(const { $crate::differential::encoding::Pattern::new($pattern) }.matches($encoding))||+)
    };
}
pub(super) use is;

impl Encoding {
    pub fn wide(word: u32) -> Self {
        Self {
            word,
            is_wide: true,
        }
    }

    pub fn bits(self, high: u32, low: u32) -> u32 {
        self.word >> low & u32::MAX >> (31 - (high - low))
    }

    pub fn bit(self, at: u32) -> bool {
        self.bits(at, at) != 0
    }

    pub fn length(self) -> u32 {
        if self.is_wide { 4 } else { 2 }
    }

    /// Whether the first halfword announces this length.
    pub fn is_well_formed(self, cpu: Cpu) -> bool {
        match (cpu, self.is_wide) {
            (Cpu::Arm(_), true) => self.word >= 0xe800_0000,
            (Cpu::Arm(_), false) => self.word < 0xe800,
            (Cpu::RiscV(_), is_wide) => is_wide == (self.word & 3 == 3),
        }
    }

    pub fn write_to(self, cpu: Cpu, memory: &mut [u8]) {
        let word = match cpu {
            Cpu::Arm(_) if self.is_wide => self.word.rotate_left(16),
            _ => self.word,
        };
        let length = self.length() as usize;
        memory[..length].copy_from_slice(&word.to_le_bytes()[..length]);
    }

    /// The load that lets this store succeed, if it is an exclusive store.
    pub fn reservation(self, cpu: Cpu) -> Option<Self> {
        let word = match cpu {
            Cpu::Arm(_) if is!(self, "1110 1000 0100 .... .... .... .... ....") => {
                self.word & !0xf000 | 0x0010_0f00
            }
            Cpu::Arm(_) if is!(self, "1110 1000 1100 .... .... 1111 .1.. ....") => {
                self.word & !0xf000 | 0x0010_000f
            }
            Cpu::RiscV(_) if is!(self, "00011.. ..... ..... 010 ..... 0101111") => {
                self.word & 0x000f_f07f | 0x1000_0000
            }
            _ => return None,
        };
        Some(Self::wide(word))
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:01$x}", self.word, 2 * self.length() as usize)
    }
}
