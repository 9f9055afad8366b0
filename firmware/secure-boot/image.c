#include "image.h"

#include "startup.h"

#define KEY_SIZE 16
#define TAGGED_SIZE offsetof(struct image, tag)

_Static_assert(KEY_SIZE + TAGGED_SIZE <= SHA256_MAX_MESSAGE, "the message must fit one block");

NOINIT struct image image;
uint32_t minimum_version = MINIMUM_VERSION;
volatile uint32_t reason;

/* Public, and only for this example. Hashing the key first is sound only because every message
 * has the same length; use HMAC or a signature in a product. */
static const char key[] = "not a secret key";

void compute_tag(const struct image *candidate, uint8_t tag[SHA256_DIGEST_SIZE])
{
    const uint8_t *tagged = (const uint8_t *)candidate;
    uint8_t block[SHA256_BLOCK_SIZE];

    for (size_t i = 0; i < KEY_SIZE; i++)
        block[i] = (uint8_t)key[i];
    for (size_t i = 0; i < TAGGED_SIZE; i++)
        block[KEY_SIZE + i] = tagged[i];
    sha256_block(block, KEY_SIZE + TAGGED_SIZE, tag);
}
