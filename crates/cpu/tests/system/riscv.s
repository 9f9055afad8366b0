# What surrounds an RV32 test. The macros own t5 and t6, s10 (the count of steps) and s11 (the end
# of the log). Traps go to the label `trap`.
NOWHERE = 0x00200000
MSIP = 0x02000000; MTIMECMP = 0x02004000; MTIME = 0x0200bff8
MIE = 1 << 3; MPIE = 1 << 7; MPP = 3 << 11
SOFTWARE = 1 << 3; TIMER = 1 << 7; INTERRUPT = 1 << 31

.macro constant register, value
    lui \register, %hi(\value)
    addi \register, \register, %lo(\value)
.endm

.macro expect register, value, number
    sw \register, 0(s11)
    constant t6, (\value)
    sw t6, 4(s11)
    li t6, \number
    sw t6, 8(s11)
    addi s11, s11, 12
.endm

.macro expect_here register, value, number
    expect \register, (\value), \number
.endm

.macro expect_csr name, value, number
    csrr t6, \name
    expect t6, (\value), \number
.endm

# This is the nth such place that the program passes.
.macro expect_step n, number
    addi s10, s10, 1
    expect s10, \n, \number
.endm

.macro put address, value
    constant t5, (\address)
    constant t6, (\value)
    sw t6, 0(t5)
.endm

.macro put_csr name, value
    constant t6, (\value)
    csrw \name, t6
.endm

.macro return_to place
    put_csr mepc, \place
    mret
.endm

.macro handler name
.balign 4
\name:
.endm

.macro semihost operation
    li a0, \operation
.balign 16
.option push
.option norvc
    slli zero, zero, 0x1f
    ebreak
    srai zero, zero, 7
.option pop
.endm

    li s11, LOG
    put_csr mtvec, trap
THE_TEST

handler unexpected
    nop
# The emulated run stops here. QEMU goes on, prints the log and exits.
done:
    li s0, LOG
1:  beq s0, s11, 2f
    mv a1, s0
    semihost 3
    addi s0, s0, 1
    j 1b
2:  li a1, 0x20026
    semihost 0x18

.ifndef trap
trap = unexpected
.endif
