//! Builds and runs the baseline, `tools/unicorn-ladder`.

use anyhow::{Context, Result, bail, ensure};
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{Architecture, LittleEndian, Object, ObjectSymbol};
use xshell::{Shell, cmd};

use super::workloads::{Baseline, STOPS};
use super::{OUTPUT, REPEATS};
use crate::prerequisites::{self, HOST_GCC, UNICORN_HEADERS, UNICORN_LIBRARY};

/// The ladder's memory map is fixed.
const FLASH_SIZE: usize = 16 * 1024;

type Elf<'a> = ElfFile32<'a, LittleEndian>;

pub fn build(sh: &Shell) -> Result<()> {
    prerequisites::install(sh, &[HOST_GCC])?;
    prerequisites::fetch_unicorn(sh)?;
    for program in ["unicorn_ladder", "single_skips", "golden_length"] {
        cmd!(
            sh,
            "gcc -O2 -I {UNICORN_HEADERS} tools/unicorn-ladder/{program}.c {UNICORN_LIBRARY}
                -lpthread -lm -o {OUTPUT}/{program}"
        )
        .run()?;
    }
    Ok(())
}

/// The median of the ladder's runs per CPU second.
pub fn rate(sh: &Shell, baseline: &Baseline) -> Result<f64> {
    let bytes = sh.read_binary_file(baseline.firmware)?;
    let elf = Elf::parse(&bytes)?;
    let (isa, flash_base, ram_base) = match elf.architecture() {
        Architecture::Arm => ("arm", 0, 0x2000_0000),
        Architecture::Riscv32 => ("rv", 0x8000_0000, 0x8010_0000),
        other => bail!("the ladder cannot run {other:?} code"),
    };
    let flash = format!("{OUTPUT}/flash.bin");
    sh.write_file(&flash, flash_image(&elf, flash_base)?)?;

    let address_of = |name: &str| {
        let symbol = elf.symbol_by_name(name).map(|symbol| symbol.address());
        symbol.with_context(|| format!("no symbol `{name}`"))
    };
    let (ram, mut contents) = (format!("{OUTPUT}/ram.bin"), Vec::new());
    contents.resize((address_of(baseline.input_at)? - ram_base) as usize, 0);
    contents.extend(sh.read_binary_file(baseline.input)?);
    sh.write_file(&ram, contents)?;

    let start = baseline.start.map_or(Ok(elf.entry()), address_of)?;
    let places = [start, address_of(STOPS[0])?, address_of(STOPS[1])?].map(code_address);
    let program = |name| {
        let command = sh.cmd(sh.current_dir().join(OUTPUT).join(name));
        command.args([isa, &flash, &ram]).args(&places)
    };
    let length = program("golden_length").read()?;
    let ladder = program(baseline.program)
        .args([length, baseline.sampled_runs.to_string()])
        .ignore_status();

    eprintln!("$ {ladder}");
    let mut rates = [0.0; REPEATS];
    for rate in &mut rates {
        // A ladder that fails prints its reason in place of a rate.
        let output = ladder.read()?;
        *rate = output
            .parse()
            .with_context(|| format!("the ladder printed {output:?}"))?;
    }
    rates.sort_by(f64::total_cmp);
    Ok(rates[REPEATS / 2])
}

/// In hexadecimal, without the Thumb bit.
fn code_address(address: u64) -> String {
    format!("{:x}", address & !1)
}

/// The loadable segments at their load addresses, in erased flash.
fn flash_image(elf: &Elf, base: u32) -> Result<Vec<u8>> {
    let mut flash = vec![0xff; FLASH_SIZE];
    for segment in elf.elf_program_headers() {
        let bytes = segment
            .data(LittleEndian, elf.data())
            .ok()
            .context("a segment is cut short")?;
        if segment.p_type(LittleEndian) != PT_LOAD || bytes.is_empty() {
            continue;
        }
        let address = segment.p_paddr(LittleEndian);
        let offset = address.wrapping_sub(base) as usize;
        ensure!(
            offset + bytes.len() <= FLASH_SIZE,
            "the segment at {address:#x} is outside the ladder's flash"
        );
        flash[offset..][..bytes.len()].copy_from_slice(bytes);
    }
    Ok(flash)
}
