//! Cortex-M: masks, priorities, preemption and the NVIC (ARMv7-M B1.5.4, B3.4).

use crate::program::{ARM, BASELINE, MAINLINE, V7, check, check_without_qemu};

#[test]
fn primask_holds_back_all_but_nmi() {
    check(
        ARM,
        "
            cpsid i; put ICSR, PENDSVSET; expect_step 1
            put ICSR, NMIPENDSET; expect_step 3
            cpsie i; isb; expect_step 5
            b done
        nmi: expect_step 2; expect_special ipsr, 2; bx lr
        pend_sv: expect_step 4; bx lr
        ",
    );
}

#[test]
fn basepri_holds_back_its_own_priority_and_lower() {
    check(
        MAINLINE,
        "
            put IPR, 0x8060; put ISER, 3; put_special basepri, 0x80
            put ISPR, 3; expect_step 2
            put_special basepri, 0xa0; expect_step 4
            b done
        irq0: expect_step 1; bx lr
        irq1: expect_step 3; bx lr
        ",
    );
}

#[test]
fn basepri_max_only_raises_the_priority() {
    check(
        MAINLINE,
        "
            put_special basepri_max, 0x80; expect_special basepri, 0x80
            put_special basepri_max, 0xc0; put_special basepri_max, 0; expect_special basepri, 0x80
            put_special basepri_max, 0x40; expect_special basepri_max, 0x40
            b done
        ",
    );
}

#[test]
fn faultmask_is_cleared_by_every_return_but_that_of_nmi() {
    check(
        V7,
        "
            cpsid f; put ICSR, PENDSVSET|NMIPENDSET; expect_step 2; expect_special faultmask, 1
            cpsie f; isb; expect_step 4; expect_special faultmask, 0
            b done
        nmi: expect_step 1; bx lr
        pend_sv: expect_step 3; cpsid f; expect_special faultmask, 1; bx lr
        ",
    );
}

/// QEMU lets it be set.
#[test]
fn faultmask_cannot_be_set_in_a_hard_fault() {
    check_without_qemu(
        MAINLINE,
        "
            udf #0
        hard_fault: cpsid f; put_special faultmask, 1; expect_special faultmask, 0
            b done
        ",
    );
}

#[test]
fn a_more_urgent_interrupt_preempts_and_a_less_urgent_one_is_chained() {
    check(
        ARM,
        "
            put IPR, 0xc04080; put ISER, 7; put ISPR, 1; expect_step 5
            b done
        irq0: expect_step 1; expect_special ipsr, 16; put ISPR, 6
            expect_step 3; expect_special ipsr, 16; expect_word ISPR, 4; bx lr
        irq1: expect_step 2; expect lr, 0xfffffff1; expect sp, MAIN_STACK-64; bx lr
        irq2: expect_step 4; expect lr, 0xfffffff9; expect sp, MAIN_STACK-32; bx lr
        ",
    );
}

#[test]
fn equal_priorities_go_by_exception_number() {
    check(
        ARM,
        "
            cpsid i; put ISER, 3; put ISPR, 3; put ICSR, PENDSVSET|PENDSTSET
            cpsie i; isb; expect_step 5
            b done
        pend_sv: expect_step 1; bx lr
        sys_tick: expect_step 2; bx lr
        irq0: expect_step 3; bx lr
        irq1: expect_step 4; bx lr
        ",
    );
}

#[test]
fn subpriority_orders_interrupts_but_does_not_preempt() {
    check(
        MAINLINE,
        "
            put AIRCR, 0x700; expect_word AIRCR, 0xfa050000
            put AIRCR, VECTKEY|0x600; expect_word AIRCR, 0xfa050600
            put IPR, 0x80a0c0; put ISER, 7; put ISPR, 1; expect_step 4
            b done
        irq0: put ISPR, 6; expect_step 1; bx lr
        irq2: expect_step 2; bx lr
        irq1: expect_step 3; bx lr
        ",
    );
}

#[test]
fn the_nvic_sets_and_clears_bits_one_by_one() {
    check(
        ARM,
        "
            put ISPR, 5; put ISPR, 2; put ICPR, 4; expect_word ISPR, 3; expect_word ICPR, 3
            put ISER, 0x30; put ISER, 0x40; put ICER, 0x10; expect_word ISER, 0x60; expect_word ICER, 0x60
            expect_step 1; put ISER, 2; expect_step 3; expect_word ISPR, 1
            b done
        irq1: expect_step 2; bx lr
        ",
    );
}

#[test]
fn icsr_and_iabr_show_what_is_active_and_pending() {
    check(
        MAINLINE,
        "
            put ISER, 3; put STIR, 1
            b unexpected
        irq1: expect_word IABR, 2; expect_word ICSR, 0x811
            put ISPR, 1; expect_word ICSR, 0x410811
            put ICSR, PENDSVSET; expect_word ICSR, 0x1040e811
            put ICSR, PENDSVCLR; expect_word ICSR, 0x410811
            b done
        ",
    );
}

#[test]
fn usersetmpend_lets_a_thread_trigger_an_interrupt() {
    check(
        V7,
        "
            put ISER, 1; put CCR, 0x202; put_special control, 1; put STIR, 0; expect_step 2
            b done
        irq0: expect_step 1; bx lr
        ",
    );
}

#[test]
fn priorities_can_be_written_by_the_byte() {
    check(
        MAINLINE,
        "
            li r0, IPR; movs r1, #0xe0; strb r1, [r0, #2]; strb r1, [r0]; expect_word IPR, 0xe000e0
            ldrb r1, [r0, #2]; expect r1, 0xe0
            b done
        ",
    );
}

#[test]
fn mainline_has_eight_priority_bits_and_240_interrupts() {
    check_without_qemu(
        MAINLINE,
        "
            put IPR, -1; expect_word IPR, -1; put SHPR2, -1; expect_word SHPR2, 0xff000000
            put ISER+28, -1; expect_word ISER+28, 0xffff; expect_word 0xe000e004, 7
            b done
        ",
    );
}

#[test]
fn an_m0_has_two_priority_bits_32_interrupts_and_no_active_bits() {
    check(
        BASELINE,
        "
            put IPR, -1; expect_word IPR, 0xc0c0c0c0; put SHPR3, 0xffff0000; expect_word SHPR3, 0xc0c00000
            put ISER+4, -1; expect_word ISER+4, 0
            put ISER, 1; put ISPR, 1
        irq0: expect_special ipsr, 16; expect_word IABR, 0
            b done
        ",
    );
}
