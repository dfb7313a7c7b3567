/*
 * order_words.h
 *    Turns a row's sort keys into a sequence of words, which compare as the keys do.
 *
 * The sequence has levels.  Narrow keys share one level and one word.  A column of mostly distinct strings
 * is a level of its own, with a word for each few bytes.
 */
#pragma once

#include "engine/codec/key_sort.h"
#include "engine/step/order.h"

typedef struct Digit Digit;

typedef struct Level {
    Digit *digits;
    int digit_count;
    int bits;
    int late_bits; /* so many low bits are not of the leading keys */
    const TableColumn *strings;
    const OrderKey *key; /* with `strings` */
} Level;

typedef struct Levels {
    Level *items;
    int count;
    bool needs_host;
} Levels;

/* One word of the sequence. */
typedef struct WordPlace {
    int level;
    uint32_t depth; /* in bytes, within a string */
} WordPlace;

Levels levels_create(const Table *table, SortRequest request, Arena *arena);

static inline bool level_is_compared(const Level *level)
{
    return level->strings && level->key->host;
}

/* The words of up to VECTOR_ROWS rows, on a level that is not compared. */
void level_words(const Level *level, uint32_t depth, const uint32_t *rows, uint32_t count, uint64_t *words);

/* On one that is: gives the items, whose indexes are rows, words that order them among themselves. */
void level_rank(const Level *level, SortItem *items, SortItem *spare, uint32_t count, int threads);

/* Where to go on with rows that all have this word.  The level is past the last if they are equal. */
WordPlace place_after(const Levels *levels, WordPlace place, uint64_t word);
