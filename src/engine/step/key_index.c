/*
 * key_index.c
 *    Builds and probes the chains of a join's build side.
 */
#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "engine/step/key_index.h"

/* Keys index an array directly while it has at most this many heads for each row, or is small. */
#define HEADS_A_ROW 32
#define SMALL_SPAN (1 << 18)
#define MAX_DENSE_SPAN (1U << 30)

#define ROWS_A_TASK (64 * VECTOR_ROWS)
#define HEADS_A_TASK (1 << 18)

typedef struct Build {
    KeyIndex *index;
    const TableColumn *keys;
    uint32_t rows;
    size_t head_count;
    bool shared;
} Build;

static ALWAYS_INLINE void find_chains(const KeyIndex *index, const Vector *keys, uint32_t count,
                                      uint32_t *chains)
{
    const int64_t *values = keys->ints;

    if (index->dense) {
        uint64_t low = (uint64_t)index->low, span = index->span;

        for (uint32_t i = 0; i < count; i++)
            chains[i] = (uint32_t)LESSER((uint64_t)values[i] - low, span);
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        chains[i] = (uint32_t)(hash_int((uint64_t)values[i]) >> index->shift);
}

static void clear_heads(void *argument, size_t task, int worker)
{
    const Build *build = argument;
    size_t first = task * HEADS_A_TASK;

    memset(build->index->heads + first, 0,
           LESSER(HEADS_A_TASK, build->head_count - first) * sizeof(uint32_t));
}

static void insert_batch(const Build *build, uint32_t first, uint32_t count)
{
    KeyIndex *index = build->index;
    VectorBuffer buffer;
    Vector keys = table_read(build->keys, first, count, &buffer);
    uint32_t chains[VECTOR_ROWS + 16] = {0};
    uint32_t repeats = 0;

    find_chains(index, &keys, count, chains);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *head = &index->heads[chains[i]];
        uint32_t row = first + i, next = 0;

        __builtin_prefetch(&index->heads[chains[i + 16]], 1);
        if (vector_is_null(&keys, i)) {
            next = 0;
        } else if (build->shared) {
            next = __atomic_exchange_n(head, row, __ATOMIC_RELAXED);
        } else {
            next = *head;
            *head = row;
        }
        repeats |= next;
        if (index->dense)
            index->next[row] = next;
        else
            index->entries[row] = (KeyEntry){keys.ints[i], next};
    }
    if (repeats && index->dense)
        __atomic_store_n(&index->unique, false, __ATOMIC_RELAXED);
}

static void insert_rows(void *argument, size_t task, int worker)
{
    const Build *build = argument;
    uint32_t end = (uint32_t)LESSER((task + 1) * ROWS_A_TASK, build->rows);

    for (uint32_t done = (uint32_t)(task * ROWS_A_TASK); done < end; done += VECTOR_ROWS)
        insert_batch(build, done + 1, LESSER(VECTOR_ROWS, end - done));
}

static void look_for_repeats(void *argument, size_t task, int worker)
{
    const Build *build = argument;
    KeyIndex *index = build->index;
    uint32_t last = (uint32_t)LESSER((task + 1) * ROWS_A_TASK, build->rows);

    for (uint32_t row = (uint32_t)(task * ROWS_A_TASK) + 1;
         row <= last && __atomic_load_n(&index->unique, __ATOMIC_RELAXED); row++) {
        __builtin_prefetch(&index->entries[index->entries[LESSER(row + 32, last)].next]);
        if (key_index_next(index, row) != 0)
            __atomic_store_n(&index->unique, false, __ATOMIC_RELAXED);
    }
}

KeyIndex *key_index_build(Arena *arena, const TableColumn *keys, uint32_t rows, int threads)
{
    KeyIndex *index = ARENA_NEW(arena, KeyIndex);
    Wide span = GREATER((Wide)keys->bounds.high - keys->bounds.low + 1, 0);
    size_t tasks = ((size_t)rows + ROWS_A_TASK - 1) / ROWS_A_TASK;
    Build build = {index, keys, rows, 0, threads > 1 && tasks > 2};

    index->unique = true;
    index->dense = span <= LESSER((Wide)rows * HEADS_A_ROW + SMALL_SPAN, MAX_DENSE_SPAN) &&
                   span <= (Wide)rows * 4 + arena_share(arena) / 2 / sizeof(uint32_t);
    if (index->dense) {
        index->low = keys->bounds.low;
        index->span = (uint32_t)span;
        index->next = ARENA_ARRAY(arena, uint32_t, rows + 1);
        build.head_count = index->span + 1;
    } else {
        /* Short chains are worth more heads while all of them fit the cache. */
        index->shift = GREATER(32, 64 - bit_width(rows) - (rows < 16384 ? 3 : 1));
        index->entries = ARENA_ARRAY(arena, KeyEntry, rows + 1);
        index->entries[0] = (KeyEntry){0, 0};
        build.head_count = (size_t)1 << (64 - index->shift);
    }
    index->heads = ARENA_ARRAY(arena, uint32_t, build.head_count);

    pool_for(threads, (build.head_count + HEADS_A_TASK - 1) / HEADS_A_TASK, clear_heads, &build);
    pool_for(build.shared ? threads : 1, tasks, insert_rows, &build);
    if (!index->dense)
        pool_for(threads, tasks, look_for_repeats, &build);
    return index;
}

/* Follows all the chains one link at a time, with no branch on a key, so that cache misses overlap. */
static void follow_chains(const KeyEntry *entries, const int64_t *keys, uint32_t count, uint32_t *rows)
{
    uint16_t pending[VECTOR_ROWS];
    uint32_t left = 0;

    for (uint32_t i = 0; i < count; i++)
        __builtin_prefetch(&entries[rows[i]]);
    for (uint32_t i = 0; i < count; i++) {
        pending[left] = (uint16_t)i;
        left += (entries[rows[i]].key != keys[i]) & (rows[i] != 0);
    }
    while (left > 0) {
        uint32_t walking = left;

        for (uint32_t i = 0; i < walking; i++) {
            uint32_t *row = &rows[pending[i]];

            *row = entries[*row].next;
            __builtin_prefetch(&entries[*row]);
        }
        left = 0;
        for (uint32_t i = 0; i < walking; i++) {
            uint16_t at = pending[i];

            pending[left] = at;
            left += (entries[rows[at]].key != keys[at]) & (rows[at] != 0);
        }
    }
}

bool key_index_find(const KeyIndex *index, const Vector *keys, uint32_t count, uint32_t *restrict rows)
{
    const uint32_t *heads = index->heads;
    const uint8_t *nulls = keys->nulls;
    uint32_t missing = 0;

    if (index->dense) {
        const int64_t *values = keys->ints;
        uint64_t low = (uint64_t)index->low, span = index->span;

#pragma GCC unroll 4
        for (uint32_t i = 0; i < count; i++)
            rows[i] = heads[LESSER((uint64_t)values[i] - low, span)];
    } else {
        find_chains(index, keys, count, rows);
#pragma GCC unroll 4
        for (uint32_t i = 0; i < count; i++)
            rows[i] = heads[rows[i]];
    }
    for (uint32_t i = 0; nulls && i < count; i++)
        rows[i] &= (uint32_t)nulls[i] - 1;
    if (!index->dense)
        follow_chains(index->entries, keys->ints, count, rows);
    for (uint32_t i = 0; i < count; i++)
        missing |= rows[i] == 0;
    return !missing;
}
