//! Cortex-M: faults, their status registers, escalation and lockup (ARMv7-M B1.5.14, B1.5.15).

use glitchwright_cpu::{End, Exceptions, FaultKind, Machine, RaisedFault};

use crate::{
    program::{
        ARM, BASELINE, LIMIT, MAINLINE, Program, V7, assert_ends, check, check_without_qemu,
    },
    qemu,
};

/// `culprit` must raise the fault, both with its own handler and escalated to HardFault.
fn check_fault(cpus: &str, prepare: &str, culprit: &str, handler: &str, status: &str) {
    check(
        cpus,
        &format!(
            "
            {prepare}
        culprit: {culprit}
            b unexpected
        hard_fault: expect_step 1; expect_word HFSR, FORCED; expect_word CFSR, {status}
            put CFSR, {status}; put HFSR, FORCED; expect_word CFSR, 0
            put SHCSR, ALL_FAULTS; bx lr
        {handler}: expect_step 2; expect_word HFSR, 0; expect_word CFSR, {status}
            b done
            "
        ),
    );
}

#[test]
fn usage_faults_have_their_status_bits() {
    for (prepare, culprit, status) in [
        ("", "udf #0", "UNDEFINSTR"),
        ("li r0, culprit", "bx r0", "INVSTATE"),
        ("", "mcr p1, 0, r0, c0, c0, 0", "NOCP"),
        ("li r0, RAM+2", "ldm r0, {r1, r2}", "UNALIGNED"),
        ("li r0, RAM+1; put CCR, 0x208", "strh r1, [r0]", "UNALIGNED"),
        ("li r0, 0; put CCR, 0x210", "udiv r1, r1, r0", "DIVBYZERO"),
    ] {
        check_fault(MAINLINE, prepare, culprit, "usage_fault", status);
    }
}

#[test]
fn refused_accesses_have_their_status_bits() {
    for (address, culprit, handler, status) in [
        (
            "NOWHERE",
            "ldr r1, [r0]",
            "bus_fault",
            "PRECISERR|BFARVALID",
        ),
        (
            "NOWHERE",
            "str r1, [r0]",
            "bus_fault",
            "PRECISERR|BFARVALID",
        ),
        ("NOWHERE+1", "bx r0", "bus_fault", "IBUSERR"),
        ("0xa0000001", "bx r0", "mem_manage", "IACCVIOL"),
    ] {
        check_fault(V7, &format!("li r0, {address}"), culprit, handler, status);
    }
}

#[test]
fn a_bus_fault_names_the_address_and_leaves_the_instruction_undone() {
    check(
        V7,
        "
            li r0, NOWHERE; movs r1, #5
        culprit: ldr r1, [r0, #8]!
        hard_fault: expect_word BFAR, NOWHERE+8
            expect_stacked 0, NOWHERE; expect_stacked 1, 5; expect_stacked 6, culprit
            b done
        ",
    );
}

#[test]
fn division_by_zero_and_unaligned_words_do_not_trap_by_default() {
    check(
        MAINLINE,
        "
            movs r0, #0; movs r1, #9; sdiv r1, r1, r0; expect r1, 0
            li r0, RAM+1; li r1, 0x11223344; str r1, [r0]; expect_word RAM, 0x22334400
            b done
        ",
    );
}

#[test]
fn an_m0_makes_a_hard_fault_of_everything() {
    check(
        BASELINE,
        "
            li r0, RAM+2; li r1, NOWHERE; movs r4, #0
            ldr r2, [r0]; str r2, [r1]; udf #0; bkpt #0
            expect r4, 4; expect_word CCR, 0x208
            b done
        hard_fault: expect_special ipsr, 3; adds r4, #1
            ldr r0, [sp, #24]; adds r0, #2; str r0, [sp, #24]; bx lr
        ",
    );
}

/// QEMU reports FORCED in place of DEBUGEVT.
#[test]
fn a_breakpoint_escalates_as_a_debug_event() {
    check(
        MAINLINE,
        "
        culprit: bkpt #0
        hard_fault: expect_stacked 6, culprit; expect_word CFSR, 0
            get r0, HFSR; expect_here r0, 1<<31
            b done
        ",
    );
}

#[test]
fn a_masked_svc_escalates() {
    check(
        ARM,
        "
            cpsid i; svc #0
        after: b unexpected
        hard_fault: expect_stacked 6, after
            b done
        ",
    );
}

#[test]
fn a_fault_in_its_own_handler_escalates() {
    check(
        MAINLINE,
        "
            put SHCSR, ALL_FAULTS; udf #0
        usage_fault: udf #1
        hard_fault: expect_word HFSR, FORCED; expect lr, 0xfffffff1; expect_stacked 6, usage_fault
            b done
        ",
    );
}

#[test]
fn a_vector_without_the_thumb_bit_faults_in_the_handler() {
    check(
        MAINLINE,
        "
            put RAM+4*3, hard_fault+1; put RAM+4*11, target; put VTOR, RAM
            svc #0
        target: b unexpected
        hard_fault: expect_word CFSR, INVSTATE; expect_stacked 6, target
            b done
        ",
    );
}

#[test]
fn a_stacking_fault_goes_first_and_leaves_the_original_pending() {
    check(
        V7,
        "
            put SHCSR, ALL_FAULTS; put SHPR2, 0x80000000
            put_special psp, NOWHERE+0x100; put_special control, 2
            svc #0
        bus_fault: expect_word CFSR, STKERR; expect_word SHCSR, ALL_FAULTS|0x8002
            expect lr, 0xfffffffd; expect_special psp, NOWHERE+0xe0
            b done
        ",
    );
}

#[test]
fn an_unstacking_fault_keeps_the_stack_pointer() {
    check(
        V7,
        "
            put SHCSR, ALL_FAULTS; svc #0
        sv_call: put_special psp, NOWHERE; exception_return 0xfffffffd
        bus_fault: expect_word CFSR, UNSTKERR; expect_word SHCSR, ALL_FAULTS|2
            expect lr, 0xfffffffd; expect_special psp, NOWHERE
            b done
        ",
    );
}

#[test]
fn an_unreadable_vector_is_a_hard_fault() {
    check_without_qemu(
        MAINLINE,
        "
            put VTOR, RAM+0x3f80; put RAM+0x3f80+4*3, hard_fault+1
            put ISER, 1<<16; put ISPR, 1<<16
            b unexpected
        hard_fault: expect_word HFSR, 2; expect_word ISPR, 1<<16
            b done
        ",
    );
}

#[test]
fn a_region_refuses_with_a_bus_fault() {
    check_without_qemu(
        MAINLINE,
        "
            put vectors, 0
            b unexpected
        hard_fault: expect_word CFSR, PRECISERR|BFARVALID; expect_word vectors, MAIN_STACK
            b done
        ",
    );
}

#[test]
fn a_fault_at_negative_priority_locks_up() {
    for (cpus, body) in [
        (ARM, "udf #0; hard_fault: udf #1"),
        (ARM, "udf #0; hard_fault: svc #0"),
        (ARM, "put ICSR, NMIPENDSET; b .; nmi: udf #0"),
        (MAINLINE, "cpsid f; udf #0"),
    ] {
        assert_ends(cpus, body, End::Lockup);
        let complaints = qemu::run(&Program::new("cortex-m3", body).firmware).complaints;
        assert!(complaints.contains("Lockup"), "{body}: {complaints}");
    }
    assert_ends(MAINLINE, "put VTOR, NOWHERE; svc #0", End::Lockup);
}

#[test]
fn stop_mode_ends_at_the_first_fault_but_takes_other_exceptions() {
    let body = "svc #0; culprit: ldr r0, [r4, #4]; sv_call: li r4, NOWHERE; bx lr";
    for mut program in Program::each(ARM, body) {
        program.setup.exceptions = Exceptions::Stop;
        let board = program.board();
        let fault = RaisedFault {
            kind: FaultKind::Load,
            address: 0x7000_0004,
            pc: program.firmware.address("culprit"),
            tick: program.machine_at(&board, "culprit").tick(),
        };
        let mut machine = Machine::new(&board, LIMIT);
        assert_eq!(program.finish(&mut machine), End::Fault);
        assert_eq!(machine.first_fault(), Some(fault));
    }
}
