/*
 * checksum.isa.c
 *    XXH3 picks its vector width from the compiler's flags, and gives the same result at each.
 */
#include "engine/checksum.h"
#include "engine/hash.h"

static uint64_t checksum(const void *data, size_t length)
{
    return XXH3_64bits(data, length);
}

const ChecksumKernels ISA_NAME(checksum_kernels) = {.of = checksum};
