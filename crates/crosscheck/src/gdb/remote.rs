//! A chip behind any GDB server, driven with nothing beyond the standard packets and one monitor
//! command. It has not been tried on silicon.

use std::{
    io,
    net::{TcpStream, ToSocketAddrs},
    time::Duration,
};

use glitchwright_cpu::{Cpu, End, Patch, Register, Setup};

use super::{Debugger, Link};
use crate::{
    error::{Error, Result},
    target::{self, Clock, Goal, Halt, IPSR, Nature, PATIENCE, Target},
};

/// A run counts as a hang after this long, and a further microsecond for each tick it may take.
const LEAST_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct Remote<'a> {
    debugger: Debugger<'a>,
    setup: &'a Setup,
    address: &'a str,
    reset_command: &'a str,
    memory: Vec<(Patch, bool)>,
    has_faulted: bool,
}

impl<'a> Remote<'a> {
    pub fn connect(setup: &'a Setup, address: &'a str, reset_command: &'a str) -> Result<Self> {
        let socket = open(address).map_err(|error| Error::Unreachable(address.into(), error))?;
        let mut remote = Self {
            debugger: Debugger::attach(Link::new(socket, false), setup)?,
            setup,
            address,
            reset_command,
            memory: target::initial_memory(setup),
            has_faulted: false,
        };
        remote.debugger.monitor(reset_command)?;
        setup.image.iter().try_for_each(|part| remote.place(part))?;
        Ok(remote)
    }

    /// Writes to RAM. Flash is never programmed, only compared.
    fn place(&mut self, patch: &Patch) -> Result<()> {
        let mut regions = self.setup.regions.iter();
        if regions.any(|region| region.access.write && region.contains(patch.address)) {
            return self.write(patch.address, &patch.bytes);
        }
        let found = self.read(patch.address, patch.bytes.len())?;
        match found.iter().zip(&patch.bytes).position(|(a, b)| a != b) {
            Some(offset) => Err(Error::NotFlashed(patch.address + offset as u32)),
            None => Ok(()),
        }
    }

    fn go(&mut self, packet: &str, ticks: u32, time: Duration) -> Result<Halt> {
        let halted = self.debugger.go(packet, time)?.is_some();
        self.has_faulted |= self.debugger.is_faulted;
        Ok(Halt {
            ticks,
            faulted: self.has_faulted,
            guarded: false,
            end: (!halted).then_some(End::Limit),
        })
    }
}

fn open(address: &str) -> io::Result<TcpStream> {
    let mut socket = Err(io::ErrorKind::NotFound.into());
    for address in address.to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

impl Target for Remote<'_> {
    fn name(&self) -> String {
        format!("the GDB server at {}", self.address)
    }

    fn nature(&self) -> Nature {
        Nature {
            clock: Clock::Absent,
            enters_exceptions: true,
            has_more_instructions: false,
        }
    }

    fn reset(&mut self, writes: &[Patch]) -> Result<()> {
        self.has_faulted = false;
        self.debugger.set_breakpoints(Vec::new())?;
        self.debugger.monitor(self.reset_command)?;
        for (ram, _) in self.memory.iter().filter(|(_, is_writable)| *is_writable) {
            self.debugger.write(ram.address, &ram.bytes)?;
        }
        writes.iter().try_for_each(|patch| self.place(patch))?;
        self.debugger.forget_traps()?;
        self.debugger.observe()?;
        // Servers answer `OK` to a monitor command that they do not know.
        if matches!(self.setup.cpu, Cpu::Arm(_)) && self.register(Register::Xpsr) & IPSR != 0 {
            return Err(Error::NotReset(self.reset_command.to_owned()));
        }
        target::set_reset_registers(self.setup, self)
    }

    fn register(&self, register: Register) -> u32 {
        self.debugger.register(register)
    }

    fn set_register(&mut self, register: Register, value: u32) -> Result<()> {
        self.debugger.set_register(register, value)
    }

    fn read(&mut self, address: u32, length: usize) -> Result<Vec<u8>> {
        self.debugger.read(address, length)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.debugger.write(address, bytes)
    }

    fn step(&mut self) -> Result<Halt> {
        self.debugger.set_breakpoints(Vec::new())?;
        self.go("s", 1, 8 * LEAST_WAIT)
    }

    fn resume(&mut self, goal: &Goal<'_>) -> Result<Halt> {
        let breakpoints = (self.debugger).breakpoints_for(goal.breakpoints, self.has_faulted);
        if breakpoints.contains(&self.register(Register::Pc)) {
            return self.step();
        }
        self.debugger.set_breakpoints(breakpoints)?;
        let time = LEAST_WAIT + Duration::from_micros(goal.ticks.into());
        self.go("c", 0, time)
    }
}

impl Drop for Remote<'_> {
    fn drop(&mut self) {
        let _ = self.debugger.set_breakpoints(Vec::new());
    }
}
