/*
 * numbering.c
 *    A partition's number is the one word that it would be sorted by.
 */
#include "engine/window/numbering.h"

#define ROWS_A_TOTAL 4

const Numbering *numbering_create(const Table *table, const OrderKey *keys, int key_count, int threads,
                                  Arena *arena)
{
    Levels levels = levels_create(table, (SortRequest){keys, key_count, threads}, arena);
    const Level *level = levels.count > 0 ? levels.items : NULL;
    uint32_t most_totals = table->rows / ROWS_A_TOTAL;
    int bits = level ? level->bits : 0;

    if (levels.count > 1 || (level && level->strings) || bits >= bit_width(most_totals))
        return NULL;

    Numbering *numbering = ARENA_NEW(arena, Numbering);
    *numbering = (Numbering){level, 1U << bits, (int)LESSER(most_totals >> bits, (uint32_t)threads)};
    return numbering;
}

void numbering_read(const Numbering *numbering, uint32_t place, uint32_t count, uint64_t *numbers)
{
    uint32_t rows[VECTOR_ROWS];

    for (uint32_t i = 0; i < VECTOR_ROWS; i++)
        rows[i] = place + 1 + i;
    if (numbering->level)
        level_words(numbering->level, 0, rows, count, numbers);
    else
        memset(numbers, 0, count * sizeof(uint64_t));
}
