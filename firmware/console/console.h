/* What the console and its two builds expect of each other. */
#ifndef CONSOLE_H
#define CONSOLE_H

#include <stdbool.h>
#include <stdint.h>

struct line {
    uint32_t length;
    char text[16];
    void (*handle)(const struct line *);
};

/* A record is a value and its complement. Writing one takes time, during which it is invalid. */
bool record_read(uint32_t slot, uint32_t *value);
void record_write(uint32_t slot, uint32_t value);

/* Each build has its own. */
void feed_watchdog(void);
void line_add(struct line *line, char byte);
bool setting_load(uint32_t *value);
void setting_save(uint32_t value);

#endif
