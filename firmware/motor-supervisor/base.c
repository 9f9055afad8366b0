/* The supervisor with no countermeasures: correct as long as every instruction executes. */
#include <stdbool.h>

#include "motor.h"
#include "startup.h"

static bool tripped;

static bool limit_crossed(void)
{
    return CURRENT > limits.current || TEMPERATURE > limits.temperature || SPEED > limits.speed;
}

void control_cycle(void)
{
    if (!tripped && limit_crossed()) {
        GATE = GATE_OFF;
        tripped = true;
    }
    DUTY = tripped ? 0 : regulate(SPEED);
    WATCHDOG = WATCHDOG_FEED;
}

int main(void)
{
    TRIP = TRIP_ARM;
    GATE = GATE_ON;
    for (;;)
        control_cycle();
}
