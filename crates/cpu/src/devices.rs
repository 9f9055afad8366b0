//! Memory-mapped registers outside the core: driven by a script, or watched.
//!
//! A register is a word like any other, so reading one is as fast as reading memory. Only writes
//! come here. Monitors note ticks in words of their own and never act on the run.

use crate::{
    bus::Written,
    ir::Slot,
    map::Map,
    state::{NEVER, Word},
    system::Core,
};

#[derive(Clone, Debug, Default)]
pub struct Devices {
    /// No two have the same address. They take precedence over memory.
    pub registers: Vec<DeviceRegister>,
    pub script: Vec<Change>,
    pub monitors: Vec<Monitor>,
}

/// 32 bits wide and aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceRegister {
    pub address: u32,
    pub reset: u32,
    /// If not, the firmware's writes are ignored, and so is a reset of the core.
    pub is_writable: bool,
}

/// From `tick` on, the register reads as `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub tick: u32,
    pub address: u32,
    pub value: u32,
}

/// Waits for something to happen to a register. A write at tick n takes effect at tick n + 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Monitor {
    pub address: u32,
    pub awaits: Awaited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// A tick, `from` or later, at which the bits in `mask` are not `value`.
    Deviation { mask: u32, value: u32, from: u32 },
    /// `ticks` without a write of `key`.
    Silence { key: u32, ticks: u32 },
    /// A write of `key`.
    Key(u32),
}

/// A [`Monitor`] on a board, for reading it when a run has ended.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    awaits: Awaited,
    register: Word,
    /// The tick at which it first happened, plus one; then the tick of the last key.
    noted: Word,
}

/// [`Devices`], with their words.
#[derive(Debug)]
pub(crate) struct Wired {
    registers: Vec<(DeviceRegister, Word)>,
    /// Ascending by tick.
    script: Vec<(u32, Word, u32)>,
    /// How much of the script has been played.
    played: Word,
    pub probes: Vec<Probe>,
}

impl Devices {
    /// What [`Wired::new`] takes from its `first` word on.
    pub(crate) fn words(&self) -> u32 {
        1 + 2 * self.monitors.len() as u32
    }
}

impl Wired {
    pub fn new(devices: &Devices, map: &Map, first: Word) -> Self {
        let word = |address| {
            map.mapped(address)
                .expect("every device register is in the map")
        };
        let probe = |(monitor, index): (&Monitor, u32)| Probe {
            awaits: monitor.awaits,
            register: word(monitor.address),
            noted: first.plus(1 + 2 * index),
        };
        let script = devices
            .script
            .iter()
            .map(|change| (change.tick, word(change.address), change.value));
        let mut script: Vec<_> = script.collect();
        script.sort_by_key(|&(tick, ..)| tick);
        Self {
            registers: devices
                .registers
                .iter()
                .map(|&register| (register, word(register.address)))
                .collect(),
            script,
            played: first,
            probes: devices.monitors.iter().zip(0..).map(probe).collect(),
        }
    }
}

impl Probe {
    /// The first tick at which the awaited thing happens, if the register stays as it is. A silence
    /// counts only if it is complete by tick `until`.
    pub(crate) fn read(&self, word: impl Fn(Word) -> u32, until: u32) -> Option<u32> {
        word(self.noted)
            .checked_sub(1)
            .or_else(|| match self.awaits {
                Awaited::Deviation { mask, value, from } => {
                    (word(self.register) & mask != value).then_some(from)
                }
                Awaited::Silence { ticks, .. } => word(self.noted.plus(1))
                    .checked_add(ticks)
                    .filter(|&complete| complete <= until),
                Awaited::Key(_) => None,
            })
    }
}

impl Core<'_> {
    /// `None` if there is no such register.
    pub(crate) fn write_device_register(&mut self, address: u32, bits: Written) -> Option<()> {
        let registers = &self.board.devices.registers;
        let &(register, word) = registers
            .iter()
            .find(|(register, _)| register.address == address)?;
        if register.is_writable {
            self.set_watched(word, bits.over(self.state.word(word)), Some(bits.value));
        }
        Some(())
    }

    pub(crate) fn reset_devices(&mut self) {
        for &(register, word) in self
            .board
            .devices
            .registers
            .iter()
            .filter(|(register, _)| register.is_writable)
        {
            self.set_watched(word, register.reset, None);
        }
    }

    /// `written` is what the firmware stored, if the change is its doing.
    fn set_watched(&mut self, register: Word, new: u32, written: Option<u32>) {
        let old = self.state.word(register);
        for probe in self
            .board
            .devices
            .probes
            .iter()
            .filter(|probe| probe.register == register)
        {
            if self.state.word(probe.noted) != 0 {
                continue;
            }
            let happened = match probe.awaits {
                Awaited::Deviation { mask, value, from } if (old ^ new) & mask != 0 => {
                    match self.now() {
                        now if now < from => None,
                        now if old & mask == value => Some(now + 1),
                        _ => Some(from),
                    }
                }
                Awaited::Silence { key, ticks } if written == Some(key) => {
                    let (now, last) = (self.now(), self.state.word(probe.noted.plus(1)));
                    self.state.set_word(probe.noted.plus(1), now + 1);
                    last.checked_add(ticks).filter(|&complete| complete <= now)
                }
                Awaited::Key(key) if written == Some(key) => Some(self.now() + 1),
                _ => None,
            };
            if let Some(tick) = happened {
                self.state.set_word(probe.noted, tick + 1);
            }
        }
        self.state.set_word(register, new);
    }

    /// Plays the script up to now, and returns the tick of its next change.
    pub(crate) fn play_script(&mut self) -> u32 {
        let Wired { script, played, .. } = &self.board.devices;
        for &(tick, word, value) in &script[self.state.word(*played) as usize..] {
            if tick > self.state.get(Slot::TICK) {
                return tick;
            }
            self.state.set_word(word, value);
            self.state.set_word(*played, self.state.word(*played) + 1);
        }
        NEVER
    }
}
