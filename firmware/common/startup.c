/* The part of start-up that is the same on every CPU. */
#include <stdint.h>

#include "startup.h"

/* Defined by sections.ld, all word-aligned. */
extern const uint32_t data_load[];
extern uint32_t data_start[], data_end[], bss_start[], bss_end[];

void start_program(void)
{
    const uint32_t *from = data_load;
    for (uint32_t *to = data_start; (uintptr_t)to < (uintptr_t)data_end; to++)
        *to = *from++;
    for (uint32_t *to = bss_start; (uintptr_t)to < (uintptr_t)bss_end; to++)
        *to = 0;
    main();
    for (;;) {}
}

/* Fails closed: after a fault, nothing more runs. */
__attribute__((weak)) void fault_handler(void)
{
    for (;;) {}
}
