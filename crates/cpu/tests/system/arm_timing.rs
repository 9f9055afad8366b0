//! Cortex-M: SysTick and sleep, to the tick (ARMv7-M B3.3, B1.5.19).

use glitchwright_cpu::Machine;

use crate::program::{ARM, LIMIT, MAINLINE, Program, check, check_without_qemu};

#[test]
fn systick_counts_down_once_a_tick_and_reloads() {
    check_without_qemu(
        ARM,
        "
            put SYST_RVR, 3; li r5, SYST_CSR; movs r0, #5; str r0, [r5]
            ldr r0, [r5, #8]; ldr r1, [r5, #8]; ldr r2, [r5, #8]; ldr r3, [r5, #8]; ldr r4, [r5, #8]
            expect r0, 3; expect r1, 2; expect r2, 1; expect r3, 0; expect r4, 3
            b done
        ",
    );
}

#[test]
fn countflag_is_set_at_zero_and_cleared_by_a_read() {
    check_without_qemu(
        ARM,
        "
            put SYST_RVR, 2; li r5, SYST_CSR; movs r0, #5; str r0, [r5]
            ldr r0, [r5]; ldr r1, [r5]; ldr r2, [r5]; ldr r3, [r5]
            expect r0, 5; expect r1, 5; expect r2, 0x10005; expect r3, 5
            str r5, [r5, #8]; ldr r0, [r5]; expect r0, 5
            b done
        ",
    );
}

#[test]
fn a_stopped_systick_keeps_its_count_and_a_zero_reload_never_fires() {
    check_without_qemu(
        ARM,
        "
            put SYST_RVR, 0xff000064; expect_word SYST_RVR, 100
            li r5, SYST_CSR; movs r0, #5; movs r1, #0
            str r0, [r5]; nop; nop; str r1, [r5]; expect_word SYST_CVR, 98
            put SYST_RVR, 0; put SYST_CVR, 1; put SYST_CSR, 7; expect_word SYST_CSR, 7
            b done
        ",
    );
}

#[test]
fn systick_interrupts_an_it_block_at_the_exact_tick() {
    check_without_qemu(
        MAINLINE,
        "
            put SYST_RVR, 3; li r5, SYST_CSR; movs r0, #7; movs r4, #0; str r0, [r5]
            itete eq; addeq r4, #1; addne r4, #2
        interrupted: addeq r4, #4; addne r4, #8
            expect r4, 5
            b done
        sys_tick: expect_stacked 6, interrupted; expect_stacked 7, 0x41000c00; expect r4, 1
            put SYST_CSR, 0; put ICSR, 1<<25; bx lr
        ",
    );
}

#[test]
fn sleep_takes_ticks_and_entry_and_return_take_none() {
    let body = "
        put SYST_RVR, 99; li r5, SYST_CSR; movs r0, #7
    enable: str r0, [r5]; wfi
    woken: wfi
    woken_again: b done
    sys_tick: bx lr";
    for program in Program::each(ARM, body) {
        let board = program.board();
        let [enable, later @ ..] = ["enable", "sys_tick", "woken", "woken_again"]
            .map(|label| program.machine_at(&board, label).tick());
        assert_eq!(later.map(|tick| tick - enable), [100, 101, 201]);
    }
}

#[test]
fn wfi_sleeps_until_systick() {
    check(
        ARM,
        "
            put SYST_RVR, 5000; put SYST_CVR, 0; put SYST_CSR, 7; expect_step 1
            wfi
        after: expect_step 3
            b done
        sys_tick: expect_step 2; expect_stacked 6, after; put SYST_CSR, 0; bx lr
        ",
    );
}

#[test]
fn primask_lets_an_interrupt_wake_the_core_without_taking_it() {
    check(
        ARM,
        "
            cpsid i; put SYST_RVR, 5000; put SYST_CVR, 0; put SYST_CSR, 7
            wfi; expect_step 1; put SYST_CSR, 0
            cpsie i; isb; expect_step 3
            b done
        sys_tick: expect_step 2; bx lr
        ",
    );
}

/// QEMU does not sleep on exit.
#[test]
fn sleep_on_exit_keeps_the_thread_from_running() {
    check_without_qemu(
        ARM,
        "
            movs r4, #0; put SCR, 2; put SYST_RVR, 200; put SYST_CSR, 7
            wfi; expect r4, 3
            b done
        sys_tick: adds r4, #1; cmp r4, #3; bne 1f; put SCR, 0
        1: bx lr
        ",
    );
}

#[test]
fn wfe_returns_at_once() {
    check_without_qemu(
        ARM,
        "
            wfe; wfe; expect_step 1
            b done
        ",
    );
}

#[test]
fn a_skip_during_sleep_passes_over_the_wfi() {
    for program in Program::each(ARM, "wfi; expect_step 1; b done") {
        let board = program.board();
        let mut machine = Machine::new(&board, LIMIT);
        machine.run_to(100).unwrap();
        assert!(machine.is_asleep());
        machine.skip(1).unwrap();
        program.assert_goes_on_as_expected(&mut machine);
    }
}
