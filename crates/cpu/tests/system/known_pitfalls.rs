//! Things that emulators for fault injection are known to get wrong.

use glitchwright_cpu::{Machine, Patch};

use crate::program::{ARM, BASELINE, LIMIT, MAINLINE, Program, RV32, check};

/// Skips `width` instructions at the label `skipped`.
fn check_with_skip(width: u32, body: &str) {
    for program in Program::each(MAINLINE, body) {
        let board = program.board();
        let mut machine = program.machine_at(&board, "skipped");
        machine.skip(width).unwrap();
        program.assert_goes_on_as_expected(&mut machine);
    }
}

#[test]
fn a_skip_in_an_it_block_advances_the_it_state() {
    for (width, sum) in [(1, 4 + 16), (2, 4 + 16), (3, 16), (4, 16), (5, 0)] {
        let body = format!(
            "movs r0, #0; itete eq
            skipped: addeq r0, #1; addne r0, #2; addeq r0, #4; addne r0, #8
            adds r0, #16; expect r0, {sum}; b done"
        );
        check_with_skip(width, &body);
    }
}

/// Outside a block, these 16-bit additions also set the flags.
#[test]
fn a_skipped_it_leaves_its_block_unconditional() {
    check_with_skip(
        1,
        "movs r0, #0; skipped: ite eq; addeq r0, #1; addne r0, #2
        expect r0, 3; expect_special apsr, 0; b done",
    );
}

#[test]
fn ldr_pc_with_post_index_jumps_to_the_popped_word() {
    check(
        MAINLINE,
        "
            li r0, target+1; li r1, wrong+1; push {r0, r1}
            ldr pc, [sp], #4
        wrong: b unexpected
        target: expect sp, MAIN_STACK-4
            b done
        ",
    );
}

#[test]
fn tbb_and_tbh_can_be_based_on_the_pc() {
    check(
        MAINLINE,
        "
            movs r0, #1; .balign 4; nop
            tbb [pc, r0]
        1: .byte (wrong - 1b) / 2, (second - 1b) / 2
        wrong: b unexpected
        second: expect_step 1; tbh [pc, r0, lsl #1]
        1: .hword 2, (third - 1b) / 2
            b unexpected
        third: expect_step 2
            b done
        ",
    );
}

#[test]
fn exc_return_works_from_every_instruction_that_can_load_it() {
    check(
        MAINLINE,
        "
            movs r4, #0; svc #0; svc #0; svc #0; svc #0; expect r4, 4; expect sp, MAIN_STACK
            b done
        sv_call: adds r4, #1; cmp r4, #1; it eq; bxeq lr
            push {r3, lr}; cmp r4, #2; it eq; popeq {r3, pc}
            cmp r4, #3; it eq; popeq.w {r12, pc}
            add sp, #4; ldr pc, [sp], #4
        ",
    );
}

#[test]
fn a_trap_reaches_mtvec() {
    check(
        RV32,
        "
            unimp
            j unexpected
        handler trap
            expect_csr mcause, 2
            j done
        ",
    );
}

#[test]
fn an_m0_refuses_udiv() {
    check(
        BASELINE,
        "
            movs r0, #6; movs r1, #2
        udiv_r0_r0_r1: .inst.w 0xfbb0f0f1
            b unexpected
        hard_fault: expect_stacked 6, udiv_r0_r0_r1; expect_stacked 0, 6
            b done
        ",
    );
}

/// Calls a function in RAM that gives 1, rewrites it to give 2, and calls it again.
const CODE_IN_RAM: [(&str, &str); 2] = [
    (
        ARM,
        "li r4, RAM+1; put RAM, 0x47702001; blx r4; expect r0, 1
        between: blx r4; expect r0, 1
        put RAM, 0x47702002; blx r4; expect r0, 2; b done",
    ),
    (
        RV32,
        "li s0, RAM; put RAM+4, 0x8067; put RAM, 0x100513; fence.i; jalr s0; expect a0, 1
        between: jalr s0; expect a0, 1
        put RAM, 0x200513; fence.i; jalr s0; expect a0, 2; j done",
    ),
];

#[test]
fn rewritten_code_in_ram_never_runs_from_a_stale_cache() {
    for (cpus, body) in CODE_IN_RAM {
        check(cpus, body);
    }
}

#[test]
fn code_in_ram_is_the_old_code_again_after_a_rollback() {
    for program in CODE_IN_RAM
        .iter()
        .flat_map(|(cpus, body)| Program::each(cpus, body))
    {
        let board = program.board();
        let mut machine = program.machine_at(&board, "between");
        let between = machine.mark();
        for _ in 0..2 {
            program.assert_goes_on_as_expected(&mut machine);
            machine.roll_back(&between);
        }
    }
}

#[test]
fn writable_flash_runs_its_patch_and_rolls_back() {
    let body = "
        bl patched; expect r0, 1
        li r1, patched; movs r2, #2; strb r2, [r1]
        bl patched; expect r0, 2
        li r1, next; strb r2, [r1]
    next: movs r0, #1; expect r0, 2
        b done
    patched: movs r0, #1; bx lr";
    for mut program in Program::each(ARM, body) {
        program.setup.regions[0].access.write = true;
        let board = program.board();
        let mut machine = Machine::new(&board, LIMIT);
        let reset = machine.mark();
        for _ in 0..2 {
            program.assert_goes_on_as_expected(&mut machine);
            machine.roll_back(&reset);
            let code = machine.read(program.firmware.address("patched"), 1);
            assert_eq!(code, Some(vec![1]));
        }
    }
}

#[test]
fn a_delayed_write_patches_read_only_code_that_has_already_run() {
    let body = "
        bl patched; expect r0, 1
    trigger: bl patched; expect r0, 2
        b done
    patched: movs r0, #1; bx lr";
    for mut program in Program::each(ARM, body) {
        let [when, address] = ["trigger", "patched"].map(|label| program.firmware.address(label));
        let bytes = vec![2];
        program.harness.delayed_writes = vec![(when, Patch { address, bytes })];
        program.assert_goes_on_as_expected(&mut Machine::new(&program.board(), LIMIT));
    }
}

/// From every tick, the run goes on as before: after a rollback, and on a machine that has run.
fn check_from_every_tick(cpus: &str, body: &str) {
    for program in Program::each(cpus, body) {
        let board = program.board();
        let [mut walker, mut other] = [(); 2].map(|()| Machine::new(&board, LIMIT));
        program.assert_goes_on_as_expected(&mut other);
        let last = other.snapshot();
        while walker.run_to(walker.tick() + 1).is_ok() {
            other.restore(&walker.snapshot());
            let mark = walker.mark();
            for machine in [&mut walker, &mut other] {
                machine.run();
                assert_eq!(machine.snapshot(), last);
            }
            walker.roll_back(&mark);
        }
    }
}

#[test]
fn snapshots_keep_both_stack_pointers() {
    check_from_every_tick(
        ARM,
        "
            put_special psp, PROCESS_STACK; put_special control, 2; svc #0
            expect sp, PROCESS_STACK; expect_special msp, MAIN_STACK
            put_special msp, 0; put_special psp, 0
            b done
        sv_call: expect sp, MAIN_STACK; expect_special psp, PROCESS_STACK-32; bx lr
        ",
    );
}

#[test]
fn systick_rolls_back() {
    check_from_every_tick(
        ARM,
        "
            put SYST_RVR, 60; put SYST_CSR, 7; wfi; wfi; expect r4, 2*60
            put SYST_RVR, 7; put SYST_CSR, 0
            b done
        sys_tick: ldr r0, [r7, #8]; ldr r0, [r7, #8]; add r4, r0; bx lr
        ",
    );
}

#[test]
fn the_clint_rolls_back() {
    check_from_every_tick(
        RV32,
        "
            put MTIMECMP, 90; put_csr mie, TIMER; wfi; rdtime a0; expect a0, 90
            put MTIME, 5; put MTIMECMP, 1; put MSIP, 1
            j done
        ",
    );
}
