//! Tells a chain in sentences, with the names of the source.

use glitchwright_cpu::{Cell, Machine, Register, Way};
use glitchwright_firmware::{Holder, Inspector, Variable};
use glitchwright_plan::{Fault, LineFault, Model, Plan};
use glitchwright_results::{Instruction, Reason, plural};
use itertools::Itertools;

use super::links::{Event, Link, Origin, Parting, Value};
use crate::describe;

/// A long chain keeps so many steps at each end, and its decision.
const STEPS_AT_EACH_END: usize = 4;
/// Firmware often lies at address zero, and a smaller number is seldom a pointer.
const LEAST_POINTER: u32 = 0x100;
/// How far back a line is looked for, for an instruction that the compiler gave none.
const MOST_BYTES_TO_A_LINE: u32 = 16;
const UNCONDITIONAL: [&str; 8] = ["b", "bl", "blx", "bx", "ldm", "ldr", "mov", "pop"];

pub(super) struct Teller<'t> {
    pub plan: &'t Plan,
    pub inspector: &'t Inspector<'t>,
    /// It has the code.
    pub machine: &'t Machine<'t>,
    /// It has the code as it was before the last fault.
    pub unstruck: &'t Machine<'t>,
}

impl Teller<'_> {
    pub fn instruction(&self, pc: u32) -> Instruction {
        let own = describe::instruction(self.inspector, self.machine, pc);
        if own.file.is_none() || own.line.is_some_and(|it| it > 0) {
            return own;
        }
        let earlier = (2..=MOST_BYTES_TO_A_LINE.min(own.offset)).step_by(2);
        let mut earlier = earlier.map(|it| self.inspector.locate(pc - it));
        match earlier.find(|it| it.line.is_some_and(|line| line > 0)) {
            Some(it) => Instruction {
                file: it.file,
                line: it.line,
                inlined: it.inlined,
                ..own
            },
            None => own,
        }
    }

    pub fn reason(&self, tick: u32, pc: u32, text: String) -> Reason {
        Reason {
            tick,
            instruction: self.instruction(pc),
            text,
            decides: false,
        }
    }

    pub fn strike(&self, fault: Fault, pc: u32) -> String {
        let in_memory = std::iter::successors(Some(pc), |&pc| {
            Some(pc.wrapping_add(self.unstruck.instruction_at(pc)?.len() as u32))
        });
        let code = |pc| {
            format!(
                "`{}`",
                describe::instruction(self.inspector, self.unstruck, pc).disassembly
            )
        };
        match fault.model {
            Model::Skip(width @ ..=2) => {
                let skipped = in_memory.take(width.into()).map(code).join(" and ");
                format!("`{fault}` skips {skipped}.")
            }
            Model::Skip(width) => format!(
                "`{fault}` skips {width} instructions, from {} on.",
                code(pc)
            ),
            Model::Instruction(change) | Model::Code(change) => {
                let own = self.unstruck.instruction_at(pc).unwrap_or_default();
                let word = describe::word(&own);
                let changed = change
                    .corruption(own.len() as u32)
                    .apply(word)
                    .to_le_bytes();
                let (own, bytes) = (code(pc), &changed[..own.len()]);
                format!(
                    "`{fault}` turns {own} into `{}`.",
                    self.inspector.disassemble(pc, bytes)
                )
            }
            Model::Line(LineFault::Drop, bytes) => format!(
                "`{fault}` drops the rest of the {bytes}-byte line that is fetched for {}.",
                code(pc)
            ),
            Model::Line(LineFault::Replay, bytes) => format!(
                "`{fault}` runs the {bytes}-byte line that was fetched before, in place of the one with {}.",
                code(pc)
            ),
            _ => format!("`{fault}` strikes at {}.", code(pc)),
        }
    }

    /// All but the fault itself. `decision` is a position in the chain.
    pub fn chain(&self, chain: &[Link], decision: Option<usize>) -> Vec<Reason> {
        let is_told = |&(index, link): &(usize, &Link)| match &link.event {
            Event::Fault => false,
            Event::Value(it) if it.cell.is_flag(self.plan.setup.cpu) => index == 1,
            Event::Value(it) => it.expected.is_some(),
            Event::Parting(_) => true,
        };
        let told = chain.iter().enumerate().filter(is_told).collect_vec();
        // Of the values on one line, the last is told. The first of all shows what the fault did.
        let place = |link: &Link| {
            let location = self.inspector.locate(link.pc);
            (location.function, location.file, location.line)
        };
        let is_value = |link: &Link| matches!(link.event, Event::Value(_));
        let is_passed_on = |position: usize| {
            let (link, next) = (told[position].1, told.get(position + 1));
            position > 0
                && is_value(link)
                && next.is_some_and(|it| is_value(it.1) && place(it.1) == place(link))
        };
        let kept = || (0..told.len()).filter(|&it| !is_passed_on(it));
        let deciding = told.iter().position(|it| Some(it.0) == decision);
        let shown = (kept().take(STEPS_AT_EACH_END))
            .chain(kept().rev().take(STEPS_AT_EACH_END))
            .chain(
                deciding
                    .into_iter()
                    .flat_map(|it| [it.saturating_sub(1), it]),
            );
        let mut after = 0;
        let reason = |position: usize| {
            let (index, link) = told[position];
            let text = match &link.event {
                Event::Value(value) => self.value(value, link.pc),
                Event::Parting(parting) => self.parting(parting, link.pc),
                Event::Fault => String::new(),
            };
            let is_after_a_gap = (after..position).any(|it| !is_passed_on(it));
            let lead = match is_after_a_gap {
                true => format!(
                    "After {}, ",
                    plural((position - after) as u64, "further step")
                ),
                false => String::new(),
            };
            after = position + 1;
            Reason {
                decides: Some(index) == decision,
                ..self.reason(link.tick, link.pc, sentence(lead + &text))
            }
        };
        shown.sorted().dedup().map(reason).collect()
    }

    pub fn function(&self, pc: u32) -> String {
        match self.plan.firmware.symbols.at(pc) {
            Some(symbol) => format!("`{}`", crate::context::family(symbol)),
            None => format!("the code at {pc:#010x}"),
        }
    }

    fn parting(&self, parting: &Parting, pc: u32) -> String {
        let own = self.instruction(pc).disassembly;
        let mnemonic = own.split(' ').next().unwrap_or_default();
        // An instruction in an IT block does not show its condition.
        let branch = match UNCONDITIONAL.contains(&mnemonic.trim_end_matches(".w")) {
            true => format!("the conditional `{mnemonic}`"),
            false => format!("`{mnemonic}`"),
        };
        let [here, there] = parting.goes_to.map(|it| self.instruction(it));
        let name = |it: &Instruction| match it.source().filter(|_| here.source() != there.source())
        {
            Some(source) => source.rsplit(['/', '\\']).take(1).collect(),
            None => format!("`{}`", it.label()),
        };
        let goes_on = format!("goes on at {}, not at {}", name(&here), name(&there));
        match (parting.way, parting.falls) {
            (_, Some((from, to))) => {
                format!(
                    "the run falls off the end of {} into {}",
                    self.function(from),
                    self.function(to)
                )
            }
            (None, _) if parting.is_diverted => format!(
                "an exception takes the run to {}",
                self.function(here.address.0)
            ),
            (None, _) => format!("the run {goes_on}"),
            (Some(Way::Call { .. }), _) if parting.is_struck => {
                format!("{} is not called", self.function(there.address.0))
            }
            (Some(Way::Branch), _)
                if here.address.0 == parting.next
                    || parting.is_struck && there.address.0 != parting.next =>
            {
                format!("{branch} is not taken, so the run {goes_on}")
            }
            (Some(Way::Branch), _) => format!("{branch} is taken, so the run {goes_on}"),
            (Some(_), _) if parting.is_struck => format!("the run {goes_on}"),
            (Some(_), _) => format!("after `{own}` the run {goes_on}"),
        }
    }

    fn value(&self, value: &Value, pc: u32) -> String {
        if value.cell.is_flag(self.plan.setup.cpu) {
            return match value.origin {
                Origin::Missed => "the flags keep the result of an earlier instruction".to_owned(),
                _ => "the flags are wrong".to_owned(),
            };
        }
        let variable = self.variable(value.cell, value, value.next);
        let subject = match (value.cell, &variable) {
            (Cell::Register(number), _) => {
                let register = Register::General(number).name(self.plan.setup.cpu);
                let name = variable.iter().map(|it| format!(" (`{}`)", it.name));
                format!("`{register}`{}", name.format(""))
            }
            (Cell::Memory { .. }, Some(variable)) => format!("`{}`", variable.name),
            (Cell::Memory { address, .. }, None) => {
                (self.memory(address)).unwrap_or(format!("the memory at {address:#010x}"))
            }
        };
        let source = match value.origin {
            Origin::Loaded(address) => {
                let local = self.variable(Cell::Memory { address, size: 1 }, value, pc);
                (local.map(|it| format!("`{}`", it.name))).or_else(|| self.memory(address))
            }
            _ => None,
        };
        let values = [value.found, value.expected.unwrap_or(value.found)];
        let contrast = match values.map(|it| self.pointee(it)) {
            [Some(found), Some(expected)] => format!("points at {found}, not {expected}"),
            pointees => {
                let enumerators = variable.as_ref().map_or(&[][..], |it| &it.enumerators);
                let [found, expected] = [0, 1].map(|it| {
                    let own = enumerators.iter().find(|named| named.1 == values[it]);
                    match (own, &pointees[it], values[it]) {
                        (Some((name, _)), ..) => format!("`{name}`"),
                        (_, Some(pointee), _) => format!("the address of {pointee}"),
                        (.., number @ ..10) => number.to_string(),
                        (.., number) => format!("{number:#x}"),
                    }
                });
                format!("is {found}, not {expected}")
            }
        };
        match (value.origin, source) {
            (Origin::Missed, _) => format!("{subject} is not set here, so it {contrast}"),
            (Origin::Unseen, _) => {
                format!("{subject} {contrast}, after code that was not followed in detail")
            }
            (_, Some(source)) => format!("{subject} is loaded from {source}, and {contrast}"),
            _ => format!("{subject} {contrast}"),
        }
    }

    fn variable(&self, cell: Cell, value: &Value, pc: u32) -> Option<Variable> {
        let registers =
            |number: u16| Some(value.frame.iter().find(|it| u16::from(it.0) == number)?.1);
        let holder = match cell {
            Cell::Register(number) => Holder::Register(number),
            Cell::Memory { address, .. } => Holder::Memory(address, &registers),
        };
        self.inspector.variable(pc, holder)
    }

    /// A literal in a function has no name.
    fn memory(&self, address: u32) -> Option<String> {
        let outputs = self.plan.hardware.outputs.iter();
        if let Some(output) = outputs.into_iter().find(|it| it.address == address) {
            return Some(format!("the output `{}`", output.name));
        }
        let firmware = &self.plan.firmware;
        let symbol = firmware.symbols.at(address)?;
        (!symbol.is_function && (symbol.size > 0 || symbol.address == address))
            .then(|| format!("`{}`", firmware.place(address)))
    }

    fn pointee(&self, value: u32) -> Option<String> {
        let symbol = self
            .plan
            .firmware
            .symbols
            .at(value)
            .filter(|_| value >= LEAST_POINTER)?;
        let is_entry =
            symbol.is_function && symbol.address + u32::from(self.plan.firmware.is_arm()) == value;
        match is_entry {
            true => Some(self.function(value)),
            false => self.memory(value),
        }
    }
}

fn sentence(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text + "."
}
