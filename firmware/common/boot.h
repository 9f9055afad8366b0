/* The two ways a boot ends, and the firmware's record of which it chose. */
#ifndef BOOT_H
#define BOOT_H

#include <stdint.h>

#include "startup.h"

/* Far from each other, from zero and from all ones: a stray store is unlikely to make either. */
#define VERDICT_ACCEPTED 0x3ca5965au
#define VERDICT_REFUSED 0xc35a69a5u

/* Written after the decision and never read back: judging it is the harness's job. */
extern volatile uint32_t verdict;

/* Where a product would jump into the image. */
STOP void boot_image(void);

/* Where a product would wait for a new image. */
STOP void refuse_image(void);

#endif
