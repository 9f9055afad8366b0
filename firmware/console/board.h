/* The virtual board's peripherals. Each register is a word. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(offset) (*(volatile uint32_t *)(0x40000000u + (offset)))

#define UART_TX     REGISTER(0x00) /* A write sends a byte. */
#define UART_RX     REGISTER(0x04) /* A read takes a byte, or gives NO_BYTE. */
#define GPIO_IN     REGISTER(0x08)
#define GPIO_OUT    REGISTER(0x0c)
#define MILLIS      REGISTER(0x10) /* Since the last reset. */
#define WATCHDOG    REGISTER(0x14) /* Resets the chip this many ms after the write; 0 stops it. */
#define RESET_CAUSE REGISTER(0x18)

#define NO_BYTE 0xffffffffu

enum { CAUSE_POWER, CAUSE_RESET, CAUSE_WATCHDOG };

/* 4 KiB that survive a power cut. Flashing erases them. */
#define STORAGE ((volatile uint32_t *)0x10000000u)
#define ERASED  0xffffffffu

#endif
