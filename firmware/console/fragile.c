/* Fails under all three faults: no watchdog, an unbounded line, and one copy of the setting. */
#include "console.h"

void feed_watchdog(void) {}

/* A long line overwrites the pointer behind the buffer. */
void line_add(struct line *line, char byte)
{
    volatile char *text = line->text;
    text[line->length++] = byte;
}

bool setting_load(uint32_t *value)
{
    return record_read(0, value);
}

void setting_save(uint32_t value)
{
    record_write(0, value);
}
