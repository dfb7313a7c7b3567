/*
 * numbers.h
 *    Parses integers, decimals and floats, eight digits at a time, and booleans and UUIDs.
 */
#pragma once

#include <math.h>

#include "engine/codec/decimal.h"
#include "engine/text/field.h"
#include "engine/text/format.h"

#define WORD_DIGITS 19 /* so many always fit 64 bits */
#define WORD_FIVES 27  /* 5^27 is the last power of five that fits 63 bits */
#define UUID_BYTES 16

static const uint64_t powers_of_ten[WORD_DIGITS + 1] = {
    1U,
    10U,
    100U,
    1000U,
    10000U,
    100000U,
    1000000U,
    10000000U,
    100000000U,
    1000000000U,
    10000000000U,
    100000000000U,
    1000000000000U,
    10000000000000U,
    100000000000000U,
    1000000000000000U,
    10000000000000000U,
    100000000000000000U,
    1000000000000000000U,
    10000000000000000000U,
};

/* Of bytes with '0' taken off: the top bit of the first that is above 9, and maybe of later ones. */
static ALWAYS_INLINE uint64_t non_digits(uint64_t word)
{
    return ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
}

/* Joins neighbours into pairs, then fours, then the eight. */
static ALWAYS_INLINE uint64_t join_digits(uint64_t word)
{
    word = (word * (10 * 0x100 + 1) >> 8) & 0x00ff00ff00ff00ffU;
    word = (word * (100 * 0x10000 + 1) >> 16) & 0x0000ffff0000ffffU;
    return word * (10000 * 0x100000000U + 1) >> 32;
}

/* Appends the digits at *at to a number, which may wrap, and returns how many there were. */
static ALWAYS_INLINE size_t read_digits(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    const uint8_t *start = *at;
    size_t count;

    do {
        uint64_t word = text_word(*at) ^ EACH_BYTE('0');
        uint64_t others = non_digits(word);

        count = others ? (size_t)__builtin_ctzll(others) / 8 : 8;
        count = LESSER(count, (size_t)(end - *at));
        /* Two shifts, because one of 64 bits is undefined. */
        *number = *number * powers_of_ten[count] + join_digits(word << (32 - 4 * count) << (32 - 4 * count));
        *at += count;
    } while (count == 8 && *at < end);
    return (size_t)(*at - start);
}

static ALWAYS_INLINE int64_t with_sign(uint64_t magnitude, bool negative)
{
    return (int64_t)((magnitude ^ -(uint64_t)negative) + negative);
}

static ALWAYS_INLINE bool parse_integer(Bytes text, const FieldSpec *spec, int64_t *value)
{
    bool negative = text.data[0] == '-';
    const uint8_t *at = text.data + negative;
    size_t count = text.length - negative;
    uint64_t magnitude = 0;

    if (LIKELY(count - 1 < 8)) {
        uint64_t word = (text_word(at) ^ EACH_BYTE('0')) << (64 - 8 * count);

        if (UNLIKELY(non_digits(word)))
            return false;
        magnitude = join_digits(word);
    } else if (count - 1 >= WORD_DIGITS || read_digits(&at, at + count, &magnitude) != count) {
        return false;
    }
    *value = with_sign(magnitude, negative);
    return magnitude <= spec->limit + negative;
}

typedef struct Mantissa {
    bool negative;
    uint64_t digits;
    size_t scale;
    const uint8_t *end;
} Mantissa;

/* A sign and digits, with a point anywhere among them. */
static ALWAYS_INLINE bool read_mantissa(Bytes text, Mantissa *mantissa)
{
    const uint8_t *end = text.data + text.length;
    bool negative = text.length > 0 && text.data[0] == '-';
    const uint8_t *start = text.data + negative, *at = start;
    uint64_t digits = 0;
    size_t count = read_digits(&at, end, &digits), scale = 0;

    if (at < end && *at == '.') {
        at++;
        scale = read_digits(&at, end, &digits);
        count += scale;
    }
    for (; UNLIKELY(count > WORD_DIGITS) && (*start == '0' || *start == '.'); start++)
        count -= *start == '0';
    *mantissa = (Mantissa){negative, digits, scale, at};
    return count - 1 < WORD_DIGITS;
}

/* Halves round away from zero. */
static ALWAYS_INLINE uint64_t drop_digits(uint64_t magnitude, size_t count)
{
    return (magnitude + powers_of_ten[count] / 2) / powers_of_ten[count];
}

static ALWAYS_INLINE bool parse_decimal(Bytes text, const FieldSpec *spec, int64_t *value, uint8_t *scale)
{
    Mantissa number;

    if (!read_mantissa(text, &number) || number.end != text.data + text.length ||
        number.scale > DECIMAL_MAX_SCALE || spec->scale > DECIMAL_MAX_SCALE)
        return false;

    size_t wanted = spec->scale < 0 ? number.scale : (size_t)spec->scale;

    if (number.scale > wanted)
        number.digits = drop_digits(number.digits, number.scale - wanted);
    else if (__builtin_mul_overflow(number.digits, powers_of_ten[wanted - number.scale], &number.digits))
        return false;
    *value = with_sign(number.digits, number.negative);
    *scale = (uint8_t)wanted;
    return number.digits <= spec->limit;
}

static ALWAYS_INLINE uint64_t power_of_five(int exponent)
{
    int half = exponent / 2, rest = exponent - half;

    return (powers_of_ten[half] >> half) * (powers_of_ten[rest] >> rest);
}

static ALWAYS_INLINE double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;

    memcpy(&power, &bits, sizeof power);
    return power;
}

/*
 * The float nearest to digits * 10^exponent.  The exact result is cut to 62 or 63 bits, with the lowest set
 * if anything was lost; converting that integer then rounds once, as strtod() and strtof() do.
 */
static ALWAYS_INLINE double nearest_float(uint64_t digits, int exponent, bool single)
{
    uint64_t fives = power_of_five(exponent < 0 ? -exponent : exponent), leading;
    int shift;

    if (exponent >= 0) {
        unsigned __int128 product = (unsigned __int128)digits * fives;

        shift = bit_width((uint64_t)(product >> 63));
        leading = (uint64_t)(product >> shift) | (product >> shift << shift != product);
    } else {
        int padding = 64 - bit_width(digits | 1), widening = bit_width(fives) - 2;
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `fives` is 5 or more
        unsigned __int128 dividend = (unsigned __int128)(digits << padding) << widening;

        shift = -padding - widening;
        leading = (uint64_t)(dividend / fives);
        leading |= leading * fives != (uint64_t)dividend;
    }
    return (single ? (double)(float)(int64_t)leading : (double)(int64_t)leading) *
           power_of_two(shift + exponent);
}

/* An e, maybe a sign, and up to four digits. */
static ALWAYS_INLINE bool read_exponent(const uint8_t **at, const uint8_t *end, int64_t *exponent)
{
    uint64_t written = 0;

    if (end - *at < 2 || (*(*at)++ | 0x20) != 'e')
        return false;

    bool negative = **at == '-';

    *at += negative || **at == '+';

    size_t count = read_digits(at, end, &written);

    *exponent = with_sign(written, negative);
    return count - 1 < 4;
}

static ALWAYS_INLINE bool parse_float(Bytes text, bool single, int64_t *key)
{
    const uint8_t *end = text.data + text.length;
    Mantissa number;

    if (!read_mantissa(text, &number))
        return false;

    const uint8_t *at = number.end;
    int64_t exponent = 0;

    if (at < end && (!read_exponent(&at, end, &exponent) || at < end))
        return false;
    exponent -= (int64_t)number.scale;
    if (exponent < -WORD_FIVES || exponent > WORD_FIVES)
        return false;

    double value = nearest_float(number.digits, (int)exponent, single);

    *key = float_to_key(value * (1 - 2 * number.negative));
    return !single || value < 0x1p128;
}

static ALWAYS_INLINE bool parse_bool(Bytes text, int64_t *value)
{
    static const char words[][8] = {"f", "t", "false", "true", "n", "y", "no", "yes", "off", "on"};

    if (text.length - 1 >= 5)
        return false;

    uint64_t present = ((uint64_t)1 << 8 * text.length) - 1;
    uint64_t word = text_word(text.data) & present;
    uint64_t lowered = word | (EACH_BYTE(0x20) & present);
    bool is_false = word == '0', is_true = word == '1';

    for (size_t i = 0; i < COUNT_OF(words); i += 2) {
        is_false |= lowered == text_word((const uint8_t *)words[i]);
        is_true |= lowered == text_word((const uint8_t *)words[i + 1]);
    }
    *value = is_true;
    return is_false | is_true;
}

static ALWAYS_INLINE bool parse_uuid(Bytes text, uint8_t *uuid)
{
    uint8_t digits[2 * UUID_BYTES];
    const uint8_t *at = text.data;
    int8_t flaws = 0;

    if (text.length == sizeof digits) {
        memcpy(digits, at, sizeof digits);
    } else if (text.length == sizeof digits + 4 && at[8] == '-' && at[13] == '-' && at[18] == '-' &&
               at[23] == '-') {
        memcpy(digits, at, 8);
        memcpy(digits + 8, at + 9, 4);
        memcpy(digits + 12, at + 14, 4);
        memcpy(digits + 16, at + 19, 4);
        memcpy(digits + 20, at + 24, 12);
    } else {
        return false;
    }
    for (size_t i = 0; i < sizeof digits; i++) {
        digits[i] = (uint8_t)hex_digit(digits[i]);
        flaws = (int8_t)(flaws | digits[i]);
    }
    for (size_t i = 0; i < UUID_BYTES; i++)
        uuid[i] = (uint8_t)(digits[2 * i] << 4 | digits[2 * i + 1]);
    return flaws >= 0;
}
