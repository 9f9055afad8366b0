/* Fits QEMU's mps2-an385 board. */
MEMORY {
    flash (rx) : ORIGIN = 0x00000000, LENGTH = 16K
    ram (rw)   : ORIGIN = 0x20000000, LENGTH = 4K
}
ENTRY(start_program)
INCLUDE firmware/common/sections.ld
