//! Cortex-M: enabling the FPU, and its registers across exceptions (ARMv7-M B1.5.7, B3.2.20).

use crate::program::{WITH_FPU, check};

const ENABLE: &str = "put CPACR, 0xf00000";

#[test]
fn the_fpu_is_off_after_a_reset() {
    check(
        WITH_FPU,
        "vmov s0, r0; hard_fault: expect_word CFSR, NOCP; b done",
    );
}

#[test]
fn what_an_fpu_lacks_is_undefined() {
    let (add_doubles, round, upper_register) = ("0xee300b00", "0xfeb80a40", "0xec410b30");
    for (cpus, word) in [
        ("cortex-m4 cortex-m33", add_doubles),
        ("cortex-m4", round),
        (WITH_FPU, upper_register),
    ] {
        check(
            cpus,
            &format!(
                "{ENABLE}; .inst.w {word}; b unexpected; hard_fault: expect_word CFSR, UNDEFINSTR; b done"
            ),
        );
    }
}

#[test]
fn registers_are_stacked_when_the_handler_first_uses_them() {
    check(WITH_FPU, &format!("
        {ENABLE}; put FPDSCR, 1 << 24; li r0, 11; vmov s0, r0; li r0, 0x80c00000; vmsr fpscr, r0
        svc #0
        vmov r0, s0; expect r0, 11; vmrs r0, fpscr; expect r0, 0x80c00000; expect sp, MAIN_STACK
        mrs r0, control; and r0, #7; expect r0, 4
        b done
    sv_call: expect lr, 0xffffffe9; expect sp, MAIN_STACK - 0x68; expect_special control, 0
        expect_word FPCAR, MAIN_STACK - 0x48; get r0, FPCCR; and r0, #0x7b; expect r0, 0x19
        expect_stacked 8, 0
        li r0, 22; vmov s0, r0
        expect_stacked 8, 11; expect_stacked 24, 0x80c00000; vmrs r0, fpscr; ubfx r0, r0, #22, #5; expect r0, 4
        get r0, FPCCR; and r0, #1; expect r0, 0
        bx lr"));
}

#[test]
fn an_unused_reservation_is_dropped_and_eager_stacking_needs_none() {
    for (fpccr, stacked, active) in [("0xc0000000", 0, 1), ("0x80000000", 11, 0)] {
        check(
            WITH_FPU,
            &format!(
                "
            {ENABLE}; put FPCCR, {fpccr}; li r0, 11; vmov s15, r0; push {{r0}}; svc #0
            get r0, FPCCR; and r0, #1; expect r0, 0; vmov r0, s15; expect r0, 11
            expect sp, MAIN_STACK - 4; b done
        sv_call: expect sp, MAIN_STACK - 0x70; expect_stacked 23, {stacked}
            get r0, FPCCR; and r0, #1; expect r0, {active}; bx lr"
            ),
        );
    }
}

#[test]
fn lists_of_registers_move_in_order() {
    check(
        WITH_FPU,
        &format!(
            "
        {ENABLE}; li r0, 1; li r1, 2; vmov d15, r0, r1; vpush {{s16-s31}}
        expect sp, MAIN_STACK - 64; expect_stacked 14, 1; expect_stacked 15, 2
        vpop {{d0-d7}}; expect sp, MAIN_STACK; vmov r2, s15; expect r2, 2
        li r0, RAM; vstr d7, [r0, #8]; expect_word RAM + 12, 2
        nop; vldr s3, literal; vmov r2, s3; expect r2, 77
        adds r0, #2; vldr s0, [r0]; b unexpected
        .balign 4; literal: .word 77
    hard_fault: expect_word CFSR, UNALIGNED; b done"
        ),
    );
}
