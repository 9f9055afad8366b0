/* The verifier with no countermeasures: correct as long as every instruction executes. */
#include <stdbool.h>

#include "boot.h"
#include "image.h"

/* Takes the same time wherever the tags differ. */
static bool tag_matches(const struct image *candidate)
{
    uint8_t expected[SHA256_DIGEST_SIZE];
    compute_tag(candidate, expected);

    uint32_t difference = 0;
    for (size_t i = 0; i < SHA256_DIGEST_SIZE; i++)
        difference |= expected[i] ^ candidate->tag[i];
    return difference == 0;
}

static enum refusal verify_image(const struct image *candidate)
{
    if (candidate->magic != IMAGE_MAGIC)
        return REFUSAL_MAGIC;
    if (candidate->version < minimum_version)
        return REFUSAL_VERSION;
    if (!tag_matches(candidate))
        return REFUSAL_TAG;
    return REFUSAL_NONE;
}

int main(void)
{
    enum refusal refusal = verify_image(&image);
    if (refusal == REFUSAL_NONE) {
        verdict = VERDICT_ACCEPTED;
        boot_image();
    }
    reason = refusal;
    verdict = VERDICT_REFUSED;
    refuse_image();
}
