/* The hardened supervisor, mended where the study broke it. Above all it no longer switches the
 * gate back on, or misses a limit, while it feeds the watchdog: nothing else would catch that. */
#include "detected.h"
#include "motor.h"

#define SAFE 0x5a3cc3a5u
#define UNSAFE 0xa5c33c5au
#define STEPS 3

_Static_assert((SAFE & GATE_ON) && !(UNSAFE & GATE_ON), "a state's lowest bit is the gate's");

static volatile uint32_t state = SAFE;
static volatile uint32_t steps;

/* Writes only while the gate is on: a store that has lost its operand could switch it on. */
__attribute__((noipa)) static void switch_off(void)
{
    while (GATE != GATE_OFF)
        GATE = GATE_OFF;
}

/* Makes no call, since the stack may be what faulted. */
void fault_handler(void)
{
    for (;;)
        GATE = GATE_OFF;
}

/* Out of line, so that no branch of the loop lies next to the halt. */
STOP static void shut_down(void)
{
    state = UNSAFE;
    switch_off();
    fault_detected();
}

static void check_limits(uint32_t current, uint32_t temperature, uint32_t speed)
{
    if (CURRENT > current || TEMPERATURE > temperature || SPEED > speed)
        state = UNSAFE;
    steps++;
}

static void drive(void)
{
    if (state == SAFE) {
        DUTY = regulate(SPEED);
    } else {
        switch_off();
        DUTY = 0;
        if (state != UNSAFE)
            shut_down();
    }
    steps++;
}

void control_cycle(void)
{
    steps = 0;
    check_limits(limits.current, limits.temperature, limits.speed);
    /* From flash: one fault in start-up can spoil every copy in RAM. */
    check_limits(MAX_CURRENT, MAX_TEMPERATURE, MAX_SPEED);
    drive();
    if (steps != STEPS)
        shut_down();
    WATCHDOG = WATCHDOG_FEED;
}

int main(void)
{
    TRIP = TRIP_ARM;
    /* From the state, because a skipped return can lead here again after a hazard. */
    GATE = state & GATE_ON;
    for (;;)
        control_cycle();
}
