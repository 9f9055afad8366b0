//! What is valid on the real core but not modelled ends the run, and is no crash.

use glitchwright_cpu::{
    End,
    Unsupported::{CorePeripheral, FloatingPoint, MemoryProtection, SecurityExtension, StackLimit},
};

use crate::program::{MAINLINE, RV32, assert_ends, check, check_without_qemu};

const VMOV: &str = ".inst.w 0xee000a10";
const WITH_FPU: &str = "cortex-m4 cortex-m7 cortex-m33";

#[test]
fn floating_point_is_unsupported_once_it_is_enabled() {
    check(
        WITH_FPU,
        &format!("{VMOV}; hard_fault: expect_word CFSR, NOCP; b done"),
    );
    let extended_frame = "svc #0; sv_call: exception_return 0xffffffe9";
    for using in [VMOV, "put_special control, 4", extended_frame] {
        let body = format!("put CPACR, 0xf00000; {using}");
        assert_ends(WITH_FPU, &body, End::Unsupported(FloatingPoint));
    }
}

#[test]
fn an_m0_has_no_mpu_to_miss() {
    check_without_qemu("cortex-m0", "expect_word 0xe000ed90, 0; b done");
}

#[test]
fn unmodelled_features_end_the_run() {
    let ignoring_bus_faults = "put CCR, 0x300; cpsid f; get r0, NOWHERE";
    let stacking_into_the_itm = "put_special msp, 0xe0000020; svc #0";
    for (cpus, body, feature) in [
        (MAINLINE, "put 0xe000ed94, 1", MemoryProtection),
        (RV32, "put_csr pmpcfg0, 0x80", MemoryProtection),
        (MAINLINE, "get r0, 0xe0001004", CorePeripheral(0xe000_1004)),
        (MAINLINE, "put 0xe000e380, 1", CorePeripheral(0xe000_e380)),
        (
            MAINLINE,
            "put 0xe000edfc, 1<<16",
            CorePeripheral(0xe000_edfc),
        ),
        (MAINLINE, ignoring_bus_faults, CorePeripheral(0xe000_ed14)),
        (MAINLINE, stacking_into_the_itm, CorePeripheral(0xe000_0000)),
        ("cortex-m33", "put_special msplim, RAM", StackLimit),
        ("cortex-m33", "mrs r0, msp_ns", SecurityExtension),
        (
            "cortex-m33",
            "svc #0; sv_call: exception_return 0xffffffb9",
            SecurityExtension,
        ),
    ] {
        assert_ends(cpus, body, End::Unsupported(feature));
    }
}
