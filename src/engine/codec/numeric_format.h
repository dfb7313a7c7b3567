/*
 * numeric_format.h
 *    PostgreSQL's NUMERIC: a header of one or two 16-bit words, then digits in base 10000 without leading or
 *    trailing zeros.  The weight is the power of 10000 of the first.
 */
#pragma once

#include <string.h>

#include "engine/base.h"

#define GROUP_DIGITS 4
#define GROUP_BASE 10000

#define KIND_MASK 0xc000
#define KIND_NEGATIVE 0x4000
#define KIND_SHORT 0x8000
#define KIND_SPECIAL 0xc000
#define LONG_SCALE_MASK 0x3fff
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3f
#define SHORT_WEIGHT_SIGN 0x40
#define SHORT_WEIGHT_MASK 0x3f
#define SPECIAL_INFINITE 0x1000
#define SPECIAL_NEGATIVE 0x2000

static inline int numeric_word(Bytes numeric, size_t index)
{
    uint16_t word;

    memcpy(&word, numeric.data + index * sizeof word, sizeof word);
    return word;
}

/* Writes a group's digits, with leading zeros, and returns their end. */
static inline char *write_group(char *text, int group)
{
    for (int i = GROUP_DIGITS - 1; i >= 0; i--, group /= 10)
        text[i] = (char)('0' + group % 10);
    return text + GROUP_DIGITS;
}
