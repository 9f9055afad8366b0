/* A serial console that keeps one setting and serves a sensor. Commands: PING, SAVE, SHOW, LED. */
#include "console.h"

#include "board.h"
#include "startup.h"

enum { SENSOR_ALERT = 1u << 0, SENSOR_READY = 1u << 1, LED = 1u << 0 };
enum { PREPARE_MS = 125, PROGRAM_MS = 450 };

static uint32_t setting;

static void print(const char *text)
{
    while (*text)
        UART_TX = (uint8_t)*text++;
}

static void wait_ms(uint32_t duration)
{
    const uint32_t start = MILLIS;
    while (MILLIS - start < duration)
        feed_watchdog();
}

bool record_read(uint32_t slot, uint32_t *value)
{
    const uint32_t stored = STORAGE[2 * slot], check = STORAGE[2 * slot + 1];
    const bool is_blank = stored == ERASED && check == ERASED;
    *value = is_blank ? 0 : stored;
    return is_blank || check == ~stored;
}

void record_write(uint32_t slot, uint32_t value)
{
    STORAGE[2 * slot] = value;
    wait_ms(PROGRAM_MS);
    STORAGE[2 * slot + 1] = ~value;
}

static bool says(const struct line *line, const char *command)
{
    uint32_t at = 0;
    while (at < line->length && command[at] && line->text[at] == command[at])
        at++;
    return at == line->length && !command[at];
}

static void run_command(const struct line *line)
{
    if (says(line, "PING")) {
        print("PONG\n");
    } else if (says(line, "SAVE")) {
        print("saving\n");
        wait_ms(PREPARE_MS);
        setting_save(++setting);
        print("saved\n");
    } else if (says(line, "SHOW")) {
        print("setting ");
        for (int shift = 28; shift >= 0; shift -= 4)
            UART_TX = (uint8_t)"0123456789abcdef"[(setting >> shift) & 15];
        print("\n");
    } else if (says(line, "LED")) {
        GPIO_OUT ^= LED;
    } else if (line->length) {
        print("unknown command\n");
    }
}

/* The flaw that both builds share: after a false alert, the sensor never becomes ready. */
static void serve_sensor(void)
{
    if (GPIO_IN & SENSOR_ALERT)
        while (!(GPIO_IN & SENSOR_READY)) {}
}

int main(void)
{
    static struct line line = {.handle = run_command};

    print(RESET_CAUSE == CAUSE_WATCHDOG ? "boot: watchdog reset\n" : "boot: ok\n");
    if (!setting_load(&setting)) {
        print("setting is corrupt\n");
        return 1;
    }
    print("READY\n");
    for (;;) {
        feed_watchdog();
        serve_sensor();
        const uint32_t byte = UART_RX;
        if (byte == '\n' || byte == '\r') {
            line.handle(&line);
            line.length = 0;
        } else if (byte != NO_BYTE) {
            line_add(&line, (char)byte);
        }
    }
}
