/* Where hardened firmware goes when one of its countermeasures notices a fault. */
#ifndef DETECTED_H
#define DETECTED_H

#include "startup.h"

/* Halts. Linked into unhardened builds too, so that one campaign file can name it for all. */
STOP void fault_detected(void);

#endif
