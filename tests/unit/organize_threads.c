/*
 * organize_threads.c
 *    Ranks, the curve, sorting and rebuilding, against what each must keep true.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/hash.h"
#include "engine/organize/rebuild.h"
#include "engine/organize/word_sort.h"

#define WORKERS 3

static Arena *arena;

static uint64_t next_random(void)
{
    static uint64_t counter;

    counter++;
    return hash_int(counter) >> 8 | hash_int(~counter) << 56;
}

static int64_t word_of_kind(int kind)
{
    switch (kind) {
    case 0:
        return (int64_t)next_random();
    case 1:
        return (int64_t)(next_random() % 3) - 1;
    case 2:
        return (int64_t)(next_random() >> (1 + next_random() % 63));
    case 3:
        return next_random() % 2 ? INT64_MIN : next_random() % 2 ? INT64_MAX : (int64_t)(next_random() % 999);
    default:
        return 7;
    }
}

static void sorting_is_exact_and_stable(void **state)
{
    static const uint32_t counts[] = {1, 2, 25, 4097, 140000};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (int kind = 0; kind < 5; kind++) {
            int64_t *words = ARENA_ARRAY(arena, int64_t, counts[i]);
            uint32_t *order = ARENA_ARRAY(arena, uint32_t, counts[i]);
            bool is_sorted = true;

            for (uint32_t row = 0; row < counts[i]; row++)
                words[row] = word_of_kind(kind);
            sort_words(words, counts[i], WORKERS, arena, order);
            for (uint32_t at = 1; at < counts[i]; at++)
                is_sorted &= words[order[at - 1]] < words[order[at]] ||
                             (words[order[at - 1]] == words[order[at]] && order[at - 1] < order[at]);
            assert_true(is_sorted);
        }
    }
}

static void skewed_words_get_even_ranks(void **state)
{
    const uint32_t count = 100000;
    int64_t *words = ARENA_ARRAY(arena, int64_t, count);
    uint16_t *ranks = ARENA_ARRAY(arena, uint16_t, count);
    uint32_t quarters[4] = {0};

    for (uint32_t row = 0; row < count; row++)
        words[row] = word_of_kind(2);
    rank_words(words, count, WORKERS, arena, ranks);
    for (uint32_t row = 0; row < count; row++)
        quarters[ranks[row] / (RANK_COUNT / 4)]++;
    for (int i = 0; i < 4; i++)
        assert_in_range(quarters[i], count / 5, count * 3 / 10);
}

/* On an aligned cube anywhere in the space, at the finest scale and at the coarsest. */
static void walk_cube(int dimensions, int bits, int scale)
{
    uint32_t count = 1U << dimensions * bits;
    uint16_t *coordinates[MOST_KEYS];
    int64_t *positions = ARENA_ARRAY(arena, int64_t, count);
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, count);

    for (int axis = 0; axis < dimensions; axis++) {
        uint32_t corner = next_random() % RANK_COUNT >> (bits + scale) << (bits + scale);

        coordinates[axis] = ARENA_ARRAY(arena, uint16_t, count);
        for (uint32_t row = 0; row < count; row++)
            coordinates[axis][row] =
                (uint16_t)(corner + ((row >> axis * bits & ((1U << bits) - 1)) << scale));
    }
    curve_positions(coordinates, dimensions, count, WORKERS, arena, positions);
    sort_words(positions, count, WORKERS, arena, order);
    for (uint32_t at = 1; at < count; at++) {
        int distance = 0;

        for (int axis = 0; axis < dimensions; axis++)
            distance += abs(coordinates[axis][order[at]] - coordinates[axis][order[at - 1]]);
        assert_int_equal(distance, 1 << scale);
        assert_int_equal((positions[order[at]] >> scale * dimensions) -
                             (positions[order[at - 1]] >> scale * dimensions),
                         1);
    }
}

static void the_curve_never_jumps(void **state)
{
    for (int dimensions = 2; dimensions <= MOST_KEYS; dimensions++) {
        walk_cube(dimensions, 14 / dimensions, 0);
        walk_cube(dimensions, 14 / dimensions, RANK_BITS - 14 / dimensions);
    }
}

static ColumnValues random_strings(uint32_t rows)
{
    static const char *const stems[] = {"", "a", "shared-", "shared-for-more-than-two-words-"};
    ColumnValues values = {STORED_BYTES, rows, ARENA_ARRAY(arena, uint8_t, rows),
                           .bytes = ARENA_ARRAY(arena, Bytes, rows)};

    for (uint32_t row = 0; row < rows; row++) {
        char text[64];
        int length =
            snprintf(text, sizeof text, "x%s%d", stems[next_random() % 4], (int)(next_random() % 9000));

        values.nulls[row] = next_random() % 50 == 0;
        values.bytes[row] = arena_copy_bytes(arena, (Bytes){(const uint8_t *)text, (size_t)length});
    }
    return values;
}

static int longest_first(const void *a, const void *b, void *values)
{
    const Bytes *bytes = values;

    return (int)bytes[*(const uint32_t *)b].length - (int)bytes[*(const uint32_t *)a].length;
}

static void sort_by_length(const void *argument, const ColumnValues *values, uint32_t *rows, uint32_t count)
{
    qsort_r(rows, count, sizeof *rows, longest_first, values->bytes);
}

static void strings_sort_by_bytes_or_by_the_host(void **state)
{
    ColumnValues values = random_strings(70000);

    for (int is_native = 0; is_native < 2; is_native++) {
        OrderKeys keys = {1, {{0, is_native, sort_by_length}}};
        const uint32_t *order = order_rows(&keys, fetch_from_array, &values, values.rows, WORKERS, arena);
        bool is_sorted = true;

        for (uint32_t at = 1; at < values.rows; at++) {
            Bytes before = values.bytes[order[at - 1]], after = values.bytes[order[at]];

            if (!values.nulls[order[at]])
                is_sorted &= !values.nulls[order[at - 1]] &&
                             (is_native ? bytes_compare(before, after) <= 0 : before.length >= after.length);
        }
        assert_true(is_sorted);
    }
}

typedef struct Model {
    ColumnValues columns[2];
    Segment segments[2];
    uint64_t chosen[EXTENT_ROWS / 64];
} Model;

static Segment in_memory(const EncodedSegment *encoded)
{
    return (Segment){encoded->summary, encoded->data};
}

static BatchExtent make_extent(Model *model, uint32_t rows)
{
    model->columns[0] = (ColumnValues){STORED_DECIMAL, rows, NULL, ARENA_ARRAY(arena, int64_t, rows),
                                       ARENA_ARRAY(arena, uint8_t, rows)};
    model->columns[1] = random_strings(rows);
    for (uint32_t row = 0; row < rows; row++) {
        model->columns[0].ints[row] = (int64_t)(next_random() % 20000) - 10000;
        model->columns[0].scales[row] = rows % 2 ? next_random() % 3 : 2;
    }
    for (size_t word = 0; word < COUNT_OF(model->chosen); word++)
        model->chosen[word] = word / BLOCK_WORDS == 1 ? 0 : next_random() | hash_int(word);
    for (int column = 0; column < 2; column++) {
        EncodedSegment encoded;

        segment_encode(&model->columns[column], arena, arena, &encoded);
        model->segments[column] = in_memory(&encoded);
    }
    return (BatchExtent){model->segments, rows, model->chosen};
}

/* Takes the extent's rows out of the models. */
static void check_rebuilt(const RebuiltExtent *extent, const StoredKind *kinds, Model *models)
{
    Segment segments[] = {in_memory(&extent->segments[0]), in_memory(&extent->segments[1])};
    Batch batch = {&(BatchExtent){segments, extent->rows}, 1, kinds, 2, 1};
    bool is_same = true;

    batch_number_rows(&batch);

    ColumnValues numbers = batch_decode(&batch, 0, arena), strings = batch_decode(&batch, 1, arena);

    for (uint32_t at = 0; at < extent->rows; at++) {
        Model *model = &models[extent->origins[at] / EXTENT_ROWS];
        uint32_t row = extent->origins[at] % EXTENT_ROWS;
        bool is_null = strings.nulls && strings.nulls[at];

        is_same &=
            (model->chosen[row / 64] >> row % 64 & 1) && numbers.ints[at] == model->columns[0].ints[row] &&
            numbers.scales[at] == model->columns[0].scales[row] && is_null == model->columns[1].nulls[row] &&
            (is_null || bytes_equal(strings.bytes[at], model->columns[1].bytes[row]));
        model->chosen[row / 64] &= ~((uint64_t)1 << row % 64);
    }
    assert_true(is_same);
}

static void a_rebuild_keeps_each_chosen_row_once(void **state)
{
    static const StoredKind kinds[] = {STORED_DECIMAL, STORED_BYTES};
    static const uint32_t sizes[] = {EXTENT_ROWS, 1, 30001};

    for (int key_count = 0; key_count <= 2; key_count++) {
        Model *models = ARENA_ARRAY(arena, Model, COUNT_OF(sizes));
        BatchExtent extents[COUNT_OF(sizes)];
        Batch batch = {extents, COUNT_OF(sizes), kinds, 2, WORKERS};
        OrderKeys keys = {key_count, {{0, true}, {1, true}}};

        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            extents[i] = make_extent(&models[i], sizes[i]);

        Rebuilt rebuilt = rebuild_batch(&batch, &keys, key_count == 1 ? 100000 : SIZE_MAX, arena);

        assert_in_range(rebuilt.count, key_count == 1 ? 9 : 2, key_count == 1 ? 12 : 2);
        for (int i = 0; i < rebuilt.count; i++)
            check_rebuilt(&rebuilt.extents[i], kinds, models);
        batch_number_rows(&batch);
        assert_int_equal(batch.rows, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_exact_and_stable),
        cmocka_unit_test(skewed_words_get_even_ranks),
        cmocka_unit_test(the_curve_never_jumps),
        cmocka_unit_test(strings_sort_by_bytes_or_by_the_host),
        cmocka_unit_test(a_rebuild_keeps_each_chosen_row_once),
    };

    arena = arena_create(SIZE_MAX);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_destroy(arena);
    return failures;
}
