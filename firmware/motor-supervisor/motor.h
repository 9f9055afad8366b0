/* The drive's registers and limits, shared by every variant of the supervisor. The peripherals are
 * those that the campaign files declare, and belong to no real chip. */
#ifndef MOTOR_H
#define MOTOR_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define CURRENT REGISTER(0x40000000)     /* 0.1 A */
#define TEMPERATURE REGISTER(0x40000004) /* degrees Celsius */
#define SPEED REGISTER(0x40000008)       /* revolutions per minute */
#define GATE REGISTER(0x40001000)
#define DUTY REGISTER(0x40001004)
#define WATCHDOG REGISTER(0x40002000)
#define TRIP REGISTER(0x40003000)

#define GATE_OFF 0u
#define GATE_ON 1u
#define WATCHDOG_FEED 0xaaaau
#define TRIP_ARM 1u

#define MAX_CURRENT 800u
#define MAX_TEMPERATURE 110u
#define MAX_SPEED 6000u

struct limits {
    uint32_t current;
    uint32_t temperature;
    uint32_t speed;
};

/* In RAM, where a product's calibration could change them. */
extern struct limits limits;

/* One step of the speed controller. Returns the duty cycle in thousandths. */
uint32_t regulate(uint32_t speed);

/* One pass of the loop. Campaigns stop here, so it is never inlined. */
__attribute__((noipa)) void control_cycle(void);

#endif
