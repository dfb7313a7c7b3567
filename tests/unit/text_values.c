/*
 * text_values.c
 *    The parsers of numbers and dates against the C library, on seeded random spellings.  Digits follow
 *    each one in its buffer, as they may in a record.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#include "engine/text/parser.h"
#include "engine/text/times.h"

#define ROUNDS 300000
#define UNIX_SECONDS_AT_2000 946684800

static unsigned seed = 1;
static char spelling[128];

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static uint64_t random_bits(int count)
{
    return ((uint64_t)rand_r(&seed) << 42 ^ (uint64_t)rand_r(&seed) << 21 ^ (uint64_t)rand_r(&seed)) >>
           (64 - count);
}

static __attribute__((format(printf, 1, 2))) Bytes spell(const char *format, ...)
{
    static uint8_t field[256];
    va_list arguments;

    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(spelling, sizeof spelling, format, arguments);
    va_end(arguments);
    memset(field, '1', sizeof field);
    return (Bytes){memcpy(field, spelling, length), length};
}

static void integers_are_exact_up_to_their_limit(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        FieldSpec spec = {.limit = below(2) ? INT32_MAX : INT64_MAX};
        uint64_t magnitude = below(10) ? random_bits(1 + below(64)) : spec.limit - 1 + below(3);
        bool negative = below(2);
        Bytes text = spell("%s%0*llu", negative ? "-" : "", below(20), (unsigned long long)magnitude);
        int64_t value = 0;

        assert_int_equal(parse_integer(text, &spec, &value), magnitude <= spec.limit + (text.data[0] == '-'));
        if (magnitude <= spec.limit)
            assert_int_equal(value, strtoll(spelling, NULL, 10));

        uint8_t stray = (uint8_t)below(256);

        ((uint8_t *)text.data)[below((int)text.length)] = stray;
        if ((stray < '0' || stray > '9') && stray != '-')
            assert_false(parse_integer(text, &spec, &value));
    }
}

/* Whole columns go through vector code that single values do not. */
static void columns_of_integers_agree_with_single_values(void **state)
{
    enum {
        ROWS = 3000
    };
    static const char *const oddities[] = {"-",  "--1", "1-",       "+1", " 1",
                                           "1:", "/1",  "1234567x", "-0", "\xc3\xa9"};
    static char text[ROWS * 32];
    static Bytes fields[ROWS];
    Arena *arena = arena_create(SIZE_MAX);

    for (int round = 0; round < 40; round++) {
        FieldSpec field = {.type = FIELD_INTEGER, .limit = below(2) ? INT16_MAX : INT64_MAX};
        RecordSpec spec = {
            {.csv = true, .delimiter = ',', .quote = '"', .escape = '"', .null_marker = EMPTY_BYTES},
            1,
            &field};
        int bits = 1 + below(40), length = 0;

        for (int row = 0; row < ROWS; row++) {
            Bytes value = below(20) ? spell("%s%llu", below(4) ? "" : "-",
                                            (unsigned long long)random_bits(1 + below(bits)))
                                    : spell("%s", below(2) ? "" : oddities[below(COUNT_OF(oddities))]);

            fields[row] = (Bytes){(const uint8_t *)text + length, value.length};
            length += sprintf(text + length, "%s\n", spelling);
        }
        for (Isa isa = ISA_PORTABLE; isa <= ISA_AVX512 && isa_select(isa) == isa; isa++) {
            ParsedRun run;

            ISA_PICK(parse_kernels)
                ->parse(&spec, (Bytes){(const uint8_t *)text, length}, ROWS, arena, arena, &run);
            assert_int_equal(run.rows, ROWS);
            for (int row = 0; row < ROWS; row++) {
                int64_t want = 0;
                bool parses = parse_integer(fields[row], &field, &want);

                assert_int_equal(run.columns[0].values.nulls[row], fields[row].length == 0);
                assert_int_equal(run.columns[0].pending[row], fields[row].length > 0 && !parses);
                assert_true(!parses || run.columns[0].values.ints[row] == want);
            }
            arena_reset(arena);
        }
    }
    arena_destroy(arena);
}

static void decimals_round_half_away_from_zero(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        int written = 1 + below(9);
        FieldSpec spec = {.limit = powers_of_ten[1 + below(18)] - 1, .scale = below(12) - 1};
        uint64_t digits = random_bits(1 + below(59)), unit = powers_of_ten[written];
        bool negative = below(2);
        Bytes text = spell("%s%.0llu.%0*llu", negative ? "-" : "", (unsigned long long)(digits / unit),
                           written, (unsigned long long)(digits % unit));
        int kept = spec.scale < 0 ? written : spec.scale;
        Wide want = ((Wide)digits * powers_of_ten[kept] * 2 + unit) / (2 * (Wide)unit);
        int64_t value = 0;
        uint8_t scale = 0;

        assert_int_equal(parse_decimal(text, &spec, &value, &scale), want <= spec.limit);
        if (want <= spec.limit) {
            assert_int_equal(value, negative ? -want : want);
            assert_int_equal(scale, kept);
        }
    }
}

static Bytes spell_float(void)
{
    int exponent = below(61) - 30;
    /* Halfway between two floats, or next to it, which is where a second rounding would show. */
    unsigned long long halfway = ((random_bits(53) | 1ULL << 53 | 1) >> 29 * below(2) | 1) << below(7);

    switch (below(4)) {
    case 0:
        return spell("%.*g", 1 + below(19), ldexp((double)random_bits(53) - 0x1p52, below(120) - 110));
    case 1:
        return spell("%llue%+d", (unsigned long long)random_bits(1 + below(63)), exponent);
    case 2:
        return spell("%llu", halfway + below(3) - 1);
    default:
        return spell("%.19Lg", ldexpl(halfway, -below(60)));
    }
}

static void floats_are_those_of_strtod(void **state)
{
    int parsed = 0;

    for (int round = 0; round < ROUNDS; round++) {
        Bytes text = spell_float();
        bool single = below(2);
        double want = single ? strtof(spelling, NULL) : strtod(spelling, NULL);
        int64_t key;

        if (parse_float(text, single, &key)) {
            assert_int_equal(key, float_to_key(want));
            assert_false(isinf(want));
            parsed++;
        }
    }
    assert_true(parsed > ROUNDS * 3 / 4);
}

static void what_is_no_number_is_left_to_the_host(void **state)
{
    static const char *const cases[] = {"",
                                        "-",
                                        ".",
                                        "-.",
                                        "--1",
                                        "1-",
                                        "1..",
                                        "1.2.3",
                                        " 1",
                                        "1 ",
                                        "e5",
                                        "1e",
                                        "1e+",
                                        "1e5x",
                                        "1e99999",
                                        "1_0",
                                        "0x1",
                                        "NaN",
                                        "99999999999999999999"};
    const FieldSpec spec = {.limit = INT64_MAX, .scale = -1};
    int64_t value = 0;
    uint8_t scale = 0;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Bytes text = spell("%s", cases[i]);

        assert_false(parse_integer(text, &spec, &value));
        assert_false(parse_decimal(text, &spec, &value, &scale));
        assert_false(parse_float(text, false, &value));
        assert_false(parse_bool(text, &value));
        assert_false(parse_time(text, &spec, &value));
    }
}

static void timestamps_are_those_of_timegm(void **state)
{
    const FieldSpec spec = {.scale = -1};

    for (int round = 0; round < ROUNDS; round++) {
        int year = below(2) ? below(10000) : 100 * below(100), month = below(14), day = below(33);
        int hour = below(25), minute = below(61), second = below(61), fraction = below(1000),
            east = below(1920) - 960;
        struct tm parts = {.tm_year = year - 1900,
                           .tm_mon = month - 1,
                           .tm_mday = day,
                           .tm_hour = hour,
                           .tm_min = minute,
                           .tm_sec = second};
        int64_t seconds = timegm(&parts) - UNIX_SECONDS_AT_2000 - east * 60, value = 0;
        bool is_valid = year > 0 && parts.tm_mon == month - 1 && parts.tm_mday == day && hour < 24 &&
                        minute < 60 && second < 60 && east > -960;
        Bytes text = spell("%04d-%02d-%02d%c%02d:%02d:%02d.%03d%c%02d%s%02d", year, month, day,
                           " T"[below(2)], hour, minute, second, fraction, east < 0 ? '-' : '+',
                           abs(east) / 60, below(2) ? ":" : "", abs(east) % 60);

        assert_int_equal(parse_timestamp(text, &spec, true, &value), is_valid);
        if (is_valid)
            assert_int_equal(value, seconds * MICROSECONDS + fraction * 1000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_exact_up_to_their_limit),
        cmocka_unit_test(columns_of_integers_agree_with_single_values),
        cmocka_unit_test(decimals_round_half_away_from_zero),
        cmocka_unit_test(floats_are_those_of_strtod),
        cmocka_unit_test(what_is_no_number_is_left_to_the_host),
        cmocka_unit_test(timestamps_are_those_of_timegm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
