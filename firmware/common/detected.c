#include "detected.h"

__attribute__((section(".detected"))) void fault_detected(void)
{
    for (;;) {}
}
