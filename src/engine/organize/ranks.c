/*
 * ranks.c
 *    Cuts a sorted sample at even steps, and finds each word's place among the cuts.
 *
 * A table over the cuts' range narrows the search: to no step at all, for most words that are evenly spread.
 */
#include "engine/codec/key_sort.h"
#include "engine/hash.h"
#include "engine/organize/ranks.h"
#include "engine/runtime/pool.h"

#define SAMPLES_PER_RANK 8
#define ROWS_PER_SAMPLE 16
#define CELL_BITS 15
#define CELLS (1 << CELL_BITS)
#define SIGN_BIT ((uint64_t)1 << 63)

typedef struct Ranking {
    const int64_t *words;
    uint32_t count;
    uint16_t *ranks;

    int64_t cuts[RANK_COUNT];            /* distinct and ascending */
    uint16_t rank_above[RANK_COUNT + 1]; /* of the words that are above this many cuts */
    int shift;
    uint16_t cuts_below[CELLS + 1]; /* the cell */
} Ranking;

static uint32_t choose_cuts(Ranking *ranking, Arena *scratch)
{
    uint32_t wanted =
        LESSER(GREATER(ranking->count / ROWS_PER_SAMPLE, RANK_COUNT), RANK_COUNT * SAMPLES_PER_RANK);
    uint32_t size = LESSER(ranking->count, wanted), stride = ranking->count / size;
    SortItem *sample = ARENA_ARRAY(scratch, SortItem, 2 * size);
    uint32_t cut_count = 0;

    /* Not at even steps, which could keep time with the data. */
    for (uint32_t i = 0; i < size; i++) {
        size_t row = (uint64_t)i * ranking->count / size + (hash_int(i) >> 32) % stride;

        sample[i] = (SortItem){(uint64_t)ranking->words[row] ^ SIGN_BIT, 0};
    }
    key_sort(sample, sample + size, size);
    ranking->rank_above[0] = 0;
    for (uint32_t rank = 1; rank < RANK_COUNT; rank++) {
        int64_t cut = (int64_t)(sample[((uint64_t)rank * size - 1) / RANK_COUNT].key ^ SIGN_BIT);

        if (cut_count == 0 || cut != ranking->cuts[cut_count - 1])
            ranking->cuts[cut_count++] = cut;
        ranking->rank_above[cut_count] = (uint16_t)rank;
    }

    /* A word that fills many ranks takes the middle one, so that each half of the ranks has half the rows. */
    for (uint32_t cut = 0; cut < cut_count; cut++)
        ranking->rank_above[cut] = (ranking->rank_above[cut] + ranking->rank_above[cut + 1]) / 2;
    return cut_count;
}

static inline size_t cell_of(const Ranking *ranking, int64_t word)
{
    uint64_t above = (uint64_t)GREATER(word, ranking->cuts[0]) - (uint64_t)ranking->cuts[0];

    return LESSER(above >> ranking->shift, CELLS - 1);
}

static void fill_cells(Ranking *ranking, uint32_t cut_count)
{
    uint32_t last = cut_count - 1 - (cut_count > 1 && ranking->cuts[cut_count - 1] == NULL_WORD);
    uint64_t span = (uint64_t)ranking->cuts[last] - (uint64_t)ranking->cuts[0];

    ranking->shift = GREATER(bit_width(span) - CELL_BITS, 0);
    for (uint32_t cell = 0, below = 0; cell <= CELLS; cell++) {
        while (below < cut_count && cell_of(ranking, ranking->cuts[below]) < cell)
            below++;
        ranking->cuts_below[cell] = (uint16_t)below;
    }
}

static void rank_slice(void *argument, size_t slice, int worker)
{
    const Ranking *ranking = argument;

    for (size_t row = slice * SLICE_ROWS, end = slice_end(slice, ranking->count); row < end; row++) {
        int64_t word = ranking->words[row];
        const uint16_t *cell = &ranking->cuts_below[cell_of(ranking, word)];
        uint32_t below = cell[0], unsure = cell[1] - below;

        for (; unsure > 1; unsure -= unsure / 2)
            below += ranking->cuts[below + unsure / 2 - 1] < word ? unsure / 2 : 0;
        below += unsure & (ranking->cuts[below] < word);
        ranking->ranks[row] = ranking->rank_above[below];
    }
}

void rank_words(const int64_t *words, uint32_t count, int workers, Arena *scratch, uint16_t *ranks)
{
    Ranking *ranking = ARENA_NEW(scratch, Ranking);

    ranking->words = words;
    ranking->count = count;
    ranking->ranks = ranks;
    fill_cells(ranking, choose_cuts(ranking, scratch));
    pool_for(workers, slice_count(count), rank_slice, ranking);
}
