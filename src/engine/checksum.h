/*
 * checksum.h
 *    The checksum of stored bytes: XXH3, at the speed of the best instruction set.
 */
#pragma once

#include "engine/runtime/isa.h"

typedef struct ChecksumKernels {
    uint64_t (*of)(const void *data, size_t length);
} ChecksumKernels;

ISA_DECLARE(ChecksumKernels, checksum_kernels);

static inline uint64_t checksum_of(const void *data, size_t length)
{
    return ISA_PICK(checksum_kernels)->of(data, length);
}
