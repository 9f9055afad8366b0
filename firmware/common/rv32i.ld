/* Fits QEMU's virt board. */
MEMORY {
    flash (rx) : ORIGIN = 0x80000000, LENGTH = 16K
    ram (rw)   : ORIGIN = 0x80100000, LENGTH = 4K
}
ENTRY(reset_entry)
INCLUDE firmware/common/sections.ld
