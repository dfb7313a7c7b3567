/*
 * group_counts.c
 *    A table of groups counts keys as an array does, while it forgets, stops forgetting and grows.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/hash.h"
#include "engine/step/group_table.h"
#include "engine/vector.h"

#define BATCHES 400

enum {
    HASH,
    KEY,
    COUNT,
    ROW_WORDS
};

typedef struct Case {
    uint32_t keys;
    bool can_merge;
    uint64_t hash_and, hash_or;
} Case;

static void count_keys(GroupTable *table, const Case *test, uint32_t *expected)
{
    uint64_t words[VECTOR_ROWS][COUNT];
    Group keys[VECTOR_ROWS], groups[VECTOR_ROWS];
    unsigned seed = test->keys;

    for (int batch = 0; batch < BATCHES; batch++) {
        uint32_t count = batch % 8 ? VECTOR_ROWS : rand_r(&seed) % VECTOR_ROWS;

        for (uint32_t i = 0; i < count; i++) {
            keys[i] = words[i];
            keys[i][KEY] = rand_r(&seed) % test->keys;
            keys[i][HASH] = (hash_int(keys[i][KEY]) & test->hash_and) | test->hash_or;
            expected[keys[i][KEY]]++;
        }
        group_table_find(table, keys, count, groups);
        for (uint32_t i = 0; i < count; i++)
            groups[i][COUNT]++;
    }
}

static void check(Case test)
{
    static const uint64_t new_states[ROW_WORDS];
    Arena *arena = arena_create(SIZE_MAX);
    GroupTable *table =
        group_table_create(arena, (GroupLayout){1, 0, COUNT, ROW_WORDS, new_states, test.can_merge});
    uint32_t *expected = ARENA_ZEROS(arena, uint32_t, test.keys),
             *found = ARENA_ZEROS(arena, uint32_t, test.keys);

    count_keys(table, &test, expected);
    for (int partition = 0; partition < PARTITIONS; partition++) {
        for (GroupRun *run = table->partitions[partition]; run; run = run->next) {
            for (Group row = run->rows; row < run->rows + (size_t)run->count * ROW_WORDS; row += ROW_WORDS) {
                assert_true(table->has_repeats || found[row[KEY]] == 0);
                found[row[KEY]] += row[COUNT];
            }
        }
    }
    assert_true(test.can_merge || !table->has_repeats);
    assert_memory_equal(found, expected, test.keys * sizeof *found);
    arena_destroy(arena);
}

static void any_number_of_keys(void **state)
{
    for (uint32_t keys = 1; keys < 2000000; keys *= 6) {
        check((Case){keys, false, UINT64_MAX});
        check((Case){keys, true, UINT64_MAX});
    }
}

/* An empty slot has that tag too. */
static void every_tag_is_zero(void **state)
{
    check((Case){50000, false, ~0xffff0000ULL});
    check((Case){50000, true, ~0xffff0000ULL});
}

static void the_sketch_sees_far_too_few_keys(void **state)
{
    check((Case){60000, true, UINT64_MAX, 1ULL << (63 - SKETCH_INDEX_BITS)});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_number_of_keys),
                                       cmocka_unit_test(every_tag_is_zero),
                                       cmocka_unit_test(the_sketch_sees_far_too_few_keys)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
