//! The CPUs that can be emulated, by the names that compilers give them.

use std::{fmt, str::FromStr};

/// An instruction that the chosen CPU lacks is undefined on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    Arm(ArmCore),
    RiscV(Extensions),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArmCore {
    M0,
    M0Plus,
    M3,
    M4,
    M7,
    M33,
}

/// What an RV32 core has beyond the base set. Zicsr and Zifencei are always there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extensions {
    pub multiply: bool,
    pub atomic: bool,
    pub compressed: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown CPU `{0}`")]
pub struct UnknownCpu(pub String);

impl ArmCore {
    const ALL: [Self; 6] = [
        Self::M0,
        Self::M0Plus,
        Self::M3,
        Self::M4,
        Self::M7,
        Self::M33,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::M0 => "cortex-m0",
            Self::M0Plus => "cortex-m0plus",
            Self::M3 => "cortex-m3",
            Self::M4 => "cortex-m4",
            Self::M7 => "cortex-m7",
            Self::M33 => "cortex-m33",
        }
    }

    /// The full Thumb-2 set, configurable faults and unaligned access: ARMv7-M and ARMv8-M Mainline.
    pub fn is_mainline(self) -> bool {
        !matches!(self, Self::M0 | Self::M0Plus)
    }

    pub fn has_dsp(self) -> bool {
        matches!(self, Self::M4 | Self::M7 | Self::M33)
    }

    pub fn is_v8(self) -> bool {
        self == Self::M33
    }
}

impl Cpu {
    /// Every CPU that [`FromStr`] accepts.
    pub fn all() -> impl Iterator<Item = Self> {
        let riscv = (0..8).map(|set| {
            Self::RiscV(Extensions {
                multiply: set & 1 != 0,
                atomic: set & 2 != 0,
                compressed: set & 4 != 0,
            })
        });
        ArmCore::ALL.into_iter().map(Self::Arm).chain(riscv)
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arm(core) => f.write_str(core.name()),
            Self::RiscV(has) => {
                let letter = |present, name| if present { name } else { "" };
                let m = letter(has.multiply, "m");
                let a = letter(has.atomic, "a");
                let c = letter(has.compressed, "c");
                write!(f, "rv32i{m}{a}{c}")
            }
        }
    }
}

impl FromStr for Cpu {
    type Err = UnknownCpu;

    fn from_str(text: &str) -> Result<Self, UnknownCpu> {
        let name = text
            .to_ascii_lowercase()
            .replace('+', "plus")
            .replace("_zicsr", "")
            .replace("_zifencei", "");
        Self::all()
            .find(|cpu| cpu.to_string() == name)
            .ok_or_else(|| UnknownCpu(text.to_owned()))
    }
}
