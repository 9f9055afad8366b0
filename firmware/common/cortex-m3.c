/* The vector table (ARMv7-M Architecture Reference Manual, B1.5.3). */
#include <stdint.h>

#include "startup.h"

typedef void (*handler)(void);

extern uint32_t stack_top[];

__attribute__((section(".reset"), used)) static const handler vector_table[16] = {
    [0] = (handler)stack_top,
    [1] = start_program,  /* Reset */
    [2] = fault_handler,  /* NMI */
    [3] = fault_handler,  /* HardFault */
    [4] = fault_handler,  /* MemManage */
    [5] = fault_handler,  /* BusFault */
    [6] = fault_handler,  /* UsageFault */
    [11] = fault_handler, /* SVCall */
    [12] = fault_handler, /* DebugMonitor */
    [14] = fault_handler, /* PendSV */
    [15] = fault_handler, /* SysTick */
};
