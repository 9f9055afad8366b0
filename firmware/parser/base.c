/* An update request: a byte-stuffed frame of tagged fields, closed by a bitwise CRC-32. */
#include <stdbool.h>

#include "boot.h"

enum { FLAG = 0x7e, ESCAPE = 0x7d, LONGEST_FIELD = 16, MINIMUM_VERSION = 12 };
enum tag { TAG_END, TAG_VERSION, TAG_ADDRESS, TAG_NAME, TAG_DATA };
enum state { AT_TAG, AT_LENGTH, IN_VALUE, IN_CRC, DONE, BROKEN };

struct parser {
    enum state state;
    uint8_t tag, left;
    uint32_t crc, sent_crc, version, address, data_length;
};

NOINIT uint8_t frame[64];
uint8_t data[LONGEST_FIELD];

static uint32_t add_to_crc(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++) {
        if (crc & 1)
            crc = crc >> 1 ^ 0xedb88320;
        else
            crc >>= 1;
    }
    return crc;
}

static bool take_value(struct parser *parser, uint8_t byte)
{
    switch (parser->tag) {
    case TAG_VERSION:
        parser->version = parser->version * 10 + byte - '0';
        return byte >= '0' && byte <= '9';
    case TAG_ADDRESS:
        parser->address = parser->address << 8 | byte;
        return true;
    case TAG_NAME:
        return (byte >= 'a' && byte <= 'z') || byte == '-';
    case TAG_DATA:
        if (parser->data_length == sizeof data)
            return false;
        data[parser->data_length++] = byte;
        return true;
    default:
        return false;
    }
}

static enum state take(struct parser *parser, uint8_t byte)
{
    if (parser->state != IN_CRC)
        parser->crc = add_to_crc(parser->crc, byte);
    switch (parser->state) {
    case AT_TAG:
        parser->tag = byte;
        parser->left = sizeof parser->sent_crc;
        return byte == TAG_END ? IN_CRC : AT_LENGTH;
    case AT_LENGTH:
        parser->left = byte;
        return byte == 0 ? AT_TAG : byte <= LONGEST_FIELD ? IN_VALUE : BROKEN;
    case IN_VALUE:
        if (!take_value(parser, byte))
            return BROKEN;
        return --parser->left == 0 ? AT_TAG : IN_VALUE;
    case IN_CRC:
        parser->sent_crc = parser->sent_crc << 8 | byte;
        return --parser->left == 0 ? DONE : IN_CRC;
    default:
        return BROKEN;
    }
}

static bool is_acceptable(void)
{
    struct parser parser = {.state = AT_TAG, .crc = 0xffffffff};
    bool is_escaped = false;
    if (frame[0] != FLAG)
        return false;
    for (unsigned i = 1; i < sizeof frame && frame[i] != FLAG && parser.state != BROKEN; i++) {
        if (frame[i] == ESCAPE) {
            is_escaped = true;
            continue;
        }
        parser.state = take(&parser, is_escaped ? frame[i] ^ 0x20 : frame[i]);
        is_escaped = false;
    }
    return parser.state == DONE && parser.version >= MINIMUM_VERSION && parser.address % 4 == 0 &&
           parser.sent_crc == ~parser.crc;
}

int main(void)
{
    if (is_acceptable()) {
        verdict = VERDICT_ACCEPTED;
        boot_image();
    }
    verdict = VERDICT_REFUSED;
    refuse_image();
}
