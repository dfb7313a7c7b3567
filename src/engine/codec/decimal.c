/*
 * decimal.c
 *    Converts between scaled integers and PostgreSQL's NUMERIC.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/numeric_format.h"

#define MAX_GROUPS 12

#define POWERS_3(first) (first), (first)*10, (first)*100
#define POWERS_9(first) POWERS_3(first), POWERS_3((first)*1000), POWERS_3((first)*1000000)
#define BILLION ((Wide)1000000000)

static const Wide powers[DECIMAL_MAX_DIGITS + 1] = {
    POWERS_9((Wide)1),
    POWERS_9(BILLION),
    POWERS_9((BILLION) * (BILLION)),
    POWERS_9((BILLION) * (BILLION) * (BILLION)),
    POWERS_3((BILLION) * (BILLION) * (BILLION) * (BILLION)),
};

Wide decimal_power(int exponent)
{
    return powers[exponent];
}

bool decimal_from_numeric(Bytes numeric, Wide *digits, int *scale)
{
    size_t words = numeric.length / 2;
    int header = words > 0 ? numeric_word(numeric, 0) : KIND_SPECIAL;
    bool is_short = (header & KIND_MASK) == KIND_SHORT;
    size_t first = is_short ? 1 : 2;

    if ((header & KIND_MASK) == KIND_SPECIAL || words < first)
        return false;

    bool negative = header & (is_short ? SHORT_NEGATIVE : KIND_NEGATIVE);
    int weight = is_short ? (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN)
                          : (int16_t)numeric_word(numeric, 1);

    *scale = is_short ? header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK : header & LONG_SCALE_MASK;
    *digits = 0;
    if (*scale > DECIMAL_MAX_DIGITS)
        return false;

    /* The power of ten, in the result, of the next group's last digit. */
    int exponent = weight * GROUP_DIGITS + *scale;
    Wide total = 0;

    for (size_t at = first; at < words; at++, exponent -= GROUP_DIGITS) {
        int group = numeric_word(numeric, at);

        if (exponent >= DECIMAL_MAX_DIGITS || exponent <= -GROUP_DIGITS)
            return false;
        if (exponent >= 0) {
            if (group >= powers[LESSER(DECIMAL_MAX_DIGITS - exponent, GROUP_DIGITS)])
                return false;
            total += group * powers[exponent];
        } else {
            int divisor = (int)powers[-exponent];

            if (group % divisor != 0)
                return false;
            total += group / divisor;
        }
    }
    *digits = negative ? -total : total;
    return true;
}

/* Takes the last few decimal digits off a number, as a group whose first digits they are. */
static ALWAYS_INLINE uint16_t take_partial_group(uint64_t *rest, int digits)
{
    uint64_t whole = *rest;

    *rest = digits == 1 ? whole / 10 : digits == 2 ? whole / 100 : whole / 1000;
    return (uint16_t)((whole - *rest * (uint64_t)powers[digits]) * (uint64_t)powers[GROUP_DIGITS - digits]);
}

size_t decimal_to_numeric(Wide digits, int scale, uint8_t *numeric)
{
    unsigned __int128 rest = digits < 0 ? -(unsigned __int128)digits : (unsigned __int128)digits;
    uint16_t groups[MAX_GROUPS]; /* the least first */
    int partial = scale % GROUP_DIGITS, count = 0, least = 0;

    /* Dividing 128 bits is slow, so each such division yields four groups. */
    while (UNLIKELY(rest >> 64)) {
        uint64_t unit = (uint64_t)powers[partial > 0 ? 3 * GROUP_DIGITS + partial : 4 * GROUP_DIGITS];
        uint64_t last = (uint64_t)rest;

        rest /= unit;
        last -= (uint64_t)rest * unit;
        if (partial > 0)
            groups[count++] = take_partial_group(&last, partial);
        for (int i = partial > 0; i < 4; i++, last /= GROUP_BASE)
            groups[count++] = (uint16_t)(last % GROUP_BASE);
        partial = 0;
    }

    uint64_t narrow = (uint64_t)rest;
    if (partial > 0 && narrow > 0)
        groups[count++] = take_partial_group(&narrow, partial);
    for (; narrow > 0; narrow /= GROUP_BASE)
        groups[count++] = (uint16_t)(narrow % GROUP_BASE);
    while (least < count && groups[least] == 0)
        least++;

    int weight = count == 0 ? 0 : count - 1 - (scale + GROUP_DIGITS - 1) / GROUP_DIGITS;
    uint16_t header = KIND_SHORT | (digits < 0 ? SHORT_NEGATIVE : 0) | scale << SHORT_SCALE_SHIFT |
                      (weight & (SHORT_WEIGHT_SIGN | SHORT_WEIGHT_MASK));
    size_t length = sizeof header;

    memcpy(numeric, &header, sizeof header);
    for (; count > least; length += sizeof groups[0])
        memcpy(numeric + length, &groups[--count], sizeof groups[0]);
    return length;
}
