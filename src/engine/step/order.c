/*
 * order.c
 *    Sorts by the first word of the keys, and fetches a later word only for rows that tie so far.
 *
 * A run is a stretch of the order whose rows tie so far.  All threads together split a long run by the
 * highest bits in which its words differ.  One thread finishes a short one, within its cache.
 */
#include "engine/runtime/pool.h"
#include "engine/step/order_words.h"

#define SHORT_RUN_ROWS (1 << 16)
#define SLICE_ROWS (1 << 16)
#define MOST_SPLIT_BITS 11
#define ROWS_A_BUCKET_BITS 11

typedef struct Run {
    uint32_t first;
    uint32_t count;
    WordPlace place;
} Run;

typedef struct Runs {
    Run *items;
    int count, capacity;
} Runs;

/* One thread's room for short runs. */
typedef struct Desk {
    Arena *arena;
    SortItem *spare;
    Runs current, next;
} Desk;

typedef struct Sorter {
    Arena *arena;
    int threads;
    Levels levels;
    uint32_t *order;
    uint8_t *marks;
    uint32_t rows;
    uint64_t *words; /* of the rows in `order`, while their run is being split */
    SortItem *items; /* the same rows after the split */
    Desk *desks;
    Runs long_runs; /* whose words are not fetched yet */
} Sorter;

typedef struct Split {
    Sorter *sorter;
    Run run;
    bool has_words;
    uint64_t model;      /* the first row's word */
    uint64_t *differing; /* for each slice, the bits in which some word is not the model's */
    int shift;
    uint32_t buckets;
    uint32_t *places; /* for each slice and bucket */
    uint32_t *starts; /* for each bucket, and one more */
} Split;

static void add_run(Arena *arena, Runs *runs, Run run)
{
    runs->items = ARENA_GROW(arena, Run, runs->items, runs->count, &runs->capacity);
    runs->items[runs->count++] = run;
}

static uint8_t mark_for(const Level *level, uint64_t differing)
{
    return bit_width(differing) > level->late_bits ? MARK_LEADING : MARK_LATER;
}

/* Sorts items that have their words, and lists their ties.  items[0] is at `base` in the order. */
static void sort_run(const Sorter *sorter, Desk *desk, SortItem *items, uint32_t base, Run run)
{
    const Level *level = &sorter->levels.items[run.place.level];
    const uint32_t end = run.first + run.count;

    key_sort(items + run.first, desk->spare, run.count);
    for (uint32_t i = run.first + 1; sorter->marks && i < end; i++) {
        uint64_t differing = items[i].key ^ items[i - 1].key;

        sorter->marks[base + i] = differing ? mark_for(level, differing) : MARK_EQUAL;
    }
    if (!level->strings && run.place.level + 1 == sorter->levels.count)
        return;
    for (uint32_t first = run.first, next; first < end; first = next) {
        for (next = first + 1; next < end && items[next].key == items[first].key;)
            next++;
        if (next - first == 1)
            continue;

        WordPlace place = place_after(&sorter->levels, run.place, items[first].key);
        if (place.level < sorter->levels.count)
            add_run(desk->arena, &desk->next, (Run){first, next - first, place});
    }
}

typedef struct Fetch {
    WordPlace place;
    uint32_t count;
    SortItem *targets[VECTOR_ROWS];
    uint32_t rows[VECTOR_ROWS];
} Fetch;

static void flush_fetch(const Sorter *sorter, Fetch *fetch)
{
    uint64_t words[VECTOR_ROWS];

    if (fetch->count > 0)
        level_words(&sorter->levels.items[fetch->place.level], fetch->place.depth, fetch->rows, fetch->count,
                    words);
    for (uint32_t i = 0; i < fetch->count; i++)
        fetch->targets[i]->key = words[i];
    fetch->count = 0;
}

/* Fetches for many runs at once, so that their cache misses overlap. */
static void fetch_words(const Sorter *sorter, const Desk *desk, SortItem *items)
{
    Fetch fetch;

    fetch.place = (WordPlace){0};
    fetch.count = 0;
    for (const Run *run = desk->current.items; run < desk->current.items + desk->current.count; run++) {
        if (level_is_compared(&sorter->levels.items[run->place.level])) {
            level_rank(&sorter->levels.items[run->place.level], items + run->first, desk->spare, run->count,
                       1);
            continue;
        }
        if (run->place.level != fetch.place.level || run->place.depth != fetch.place.depth)
            flush_fetch(sorter, &fetch);
        fetch.place = run->place;
        for (SortItem *item = items + run->first; item < items + run->first + run->count; item++) {
            fetch.targets[fetch.count] = item;
            fetch.rows[fetch.count++] = item->index;
            if (fetch.count == VECTOR_ROWS)
                flush_fetch(sorter, &fetch);
        }
    }
    flush_fetch(sorter, &fetch);
}

static void finish_short_run(Sorter *sorter, int worker, Run run, bool has_words)
{
    Desk *desk = &sorter->desks[worker];
    SortItem *items = sorter->items + run.first;
    Run whole = {0, run.count, run.place};

    if (!desk->arena) {
        desk->arena = arena_create_child(sorter->arena);
        desk->spare = ARENA_ARRAY(desk->arena, SortItem, LESSER(sorter->rows, SHORT_RUN_ROWS));
    }
    if (has_words)
        sort_run(sorter, desk, items, run.first, whole);
    else
        add_run(desk->arena, &desk->next, whole);
    while (desk->next.count > 0) {
        Runs done = desk->current;

        pool_checkpoint();
        desk->current = desk->next;
        desk->next = (Runs){done.items, 0, done.capacity};
        fetch_words(sorter, desk, items);
        for (int i = 0; i < desk->current.count; i++)
            sort_run(sorter, desk, items, run.first, desk->current.items[i]);
    }
    for (uint32_t i = 0; i < run.count; i++)
        sorter->order[run.first + i] = items[i].index;
}

static Run slice_of(const Split *split, size_t slice)
{
    uint32_t done = (uint32_t)slice * SLICE_ROWS;

    return (Run){split->run.first + done, LESSER(SLICE_ROWS, split->run.count - done), split->run.place};
}

static void survey_slice(void *argument, size_t index, int worker)
{
    const Split *split = argument;
    const Sorter *sorter = split->sorter;
    const Run slice = slice_of(split, index);
    uint64_t differing = 0;

    for (uint32_t first = slice.first, end = first + slice.count; first < end; first += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, end - first), *rows = sorter->order + first;
        uint64_t *words = sorter->words + first;

        for (uint32_t i = 0; split->has_words && i < count; i++) {
            words[i] = sorter->items[first + i].key;
            rows[i] = sorter->items[first + i].index;
        }
        if (!split->has_words)
            level_words(&sorter->levels.items[slice.place.level], slice.place.depth, rows, count, words);
        for (uint32_t i = 0; i < count; i++)
            differing |= words[i] ^ split->model;
    }
    split->differing[index] = differing;
}

static void count_slice(void *argument, size_t index, int worker)
{
    const Split split = *(const Split *)argument;
    const Run slice = slice_of(&split, index);
    const uint64_t *words = split.sorter->words + slice.first;
    uint32_t *counts = split.places + index * split.buckets;

    for (uint32_t i = 0; i < slice.count; i++)
        counts[words[i] >> split.shift & (split.buckets - 1)]++;
}

static void scatter_slice(void *argument, size_t index, int worker)
{
    const Split split = *(const Split *)argument;
    const Run slice = slice_of(&split, index);
    const uint64_t *words = split.sorter->words + slice.first;
    const uint32_t *rows = split.sorter->order + slice.first;
    uint32_t *places = split.places + index * split.buckets;
    SortItem *items = split.sorter->items;

    for (uint32_t i = 0; i < slice.count; i++) {
        SortItem *item = &items[places[words[i] >> split.shift & (split.buckets - 1)]++];

        __builtin_prefetch(item + 4, 1);
        *item = (SortItem){words[i], rows[i]};
    }
}

static Run bucket_of(const Split *split, size_t bucket)
{
    return (Run){split->starts[bucket], split->starts[bucket + 1] - split->starts[bucket], split->run.place};
}

static void finish_bucket(void *argument, size_t index, int worker)
{
    const Split *split = argument;
    Run bucket = bucket_of(split, index);

    if (bucket.count > 0 && bucket.count <= SHORT_RUN_ROWS)
        finish_short_run(split->sorter, worker, bucket, true);
}

/* Turns the counts into places, and marks where each bucket begins. */
static void place_buckets(Split *split, size_t slices)
{
    const Sorter *sorter = split->sorter;
    uint32_t next = split->run.first;

    for (uint32_t bucket = 0, previous = 0; bucket < split->buckets; bucket++) {
        uint32_t start = split->starts[bucket] = next;

        for (size_t slice = 0; slice < slices; slice++) {
            uint32_t *place = &split->places[slice * split->buckets + bucket];

            next += *place;
            *place = next - *place;
        }
        if (next > start && start > split->run.first && sorter->marks)
            sorter->marks[start] = mark_for(&sorter->levels.items[split->run.place.level],
                                            (uint64_t)(bucket ^ previous) << split->shift);
        previous = next > start ? bucket : previous;
    }
    split->starts[split->buckets] = next;
}

/* Each call settles some bits of the word, which bounds the recursion.  Later words wait in long_runs. */
static void split_long_run(Sorter *sorter, Run run, bool has_words)
{
    Arena *arena = arena_create_child(sorter->arena);
    size_t slices = (run.count + (size_t)SLICE_ROWS - 1) / SLICE_ROWS;
    Split split = {sorter, run, has_words, 0, ARENA_ARRAY(arena, uint64_t, slices)};
    uint64_t differing = 0;

    if (has_words)
        split.model = sorter->items[run.first].key;
    else
        level_words(&sorter->levels.items[run.place.level], run.place.depth, &sorter->order[run.first], 1,
                    &split.model);
    pool_for(sorter->threads, slices, survey_slice, &split);
    for (size_t slice = 0; slice < slices; slice++)
        differing |= split.differing[slice];

    if (differing == 0) {
        run.place = place_after(&sorter->levels, run.place, split.model);
        if (run.place.level < sorter->levels.count)
            add_run(sorter->arena, &sorter->long_runs, run);
    } else {
        int bits = LESSER(bit_width(run.count >> ROWS_A_BUCKET_BITS) + 2, MOST_SPLIT_BITS);

        split.shift = GREATER(bit_width(differing) - bits, 0);
        split.buckets = 1U << bits;
        split.places = ARENA_ZEROS(arena, uint32_t, slices * split.buckets);
        split.starts = ARENA_ARRAY(arena, uint32_t, split.buckets + 1);
        pool_for(sorter->threads, slices, count_slice, &split);
        place_buckets(&split, slices);
        pool_for(sorter->threads, slices, scatter_slice, &split);
        pool_for(sorter->threads, split.buckets, finish_bucket, &split);
        for (uint32_t bucket = 0; bucket < split.buckets; bucket++)
            if (bucket_of(&split, bucket).count > SHORT_RUN_ROWS)
                split_long_run(sorter, bucket_of(&split, bucket), true);
    }
    arena_destroy(arena);
}

static void sort_all(void *argument)
{
    Sorter *sorter = argument;

    add_run(sorter->arena, &sorter->long_runs, (Run){0, sorter->rows});
    while (sorter->long_runs.count > 0) {
        Run run = sorter->long_runs.items[--sorter->long_runs.count];
        const Level *level = &sorter->levels.items[run.place.level];
        bool is_short = run.count <= SHORT_RUN_ROWS;

        for (uint32_t i = run.first; (is_short || level_is_compared(level)) && i < run.first + run.count; i++)
            sorter->items[i].index = sorter->order[i];
        if (is_short) {
            finish_short_run(sorter, 0, run, false);
            continue;
        }
        if (level_is_compared(level)) {
            Arena *arena = arena_create_child(sorter->arena);

            level_rank(level, sorter->items + run.first, ARENA_ARRAY(arena, SortItem, run.count), run.count,
                       sorter->threads);
            arena_destroy(arena);
        }
        split_long_run(sorter, run, level_is_compared(level));
    }
}

Ordering table_sort(const Table *table, SortRequest request, Arena *arena)
{
    Sorter sorter = {.order = ARENA_ARRAY(arena, uint32_t, table->rows), .rows = table->rows};

    if (request.marks) {
        sorter.marks = ARENA_ZEROS(arena, uint8_t, table->rows + 1);
        sorter.marks[0] = sorter.marks[table->rows] = MARK_LEADING;
    }
    for (uint32_t i = 0; i < table->rows; i++)
        sorter.order[i] = i + 1;
    sorter.arena = arena_create_child(arena);
    if (table->rows > 1)
        sorter.levels = levels_create(table, request, sorter.arena);
    if (sorter.levels.count > 0) {
        sorter.threads = sorter.levels.needs_host ? 1 : request.threads;
        sorter.words = ARENA_ARRAY(sorter.arena, uint64_t, table->rows > SHORT_RUN_ROWS ? table->rows : 0);
        sorter.items = ARENA_ARRAY(sorter.arena, SortItem, table->rows);
        sorter.desks = ARENA_ZEROS(sorter.arena, Desk, sorter.threads);
        if (sorter.levels.needs_host)
            pool_call_host(sort_all, &sorter);
        else
            sort_all(&sorter);
    }
    arena_destroy(sorter.arena);
    return (Ordering){sorter.order, sorter.marks};
}

uint32_t *table_order(const Table *table, const OrderKey *keys, int key_count, Arena *arena)
{
    return table_sort(table, (SortRequest){.keys = keys, .key_count = key_count, .threads = 1}, arena).rows;
}

uint32_t *table_ranks(const Table *table, const OrderKey *key, int threads, Arena *arena)
{
    uint32_t *ranks = ARENA_ZEROS(arena, uint32_t, table->rows + 1);
    Arena *scratch = arena_create_child(arena);
    Ordering ordering = table_sort(table, (SortRequest){key, 1, threads, true, 0}, scratch);

    for (uint32_t i = 1, rank = 0; i < table->rows; i++) {
        rank += ordering.marks[i] != MARK_EQUAL;
        ranks[ordering.rows[i]] = rank;
    }
    arena_destroy(scratch);
    return ranks;
}
