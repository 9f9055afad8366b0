//! Compiles the arithmetic of hot blocks to x86-64 vector code.
//!
//! Interpreting costs a dispatch, two row loads and a row store for each operation. A compiled
//! stretch keeps its values in vector registers instead. Loads, stores, guards and rare operations
//! stay with the interpreter, which is also all that runs where this cannot.

mod graph;
mod x86;

use std::cell::{Cell, OnceCell};

use memmap2::{Mmap, MmapMut};

use self::graph::Graph;
pub(super) use self::x86::Width;
use super::row::Row;
use crate::{
    LaneSet,
    code::{Block, live_after},
    ir::{Op, Slot},
};

/// Runs of a block before compiling it pays.
const HOT: u32 = 24;

/// What a block knows of its compiled form.
#[derive(Debug, Default)]
pub(crate) struct Compiled {
    runs: Cell<u32>,
    /// `None` if the system gives no executable memory.
    code: OnceCell<Option<Native>>,
}

#[derive(Debug)]
pub(super) struct Native {
    memory: Mmap,
    /// By the index of their first operation.
    stretches: Vec<Option<Stretch>>,
}

#[derive(Clone, Copy, Debug)]
struct Stretch {
    /// One past its last operation.
    end: u32,
    /// Offsets of the code that writes all lanes, and of the code that writes some.
    entries: [u32; 2],
}

impl Block {
    /// `width` is one that this processor has.
    #[inline(always)]
    pub(super) fn native(&self, width: Option<Width>) -> Option<&Native> {
        let Compiled { runs, code } = &self.compiled;
        if let Some(native) = code.get() {
            return native.as_ref();
        }
        runs.set(runs.get().saturating_add(1));
        let width = width.filter(|_| runs.get() >= HOT)?;
        code.get_or_init(|| compile(self, width)).as_ref()
    }
}

impl Native {
    /// Runs the stretch that starts at operation `index`, if there is one, and returns its end.
    #[inline(always)]
    pub fn run(
        &self,
        index: usize,
        slots: &mut [Row; Slot::COUNT],
        lanes: LaneSet,
    ) -> Option<usize> {
        let stretch = (*self.stretches.get(index)?)?;
        let entry =
            self.memory[stretch.entries[usize::from(lanes != LaneSet::MAX)] as usize..].as_ptr();
        call(entry, slots, lanes);
        Some(stretch.end as usize)
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[expect(unsafe_code, reason = "the one call into generated code")]
fn call(entry: *const u8, slots: &mut [Row; Slot::COUNT], lanes: LaneSet) {
    type Function = unsafe extern "sysv64" fn(*mut [Row; Slot::COUNT], LaneSet);
    // SAFETY: `entry` is a function from `x86::assemble`, in executable memory that the caller's
    // `Native` keeps mapped. It uses only instructions of a `Width` that this processor has, reads
    // only its own constants and the rows, writes only the rows, and changes no register that the
    // System V convention preserves. No firmware value decides an address in it.
    unsafe { std::mem::transmute::<*const u8, Function>(entry)(slots, lanes) }
}

#[cfg(not(target_arch = "x86_64"))]
fn call(_: *const u8, _: &mut [Row; Slot::COUNT], _: LaneSet) {
    unreachable!("no other processor has a `Width`");
}

#[cold]
#[inline(never)]
fn compile(block: &Block, width: Width) -> Option<Native> {
    let (ops, live) = (&block.ops, live_after(block));
    // Code at the same offset of many pages would compete for the same cache sets.
    let mut code = vec![0xcc; (block.next.pc as usize * 11 + ops.len()) % 32 * 64];
    let mut stretches = vec![None; ops.len()];
    let (mut start, mut guard_end) = (0, 0);
    while start < ops.len() {
        if let Op::Guard { length, .. } = ops[start] {
            guard_end = start + 1 + usize::from(length);
        }
        let most = if start < guard_end {
            guard_end
        } else {
            ops.len()
        };
        let mut end = start
            + ops[start..most]
                .iter()
                .take_while(|&&op| Graph::accepts(op))
                .count();
        // A stretch that needs too many registers is halved.
        while end > start {
            let graph = Graph::new(&ops[start..end], live[end - 1], width);
            if let Some(entries) = x86::assemble(&graph, width, &mut code) {
                stretches[start] = Some(Stretch {
                    end: end as u32,
                    entries,
                });
                break;
            }
            end = start + (end - start) / 2;
        }
        start = end.max(start + 1);
    }
    stretches.iter().flatten().next()?;
    let mut memory = MmapMut::map_anon(code.len()).ok()?;
    memory.copy_from_slice(&code);
    Some(Native {
        memory: memory.make_exec().ok()?,
        stretches,
    })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::{
        Board, Harness, LANES, Setup, SimdLevel,
        ir::{Alu, Sum},
    };

    const FUNCTIONS: [Alu; 22] = {
        use Alu::*;
        [
            Move,
            Add,
            Sub,
            ReverseSub,
            And,
            AndNot,
            Or,
            OrNot,
            Xor,
            Less,
            LessUnsigned,
            Shl,
            Shr,
            Sar,
            Ror,
            ShlByte,
            ShrByte,
            SarByte,
            Mul,
            MulHigh,
            MulHighUnsigned,
            ReverseBytes,
        ]
    };

    fn value(random: &mut fastrand::Rng) -> u32 {
        let edges = [
            0,
            1,
            31,
            32,
            33,
            255,
            256,
            0x7fff_ffff,
            0x8000_0000,
            u32::MAX,
        ];
        if random.bool() {
            edges[random.usize(..edges.len())]
        } else {
            random.u32(..)
        }
    }

    fn operation(random: &mut fastrand::Rng) -> Op {
        let [d, a, b] = [(); 3].map(|()| Slot::register(random.u32(..32)));
        let (f, imm, by) = (
            FUNCTIONS[random.usize(..FUNCTIONS.len())],
            value(random),
            random.u8(..32),
        );
        let sum = [Sum::Add, Sum::Sub, Sum::AddWithCarry, Sum::SubWithCarry][random.usize(..4)];
        let mask = [u32::MAX, u32::MAX >> by, u32::MAX << ((32 - by) % 32), imm][random.usize(..4)];
        match random.u8(..12) {
            0 => Op::Set { d, value: imm },
            1 => Op::SetNz { a },
            2 => Op::Sum { f: sum, d, a, b },
            3 => Op::SumImm { f: sum, d, a, imm },
            4..7 => Op::Binary { f, d, a, b },
            7..10 => Op::BinaryImm { f, d, a, imm },
            _ => Op::BinaryRotated {
                f,
                d,
                a,
                b,
                by,
                mask,
            },
        }
    }

    #[test]
    fn compiled_arithmetic_equals_the_scalar_engines() {
        let mut widths: Vec<_> = SimdLevel::available()
            .into_iter()
            .filter_map(SimdLevel::width)
            .collect();
        widths.dedup();
        if widths.is_empty() {
            eprintln!("NOT CHECKED: this processor has no AVX2, so no code is compiled here");
        }
        let cpu = "rv32i".parse().unwrap();
        let (exceptions, unaligned) = Default::default();
        let setup = Setup {
            cpu,
            exceptions,
            unaligned,
            regions: Vec::new(),
            image: Vec::new(),
            reset: 0,
        };
        let (board, mut random) = (
            Board::new(&setup, &Harness::default()),
            fastrand::Rng::with_seed(1),
        );
        for (width, _) in widths
            .into_iter()
            .flat_map(|width| (0..2000).map(move |case| (width, case)))
        {
            let length = random.usize(1..80);
            let block = Block::of((0..length).map(|_| operation(&mut random)).collect());
            let before: [Row; Slot::COUNT] =
                std::array::from_fn(|_| Row(std::array::from_fn(|_| value(&mut random))));
            let lanes = if random.bool() {
                LaneSet::MAX
            } else {
                random.u64(..)
            };

            let (native, mut rows, mut index) = (compile(&block, width).unwrap(), before, 0);
            while index < length {
                index = native.run(index, &mut rows, lanes).unwrap();
            }
            let mut state = crate::scalar::Flat::at_power_on(&board);
            for lane in 0..LANES {
                state.slots = before.map(|row| row.0[lane]);
                if lanes >> lane & 1 != 0 {
                    crate::scalar::perform::perform::<false>(&board, &mut state, &block, 0)
                        .unwrap();
                }
                assert_eq!(
                    rows.map(|row| row.0[lane]),
                    state.slots,
                    "{width:?}, lane {lane}: {:?}",
                    block.ops
                );
            }
        }
    }
}
