/* A golden run of two million ticks that is quick to search: any skip of two or more leaves the loop. */
#include <stdint.h>

__attribute__((noinline, noreturn)) void grant(void) { for (;;) __asm__ volatile("nop"); }
__attribute__((noinline, noreturn)) void deny(void) { for (;;) __asm__ volatile("nop; nop"); }

__attribute__((section(".input"))) volatile uint32_t is_allowed;

__attribute__((noinline)) static void delay(uint32_t rounds)
{
    __asm__ volatile("1: subs %0, #1; bne 1b; nop; nop; nop" : "+l"(rounds) : : "cc");
}

int main(void)
{
    delay(1000000);
    if (is_allowed)
        grant();
    deny();
}
