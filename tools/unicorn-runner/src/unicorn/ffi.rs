//! The part of `unicorn.h`, `arm.h` and `riscv.h` that the runner uses.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Engine = *mut c_void;
pub type Context = *mut c_void;
pub type Status = c_int;

pub const ARCH_ARM: c_int = 1;
pub const ARCH_RISCV: c_int = 8;
pub const MODE_THUMB: c_int = 1 << 4;
pub const MODE_RISCV32: c_int = 1 << 2;

pub const CORTEX_M0: c_int = 7;
pub const CORTEX_M3: c_int = 8;
pub const CORTEX_M4: c_int = 9;
pub const CORTEX_M7: c_int = 10;
pub const CORTEX_M33: c_int = 11;
pub const SIFIVE_E31: c_int = 2;

pub const ARM_LR: c_int = 10;
pub const ARM_PC: c_int = 11;
pub const ARM_SP: c_int = 12;
pub const ARM_R0: c_int = 66;
pub const ARM_XPSR: c_int = 120;
pub const ARM_XPSR_NZCVQG: c_int = 138;
pub const RISCV_X0: c_int = 1;
pub const RISCV_PC: c_int = 190;

pub const OK: Status = 0;
pub const READ_UNMAPPED: Status = 6;
pub const WRITE_UNMAPPED: Status = 7;
pub const FETCH_UNMAPPED: Status = 8;
pub const INSN_INVALID: Status = 10;
pub const WRITE_PROT: Status = 12;
pub const READ_PROT: Status = 13;
pub const FETCH_PROT: Status = 14;

pub const HOOK_INTR: c_int = 1 << 0;
/// Reads and writes, of unmapped and of protected memory.
pub const HOOK_REFUSED_DATA: c_int = 0b11011 << 4;

/// `UC_CTL_WRITE(UC_CTL_CPU_MODEL, 1)`
pub const SET_CPU_MODEL: c_int = 7 | 1 << 26 | 1 << 30;

unsafe extern "C" {
    pub fn uc_version(major: *mut c_uint, minor: *mut c_uint) -> c_uint;
    pub fn uc_strerror(status: Status) -> *const c_char;
    pub fn uc_open(arch: c_int, mode: c_int, engine: *mut Engine) -> Status;
    pub fn uc_close(engine: Engine) -> Status;
    pub fn uc_ctl(engine: Engine, control: c_int, ...) -> Status;
    pub fn uc_reg_read(engine: Engine, id: c_int, value: *mut u32) -> Status;
    pub fn uc_reg_write(engine: Engine, id: c_int, value: *const u32) -> Status;
    pub fn uc_mem_map(engine: Engine, address: u64, size: u64, permissions: u32) -> Status;
    pub fn uc_mem_read(engine: Engine, address: u64, bytes: *mut u8, size: u64) -> Status;
    pub fn uc_mem_write(engine: Engine, address: u64, bytes: *const u8, size: u64) -> Status;
    pub fn uc_emu_start(engine: Engine, from: u64, until: u64, time: u64, count: usize) -> Status;
    pub fn uc_emu_stop(engine: Engine) -> Status;
    pub fn uc_hook_add(
        engine: Engine,
        handle: *mut usize,
        kind: c_int,
        callback: *const c_void,
        data: *const c_void,
        begin: u64,
        end: u64,
        ...
    ) -> Status;
    pub fn uc_context_alloc(engine: Engine, context: *mut Context) -> Status;
    pub fn uc_context_save(engine: Engine, context: Context) -> Status;
    pub fn uc_context_restore(engine: Engine, context: Context) -> Status;
    pub fn uc_context_free(context: Context) -> Status;
}
