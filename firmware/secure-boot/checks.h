/* The three checks, as the hardened and the mended verifier compute them. Every operand is read
 * through `volatile`, which is what stops the optimiser from merging two calls into one. */
#ifndef CHECKS_H
#define CHECKS_H

#include "detected.h"
#include "image.h"

/* The study measures each countermeasure by a build that lacks it: -DWITHOUT=STEP_COUNTER. */
enum countermeasure {
    SECOND_COMPUTATION = 1,
    SECOND_TEST,
    SECOND_PASS,
    STEP_COUNTER,
    LOOP_COUNTER,
    COMPLEMENT,
    MULTI_BIT_RESULTS,
};
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define HAS(countermeasure) ((countermeasure) != WITHOUT)

/* Words that a fault is unlikely to make, where 0 and 1 would lie about in registers. */
#define PASSED (HAS(MULTI_BIT_RESULTS) ? 0x5a3cc3a5u : 1u)
#define FAILED (HAS(MULTI_BIT_RESULTS) ? 0xa5c33c5au : 0u)

/* Start-up copies the floor to RAM, and a fault there would leave it zero. */
static volatile uint32_t minimum_version_complement = ~(uint32_t)MINIMUM_VERSION;

static uint32_t check_magic(const volatile struct image *candidate)
{
    return candidate->magic == IMAGE_MAGIC ? PASSED : FAILED;
}

static uint32_t check_version(const volatile struct image *candidate)
{
    uint32_t floor = *(const volatile uint32_t *)&minimum_version;
    if (HAS(COMPLEMENT) && floor != ~minimum_version_complement)
        fault_detected();
    return candidate->version >= floor ? PASSED : FAILED;
}

static uint32_t check_tag(const volatile struct image *candidate, const volatile uint8_t *expected)
{
    uint32_t difference = 0;
    volatile size_t compared = 0;
    for (size_t i = 0; i < SHA256_DIGEST_SIZE; i++) {
        difference |= expected[i] ^ candidate->tag[i];
        if (HAS(LOOP_COUNTER))
            compared++;
    }
    if (HAS(LOOP_COUNTER) && compared != SHA256_DIGEST_SIZE)
        fault_detected();
    return difference == 0 ? PASSED : FAILED;
}

#endif
