/* SHA-256 (FIPS 180-4) of a message that fits one block. */
#ifndef SHA256_H
#define SHA256_H

#include <stddef.h>
#include <stdint.h>

#define SHA256_BLOCK_SIZE 64
#define SHA256_DIGEST_SIZE 32
/* Padding takes one byte, and the length eight. */
#define SHA256_MAX_MESSAGE (SHA256_BLOCK_SIZE - 9)

/* Hashes the first `size` bytes of `block`, at most SHA256_MAX_MESSAGE, and pads it in place. */
void sha256_block(uint8_t block[SHA256_BLOCK_SIZE], size_t size,
                  uint8_t digest[SHA256_DIGEST_SIZE]);

#endif
