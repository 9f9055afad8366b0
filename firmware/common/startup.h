/* What the start-up code and a target expect of each other. */
#ifndef STARTUP_H
#define STARTUP_H

/* RAM that start-up leaves alone, so that input placed there before reset survives. */
#define NOINIT __attribute__((section(".noinit")))

/* A function that a campaign names as a stop: never inlined, cloned or merged with its like. */
#define STOP __attribute__((noipa, noreturn))

/* Copies .data, clears .bss and calls main. The stack is set up already. */
__attribute__((noreturn)) void start_program(void);

/* Entered on every fault and unexpected exception. The default halts; a target may replace it. */
STOP void fault_handler(void);

int main(void);

#endif
