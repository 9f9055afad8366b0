/* The supervisor with the usual countermeasures: limits are checked twice against two copies,
 * states are multi-bit words, the gate is switched off again in every cycle, the watchdog is fed
 * only after every step has run, and the fault handler switches off before it halts. */
#include "detected.h"
#include "motor.h"

#define SAFE 0x5a3cc3a5u
#define UNSAFE 0xa5c33c5au
#define STEPS 3

static volatile struct limits limits_complement = {~MAX_CURRENT, ~MAX_TEMPERATURE, ~MAX_SPEED};
static volatile uint32_t state = SAFE;
static volatile uint32_t steps;

void fault_handler(void)
{
    GATE = GATE_OFF;
    for (;;) {}
}

__attribute__((noreturn)) static void shut_down(void)
{
    GATE = GATE_OFF;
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
        GATE = GATE_OFF;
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
    check_limits(~limits_complement.current, ~limits_complement.temperature,
                 ~limits_complement.speed);
    drive();
    if (steps != STEPS)
        shut_down();
    WATCHDOG = WATCHDOG_FEED;
}

int main(void)
{
    TRIP = TRIP_ARM;
    GATE = GATE_ON;
    for (;;)
        control_cycle();
}
