/*
 * segment_bytes.c
 *    Segments of byte strings against the model, in every encoding.
 */
#include <stdio.h>

#include "segment_model.h"

typedef enum Style {
    STYLE_NOISE,
    STYLE_TWO_BYTES, /* of 0 and 255, which try padding and bounds */
    STYLE_PROSE,
    STYLE_SERIAL,
    STYLE_TEMPLATE,
    STYLE_COUNT
} Style;

static Bytes make_value(Style style, size_t length, uint32_t row)
{
    static const char *const words[] = {"shelf ", "aisle ",   "the ",    "checkout ",
                                        "a ",     "trolley ", "\xff\x01"};
    uint8_t *data = arena_alloc(case_arena, length + 32);

    for (size_t at = 0; at < length;) {
        if (style == STYLE_PROSE && below(30))
            at = (uint8_t *)stpcpy((char *)data + at, words[below(COUNT_OF(words))]) - data;
        else if (style == STYLE_TEMPLATE || style == STYLE_SERIAL)
            data[at] = hash_int(at) >> 56, at++;
        else
            data[at++] = style == STYLE_TWO_BYTES ? -below(2) : random_word();
    }
    if (style == STYLE_SERIAL || style == STYLE_TEMPLATE)
        length += snprintf((char *)data + length, 32, "%07u",
                           style == STYLE_SERIAL ? row : (uint32_t)random_word());
    return (Bytes){data, length};
}

static Column *make_column(uint32_t rows, Style style, size_t length, uint32_t distinct)
{
    Column *column = new_column(STORED_BYTES, rows);
    size_t spread = below(2) ? 0 : length;
    uint64_t run = ONE_OF(uint64_t, 1, 1, 6, 2000);

    for (uint32_t row = 0; row < rows; row++) {
        if (row < distinct)
            column->bytes[row] = make_value(style, length - below(spread + 1), row);
        else
            column->bytes[row] = column->bytes[below(run) ? row - 1 : below(distinct)];
    }
    return column;
}

static void short_values(void **state)
{
    uint8_t covered = 0;

    for (int round = 0; round < 350; round++)
        covered |= check_with_nulls(make_column(random_row_count(), round % STYLE_COUNT,
                                                ONE_OF(size_t, 0, 1, 3, 7, 8, 12, 16, 17, 24, 25, 40, 90),
                                                below(2) ? EXTENT_ROWS : ONE_OF(uint32_t, 1, 2, 25, 700)));
    assert_int_equal(covered & ~(USES_LZ4 | USES_DELTA),
                     USES_DICTIONARY | USES_PACKING | USES_RUNS | USES_SYMBOLS | USES_BLOOM);
}

static void long_values(void **state)
{
    uint64_t covered = 0;

    for (int round = 0; round < 60; round++) {
        size_t length = ONE_OF(size_t, 700, 700, 5000, 300000);
        Column *column =
            make_column(1 + below(1500000 / length), round % STYLE_COUNT, length, below(4) ? EXTENT_ROWS : 3);

        column->bytes[below(column->values.rows)] = EMPTY_BYTES;
        check_with_nulls(column);
        if (column->encoded.summary.bytes > 0)
            covered |= 1 << ((const SegmentHead *)column->encoded.data)->blocks[0].encoding;
    }
    assert_true(covered >> BLOCK_LZ4 & covered >> BLOCK_LZ4_VALUES & covered >> BLOCK_PLAIN & 1);
}

static void one_huge_value_among_short_ones(void **state)
{
    Column *column = make_column(5000, STYLE_PROSE, 30, EXTENT_ROWS);

    column->bytes[2500] = make_value(STYLE_PROSE, (size_t)8 << 20, 0);
    encode_column(column);
    assert_int_equal(check_column(column), USES_SYMBOLS | USES_LZ4);
}

static void needles_are_sought_in_codes(void **state)
{
    Arena *arena = arena_create(SIZE_MAX);
    SegmentReader *reader = segment_reader_create(arena, (ColumnView){.kind = STORED_BYTES});
    uint64_t sifted = 0, rows = 0;
    RowMask mask;

    for (int round = 0; round < 12; round++) {
        Column *column = make_column(3000, STYLE_PROSE, ONE_OF(size_t, 20, 60, 400), EXTENT_ROWS);

        add_random_nulls(column);
        encode_column(column);
        for (int needle = 0; needle < 40; needle++, rows += column->values.rows) {
            open_paged(reader, column);
            row_mask_fill(&mask, column->values.rows, UINT64_MAX);
            sifted += check_sift(column, reader, &mask);
        }
    }
    assert_true(sifted > rows / 20);
    arena_destroy(arena);
}

static uint64_t serial_of(SegmentReader *reader, const char *first, const char *second)
{
    Column *column = new_column(STORED_BYTES, 200);

    for (uint32_t row = 0; row < 200; row++)
        column->bytes[row] =
            (Bytes){(const uint8_t *)(row % 2 ? second : first), strlen(row % 2 ? second : first)};
    encode_column(column);
    open_paged(reader, column);

    Vector vector = segment_gather(reader, (uint16_t[]){0, 1}, 2);

    assert_true(bytes_equal(vector_bytes(&vector, 0), column->bytes[0]));
    assert_true(bytes_equal(vector_bytes(&vector, 1), column->bytes[1]));
    return vector.dictionary->serial;
}

static void equal_dictionaries_share_a_serial(void **state)
{
    Arena *arena = arena_create(SIZE_MAX);
    SegmentReader *reader = segment_reader_create(arena, (ColumnView){.kind = STORED_BYTES});
    uint64_t serial = serial_of(reader, "oak", "elm");

    assert_int_equal(serial_of(reader, "elm", "oak"), serial);
    assert_int_not_equal(serial_of(reader, "elm", "ash"), serial);
    serial = serial_of(reader, "yew", "yew");
    assert_int_equal(serial_of(reader, "yew", "yew"), serial);
    assert_int_not_equal(serial_of(reader, "fir", "fir"), serial);
    arena_destroy(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_values),
        cmocka_unit_test(long_values),
        cmocka_unit_test(one_huge_value_among_short_ones),
        cmocka_unit_test(needles_are_sought_in_codes),
        cmocka_unit_test(equal_dictionaries_share_a_serial),
    };

    return cmocka_run_group_tests(tests, begin_cases, end_cases);
}
