/* Survives all three faults: a watchdog, a bounded line, and two copies of the setting. */
#include "board.h"
#include "console.h"

enum { WATCHDOG_MS = 200 };

void feed_watchdog(void)
{
    WATCHDOG = WATCHDOG_MS;
}

void line_add(struct line *line, char byte)
{
    if (line->length < sizeof line->text)
        line->text[line->length++] = byte;
}

bool setting_load(uint32_t *value)
{
    uint32_t other;
    const bool has_even = record_read(0, value), has_odd = record_read(1, &other);
    if (has_odd && (!has_even || other > *value))
        *value = other;
    return has_even || has_odd;
}

/* Values count up, so this never overwrites the newest copy. */
void setting_save(uint32_t value)
{
    record_write(value & 1, value);
}
