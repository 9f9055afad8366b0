#include "boot.h"

volatile uint32_t verdict;

void boot_image(void)
{
    for (;;) {}
}

void refuse_image(void)
{
    for (;;) {}
}
