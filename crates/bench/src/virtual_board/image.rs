//! Firmware for the virtual board, and the board's memory map.

use glitchwright_cpu::{Access, ArmCore, Cpu, Extensions, Patch, Region, Setup};
use object::{
    LittleEndian as LE, elf,
    read::elf::{ElfFile32, FileHeader, ProgramHeader},
};

pub const STORAGE: u32 = 0x1000_0000;
pub const STORAGE_SIZE: u32 = 4 << 10;
pub const PERIPHERALS: u32 = 0x4000_0000;
pub const RAM_SIZE: u32 = 64 << 10;
const FLASH_SIZE: u32 = 256 << 10;

#[derive(Clone)]
pub struct Image {
    pub setup: Setup,
    pub ram: u32,
}

/// Each message continues a sentence that begins with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("is not a linked ELF file for Cortex-M or RV32, which the virtual board needs")]
    NotFirmware,
    #[error("loads at {0:#010x}, outside the virtual board's 256 KiB of flash at {1:#010x}")]
    OutsideFlash(u32, u32),
}

impl Image {
    pub fn parse(bytes: &[u8]) -> Result<Self, ImageError> {
        let file = ElfFile32::<LE>::parse(bytes).map_err(|_| ImageError::NotFirmware)?;
        let header = file.elf_header();
        let rv32imac = Cpu::RiscV(Extensions {
            multiply: true,
            atomic: true,
            compressed: true,
            ..Extensions::default()
        });
        let (cpu, flash, ram, reset) = match header.e_machine(LE) {
            elf::EM_ARM => (Cpu::Arm(ArmCore::M4), 0, 0x2000_0000, 0),
            elf::EM_RISCV => (rv32imac, 0x8000_0000, 0x8010_0000, header.e_entry(LE)),
            _ => return Err(ImageError::NotFirmware),
        };
        let (mut image, mut total) = (Vec::new(), 0);
        for segment in file
            .elf_program_headers()
            .iter()
            .filter(|it| it.p_type(LE) == elf::PT_LOAD)
        {
            let (address, data) = (
                segment.p_paddr(LE),
                segment
                    .data(LE, bytes)
                    .map_err(|()| ImageError::NotFirmware)?,
            );
            total += data.len() as u64;
            let end = u64::from(address.wrapping_sub(flash)) + data.len() as u64;
            if !data.is_empty() && end.max(total) > FLASH_SIZE.into() {
                return Err(ImageError::OutsideFlash(address, flash));
            }
            image.push(Patch {
                address,
                bytes: data.to_vec(),
            });
        }
        if total == 0 {
            return Err(ImageError::NotFirmware);
        }
        let region = |start, size, write, execute, fill| Region {
            start,
            size,
            access: Access {
                read: true,
                write,
                execute,
            },
            fill,
        };
        let regions = vec![
            region(flash, FLASH_SIZE, false, true, 0xff),
            // Not zero, so that firmware which counts on cleared RAM is found out.
            region(ram, RAM_SIZE, true, true, 0xa5),
            region(STORAGE, STORAGE_SIZE, true, false, 0xff),
            region(PERIPHERALS, 0x20, true, false, 0),
        ];
        let setup = Setup {
            cpu,
            exceptions: Default::default(),
            unaligned: Default::default(),
            regions,
            image,
            reset,
        };
        Ok(Self { setup, ram })
    }
}
