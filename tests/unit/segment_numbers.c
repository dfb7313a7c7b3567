/*
 * segment_numbers.c
 *    Segments of integers, floats and decimals against the model, in every encoding, width and view.
 */
#include <math.h>

#include "segment_model.h"

typedef enum Shape {
    SHAPE_UNIFORM,
    SHAPE_RUNS,
    SHAPE_ASCENDING,
    SHAPE_SEQUENCE,
    SHAPE_STEPPED,
    SHAPE_FEW_DISTINCT,
    SHAPE_CLUSTERED,
    SHAPE_COUNT
} Shape;

/* Offsets of at most `width` bits from `base`, wrapping. */
static void fill_shape(int64_t *values, uint32_t rows, Shape shape, int width, uint64_t base)
{
    uint64_t step = ONE_OF(uint64_t, 4, 100, 1000000, 86400000000, 1 + random_bits(width / 2));
    uint64_t run = ONE_OF(uint64_t, 2, 4, 70, 3000), distinct = ONE_OF(uint64_t, 2, 9, 300, 3000), offset = 0;

    for (uint32_t row = 0; row < rows; row++) {
        if (shape == SHAPE_UNIFORM || (shape == SHAPE_RUNS && below(run) == 0))
            offset = random_bits(width);
        else if (shape == SHAPE_ASCENDING)
            offset += random_bits(width / 4);
        else if (shape == SHAPE_SEQUENCE)
            offset -= step;
        else if (shape == SHAPE_STEPPED)
            offset = random_bits(width) / step * step + (row == 3000);
        else if (shape == SHAPE_FEW_DISTINCT)
            offset = hash_int(below(distinct));
        else if (shape == SHAPE_CLUSTERED)
            offset = row / 700 * step + random_bits(width / 3);
        values[row] = (int64_t)(base + (width == 64 ? offset : offset & ((1ULL << width) - 1)));
    }
}

static void integers_of_every_width_and_shape(void **state)
{
    uint8_t covered = 0;

    for (int width = 0; width <= 64; width++) {
        for (int round = 0; round < 2 * SHAPE_COUNT; round++) {
            Column *column = new_column(STORED_INT, random_row_count());
            uint64_t top = (uint64_t)INT64_MAX - (width == 64 ? UINT64_MAX : (1ULL << width) - 1);

            fill_shape(column->ints, column->values.rows, round % SHAPE_COUNT, width,
                       ONE_OF(uint64_t, 0, -5, INT64_MIN, top, random_word()));
            covered |= check_with_nulls(column);
        }
    }
    assert_int_equal(covered,
                     USES_DICTIONARY | USES_SCALING | USES_PACKING | USES_RUNS | USES_DELTA | USES_BLOOM);
}

static void extreme_integers(void **state)
{
    for (int round = 0; round < 60; round++) {
        Column *column = new_column(STORED_INT, random_row_count());
        int64_t third = ONE_OF(int64_t, INT64_MIN, INT64_MIN + 1, INT64_MAX - 1, 0, -1);

        for (uint32_t row = 0; row < column->values.rows; row++)
            column->ints[row] = ONE_OF(int64_t, INT64_MIN, INT64_MAX, third);
        check_with_nulls(column);
    }
}

static double odd_float(void)
{
    uint64_t payload = 0x7ff0000000000001U | random_word();
    double nan;

    memcpy(&nan, &payload, sizeof nan);
    return ONE_OF(double, -0.0, INFINITY, -INFINITY, NAN, -NAN, nan, 5e-324, 1.7e308, 0x1p51, 1.0 / 3);
}

static void floats_read_back_bit_for_bit(void **state)
{
    uint32_t forms = 0;

    for (int round = 0; round < 300; round++) {
        Column *column = new_column(STORED_FLOAT, random_row_count());
        int width = (int)below(56);
        double divisor = ONE_OF(double, 1, 100, 100, 1e6, 1e15, 7);
        bool single = below(3) == 0;

        fill_shape(column->ints, column->values.rows, below(SHAPE_COUNT), width, -random_bits(width));
        for (uint32_t row = 0; row < column->values.rows; row++) {
            double value = (double)column->ints[row] / divisor;

            column->ints[row] = float_to_key(single ? (float)value : value);
        }
        for (int odd = ONE_OF(int, 0, 0, 0, 1, 30); odd > 0; odd--)
            column->ints[below(column->values.rows)] = float_to_key(odd_float());
        check_with_nulls(column);
        if (column->encoded.summary.bytes > 0)
            forms |= 1 << ((const SegmentHead *)column->encoded.data)->form;
    }
    assert_int_equal(forms,
                     1 << FORM_ITSELF | 1 << FORM_ROUND_DOUBLE | 1 << FORM_ROUND_SINGLE | 1 << FORM_SINGLE);
}

static void fill_decimals(Column *column)
{
    ColumnValues *values = &column->values;
    int width = below(5) ? (int)below(36) : 64, scale = ONE_OF(int, 0, 2, 2, 5, DECIMAL_MAX_SCALE);
    bool mixed = below(3) == 0;

    values->scales = ARENA_ARRAY(case_arena, uint8_t, values->rows);
    fill_shape(values->ints, values->rows, below(SHAPE_COUNT), width, -random_bits(width));
    for (uint32_t row = 0; row < values->rows; row++)
        values->scales[row] = scale - (mixed ? below(LESSER(scale, 3) + 1) : 0);
    if (below(8) == 0) {
        uint32_t row = below(values->rows);

        values->scales[row] = SCALE_UNFIT;
        values->bytes[row] = (Bytes){(const uint8_t *)"\x00\xc0", 2}; /* NaN */
    }
}

static void expect_in_view(Column *column)
{
    const ColumnValues *values = &column->values;
    ColumnView view = column->view;

    column->ints = ARENA_ZEROS(case_arena, int64_t, values->rows);
    for (uint32_t row = 0; row < values->rows; row++) {
        int scale = values->scales[row];

        if (is_null(column, row) || scale == SCALE_UNFIT)
            continue;
        if (view.kind == STORED_BYTES) {
            uint8_t *numeric = arena_alloc(case_arena, DECIMAL_NUMERIC_BYTES);

            column->bytes[row] = (Bytes){numeric, decimal_to_numeric(values->ints[row], scale, numeric)};
            continue;
        }

        Wide value = values->ints[row] * decimal_power(view.scale - scale);

        value = view.packed ? value * (1 << DECIMAL_PACK_BITS) + scale : value;
        CHECK(value >= INT64_MIN && value <= INT64_MAX);
        column->ints[row] = (int64_t)value;
    }
}

static void decimals_in_every_view(void **state)
{
    uint32_t views = 0;

    for (int round = 0; round < 400; round++) {
        Column *column = new_column(STORED_DECIMAL, random_row_count());

        fill_decimals(column);
        add_random_nulls(column);
        encode_column(column);

        /* The table's other segment decides the view too. */
        Segment segments[] = {column->in_memory,
                              {.summary = {.rows = 1,
                                           .kind = below(4) ? STORED_DECIMAL : STORED_BYTES,
                                           .scale = ONE_OF(uint8_t, 0, 3, 6)}}};

        column->view = column_view_of(STORED_DECIMAL, segments, 1 + below(2), 1);
        expect_in_view(column);
        check_column(column);
        views |= 1 << ((column->view.kind == STORED_BYTES ? 4 : column->view.packed * 2) +
                       column->encoded.summary.mixed_scales);
    }
    assert_int_equal(views, 0x3d); /* all but mixed scales that are not packed */
}

static void sketch_counts_distinct_values(void **state)
{
    for (uint32_t distinct = 1; distinct <= 3000000; distinct *= 7) {
        Sketch merged = {0};

        for (uint32_t done = 0; done < distinct; done += EXTENT_ROWS / 2) {
            Column *column = new_column(STORED_INT, EXTENT_ROWS);

            for (uint32_t row = 0; row < EXTENT_ROWS; row++)
                column->ints[row] = (done + row) % distinct;
            encode_column(column);
            sketch_merge(&merged, &column->encoded.sketch);
        }
        assert_true(fabs(sketch_estimate(&merged) / distinct - 1) < 0.15);
    }
    assert_true(sketch_estimate(&(Sketch){0}) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_of_every_width_and_shape), cmocka_unit_test(extreme_integers),
        cmocka_unit_test(floats_read_back_bit_for_bit),      cmocka_unit_test(decimals_in_every_view),
        cmocka_unit_test(sketch_counts_distinct_values),
    };

    return cmocka_run_group_tests(tests, begin_cases, end_cases);
}
