//! A safe, thin binding. Unicorn's own crate would compile all of Unicorn with CMake instead.
//!
//! Every call relies on one invariant: `Unicorn::engine` is open from `new` until `drop`.

#![allow(unsafe_code)]

mod ffi;
mod instructions;

use std::{
    cell::Cell,
    ffi::{CStr, c_int, c_void},
    ptr,
    rc::Rc,
};

use glitchwright_cpu::{Access, ArmCore, Cpu, Register};
pub use instructions::Gate;

#[derive(Debug, thiserror::Error)]
#[error("Unicorn: {}", describe(*.0))]
pub struct Error(ffi::Status);

pub type Result<T> = std::result::Result<T, Error>;

/// Why [`Unicorn::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// After the given number of instructions, or asleep.
    Paused,
    BadFetch,
    BadLoad,
    BadStore,
    /// On Cortex-M also YIELD, WFE and a clear Thumb bit.
    Invalid,
    /// QEMU's `EXCP_` number on Cortex-M. On RV32 the cause, with the PC four bytes too far.
    Exception(u32),
}

pub struct Unicorn {
    engine: ffi::Engine,
    cpu: Cpu,
    events: Rc<Events>,
    contexts: Vec<ffi::Context>,
}

/// What the hooks note during a run.
#[derive(Default)]
struct Events {
    exception: Cell<Option<u32>>,
    refused: Cell<Option<u32>>,
}

/// The CPU's state without memory, kept by the engine that saved it.
#[derive(Clone, Copy)]
pub struct Saved(usize);

pub fn version() -> String {
    // SAFETY: both pointers may be null.
    let packed = unsafe { ffi::uc_version(ptr::null_mut(), ptr::null_mut()) };
    let [major, minor, patch, _] = packed.to_be_bytes();
    format!("{major}.{minor}.{patch}")
}

fn describe(status: ffi::Status) -> String {
    // SAFETY: the result is a static C string for any status.
    let text = unsafe { CStr::from_ptr(ffi::uc_strerror(status)) };
    text.to_string_lossy().into_owned()
}

fn check(status: ffi::Status) -> Result<()> {
    match status {
        ffi::OK => Ok(()),
        _ => Err(Error(status)),
    }
}

unsafe extern "C" fn on_exception(engine: ffi::Engine, number: u32, to: *const Events) {
    // SAFETY: `to` is the `events` of the `Unicorn` that is running this engine.
    unsafe {
        (*to).exception.set(Some(number));
        ffi::uc_emu_stop(engine);
    }
}

unsafe extern "C" fn on_refusal(
    _: ffi::Engine,
    _kind: c_int,
    address: u64,
    _size: c_int,
    _value: i64,
    to: *const Events,
) -> bool {
    // SAFETY: `to` is the `events` of the `Unicorn` that is running this engine.
    let refused = unsafe { &(*to).refused };
    refused.set(refused.get().or(Some(address as u32)));
    false
}

impl Unicorn {
    /// Unicorn cannot leave out an RV32 extension, so every RV32 core is an RV32IMAC.
    pub fn new(cpu: Cpu) -> Result<Self> {
        // `UC_MODE_MCLASS` would replace any model with the Cortex-M33.
        let arm = |model| (ffi::ARCH_ARM, ffi::MODE_THUMB, model);
        let (arch, mode, model) = match cpu {
            Cpu::Arm(ArmCore::M0 | ArmCore::M0Plus) => arm(ffi::CORTEX_M0),
            Cpu::Arm(ArmCore::M3) => arm(ffi::CORTEX_M3),
            Cpu::Arm(ArmCore::M4) => arm(ffi::CORTEX_M4),
            Cpu::Arm(ArmCore::M7) => arm(ffi::CORTEX_M7),
            Cpu::Arm(ArmCore::M23 | ArmCore::M33) => arm(ffi::CORTEX_M33),
            Cpu::RiscV(_) => (ffi::ARCH_RISCV, ffi::MODE_RISCV32, ffi::SIFIVE_E31),
        };
        let mut engine = ptr::null_mut();
        // SAFETY: `engine` is valid for the write.
        check(unsafe { ffi::uc_open(arch, mode, &mut engine) })?;
        let unicorn = Self {
            engine,
            cpu,
            events: Rc::default(),
            contexts: Vec::new(),
        };
        // SAFETY: this control takes one `int`.
        check(unsafe { ffi::uc_ctl(engine, ffi::SET_CPU_MODEL, model) })?;
        let data = Rc::as_ptr(&unicorn.events).cast();
        for (kind, hook) in [
            (ffi::HOOK_INTR, on_exception as *const c_void),
            (ffi::HOOK_REFUSED_DATA, on_refusal as *const c_void),
        ] {
            // SAFETY: each hook has the signature for its kind, and `data` outlives the engine.
            check(unsafe { ffi::uc_hook_add(engine, &mut 0, kind, hook, data, 1, 0) })?;
        }
        Ok(unicorn)
    }

    /// Both ends are on a page boundary: 1 KiB on Cortex-M, 4 KiB on RV32.
    pub fn map(&mut self, start: u32, size: u32, access: Access) -> Result<()> {
        let permissions =
            u32::from(access.read) | u32::from(access.write) << 1 | u32::from(access.execute) << 2;
        // SAFETY: the engine is open.
        check(unsafe { ffi::uc_mem_map(self.engine, start.into(), size.into(), permissions) })
    }

    pub fn read(&self, address: u32, bytes: &mut [u8]) -> Result<()> {
        let size = bytes.len() as u64;
        // SAFETY: `bytes` has room for `size` bytes.
        check(unsafe { ffi::uc_mem_read(self.engine, address.into(), bytes.as_mut_ptr(), size) })
    }

    /// Writes whatever the access. Code that has already run stays as it was translated.
    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        let size = bytes.len() as u64;
        // SAFETY: `bytes` holds `size` bytes.
        check(unsafe { ffi::uc_mem_write(self.engine, address.into(), bytes.as_ptr(), size) })
    }

    pub fn register(&self, register: Register) -> Result<u32> {
        let mut value = 0;
        // SAFETY: every register that `id` names is 32 bits wide.
        check(unsafe { ffi::uc_reg_read(self.engine, self.id(register), &mut value) })?;
        Ok(value)
    }

    pub fn set_register(&mut self, register: Register, value: u32) -> Result<()> {
        let id = match register {
            Register::Xpsr => ffi::ARM_XPSR_NZCVQG,
            _ => self.id(register),
        };
        // SAFETY: every register that `id` names is 32 bits wide.
        check(unsafe { ffi::uc_reg_write(self.engine, id, &value) })
    }

    fn id(&self, register: Register) -> c_int {
        match (self.cpu, register) {
            (Cpu::Arm(_), Register::General(number @ 0..=12)) => ffi::ARM_R0 + c_int::from(number),
            (Cpu::Arm(_), Register::General(13)) => ffi::ARM_SP,
            (Cpu::Arm(_), Register::General(14)) => ffi::ARM_LR,
            (Cpu::Arm(_), Register::Pc) => ffi::ARM_PC,
            (Cpu::Arm(_), Register::Xpsr) => ffi::ARM_XPSR,
            (Cpu::RiscV(_), Register::General(number @ 0..=31)) => {
                ffi::RISCV_X0 + c_int::from(number)
            }
            (Cpu::RiscV(_), Register::Pc) => ffi::RISCV_PC,
            (cpu, _) => panic!("{cpu} has no {register:?}"),
        }
    }

    /// Runs `count` instructions, or with no limit if it is zero. Inside an IT block Unicorn does
    /// not pause, and does not count an instruction whose condition fails.
    pub fn run(&mut self, pc: u32, count: usize) -> Result<Exit> {
        // No instruction has an odd address.
        const NOWHERE: u64 = 0xffff_ffff;
        let from = pc | u32::from(matches!(self.cpu, Cpu::Arm(_)));
        self.events.refused.set(None);
        // SAFETY: the engine is open.
        let status = unsafe { ffi::uc_emu_start(self.engine, from.into(), NOWHERE, 0, count) };
        Ok(match (status, self.events.exception.take()) {
            (ffi::FETCH_UNMAPPED | ffi::FETCH_PROT, _) => Exit::BadFetch,
            (ffi::READ_UNMAPPED | ffi::READ_PROT, _) => Exit::BadLoad,
            (ffi::WRITE_UNMAPPED | ffi::WRITE_PROT, _) => Exit::BadStore,
            (ffi::INSN_INVALID, _) => Exit::Invalid,
            (ffi::OK, Some(number)) => Exit::Exception(number),
            (ffi::OK, None) => Exit::Paused,
            _ => return Err(Error(status)),
        })
    }

    /// The first address that the last run could not read or write.
    pub fn refused_address(&self) -> Option<u32> {
        self.events.refused.get()
    }

    pub fn save(&mut self) -> Result<Saved> {
        let mut context = ptr::null_mut();
        // SAFETY: `context` is valid for the write.
        check(unsafe { ffi::uc_context_alloc(self.engine, &mut context) })?;
        self.contexts.push(context);
        // SAFETY: this engine allocated the context.
        check(unsafe { ffi::uc_context_save(self.engine, context) })?;
        Ok(Saved(self.contexts.len() - 1))
    }

    pub fn restore(&mut self, saved: Saved) -> Result<()> {
        // SAFETY: this engine allocated and filled every context in the list.
        check(unsafe { ffi::uc_context_restore(self.engine, self.contexts[saved.0]) })
    }
}

impl Drop for Unicorn {
    fn drop(&mut self) {
        // SAFETY: nothing else holds these, and nothing uses them afterwards.
        unsafe {
            for &context in &self.contexts {
                ffi::uc_context_free(context);
            }
            ffi::uc_close(self.engine);
        }
    }
}
