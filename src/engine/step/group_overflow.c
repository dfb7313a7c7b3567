/*
 * group_overflow.c
 *    Deals rows by the hash of their keys, so that all of a group's rows come back in one phase.
 */
#include "engine/step/group_overflow.h"

#define HANDS 16

typedef struct Source {
    SpoolFormat *format;
    Step *scan;
    Dealer *dealer; /* NULL until this phase diverts a row */
    VectorBuffer *buffers;
} Source;

/* The hands of one deal that are still to be read. */
typedef struct Round {
    struct Round *outer;
    int level;
    int next_hand;
    Spool *spools[]; /* for each source; NULL if it had none */
} Round;

struct Overflow {
    Step *step;
    const GroupKeys *keys;
    Source *sources;
    int source_count;
    Round *round;
};

Overflow *overflow_create(Step *step, const GroupKeys *keys, const ColumnList *sources, int source_count)
{
    Overflow *self = ARENA_NEW(step->arena, Overflow);

    *self = (Overflow){step, keys, ARENA_ZEROS(step->arena, Source, source_count), source_count};
    for (int i = 0; i < source_count; i++) {
        SpoolFormat *format = spool_format(step, &sources[i], false);

        for (int column = 0; column < sources[i].count; column++)
            for (const KeyPlace *key = keys->places; key < keys->places + keys->count; key++)
                if (key->column == sources[i].items[column])
                    format->dictionaries[column] = key->dictionary;
        self->sources[i] = (Source){format, spool_scan_create(step->job, format, NULL), NULL,
                                    ARENA_ARRAY(step->arena, VectorBuffer, sources[i].count)};
    }
    return self;
}

static uint64_t hash_keys(const GroupKeys *keys, const Vector *batch, uint32_t row)
{
    uint64_t hash = 0;

    for (const KeyPlace *key = keys->places; key < keys->places + keys->count; key++) {
        const Vector *values = &batch[key->column->slot];

        if (vector_is_null(values, row))
            hash = hash_int(hash);
        else if (key->shape.type == VALUE_BYTES)
            hash = hash_int(hash ^ hash_bytes(vector_bytes(values, row)));
        else if (key->shape.type == VALUE_WIDE)
            hash = hash_int(hash ^ hash_bytes((Bytes){(const uint8_t *)&values->wides[row], sizeof(Wide)}));
        else
            hash = hash_int(hash ^ (uint64_t)values->ints[row]);
    }
    return hash;
}

static int level_now(const Overflow *self)
{
    return self->round ? self->round->level + 1 : 0;
}

uint32_t overflow_divert(Overflow *overflow, int source, Vector *batch, Group *groups, Group stranger,
                         uint32_t count)
{
    Source *from = &overflow->sources[source];
    uint8_t hands[VECTOR_ROWS];
    uint16_t rows[VECTOR_ROWS];
    uint32_t kept = 0;

    for (uint32_t row = 0; row < count; row++) {
        if (groups[row] == stranger) {
            hands[row] = hand_of(hash_keys(overflow->keys, batch, row), level_now(overflow), HANDS);
        } else {
            hands[row] = MOST_HANDS;
            groups[kept] = groups[row];
            rows[kept++] = (uint16_t)row;
        }
    }
    if (kept == count)
        return count;
    if (!from->dealer)
        from->dealer = dealer_create(from->format, overflow->step->arena, 1, HANDS,
                                     step_share(overflow->step) / 4 / (size_t)overflow->source_count);
    dealer_add(from->dealer, 0, batch, hands, count);
    batch_take(batch, from->format->columns, rows, kept, from->buffers);
    return kept;
}

void overflow_flush(Overflow *overflow)
{
    Arena *arena = overflow->step->arena;
    Round *round = NULL;

    for (int i = 0; i < overflow->source_count; i++) {
        if (!overflow->sources[i].dealer)
            continue;
        if (!round) {
            round = arena_alloc_zero(arena, sizeof(Round) + sizeof(Spool *) * (size_t)overflow->source_count);
            *round = (Round){overflow->round, level_now(overflow)};
            overflow->round = round;
        }
        round->spools[i] = dealer_finish(overflow->sources[i].dealer, arena);
        overflow->sources[i].dealer = NULL;
    }
}

bool overflow_advance(Overflow *overflow)
{
    size_t rows = 0;

    while (rows == 0 && overflow->round) {
        Round *round = overflow->round;

        if (round->next_hand == HANDS) {
            overflow->round = round->outer;
            continue;
        }
        for (int i = 0; i < overflow->source_count; i++) {
            Spool spool = round->spools[i] ? round->spools[i][round->next_hand] : (Spool){0};

            spool_scan_start(overflow->sources[i].scan, spool);
            rows += spool.rows;
        }
        round->next_hand++;
    }
    return rows > 0;
}

Step *overflow_rows(const Overflow *overflow, int source)
{
    return overflow->sources[source].scan;
}
