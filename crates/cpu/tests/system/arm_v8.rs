//! ARMv8-M: the Baseline instructions and the stack limits.

use crate::program::{check, check_without_qemu};

#[test]
fn baseline_has_part_of_thumb_2() {
    check("cortex-m23", "
        movw r0, #0x5678; movt r0, #0x1234; expect r0, 0x12345678
        movs r1, #16; udiv r2, r0, r1; expect r2, 0x1234567; sdiv r2, r1, r0; cbz r2, 1f; b unexpected
    1:  li r3, RAM; stl r1, [r3]; ldaex r2, [r3]; expect r2, 16; strex r2, r0, [r3]; expect r2, 0
        ldrexb r2, [r3]; expect r2, 0x78; clrex; strexb r2, r1, [r3]; expect r2, 1; b.w done");
}

#[test]
fn baseline_lacks_the_rest() {
    let (it, add, table_branch, load_dual, conditional_branch) = (
        "n 0xbf08",
        "w 0xf1000001",
        "w 0xe8d0f001",
        "w 0xe9dd0100",
        "w 0xf0008000",
    );
    for encoding in [it, add, table_branch, load_dual, conditional_branch] {
        check_without_qemu(
            "cortex-m23",
            &format!(
                "culprit: .inst.{encoding}; nop; b unexpected; hard_fault: expect_stacked 6, culprit; b done"
            ),
        );
    }
}

const LIMITED: &str = "put_special psp, PROCESS_STACK; put_special psplim, PROCESS_STACK - 33; put_special control, 2";

#[test]
fn an_instruction_that_overflows_the_stack_changes_nothing() {
    for culprit in [
        "sub sp, #44",
        "mov sp, r0",
        "push {r0-r10}",
        "str r0, [sp, #-44]!",
    ] {
        check(
            "cortex-m33",
            &format!(
                "
            {LIMITED}; sub sp, #40; add sp, #40; li r0, PROCESS_STACK - 44; {culprit}; b unexpected
        hard_fault: expect_word CFSR, STKOF; expect_special psp, PROCESS_STACK - 32
            expect_special psplim, PROCESS_STACK - 40; expect_word PROCESS_STACK - 44, 0; b done"
            ),
        );
    }
}

#[test]
fn a_frame_that_does_not_fit_leaves_the_sp_at_its_limit() {
    check(
        "cortex-m23 cortex-m33",
        &format!(
            "
        {LIMITED}; sub sp, #16; svc #0; sv_call: b unexpected
    hard_fault: expect_special psp, PROCESS_STACK - 40; expect_word PROCESS_STACK - 48, 0; b done"
        ),
    );
}
