/* The image format, shared by every variant of the verifier. */
#ifndef IMAGE_H
#define IMAGE_H

#include <stdint.h>

#include "sha256.h"

#define IMAGE_MAGIC 0x4d495747u /* "GWIM" */
#define MINIMUM_VERSION 12

/* Little-endian, with no padding. */
struct image {
    uint32_t magic;
    uint32_t version;
    uint8_t payload[28];
    uint8_t tag[SHA256_DIGEST_SIZE];
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_MAGIC,
    REFUSAL_VERSION,
    REFUSAL_TAG,
};

/* The candidate, which an earlier boot stage (here, the harness) has put in RAM. */
extern struct image image;

/* The anti-rollback floor. A product would read it from fuses. */
extern uint32_t minimum_version;

/* An `enum refusal`. Like `verdict`, it is a record for the harness and is never read back. */
extern volatile uint32_t reason;

/* Computes the tag that `candidate` should carry: SHA-256(key, magic, version, payload). */
void compute_tag(const struct image *candidate, uint8_t tag[SHA256_DIGEST_SIZE]);

#endif
