//! Encodes a graph as a loop over the vectors of a row (Intel SDM, volume 2, chapter 2).
//!
//! The function gets the rows in RDI and the lanes to write in RSI. Its constants precede it.

use super::graph::{Graph, Node, Pair, Shift};
use crate::{LANES, ir::Slot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::lanes) enum Width {
    Avx2,
    Avx512,
}

/// The opcode map, the opcode, and whether it works on 64-bit elements. All have the prefix 66.
#[derive(Clone, Copy)]
struct Opcode(u8, u8, bool);

const LOAD: Opcode = Opcode(1, 0x6f, false);
const STORE: Opcode = Opcode(1, 0x7f, false);
const BROADCAST: Opcode = Opcode(2, 0x58, false);
const BLEND_BY_SIGN: Opcode = Opcode(3, 0x4a, false);

/// With AVX2 these two hold the lanes to write, as signs, and a row's old contents.
const CHOSEN: u8 = 15;
const OLD: u8 = 14;

#[derive(Clone, Copy)]
enum Place {
    Register(u8),
    Row(Slot),
    /// An offset in the code.
    Constant(usize),
}

impl Width {
    fn lanes(self) -> u8 {
        if self == Self::Avx512 { 16 } else { 8 }
    }

    /// The vector registers that can hold values, a bit for each.
    fn registers(self) -> u32 {
        if self == Self::Avx512 {
            u32::MAX
        } else {
            (1 << OLD) - 1
        }
    }
}

impl Pair {
    fn opcode(self) -> Opcode {
        match self {
            Self::Add => Opcode(1, 0xfe, false),
            Self::Sub => Opcode(1, 0xfa, false),
            Self::And => Opcode(1, 0xdb, false),
            Self::NotAnd => Opcode(1, 0xdf, false),
            Self::Or => Opcode(1, 0xeb, false),
            Self::Xor => Opcode(1, 0xef, false),
            Self::Mul => Opcode(2, 0x40, false),
            Self::Shl => Opcode(2, 0x47, false),
            Self::Shr => Opcode(2, 0x45, false),
            Self::Sar => Opcode(2, 0x46, false),
            Self::WideMul => Opcode(2, 0x28, true),
            Self::WideMulUnsigned => Opcode(1, 0xf4, true),
        }
    }
}

impl Shift {
    /// With what goes in the `reg` field.
    fn opcode(self) -> (Opcode, u8) {
        let (narrow, wide) = (Opcode(1, 0x72, false), Opcode(1, 0x73, true));
        match self {
            Self::Ror => (narrow, 0),
            Self::Shr => (narrow, 2),
            Self::Sar => (narrow, 4),
            Self::Shl => (narrow, 6),
            Self::WideShr => (wide, 2),
            Self::WideShl => (wide, 6),
        }
    }
}

/// Appends a function that writes all lanes and one that writes some, and returns their offsets.
/// `None` if the values do not fit the registers.
pub(super) fn assemble(graph: &Graph, width: Width, code: &mut Vec<u8>) -> Option<[u32; 2]> {
    let registers = allocate(graph, width)?;
    // What moves bit n of a lane set to the sign of lane n, then the graph's constants.
    let to_signs = code.len();
    code.extend((24..32_u32).rev().flat_map(u32::to_le_bytes));
    let mut constants = vec![0; graph.nodes.len()];
    for (offset, node) in constants.iter_mut().zip(&graph.nodes) {
        if let Node::Constant(constant) = node {
            *offset = code.len();
            code.extend(constant.to_le_bytes());
        }
    }
    Some([false, true].map(|is_masked| {
        code.resize(code.len().next_multiple_of(32), 0xcc);
        let entry = code.len() as u32;
        Assembler {
            code,
            width,
            is_masked,
        }
        .function(graph, &registers, &constants, to_signs);
        entry
    }))
}

fn allocate(graph: &Graph, width: Width) -> Option<Vec<u8>> {
    let (mut registers, mut free) = (vec![0; graph.nodes.len()], width.registers());
    for (index, node) in graph
        .nodes
        .iter()
        .enumerate()
        .filter(|&(index, _)| graph.last_uses[index].is_some())
    {
        for operand in node
            .operands()
            .filter(|&operand| graph.last_uses[operand] == Some(index))
        {
            free |= 1 << registers[operand];
        }
        if !matches!(node, Node::Write(..)) {
            registers[index] = (free != 0).then(|| free.trailing_zeros() as u8)?;
            free &= free - 1;
        }
    }
    Some(registers)
}

struct Assembler<'a> {
    code: &'a mut Vec<u8>,
    width: Width,
    is_masked: bool,
}

impl Assembler<'_> {
    fn function(&mut self, graph: &Graph, registers: &[u8], constants: &[usize], to_signs: usize) {
        let lanes = self.width.lanes();
        self.code.extend([0xb9, LANES as u8 / lanes, 0, 0, 0]); // mov ecx, vectors
        let top = self.code.len();
        if self.is_masked {
            self.choose_lanes(to_signs);
        }
        for (index, &node) in graph
            .nodes
            .iter()
            .enumerate()
            .filter(|&(index, _)| graph.last_uses[index].is_some())
        {
            let d = registers[index];
            match node {
                Node::Read(slot) => self.vector(LOAD, d, 0, Place::Row(slot), 0),
                Node::Constant(_) => {
                    self.vector(BROADCAST, d, 0, Place::Constant(constants[index]), 0)
                }
                Node::Pair(f, a, b) => self.vector(
                    f.opcode(),
                    d,
                    registers[a],
                    Place::Register(registers[b]),
                    0,
                ),
                Node::Shift(f, a, by) => {
                    self.vector(
                        f.opcode().0,
                        f.opcode().1,
                        d,
                        Place::Register(registers[a]),
                        0,
                    );
                    self.code.push(by);
                }
                Node::Write(slot, value) => self.write(slot, registers[value]),
            }
        }
        self.code.extend([0x48, 0x83, 0xc7, 4 * lanes]); // add rdi, bytes
        self.code.extend([0xff, 0xc9, 0x0f, 0x85]); // dec ecx; jnz top
        self.offset_to(top);
        self.code.push(0xc3); // ret
    }

    fn choose_lanes(&mut self, to_signs: usize) {
        if self.width == Width::Avx512 {
            self.code.extend([0xc5, 0xf8, 0x92, 0xce]); // kmovw k1, esi
        } else {
            self.code.extend([0xc5, 0x79, 0x6e, 0xfe]); // vmovd xmm15, esi
            self.vector(BROADCAST, CHOSEN, 0, Place::Register(CHOSEN), 0);
            self.vector(
                Pair::Shl.opcode(),
                CHOSEN,
                CHOSEN,
                Place::Constant(to_signs),
                0,
            );
        }
        self.code.extend([0x48, 0xc1, 0xee, self.width.lanes()]); // shr rsi, lanes
    }

    fn write(&mut self, slot: Slot, mut value: u8) {
        if self.is_masked && self.width == Width::Avx2 {
            self.vector(LOAD, OLD, 0, Place::Row(slot), 0);
            self.vector(BLEND_BY_SIGN, OLD, OLD, Place::Register(value), 0);
            self.code.push(CHOSEN << 4);
            value = OLD;
        }
        self.vector(STORE, value, 0, Place::Row(slot), self.is_masked.into());
    }

    /// A VEX or EVEX instruction at the full width. `mask` is the number of an opmask register.
    fn vector(
        &mut self,
        Opcode(map, opcode, is_wide): Opcode,
        reg: u8,
        second: u8,
        rm: Place,
        mask: u8,
    ) {
        const RDI: u8 = 7;
        const RIP_RELATIVE: u8 = 5;
        let (mode, base) = match rm {
            Place::Register(register) => (0b11, register),
            Place::Row(_) => (0b10, RDI),
            Place::Constant(_) => (0b00, RIP_RELATIVE),
        };
        // The prefixes hold the high bits of register numbers inverted.
        let clear = |register: u8, bit: u8| !register >> bit & 1;
        let first = clear(reg, 3) << 7 | clear(base, 4) << 6 | clear(base, 3) << 5 | map;
        let operand = (!second & 0xf) << 3 | 0b101;
        match self.width {
            Width::Avx2 => self.code.extend([0xc4, first, operand]),
            Width::Avx512 => {
                let last = 0b10 << 5 | clear(second, 4) << 3 | mask;
                self.code.extend([
                    0x62,
                    first | clear(reg, 4) << 4,
                    u8::from(is_wide) << 7 | operand,
                    last,
                ]);
            }
        }
        self.code
            .extend([opcode, mode << 6 | (reg & 7) << 3 | base & 7]);
        match rm {
            Place::Register(_) => {}
            Place::Row(slot) => self
                .code
                .extend(((slot.index() * LANES * 4) as u32).to_le_bytes()),
            Place::Constant(offset) => self.offset_to(offset),
        }
    }

    /// The last four bytes of an instruction, which lead back to `target`.
    fn offset_to(&mut self, target: usize) {
        let distance = (self.code.len() + 4 - target) as u32;
        self.code.extend(distance.wrapping_neg().to_le_bytes());
    }
}
