# What surrounds a random RV32 program. s0 points at RAM, s1 counts loops, t0 and t1 hold addresses,
# and t4 to t6 belong to the trap handler.
NOTES = RAM + 0x100
DUMP = RAM + 0x140
MSIP = 0x02000000
MTIMECMP = 0x02004000

.macro push register
    addi sp, sp, -4
    sw \register, 0(sp)
.endm

.macro pop register
    lw \register, 0(sp)
    addi sp, sp, 4
.endm

.macro set_timer
    rdtime t5
    addi t5, t5, PERIOD
    li t6, MTIMECMP
    sw t5, 0(t6)
.endm

    li s0, RAM
    addi sp, s0, 0x400
    la t0, trap
    csrw mtvec, t0
.if TIMER
    set_timer
.endif
    li t0, 8 | TIMER << 7
    csrw mie, t0
    csrsi mstatus, 8
.irp n, 1, 2, 3, 4, 5
    lw a\n, 4 * \n(s0)
.endr
    call function_0
    li t6, DUMP
.irp n, 1, 2, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18, 28
    sw x\n, 4 * \n(t6)
.endr
done:
    nop
beyond:
    j .

# Folds the trap into a sum, so that being a tick early or late shows, and goes on after it.
.balign 4
trap:
    li t4, NOTES
    lw t5, 0(t4)
    slli t6, t5, 5
    add t5, t5, t6
.irp name, mepc, mtval, mcause
    csrr t6, \name
    add t5, t5, t6
.endr
    sw t5, 0(t4)
    bltz t6, 2f
    csrr t5, mepc
.if COMPRESSED
    lbu t6, 0(t5)
    not t6, t6
    andi t6, t6, 3
    beqz t6, 1f
    addi t5, t5, -2
.endif
1:  addi t5, t5, 4
    csrw mepc, t5
    mret
2:  li t6, MSIP
    sw zero, 0(t6)
    set_timer
    mret
