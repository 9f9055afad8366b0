/* The hardened verifier, mended where the study broke it.
 *
 * There, branches decided and the counter only recorded that control had come by. Here the results
 * themselves add up to a signature, and the image's entry point is stored less the right signature.
 * Skipping a branch gains nothing: the address to jump to exists only once every check has passed. */
#include "boot.h"
#include "checks.h"

/* A fault can forge one result, so this many are needed for a bypass. */
#define ROUNDS 3u

/* Each check also counts in a byte of its own, so that repeating one cannot make up for another. */
#define SHARE(result, check) ((result) + (1u << 8 * (check)))
#define RIGHT_SIGNATURE                                                        \
    (ROUNDS * (SHARE(PASSED, REFUSAL_MAGIC) + SHARE(PASSED, REFUSAL_VERSION) + \
               SHARE(PASSED, REFUSAL_TAG)))

static volatile uint32_t signature;
static const volatile uintptr_t sealed_entry = (uintptr_t)boot_image - RIGHT_SIGNATURE;

/* The branch only names the reason for a refusal. */
__attribute__((noipa)) static void require(uint32_t result, enum refusal refusal)
{
    signature += SHARE(result, refusal);
    if (result != PASSED) {
        reason = refusal;
        verdict = VERDICT_REFUSED;
        refuse_image();
    }
}

__attribute__((noipa)) static void verify_header(void)
{
    require(check_magic(&image), REFUSAL_MAGIC);
    require(check_version(&image), REFUSAL_VERSION);
}

/* Hashes afresh: a forger can foresee what one fault makes of the hash, and supply that tag. */
__attribute__((noipa)) static void verify_tag(void)
{
    uint8_t expected[SHA256_DIGEST_SIZE];
    compute_tag(&image, expected);
    require(check_tag(&image, expected), REFUSAL_TAG);
}

__attribute__((no_reorder)) int main(void)
{
    for (uint32_t round = 0; round < ROUNDS; round++)
        verify_header();
    for (uint32_t round = 0; round < ROUNDS; round++)
        verify_tag();

    if (signature != RIGHT_SIGNATURE)
        fault_detected();
    verdict = VERDICT_ACCEPTED;
    ((void (*)(void))(sealed_entry + signature))();
    fault_detected();
}

/* The linker puts boot_image next, and a skip of main's last instruction would run on into it.
 * These words are invalid on both CPUs, and too many for three faults to skip. */
__attribute__((section(".text.barrier"), used, naked, no_reorder)) static void barrier(void)
{
    __asm__(".fill 13, 4, 0xffffffff");
}
