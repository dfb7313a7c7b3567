/*
 * row_order.c
 *    Keys to words, words to ranks, ranks to positions, and positions to an order.
 */
#include "engine/organize/row_order.h"
#include "engine/organize/word_sort.h"

#define PREFETCH_ROWS 32

static const int64_t *fetch_words(const OrderKey *key, FetchColumn fetch, void *source, int workers,
                                  Arena *arena)
{
    ColumnValues values = fetch(source, key->column, arena);

    return key_words(key, &values, workers, arena);
}

static const int64_t *positions_of(const OrderKeys *keys, FetchColumn fetch, void *source, uint32_t rows,
                                   int workers, Arena *arena)
{
    Arena *ranked = arena_create_child(arena);
    uint16_t *ranks[MOST_KEYS];

    for (int i = 0; i < keys->count; i++) {
        Arena *scratch = arena_create_child(arena);

        ranks[i] = ARENA_ARRAY(ranked, uint16_t, rows);
        rank_words(fetch_words(&keys->keys[i], fetch, source, workers, scratch), rows, workers, scratch,
                   ranks[i]);
        arena_destroy(scratch);
    }

    int64_t *positions = ARENA_ARRAY(arena, int64_t, rows);

    curve_positions(ranks, keys->count, rows, workers, ranked, positions);
    arena_destroy(ranked);
    return positions;
}

uint32_t *order_rows(const OrderKeys *keys, FetchColumn fetch, void *source, uint32_t rows, int workers,
                     Arena *arena)
{
    Arena *scratch = arena_create_child(arena);
    const int64_t *words = keys->count == 1 ? fetch_words(&keys->keys[0], fetch, source, workers, scratch)
                                            : positions_of(keys, fetch, source, rows, workers, scratch);
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, rows);

    sort_words(words, rows, workers, scratch, order);
    arena_destroy(scratch);
    return order;
}

ColumnValues fetch_from_array(void *columns, int column, Arena *arena)
{
    return ((const ColumnValues *)columns)[column];
}

static ALWAYS_INLINE void *take(const void *items, size_t size, const uint32_t *rows, uint32_t count,
                                Arena *arena)
{
    if (!items)
        return NULL;

    uint8_t *taken = arena_alloc(arena, size * count);

    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch((const uint8_t *)items + size * rows[LESSER(i + PREFETCH_ROWS, count - 1)]);
        memcpy(taken + size * i, (const uint8_t *)items + size * rows[i], size);
    }
    return taken;
}

ColumnValues column_values_take(const ColumnValues *values, const uint32_t *rows, uint32_t count,
                                Arena *arena)
{
    return (ColumnValues){.kind = values->kind,
                          .rows = count,
                          .nulls = take(values->nulls, sizeof *values->nulls, rows, count, arena),
                          .ints = take(values->ints, sizeof *values->ints, rows, count, arena),
                          .scales = take(values->scales, sizeof *values->scales, rows, count, arena),
                          .bytes = take(values->bytes, sizeof *values->bytes, rows, count, arena)};
}
