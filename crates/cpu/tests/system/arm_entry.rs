//! Cortex-M: reset, exception entry and return, stacks and privilege (ARMv7-M B1.4, B1.5.5 to B1.5.8).

use crate::program::{ARM, BASELINE, MAINLINE, V7, check, check_without_qemu};

#[test]
fn reset_starts_privileged_on_the_main_stack() {
    check(
        ARM,
        "
            expect sp, MAIN_STACK; expect lr, 0xffffffff
            expect_special control, 0; expect_special primask, 0; expect_special ipsr, 0
            b done
        ",
    );
}

#[test]
fn entry_stacks_eight_words_and_return_restores_them() {
    check(
        ARM,
        "
            movs r0, #12; mov r12, r0; movs r0, #14; mov lr, r0
            movs r0, #10; movs r1, #1; movs r2, #2; movs r3, #3
            put_special apsr_nzcvq, 0xa0000000
            svc #0
        after: expect_special apsr, 0xa0000000; expect sp, MAIN_STACK; expect_special ipsr, 0
            expect r0, 10; expect r1, 1; expect r2, 2; expect r3, 3; expect r12, 12; expect lr, 14
            b done
        sv_call: expect sp, MAIN_STACK-32; expect lr, 0xfffffff9; expect_special ipsr, 11
            expect_stacked 0, 10; expect_stacked 1, 1; expect_stacked 2, 2; expect_stacked 3, 3
            expect_stacked 4, 12; expect_stacked 5, 14
            expect_stacked 6, after; expect_stacked 7, 0xa1000000
            movs r0, #0; movs r1, #0; movs r2, #0; movs r3, #0; mov r12, r0
            bx lr
        ",
    );
}

#[test]
fn a_frame_is_realigned_to_eight_bytes() {
    check(
        ARM,
        "
            sub sp, #4; put_special apsr_nzcvq, 0
            svc #0
            expect sp, MAIN_STACK-4
            b done
        sv_call: expect sp, MAIN_STACK-40; expect_stacked 7, 0x01000200
            bx lr
        ",
    );
}

#[test]
fn a_frame_is_not_realigned_without_stkalign() {
    check(
        "cortex-m3 cortex-m4",
        "
            put CCR, 0; sub sp, #4; put_special apsr_nzcvq, 0
            svc #0
            expect sp, MAIN_STACK-4
            b done
        sv_call: expect sp, MAIN_STACK-36; expect_stacked 7, 0x01000000
            bx lr
        ",
    );
}

#[test]
fn a_thread_on_the_process_stack_is_stacked_there() {
    check(
        ARM,
        "
            put_special psp, PROCESS_STACK+3; put_special control, 2
            expect sp, PROCESS_STACK; expect_special msp, MAIN_STACK
            svc #0
            expect sp, PROCESS_STACK; expect_special control, 2
            put_special control, 0; expect sp, MAIN_STACK
            b done
        sv_call: expect lr, 0xfffffffd; expect sp, MAIN_STACK
            expect_special psp, PROCESS_STACK-32; expect_special control, 0
            bx lr
        ",
    );
}

#[test]
fn a_handler_cannot_select_the_process_stack() {
    check(
        "cortex-m0 cortex-m3",
        "
            svc #0
        sv_call: put_special control, 2; expect_special control, 0; expect sp, MAIN_STACK-32
            b done
        ",
    );
}

#[test]
fn pend_sv_switches_to_a_task_with_a_handmade_frame() {
    check(
        ARM,
        "
            put PROCESS_STACK-32, 77; put PROCESS_STACK-8, task; put PROCESS_STACK-4, 0x01000000
            put ICSR, PENDSVSET
            b unexpected
        task: expect r0, 77; expect sp, PROCESS_STACK; expect_special control, 2
            expect_special msp, MAIN_STACK-32
            b done
        pend_sv: expect_special ipsr, 14; put_special psp, PROCESS_STACK-32
            exception_return 0xfffffffd
        ",
    );
}

#[test]
fn an_unprivileged_thread_cannot_change_the_system() {
    check(
        MAINLINE,
        "
            put_special psp, PROCESS_STACK; put_special control, 1
            cpsid i; cpsid f; put_special basepri, 0x80; put_special psp, 0; put_special control, 0
            expect_special control, 1; expect_special psp, 0
            put ICSR, PENDSVSET
            b unexpected
        hard_fault: expect_word CFSR, PRECISERR|BFARVALID; expect_word BFAR, ICSR
            expect_special primask, 0; expect_special faultmask, 0; expect_special basepri, 0
            expect_special psp, PROCESS_STACK
            put_special control, 0; return_to privileged
        privileged: expect_special msp, MAIN_STACK
            b done
        ",
    );
}

#[test]
fn an_m0_has_no_unprivileged_mode() {
    check(
        BASELINE,
        "
            put_special control, 1; expect_special control, 0
            b done
        ",
    );
}

#[test]
fn an_m0_plus_has_an_unprivileged_mode_and_a_vtor() {
    check_without_qemu(
        "cortex-m0plus",
        "
            put VTOR, RAM; put RAM+4*11, moved+1; put_special control, 1
            svc #0
        moved: expect_special control, 1
            b done
        ",
    );
}

/// QEMU gives every core a VTOR.
#[test]
fn an_m0_has_no_vtor() {
    check_without_qemu(
        BASELINE,
        "
            put VTOR, RAM; expect_word VTOR, 0
            svc #0
        sv_call: b done
        ",
    );
}

#[test]
fn vtor_moves_the_vector_table() {
    check(
        MAINLINE,
        "
            expect_word VTOR, vectors
            put RAM+4*11, moved+1; put VTOR, RAM+0x7f; expect_word VTOR, RAM
            svc #0
        moved: expect_special ipsr, 11
            b done
        ",
    );
}

#[test]
fn a_reserved_exc_return_is_a_usage_fault_on_the_same_frame() {
    check(
        V7,
        "
            put SHCSR, ALL_FAULTS
            svc #0
        after: b unexpected
        sv_call: exception_return 0xfffffff5
        usage_fault: expect_word CFSR, INVPC; expect lr, 0xfffffff5
            expect sp, MAIN_STACK-32; expect_stacked 6, after; expect_word SHCSR, ALL_FAULTS|8
            b done
        ",
    );
}

#[test]
fn a_return_to_handler_mode_needs_a_handlers_frame() {
    check(
        MAINLINE,
        "
            svc #0
        sv_call: exception_return 0xfffffff1
        hard_fault: expect_word CFSR, INVPC; expect_word HFSR, FORCED
            b done
        ",
    );
}

#[test]
fn a_handmade_frame_can_return_to_handler_mode() {
    check(
        V7,
        "
            svc #0
        sv_call: put MAIN_STACK-8, landed; put MAIN_STACK-4, 0x0100000e
            exception_return 0xfffffff1
        landed: expect_special ipsr, 14; expect_word SHCSR, 0
            b done
        ",
    );
}

#[test]
fn a_nested_handler_returns_to_a_thread_only_with_nonbasethrdena() {
    check(
        V7,
        "
            put SHPR2, 0x80000000
            svc #0
        sv_call: put ICSR, PENDSVSET
        pend_sv: put MAIN_STACK-40, thread; put MAIN_STACK-36, 0x01000000
            exception_return 0xfffffff9
        hard_fault: expect_word CFSR, INVPC; put CCR, 0x201
            exception_return 0xfffffff9
        thread: expect_special ipsr, 0; expect_word SHCSR, 0x80
            b done
        ",
    );
}

#[test]
fn a_return_from_an_inactive_exception_is_invalid() {
    check(
        V7,
        "
            svc #0
        sv_call: put SHCSR, 0; bx lr
        hard_fault: expect_word CFSR, INVPC
            b done
        ",
    );
}

#[test]
fn exc_return_is_only_an_address_in_thread_mode() {
    check(
        MAINLINE,
        "
            exception_return 0xfffffff9
        hard_fault: expect_word CFSR, IACCVIOL; expect_stacked 6, 0xfffffff8
            b done
        ",
    );
}

#[test]
fn an_exception_in_an_it_block_keeps_its_state() {
    check(
        MAINLINE,
        "
            movs r0, #0; put_special apsr_nzcvq, 0x40000000
            itete eq; svceq #0; addne r0, #1; addeq r0, #2; addne r0, #4
            expect r0, 2
            b done
        sv_call: expect_stacked 7, 0x45001400; bx lr
        ",
    );
}

#[test]
fn an_exception_clears_the_exclusive_monitor() {
    check(
        MAINLINE,
        "
            li r4, RAM
            ldrex r0, [r4]; strex r1, r0, [r4]; expect r1, 0
            strex r1, r0, [r4]; expect r1, 1
            ldrex r0, [r4]; clrex; strex r1, r0, [r4]; expect r1, 1
            ldrex r0, [r4]; svc #0; strex r1, r4, [r4]; expect r1, 1; expect_word RAM, 0
            b done
        sv_call: strex r1, r0, [r4]; expect_here r1, 1
            ldrex r0, [r4]; bx lr
        ",
    );
}

#[test]
fn a_system_reset_clears_the_core_and_keeps_memory() {
    check(
        ARM,
        "
            get r0, RAM; cmp r0, #0; bne again
            put AIRCR, 4; put RAM, 1; put ISER, 1; put SHPR3, 0x80000000
            svc #0
        sv_call: cpsid i; put AIRCR, VECTKEY|4; b .
        again: expect r0, 1; expect sp, MAIN_STACK; expect_special ipsr, 0; expect_special primask, 0
            expect_word ISER, 0; expect_word SHPR3, 0
            b done
        ",
    );
}
