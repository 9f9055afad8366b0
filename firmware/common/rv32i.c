/* The reset entry and the machine-mode trap vector. */

__attribute__((naked, section(".reset"))) void reset_entry(void)
{
    __asm__("la t0, trap_vector");
    __asm__("csrw mtvec, t0");
    __asm__("la sp, stack_top");
    __asm__("j start_program");
}

/* The handler never returns, and the trap may have come from a bad stack pointer. */
__attribute__((naked, aligned(4))) void trap_vector(void)
{
    __asm__("la sp, stack_top");
    __asm__("j fault_handler");
}
