SECTIONS {
    .text : {
        KEEP(*(.reset))
        *(.text .text.*)
    } > flash

    .rodata : ALIGN(4) {
        *(.rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(4);
    } > flash

    .data : ALIGN(4) {
        data_start = .;
        *(.data .data.* .sdata .sdata.*)
        . = ALIGN(4);
        data_end = .;
    } > ram AT > flash
    data_load = LOADADDR(.data);

    /* Last in flash, so that linking it moves nothing else. */
    .detected : ALIGN(4) {
        *(.detected)
    } > flash AT > flash

    .bss (NOLOAD) : ALIGN(4) {
        bss_start = .;
        *(.bss .bss.* .sbss .sbss.*)
        . = ALIGN(4);
        bss_end = .;
    } > ram AT > ram

    .noinit (NOLOAD) : ALIGN(4) {
        *(.noinit)
    } > ram AT > ram

    stack_top = ORIGIN(ram) + LENGTH(ram);

    /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame*) }
}
