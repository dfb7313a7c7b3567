/*
 * word_sort.c
 *    Deals the words into buckets by rank, and sorts each bucket within the processor's cache.
 */
#include "engine/codec/key_sort.h"
#include "engine/organize/ranks.h"
#include "engine/organize/word_sort.h"
#include "engine/runtime/pool.h"

/* Dealing into more would write to more places than the cache holds. */
#define BUCKET_BITS 10
#define BUCKETS (1 << BUCKET_BITS)

typedef struct Sort {
    const int64_t *words;
    uint32_t count;
    uint16_t *ranks;
    uint32_t (*places)[BUCKETS]; /* for each slice: its words in each bucket, then where they go */
    uint32_t starts[BUCKETS + 1];
    int64_t *dealt;
    uint32_t *order;
    Arena **scratches;
} Sort;

static inline uint32_t bucket_of(const Sort *sort, size_t row)
{
    return sort->ranks[row] >> (RANK_BITS - BUCKET_BITS);
}

static void count_slice(void *argument, size_t slice, int worker)
{
    const Sort *sort = argument;
    uint32_t *counts = sort->places[slice];

    for (size_t row = slice * SLICE_ROWS, end = slice_end(slice, sort->count); row < end; row++)
        counts[bucket_of(sort, row)]++;
}

static void lay_out_buckets(Sort *sort)
{
    for (uint32_t bucket = 0, next = 0; bucket < BUCKETS; sort->starts[++bucket] = next) {
        for (size_t slice = 0; slice < slice_count(sort->count); slice++) {
            uint32_t count = sort->places[slice][bucket];

            sort->places[slice][bucket] = next;
            next += count;
        }
    }
}

static void deal_slice(void *argument, size_t slice, int worker)
{
    const Sort *sort = argument;
    uint32_t *places = sort->places[slice];

    for (size_t row = slice * SLICE_ROWS, end = slice_end(slice, sort->count); row < end; row++) {
        uint32_t place = places[bucket_of(sort, row)]++;

        sort->dealt[place] = sort->words[row];
        sort->order[place] = (uint32_t)row;
    }
}

static void sort_bucket(void *argument, size_t bucket, int worker)
{
    const Sort *sort = argument;
    uint32_t count = sort->starts[bucket + 1] - sort->starts[bucket], ascending = 1;
    const int64_t *words = sort->dealt + sort->starts[bucket];
    uint32_t *order = sort->order + sort->starts[bucket];

    while (ascending < count && words[ascending - 1] <= words[ascending])
        ascending++;
    if (ascending >= count)
        return;

    SortItem *items = ARENA_ARRAY(sort->scratches[worker], SortItem, 2 * (size_t)count);
    int64_t least = words[0];

    for (uint32_t i = 0; i < count; i++)
        least = LESSER(least, words[i]);
    for (uint32_t i = 0; i < count; i++)
        items[i] = (SortItem){(uint64_t)words[i] - (uint64_t)least, order[i]};
    key_sort(items, items + count, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = items[i].index;
    arena_reset(sort->scratches[worker]);
}

void sort_words(const int64_t *words, uint32_t count, int workers, Arena *scratch, uint32_t *order)
{
    Arena *arena = arena_create_child(scratch);
    Sort sort = {.words = words,
                 .count = count,
                 .ranks = ARENA_ARRAY(arena, uint16_t, count),
                 .places = arena_alloc_zero(arena, slice_count(count) * sizeof *sort.places),
                 .dealt = ARENA_ARRAY(arena, int64_t, count),
                 .order = order,
                 .scratches = arena_create_children(arena, workers)};

    rank_words(words, count, workers, arena, sort.ranks);
    pool_for(workers, slice_count(count), count_slice, &sort);
    lay_out_buckets(&sort);
    pool_for(workers, slice_count(count), deal_slice, &sort);
    pool_for(workers, BUCKETS, sort_bucket, &sort);
    arena_destroy(arena);
}
