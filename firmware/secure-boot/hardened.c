/* The verifier with the usual countermeasures: every check is computed twice and tested twice,
 * results are multi-bit words, and a counter proves that no check was left out.
 *
 * One fault still breaks each of its builds, as docs/study.md explains. Copy mended.c instead. */
#include "boot.h"
#include "checks.h"

#define CHECKS (HAS(SECOND_PASS) ? 5 : 3)

static volatile uint32_t checks_passed;

/* Returns only if both computations of a check passed. */
static void require(const volatile uint32_t result[2], enum refusal refusal)
{
    if (HAS(SECOND_TEST) && result[0] != result[1])
        fault_detected();
    if (result[0] != PASSED) {
        reason = refusal;
        verdict = VERDICT_REFUSED;
        refuse_image();
    }
    if (HAS(SECOND_TEST) && result[1] != PASSED)
        fault_detected();
    if (HAS(STEP_COUNTER))
        checks_passed++;
}

__attribute__((noipa)) static void verify_header(void)
{
    volatile uint32_t magic[2] = {FAILED, FAILED};
    magic[0] = check_magic(&image);
    magic[1] = HAS(SECOND_COMPUTATION) ? check_magic(&image) : magic[0];
    require(magic, REFUSAL_MAGIC);

    volatile uint32_t version[2] = {FAILED, FAILED};
    version[0] = check_version(&image);
    version[1] = HAS(SECOND_COMPUTATION) ? check_version(&image) : version[0];
    require(version, REFUSAL_VERSION);
}

int main(void)
{
    /* The header is cheap enough to go through twice. */
    verify_header();
    if (HAS(SECOND_PASS))
        verify_header();

    /* Hashed once, on the assumption that a fault in the hash only gives another wrong tag. */
    uint8_t expected[SHA256_DIGEST_SIZE];
    compute_tag(&image, expected);
    volatile uint32_t tag[2] = {FAILED, FAILED};
    tag[0] = check_tag(&image, expected);
    tag[1] = HAS(SECOND_COMPUTATION) ? check_tag(&image, expected) : tag[0];
    require(tag, REFUSAL_TAG);

    if (HAS(STEP_COUNTER) && checks_passed != CHECKS)
        fault_detected();
    if (HAS(STEP_COUNTER) && checks_passed != CHECKS)
        fault_detected();
    verdict = VERDICT_ACCEPTED;
    boot_image();
}
