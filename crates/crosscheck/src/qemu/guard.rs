//! Holds a board, which has more memory and laxer permissions, to the campaign's map.
//!
//! RV32 gets locked PMP entries. Cortex-M gets watchpoints, because the M0 has no MPU and the
//! others' cannot take the shape of every map.

use std::ops::Range;

use glitchwright_cpu::{Access, Cpu, Setup};
use itertools::Itertools;

use super::board::{Board, span};
use crate::{error::Result, gdb::Debugger};

const ADDRESSES: u64 = 1 << 32;
const PRIVATE_PERIPHERALS: Range<u64> = 0xe000_0000..0xe010_0000;
const CLINT: Range<u64> = 0x0200_0000..0x0201_0000;

const PMP_ENTRIES: usize = 16;
const PMP_LOCKED_TOP_OF_RANGE: u8 = 0x88;

pub(super) fn install(debugger: &mut Debugger<'_>, setup: &Setup, board: &Board) -> Result<()> {
    match setup.cpu {
        Cpu::Arm(_) => watch(debugger, &stretches(setup, Some(PRIVATE_PERIPHERALS))),
        Cpu::RiscV(_) => lock(
            debugger,
            &stretches(setup, board.can_reset().then_some(CLINT)),
        ),
    }
}

/// The whole address space in order, with what the campaign allows in each part.
fn stretches(setup: &Setup, device: Option<Range<u64>>) -> Vec<(Range<u64>, Access)> {
    let registers = Access {
        read: true,
        write: true,
        execute: false,
    };
    let regions = setup.regions.iter();
    let regions = regions.map(|region| (span(region), region.access));
    let allowed = regions.chain(device.map(|span| (span, registers)));
    let edges = allowed.clone().flat_map(|(span, _)| [span.start, span.end]);
    let edges = edges.chain([0, ADDRESSES]).sorted().dedup();
    let stretch = |(start, end)| {
        let within = allowed.clone().find(|(span, _)| span.contains(&start));
        (start..end, within.unwrap_or_default().1)
    };
    edges.tuple_windows().map(stretch).collect()
}

fn watch(debugger: &mut Debugger<'_>, stretches: &[(Range<u64>, Access)]) -> Result<()> {
    for (span, access) in stretches {
        for (kind, is_allowed) in [(2, access.write), (3, access.read)] {
            if !is_allowed {
                let (start, size) = (span.start, span.end - span.start);
                debugger.link.order(format!("Z{kind},{start:x},{size:x}"))?;
            }
        }
    }
    Ok(())
}

/// What lies beyond the last entry stays open.
fn lock(debugger: &mut Debugger<'_>, stretches: &[(Range<u64>, Access)]) -> Result<()> {
    let (addresses, configurations) = (
        debugger.number_of("pmpaddr0")?,
        debugger.number_of("pmpcfg0")?,
    );
    let mut entries = [0; PMP_ENTRIES];
    for ((index, entry), (span, access)) in (0..).zip(&mut entries).zip(stretches) {
        debugger.set_numbered(addresses + index, (span.end >> 2) as u32)?;
        *entry = PMP_LOCKED_TOP_OF_RANGE
            | u8::from(access.read)
            | u8::from(access.write) << 1
            | u8::from(access.execute) << 2;
    }
    for (index, &four) in (0..).zip(entries.as_chunks().0) {
        debugger.set_numbered(configurations + index, u32::from_le_bytes(four))?;
    }
    Ok(())
}
