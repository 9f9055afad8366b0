//! RV32: the CLINT, interrupts, sleep and the counters.

use crate::program::{Program, RV32, check, check_without_qemu};

#[test]
fn a_software_interrupt_needs_both_enables() {
    check(
        RV32,
        "
            put MTIMECMP+4, -1; put MSIP, 1; expect_csr mip, SOFTWARE
            csrsi mstatus, MIE; csrci mstatus, MIE; csrsi mie, SOFTWARE; expect_step 1
            csrsi mstatus, MIE
        after: expect_step 3; expect_csr mip, 0
            j done
        handler trap
            expect_step 2; expect_csr mcause, INTERRUPT|3; expect_csr mepc, after; expect_csr mtval, 0
            put MSIP, 0; mret
        ",
    );
}

#[test]
fn vectored_mode_spreads_interrupts_but_not_exceptions() {
    check(
        RV32,
        "
            put_csr mtvec, table+1; put MSIP, 1; put MTIMECMP, 0; put_csr mie, SOFTWARE|TIMER
            csrsi mstatus, MIE; ecall
            .option norvc
        handler table
            j exception; j unexpected; j unexpected; j software
            j unexpected; j unexpected; j unexpected; j timer
        software: expect_step 1; put MSIP, 0; mret
        timer: expect_step 2; expect_csr mcause, INTERRUPT|7; put MTIMECMP+4, 1; mret
        exception: expect_step 3; expect_csr mcause, 11
            j done
        ",
    );
}

#[test]
fn wfi_sleeps_until_the_timer_and_the_trap_returns_past_it() {
    check(
        RV32,
        "
            put MTIMECMP, 5000; put_csr mie, TIMER; csrsi mstatus, MIE; expect_csr mip, 0
            wfi
        after: expect_step 2
            j done
        handler trap
            expect_step 1; expect_csr mepc, after; expect_csr mip, TIMER; put MTIMECMP+4, 1; mret
        ",
    );
}

#[test]
fn wfi_wakes_without_a_trap_if_interrupts_are_off() {
    check(
        RV32,
        "
            put MTIMECMP, 5000; put_csr mie, TIMER; wfi; expect_csr mip, TIMER
            j done
        ",
    );
}

#[test]
fn the_timer_interrupts_at_the_tick_in_mtimecmp() {
    for wait in ["j .", "wfi"] {
        let body = format!(
            "put MTIMECMP, 777; put_csr mie, TIMER; csrsi mstatus, MIE; {wait}; handler trap; j done"
        );
        for program in Program::each(RV32, &body) {
            assert_eq!(program.machine_at(&program.board(), "trap").tick(), 777);
        }
    }
}

#[test]
fn counters_count_ticks_and_carry_into_their_high_halves() {
    check_without_qemu(
        RV32,
        "
            rdcycle a0; rdinstret a1; rdtime a2; sub a1, a1, a0; sub a2, a2, a0; expect a1, 1; expect a2, 2
            put_csr mcycle, -2; csrr a0, mcycle; csrr a1, mcycleh; csrr a2, mcycleh; csrr a3, minstreth
            expect a0, -2; expect a1, 0; expect a2, 1; expect a3, 0
            put MTIME, 1000; lw a0, 0(t5); rdtime a1; expect a0, 1000; expect a1, 1001
            j done
        ",
    );
}
