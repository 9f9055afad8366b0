//! A core behind a GDB server.

mod layout;
mod link;
mod remote;

use std::{collections::BTreeMap, time::Duration};

use glitchwright_cpu::{Cpu, Register, Setup};
use itertools::Itertools;

use self::layout::{Layout, Place};
pub use self::link::{Link, Socket};
pub(crate) use self::remote::Remote;
use crate::{
    error::{Error, Result},
    target::{IPSR, word},
};

const VTOR: u32 = 0xe000_ed08;
/// HardFault, MemManage, BusFault and UsageFault.
const FAULT_EXCEPTIONS: std::ops::RangeInclusive<u32> = 3..=6;
const ECALL_CAUSE: u32 = 11;
/// A skip can fall into a handler's endless loop with no fault. After this many such arrivals the
/// handlers lose their breakpoints, and a fault shows only at the next halt.
const MOST_FALSE_ALARMS: u32 = 16;

pub struct Debugger<'a> {
    pub link: Link,
    setup: &'a Setup,
    layout: Layout,
    /// The values are those of the last halt.
    registers: BTreeMap<Register, (Place, u32)>,
    /// What is asked at each halt: the registers, then the state of the exception system.
    questions: Vec<String>,
    bytes_per_packet: usize,
    breakpoints: Vec<u32>,
    /// VTOR or `mtvec`, and the fault handlers that it leads to.
    handlers: Option<(u32, Vec<u32>)>,
    false_alarms: u32,
    /// Whether the last halt showed a fault exception.
    pub is_faulted: bool,
    /// Whether the last halt showed an interrupt.
    pub is_interrupted: bool,
}

impl<'a> Debugger<'a> {
    pub fn attach(mut link: Link, setup: &'a Setup) -> Result<Self> {
        let features = link.ask("qSupported:hwbreak+")?;
        let packet_size = features.split(';').find_map(|feature| {
            usize::from_str_radix(feature.strip_prefix("PacketSize=")?, 16).ok()
        });
        link.ask("?")?;
        let layout = Layout::read(&mut link)?;
        let place = |register: Register| {
            let name = register.name(setup.cpu);
            let numbered = match (register, setup.cpu) {
                (Register::General(number), Cpu::Arm(_)) => format!("r{number}"),
                (Register::General(number), Cpu::RiscV(_)) => format!("x{number}"),
                _ => name.to_owned(),
            };
            let alias = if name == "s0" { "fp" } else { name };
            let place = layout.find(&[name, &numbered, alias]);
            Ok::<_, Error>((register, (place.ok_or(Error::NoRegister(name))?, 0)))
        };
        let mut debugger = Self {
            registers: Register::all(setup.cpu).map(place).try_collect()?,
            link,
            setup,
            layout,
            questions: vec!["g".to_owned()],
            // Two digits a byte, after the address and the length.
            bytes_per_packet: ((packet_size.unwrap_or(256).max(64) - 32) / 2) & !3,
            breakpoints: Vec::new(),
            handlers: None,
            false_alarms: 0,
            is_faulted: false,
            is_interrupted: false,
        };
        match setup.cpu {
            Cpu::Arm(_) => debugger.questions.push(format!("m{VTOR:x},4")),
            Cpu::RiscV(_) => {
                for name in ["mtvec", "mcause", "mepc"] {
                    let question = format!("p{:x}", debugger.number_of(name)?);
                    debugger.questions.push(question);
                }
            }
        }
        Ok(debugger)
    }

    pub fn monitor(&mut self, command: &str) -> Result<()> {
        self.link.order(format!("qRcmd,{}", hex::encode(command)))?;
        self.link.flush()
    }

    pub fn register(&self, register: Register) -> u32 {
        self.registers[&register].1
    }

    pub fn set_register(&mut self, register: Register, value: u32) -> Result<()> {
        let (place, _) = self.registers[&register];
        self.registers.insert(register, (place, value));
        self.set_numbered(place.number, value)
    }

    pub fn number_of(&self, name: &'static str) -> Result<u32> {
        let place = self.layout.find(&[name]).ok_or(Error::NoRegister(name))?;
        Ok(place.number)
    }

    pub fn set_numbered(&mut self, number: u32, value: u32) -> Result<()> {
        let value = value.swap_bytes();
        self.link.order(format!("P{number:x}={value:08x}"))
    }

    pub fn read(&mut self, address: u32, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let from = address.wrapping_add(bytes.len() as u32);
            let wanted = self.bytes_per_packet.min(length - bytes.len());
            let request = format!("m{from:x},{wanted:x}");
            let reply = self.link.ask(&request)?;
            if reply.len() > 2 * wanted {
                return Err(Error::refused(&request, &reply));
            }
            bytes.extend(decode(&request, &reply)?);
        }
        Ok(bytes)
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        for (index, part) in bytes.chunks(self.bytes_per_packet).enumerate() {
            let to = address.wrapping_add((index * self.bytes_per_packet) as u32);
            let packet = format!("M{to:x},{:x}:{}", part.len(), hex::encode(part));
            self.link.order(packet)?;
        }
        Ok(())
    }

    /// The `wanted` addresses, and the fault handlers until one of them has been entered.
    pub fn breakpoints_for(&mut self, wanted: &[u32], has_faulted: bool) -> Vec<u32> {
        let is_watching = !has_faulted && self.false_alarms < MOST_FALSE_ALARMS;
        let handlers = self.handlers.iter().filter(|_| is_watching);
        let handlers = handlers.flat_map(|(_, handlers)| handlers);
        let pc = self.register(Register::Pc);
        self.false_alarms += u32::from(handlers.clone().contains(&pc));
        wanted.iter().chain(handlers).copied().unique().collect()
    }

    /// Hardware breakpoints, which work in flash and leave the firmware as it is.
    pub fn set_breakpoints(&mut self, wanted: Vec<u32>) -> Result<()> {
        for stale in self.breakpoints.iter().filter(|at| !wanted.contains(at)) {
            self.link.order(format!("z1,{stale:x},2"))?;
        }
        for new in wanted.iter().filter(|at| !self.breakpoints.contains(at)) {
            self.link.order(format!("Z1,{new:x},2"))?;
        }
        self.breakpoints = wanted;
        Ok(())
    }

    /// Sends `s` or `c`, and gives the stop reply, or `None` if the core had to be interrupted.
    pub fn go(&mut self, packet: &str, time: Duration) -> Result<Option<String>> {
        self.link.send(packet)?;
        let is_late = !self.link.has_reply_within(time)?;
        if is_late {
            self.link.interrupt()?;
        }
        let reply = self.link.receive()?;
        if !reply.starts_with(['S', 'T']) {
            return Err(Error::refused(packet, &reply));
        }
        self.observe()?;
        let is_trap = reply.get(1..3) == Some("05");
        Ok((is_trap || !is_late).then_some(reply))
    }

    /// Reads the state of a halted core.
    pub fn observe(&mut self) -> Result<()> {
        let answers = self.link.ask_all(&self.questions)?;
        for (place, value) in self.registers.values_mut() {
            *value = match answers[0].get(2 * place.offset..2 * place.offset + 8) {
                Some(digits) => word(&decode("g", digits)?),
                None => word(&decode(
                    "p",
                    &self.link.ask(&format!("p{:x}", place.number))?,
                )?),
            };
        }
        let answer = |index: usize| decode(&self.questions[index], &answers[index]);
        let base = match self.setup.cpu {
            Cpu::Arm(_) => {
                let exception = self.register(Register::Xpsr) & IPSR;
                self.is_faulted = FAULT_EXCEPTIONS.contains(&exception);
                self.is_interrupted = is_interrupt(exception);
                // A core without a VTOR may refuse the read.
                answer(1).map_or(0, |bytes| word(&bytes))
            }
            Cpu::RiscV(_) => {
                let (cause, from) = (word(&answer(2)?), word(&answer(3)?));
                self.is_interrupted = cause >> 31 == 1;
                self.is_faulted =
                    (cause, from) != (0, 0) && cause != ECALL_CAUSE && !self.is_interrupted;
                word(&answer(1)?)
            }
        };
        if self.handlers.as_ref().is_none_or(|(old, _)| *old != base) {
            self.handlers = Some((base, self.handlers_at(base)?));
        }
        Ok(())
    }

    /// To be called when memory may hold another vector table.
    pub fn forget_handlers(&mut self) {
        self.handlers = None;
    }

    fn handlers_at(&mut self, base: u32) -> Result<Vec<u32>> {
        let Cpu::Arm(core) = self.setup.cpu else {
            return Ok(vec![base & !3]);
        };
        let length = if core.is_mainline() { 16 } else { 4 };
        match self.read(base.wrapping_add(4 * FAULT_EXCEPTIONS.start()), length) {
            Ok(table) => Ok(table.chunks(4).map(|entry| word(entry) & !1).collect()),
            // A fault can point the VTOR anywhere.
            Err(Error::Refused { .. }) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// A trap from before the reset must not be taken for one of this run.
    pub fn forget_traps(&mut self) -> Result<()> {
        self.false_alarms = 0;
        if let Cpu::RiscV(_) = self.setup.cpu {
            for name in ["mcause", "mepc"] {
                self.set_numbered(self.number_of(name)?, 0)?;
            }
        }
        Ok(())
    }
}

/// NMI, PendSV, SysTick or a line of the NVIC.
pub(crate) fn is_interrupt(exception: u32) -> bool {
    exception == 2 || exception >= 14
}

fn decode(request: &str, reply: &str) -> Result<Vec<u8>> {
    let bytes = hex::decode(reply).ok().filter(|bytes| !bytes.is_empty());
    bytes.ok_or_else(|| Error::refused(request, reply))
}
