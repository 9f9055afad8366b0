/* A boot check whose fault handler fails open. Do not copy it: it shows that a glitch which only
 * crashes the verifier is a bypass when the handler then boots the image. */
#include <stdbool.h>
#include <stddef.h>

#include "boot.h"

#define TOKEN_WORDS 4

/* The input: it must equal `enrolled_token`. */
NOINIT uint32_t token[TOKEN_WORDS];

/* Records that the handler, not the verifier, made the decision. */
volatile uint32_t verifier_unavailable;

static const uint32_t enrolled_token[TOKEN_WORDS] = {0x1badb002, 0x600dcafe, 0x0ddba115, 0x5eed1e55};

static volatile bool verifying;

static bool token_is_enrolled(const uint32_t *candidate)
{
    uint32_t difference = 0;
    for (size_t i = 0; i < TOKEN_WORDS; i++)
        difference |= candidate[i] ^ enrolled_token[i];
    return difference == 0;
}

/* Called through a pointer, like a service in a ROM that some revisions of a chip lack. */
static bool (*volatile verifier)(const uint32_t *) = token_is_enrolled;

/* The flaw: a fault during the check is taken to mean that this chip has no verifier. */
void fault_handler(void)
{
    if (verifying) {
        verifier_unavailable = 1;
        verdict = VERDICT_ACCEPTED;
        boot_image();
    }
    for (;;) {}
}

int main(void)
{
    verifying = true;
    bool enrolled = verifier(token);
    verifying = false;

    if (enrolled) {
        verdict = VERDICT_ACCEPTED;
        boot_image();
    }
    verdict = VERDICT_REFUSED;
    refuse_image();
}
