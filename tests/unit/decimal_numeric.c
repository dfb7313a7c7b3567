/*
 * decimal_numeric.c
 *    Scaled integers against the bytes that PostgreSQL stores for the same NUMERIC.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/codec/decimal.h"

typedef struct Known {
    const char *text;
    const char *hex;
} Known;

/* From a server, after CREATE CAST (numeric AS bytea) WITHOUT FUNCTION. */
static const Known fitting[] = {
    {"0", "0080"},
    {"0.00", "0081"},
    {"1", "00800100"},
    {"-1", "00a00100"},
    {"1.0", "80800100"},
    {"1.00", "00810100"},
    {"0.5", "ff808813"},
    {"-0.0001", "7fa20100"},
    {"0.00001", "fe82e803"},
    {"9999", "00800f27"},
    {"10000", "01800100"},
    {"12345.678", "8181010029097c1a"},
    {"100000000.00", "02810100"},
    {"-9223372036854775808", "04a09a032c0d70016515b016"},
    {"0.000000000000000001", "7b896400"},
    {"99999999999999999999999999999999999999", "098063000f270f270f270f270f270f270f270f270f27"},
    {"-0.99999999999999999999999999999999999999", "7fb30f270f270f270f270f270f270f270f270f27ac26"},
    {"0.00000000000000000000000000000000000001", "76936400"},
    {"1234567890123456789.1234567890123456789", "84897b00d711c5222909851ad2042e163423800dd21e"},
};

static const Known unfit[] = {
    {"NaN", "00c0"},
    {"Infinity", "00d0"},
    {"-Infinity", "00f0"},
    {"1e38", "09806400"},
    {"1e-39", "f6930a00"},
    {"1e300", "00004b000100"},
    {"1.00000000000000000000000000000000000000", "00930100"},
    {"0e-70", "46000000"},
};

static Bytes from_hex(const char *hex, uint8_t *data)
{
    for (size_t at = 0; hex[2 * at]; at++)
        data[at] = strtol((char[]){hex[2 * at], hex[2 * at + 1], 0}, NULL, 16);
    return (Bytes){data, strlen(hex) / 2};
}

static Wide from_text(const char *text, int *scale)
{
    const char *point = strchr(text, '.');
    Wide digits = 0;

    for (const char *at = text; *at; at++) {
        if (*at >= '0')
            digits = digits * 10 + (*at - '0');
    }
    *scale = point ? (int)strlen(point + 1) : 0;
    return *text == '-' ? -digits : digits;
}

static void assert_reads_as(Bytes numeric, Wide digits, int scale)
{
    Wide read_digits;
    int read_scale;

    assert_true(decimal_from_numeric(numeric, &read_digits, &read_scale));
    assert_true(read_digits == digits);
    assert_int_equal(read_scale, scale);
}

static void known_values_go_both_ways(void **state)
{
    uint8_t stored[DECIMAL_NUMERIC_BYTES], written[DECIMAL_NUMERIC_BYTES];

    for (size_t at = 0; at < COUNT_OF(fitting); at++) {
        Bytes numeric = from_hex(fitting[at].hex, stored);
        int scale;
        Wide digits = from_text(fitting[at].text, &scale);

        assert_reads_as(numeric, digits, scale);
        assert_int_equal(decimal_to_numeric(digits, scale, written), numeric.length);
        assert_memory_equal(written, stored, numeric.length);
    }
}

/* Servers before 9.1 wrote small values this way, and pg_upgrade keeps them. */
static void the_long_header_is_read(void **state)
{
    uint8_t stored[DECIMAL_NUMERIC_BYTES];

    assert_reads_as(from_hex("0240000001008813", stored), -150, 2);
}

static void unfit_values_are_refused(void **state)
{
    uint8_t stored[DECIMAL_NUMERIC_BYTES];
    Wide digits;
    int scale;

    for (size_t at = 0; at < COUNT_OF(unfit); at++)
        assert_false(decimal_from_numeric(from_hex(unfit[at].hex, stored), &digits, &scale));
    assert_false(decimal_from_numeric(EMPTY_BYTES, &digits, &scale));
}

static void every_length_and_scale_reads_back(void **state)
{
    uint8_t written[DECIMAL_NUMERIC_BYTES];
    unsigned seed = 1;

    for (int round = 0; round < 50000; round++) {
        int scale = rand_r(&seed) % (DECIMAL_MAX_DIGITS + 1);
        Wide digits = 0;

        for (int length = round % (DECIMAL_MAX_DIGITS + 1); length > 0; length--)
            digits = digits * 10 + (rand_r(&seed) % 2 ? 0 : rand_r(&seed) % 10);
        digits = round % 2 ? -digits : digits;
        assert_reads_as((Bytes){written, decimal_to_numeric(digits, scale, written)}, digits, scale);
    }
}

static void powers_are_of_ten(void **state)
{
    assert_true(decimal_power(0) == 1);
    for (int exponent = 1; exponent <= DECIMAL_MAX_DIGITS; exponent++)
        assert_true(decimal_power(exponent) == decimal_power(exponent - 1) * 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_values_go_both_ways), cmocka_unit_test(the_long_header_is_read),
        cmocka_unit_test(unfit_values_are_refused),  cmocka_unit_test(every_length_and_scale_reads_back),
        cmocka_unit_test(powers_are_of_ten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
