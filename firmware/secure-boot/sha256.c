/* Section numbers are those of FIPS 180-4. */
#include "sha256.h"

/* 4.2.2 */
static const uint32_t round_constant[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

/* 5.3.3 */
static const uint32_t initial_hash[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};

/* 4.1.2. Macros, so that a round makes no calls at any optimisation level. */
#define ROTR(x, n) (((x) >> (n)) | ((x) << (32 - (n))))
#define CHOOSE(x, y, z) ((z) ^ ((x) & ((y) ^ (z))))
#define MAJORITY(x, y, z) (((x) & (y)) | ((z) & ((x) | (y))))
#define BIG_SIGMA0(x) (ROTR(x, 2) ^ ROTR(x, 13) ^ ROTR(x, 22))
#define BIG_SIGMA1(x) (ROTR(x, 6) ^ ROTR(x, 11) ^ ROTR(x, 25))
#define SMALL_SIGMA0(x) (ROTR(x, 7) ^ ROTR(x, 18) ^ ((x) >> 3))
#define SMALL_SIGMA1(x) (ROTR(x, 17) ^ ROTR(x, 19) ^ ((x) >> 10))

static uint32_t load_big_endian(const uint8_t *from)
{
    return (uint32_t)from[0] << 24 | (uint32_t)from[1] << 16 | (uint32_t)from[2] << 8 | from[3];
}

static void store_big_endian(uint8_t *to, uint32_t word)
{
    to[0] = (uint8_t)(word >> 24);
    to[1] = (uint8_t)(word >> 16);
    to[2] = (uint8_t)(word >> 8);
    to[3] = (uint8_t)word;
}

/* 5.1.1 */
static void pad(uint8_t block[SHA256_BLOCK_SIZE], size_t size)
{
    block[size] = 0x80;
    for (size_t i = size + 1; i < SHA256_BLOCK_SIZE - 4; i++)
        block[i] = 0;
    store_big_endian(&block[SHA256_BLOCK_SIZE - 4], (uint32_t)size * 8);
}

/* 6.2.2, step 1 */
static void expand(const uint8_t block[SHA256_BLOCK_SIZE], uint32_t schedule[64])
{
    for (size_t t = 0; t < 16; t++)
        schedule[t] = load_big_endian(&block[4 * t]);
    for (size_t t = 16; t < 64; t++)
        schedule[t] = SMALL_SIGMA1(schedule[t - 2]) + schedule[t - 7] +
                      SMALL_SIGMA0(schedule[t - 15]) + schedule[t - 16];
}

/* 6.2.2, steps 2 to 4 */
static void compress(const uint32_t schedule[64], uint8_t digest[SHA256_DIGEST_SIZE])
{
    uint32_t a = initial_hash[0], b = initial_hash[1], c = initial_hash[2], d = initial_hash[3];
    uint32_t e = initial_hash[4], f = initial_hash[5], g = initial_hash[6], h = initial_hash[7];

    for (size_t t = 0; t < 64; t++) {
        uint32_t t1 = h + BIG_SIGMA1(e) + CHOOSE(e, f, g) + round_constant[t] + schedule[t];
        uint32_t t2 = BIG_SIGMA0(a) + MAJORITY(a, b, c);
        h = g;
        g = f;
        f = e;
        e = d + t1;
        d = c;
        c = b;
        b = a;
        a = t1 + t2;
    }

    const uint32_t working[8] = {a, b, c, d, e, f, g, h};
    for (size_t i = 0; i < 8; i++)
        store_big_endian(&digest[4 * i], initial_hash[i] + working[i]);
}

void sha256_block(uint8_t block[SHA256_BLOCK_SIZE], size_t size,
                  uint8_t digest[SHA256_DIGEST_SIZE])
{
    uint32_t schedule[64];
    pad(block, size);
    expand(block, schedule);
    compress(schedule, digest);
}
