/*
 * compared_ranks.c
 *    A merge sort.  Each task sorts a piece, and then in each round makes one piece of a merge's output.
 *
 * Where guesses tell strings apart, they stand in for most comparisons.  Neighbours are then compared in
 * earnest, and if any are out of order the sort is made again without guesses.
 */
#include <stdatomic.h>

#include "engine/runtime/pool.h"
#include "engine/step/compared_ranks.h"

#define PIECE_ITEMS 4096
#define LEAST_ITEMS_TO_GUESS 512
#define SAMPLE_ITEMS 32

/* So many items ahead, a string is fetched into the cache, and its entry twice as many. */
#define LOOK_AHEAD 4

typedef struct Items {
    SortItem *first;
    size_t count;
} Items;

typedef struct Round {
    const Ranking *ranking;
    SortItem *from, *to;
    size_t width; /* of the sorted stretches in `from` */
    bool guesses;
    atomic_bool is_disordered;
} Round;

static int compare_strings(const Ranking *ranking, uint32_t a, uint32_t b)
{
    Bytes left = ranking->entries[a], right = ranking->entries[b];

    return bytes_equal(left, right) ? 0 : ranking->order->compare(ranking->order, left, right);
}

/* The keys are guesses, or all 0. */
static int compare(const Ranking *ranking, SortItem a, SortItem b)
{
    if (a.key != b.key)
        return a.key < b.key ? -1 : 1;
    return compare_strings(ranking, a.index, b.index);
}

static void look_ahead(const Ranking *ranking, const SortItem *item)
{
    __builtin_prefetch(&ranking->entries[item[LOOK_AHEAD + LOOK_AHEAD].index]);
    __builtin_prefetch(ranking->entries[item[LOOK_AHEAD].index].data);
}

static Items without_first(Items items, size_t count)
{
    return (Items){items.first + count, items.count - count};
}

static void merge(const Ranking *ranking, Items left, Items right, Items out)
{
    for (size_t i = 0; i < out.count; i++) {
        bool takes_right =
            left.count == 0 || (right.count > 0 && compare(ranking, *right.first, *left.first) < 0);
        Items *taken = takes_right ? &right : &left;

        if (i % VECTOR_ROWS == VECTOR_ROWS - 1)
            pool_checkpoint();
        if (taken->count / 2 > LOOK_AHEAD && taken->first[LOOK_AHEAD].key == taken->first->key)
            look_ahead(ranking, taken->first);
        out.first[i] = *taken->first;
        *taken = without_first(*taken, 1);
    }
}

static void merge_sort(const Ranking *ranking, Items items, SortItem *spare)
{
    size_t half = items.count / 2;

    if (half == 0)
        return;
    merge_sort(ranking, (Items){items.first, half}, spare);
    merge_sort(ranking, without_first(items, half), spare);
    merge(ranking, (Items){memcpy(spare, items.first, half * sizeof(SortItem)), half},
          without_first(items, half), items);
}

static Items stretch(const Ranking *ranking, SortItem *items, size_t first, size_t most)
{
    first = LESSER(first, ranking->count);
    return (Items){items + first, LESSER(most, ranking->count - first)};
}

static uint64_t guess_for(const Ranking *ranking, uint32_t index)
{
    return ranking->order->guess(ranking->order, ranking->entries[index]);
}

/* They do not where most strings begin alike. */
static bool guesses_help(const Ranking *ranking)
{
    int changes = 0;
    uint64_t last = 0;

    if (!ranking->order->guess || ranking->count < LEAST_ITEMS_TO_GUESS)
        return false;
    for (size_t i = 0; i < SAMPLE_ITEMS; i++) {
        uint64_t guess = guess_for(ranking, ranking->items[i * ranking->count / SAMPLE_ITEMS].index);

        changes += guess != last;
        last = guess;
    }
    return changes > SAMPLE_ITEMS / 2;
}

static void sort_piece(void *argument, size_t piece, int worker)
{
    const Round *round = argument;
    Items items = stretch(round->ranking, round->from, piece * PIECE_ITEMS, PIECE_ITEMS);

    for (SortItem *item = items.first; item < items.first + items.count; item++)
        item->key = round->guesses ? guess_for(round->ranking, item->index) : 0;
    merge_sort(round->ranking, items, round->to + piece * PIECE_ITEMS);
}

static void merge_piece(void *argument, size_t piece, int worker)
{
    const Round *round = argument;
    const Ranking *ranking = round->ranking;
    size_t first = piece * PIECE_ITEMS, done = first % (2 * round->width);
    Items left = stretch(ranking, round->from, first - done, round->width);
    Items right = stretch(ranking, round->from, first - done + round->width, round->width);
    size_t from_left = done - LESSER(done, right.count);

    /* Finds how many of the earlier pieces' items come from the left. */
    for (size_t most = LESSER(done, left.count); from_left < most;) {
        size_t middle = (from_left + most) / 2;

        if (compare(ranking, right.first[done - middle - 1], left.first[middle]) < 0)
            most = middle;
        else
            from_left = middle + 1;
    }
    merge(ranking, without_first(left, from_left), without_first(right, done - from_left),
          stretch(ranking, round->to, first, PIECE_ITEMS));
}

static void mark_rises(void *argument, size_t piece, int worker)
{
    Round *round = argument;
    Items items = stretch(round->ranking, round->from, piece * PIECE_ITEMS, PIECE_ITEMS);

    for (SortItem *item = items.first; item < items.first + items.count; item++) {
        int order = item > round->from ? compare_strings(round->ranking, item[-1].index, item->index) : 0;

        if (items.first + items.count - item > LOOK_AHEAD + LOOK_AHEAD)
            look_ahead(round->ranking, item);
        item->key = order != 0;
        if (order > 0)
            round->is_disordered = true;
    }
}

/* False if a guess was wrong. */
static bool try_ranking(const Ranking *ranking, bool guesses)
{
    size_t pieces = (ranking->count + (size_t)PIECE_ITEMS - 1) / PIECE_ITEMS;
    int threads = ranking->order->on_any_thread ? ranking->threads : 1;
    Round round = {ranking, ranking->items, ranking->spare, PIECE_ITEMS, guesses};

    pool_for(threads, pieces, sort_piece, &round);
    for (; round.width < ranking->count; round = (Round){ranking, round.to, round.from, 2 * round.width})
        pool_for(threads, pieces, merge_piece, &round);
    pool_for(threads, pieces, mark_rises, &round);
    for (uint64_t i = 0, rises = 0; i < ranking->count; i++) {
        rises += round.from[i].key;
        ranking->items[i] = (SortItem){rises, round.from[i].index};
    }
    return !round.is_disordered;
}

static void rank(void *argument)
{
    if (!guesses_help(argument) || !try_ranking(argument, true))
        try_ranking(argument, false);
}

void rank_by_comparing(Ranking ranking)
{
    if (ranking.order->on_any_thread)
        rank(&ranking);
    else
        pool_call_host(rank, &ranking);
}
