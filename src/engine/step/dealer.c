/*
 * dealer.c
 *    Each worker piles up rows until it has about a block's worth for every spool, and then writes them.
 */
#include "engine/runtime/pool.h"
#include "engine/step/spool.h"

typedef struct Pile {
    Arena *strings;
    SpoolWriter *writer;
    Vector *batch;   /* of long vectors */
    uint8_t **nulls; /* for each column; its vector has them once some row may be null */
    uint8_t *hands;
    uint32_t *order;
    uint32_t rows;
    size_t string_bytes;
    Spool spools[MOST_HANDS];
} Pile;

struct Dealer {
    SpoolFormat format;
    int threads;
    int hands;
    uint32_t pile_rows;
    size_t pile_string_bytes;
    Pile **piles;
};

Dealer *dealer_create(const SpoolFormat *format, Arena *parent, int threads, int hands, size_t bytes)
{
    Arena *arena = arena_create_child(parent);
    Dealer *dealer = ARENA_NEW(arena, Dealer);
    size_t half = bytes / (size_t)threads / 2, row_bytes = sizeof(uint32_t) + 1;

    for (int i = 0; i < format->columns->count; i++)
        row_bytes += value_size(format->columns->items[i]->shape.type) + 1;

    size_t rows = LESSER(half / row_bytes, (size_t)hands * (VECTOR_ROWS - VECTOR_ROWS / 8));
    *dealer = (Dealer){*format,
                       threads,
                       hands,
                       (uint32_t)GREATER(rows, 4 * VECTOR_ROWS),
                       GREATER(half, (size_t)64 * 1024),
                       ARENA_ZEROS(arena, Pile *, threads)};
    dealer->format.arena = arena;
    return dealer;
}

static Pile *pile_create(const Dealer *dealer)
{
    const ColumnList *columns = dealer->format.columns;
    Arena *arena = arena_create_child(dealer->format.arena);
    Pile *pile = ARENA_NEW(arena, Pile);
    int slots = 0;

    for (int i = 0; i < columns->count; i++)
        slots = GREATER(slots, columns->items[i]->slot + 1);
    pile->strings = arena_create_child(arena);
    pile->writer = spool_writer_create(&dealer->format, arena);
    pile->batch = ARENA_ARRAY(arena, Vector, slots);
    pile->nulls = ARENA_ARRAY(arena, uint8_t *, columns->count);
    pile->hands = ARENA_ARRAY(arena, uint8_t, dealer->pile_rows);
    pile->order = ARENA_ARRAY(arena, uint32_t, dealer->pile_rows);
    for (int i = 0; i < columns->count; i++) {
        Vector *vector = &pile->batch[columns->items[i]->slot];

        *vector = (Vector){.dictionary = dealer->format.dictionaries[i]};
        vector->values =
            arena_alloc(arena, dealer->pile_rows * vector_stride(vector, columns->items[i]->shape.type));
        pile->nulls[i] = ARENA_ARRAY(arena, uint8_t, dealer->pile_rows);
    }
    return pile;
}

static void write_pile(const Dealer *dealer, Pile *pile)
{
    uint32_t ends[MOST_HANDS + 1] = {0};

    for (uint32_t row = 0; row < pile->rows; row++)
        ends[pile->hands[row]]++;
    for (uint32_t hand = 0, start = 0; hand <= MOST_HANDS; hand++) {
        start += ends[hand];
        ends[hand] = start - ends[hand];
    }
    for (uint32_t row = 0; row < pile->rows; row++)
        pile->order[ends[pile->hands[row]]++] = row;
    for (uint32_t hand = 0, start = 0; hand < (uint32_t)dealer->hands; start = ends[hand++])
        spool_write(pile->writer, &pile->spools[hand], pile->batch, pile->order + start, ends[hand] - start);

    for (int i = 0; i < dealer->format.columns->count; i++)
        pile->batch[dealer->format.columns->items[i]->slot].nulls = NULL;
    arena_reset(pile->strings);
    pile->rows = 0;
    pile->string_bytes = 0;
}

static void pile_strings(Pile *pile, Bytes *copies, const Vector *vector, uint32_t count)
{
    size_t total = 0;

    for (uint32_t row = 0; row < count; row++) {
        copies[row] = vector_is_null(vector, row) ? EMPTY_BYTES : vector_bytes(vector, row);
        total += copies[row].length;
    }
    pile->string_bytes += total;

    uint8_t *data = arena_alloc(pile->strings, total);
    for (uint32_t row = 0; row < count; data += copies[row++].length)
        copies[row].data = memcpy(data, copies[row].data, copies[row].length);
}

void dealer_add(Dealer *dealer, int worker, const Vector *batch, const uint8_t *hands, uint32_t count)
{
    const ColumnList *columns = dealer->format.columns;
    Pile *pile =
        dealer->piles[worker] ? dealer->piles[worker] : (dealer->piles[worker] = pile_create(dealer));

    if (pile->rows + count > dealer->pile_rows || pile->string_bytes > dealer->pile_string_bytes)
        write_pile(dealer, pile);
    for (int i = 0; i < columns->count; i++) {
        const Column *column = columns->items[i];
        const Vector *from = &batch[column->slot];
        Vector *to = &pile->batch[column->slot];
        size_t stride = vector_stride(to, column->shape.type);

        if (from->nulls && !to->nulls)
            to->nulls = memset(pile->nulls[i], 0, dealer->pile_rows);
        if (from->nulls)
            memcpy(to->nulls + pile->rows, from->nulls, count);
        if (column->shape.type == VALUE_BYTES && !to->dictionary)
            pile_strings(pile, to->bytes + pile->rows, from, count);
        else
            memcpy((uint8_t *)to->values + pile->rows * stride, from->values, count * stride);
    }
    for (uint32_t row = 0; row < count; row++)
        pile->hands[pile->rows + row] = LESSER(hands[row], MOST_HANDS);
    pile->rows += count;
}

static void write_last_pile(void *argument, size_t index, int worker)
{
    const Dealer *dealer = argument;

    if (dealer->piles[index])
        write_pile(dealer, dealer->piles[index]);
}

Spool *dealer_finish(Dealer *dealer, Arena *lists)
{
    Spool *spools = ARENA_ZEROS(lists, Spool, dealer->hands);

    pool_for(dealer->threads, (size_t)dealer->threads, write_last_pile, dealer);
    for (int worker = 0; worker < dealer->threads; worker++)
        for (int hand = 0; dealer->piles[worker] && hand < dealer->hands; hand++)
            spool_append(&spools[hand], &dealer->piles[worker]->spools[hand], lists);
    arena_destroy(dealer->format.arena);
    return spools;
}
