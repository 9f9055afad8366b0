//! A hang is proven only if time cannot end it.

use glitchwright_cpu::End;

use crate::program::{ARM, DONE, MAINLINE, RV32, assert_ends};

#[test]
fn a_loop_that_waits_for_systick_is_no_hang() {
    for wait in [
        "put SYST_CSR, 7; b .; sys_tick: b done",
        "put SYST_CSR, 7; 1: wfi; b 1b; sys_tick: b done",
        "put SYST_CSR, 5; 1: get r0, SYST_CSR; lsrs r0, #16; beq 1b; b done",
        "put SYST_CSR, 5; 1: get r0, SYST_CVR; lsrs r0, #8; bne 1b; b done",
        "cpsid i; put SYST_CSR, 7; 1: get r0, ICSR; lsrs r0, #26; beq 1b; b done",
    ] {
        assert_ends(ARM, &format!("put SYST_RVR, 9000; {wait}"), DONE);
    }
}

#[test]
fn a_loop_that_waits_for_mtime_or_a_counter_is_no_hang() {
    for wait in [
        "put_csr mie, TIMER; csrsi mstatus, MIE; j .; handler trap; j done",
        "1: csrr a0, mip; beqz a0, 1b; j done",
        "li a1, MTIME; 1: lw a0, 0(a1); srli a0, a0, 13; beqz a0, 1b; j done",
        "1: rdcycle a0; srli a0, a0, 13; beqz a0, 1b; j done",
        "put_csr minstret, -9000; 1: rdinstreth a0; beqz a0, 1b; j done",
    ] {
        assert_ends(RV32, &format!("put MTIMECMP, 9000; {wait}"), DONE);
    }
}

#[test]
fn a_timer_beyond_the_limit_proves_nothing() {
    assert_ends(
        ARM,
        "put SYST_RVR, 0xffffff; put SYST_CSR, 7; b .",
        End::Limit,
    );
    assert_ends(
        RV32,
        "put MTIMECMP, 0xffffff; put_csr mie, TIMER; wfi",
        End::Limit,
    );
}

#[test]
fn a_wait_that_nothing_can_end_is_proven() {
    let masked =
        "put SHPR3, 0x80000000; put_special basepri, 0x40; put SYST_RVR, 50; put SYST_CSR, 7; wfi";
    for (cpus, body) in [
        (ARM, "b ."),
        (ARM, "wfi"),
        (ARM, "put AIRCR, VECTKEY|4"),
        (ARM, "cpsid i; put SYST_RVR, 50; put SYST_CSR, 7; b ."),
        (MAINLINE, masked),
        (RV32, "j ."),
        (RV32, "put MTIMECMP, 500; csrsi mstatus, MIE; wfi"),
        (RV32, "handler trap; unimp"),
    ] {
        assert_ends(cpus, body, End::Loop);
    }
}
