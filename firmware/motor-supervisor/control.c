#include "motor.h"

#define SET_SPEED 3000
#define FULL_DUTY 1000
#define INTEGRAL_GAIN_DIVISOR 16
#define PROPORTIONAL_GAIN_DIVISOR 4

struct limits limits = {MAX_CURRENT, MAX_TEMPERATURE, MAX_SPEED};

static int32_t integral;

static int32_t clamp_duty(int32_t duty)
{
    return duty < 0 ? 0 : duty > FULL_DUTY ? FULL_DUTY : duty;
}

uint32_t regulate(uint32_t speed)
{
    int32_t error = SET_SPEED - (int32_t)speed;
    integral = clamp_duty(integral + error / INTEGRAL_GAIN_DIVISOR);
    return (uint32_t)clamp_duty(integral + error / PROPORTIONAL_GAIN_DIVISOR);
}
