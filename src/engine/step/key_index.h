/*
 * key_index.h
 *    Finds the rows of a table that have a given integer key.
 */
#pragma once

#include "engine/step/table.h"

typedef struct KeyEntry {
    int64_t key;
    uint32_t next;
} __attribute__((packed, aligned(4))) KeyEntry;

/* Chains of rows, each ending in row 0.  Rows with a null key are in none. */
typedef struct KeyIndex {
    bool dense;  /* a chain for each key from `low`, and then an empty one; else for each hash */
    bool unique; /* no key is in two rows */
    int64_t low;
    uint32_t span;
    int shift;
    uint32_t *heads;
    uint32_t *next;    /* dense */
    KeyEntry *entries; /* not dense */
} KeyIndex;

KeyIndex *key_index_build(Arena *arena, const TableColumn *keys, uint32_t rows, int threads);

/* For each key, the first row that has it, or 0.  Returns whether every key was found. */
bool key_index_find(const KeyIndex *index, const Vector *keys, uint32_t count, uint32_t *rows);

/* The next row that has this row's key, or 0. */
static inline uint32_t key_index_next(const KeyIndex *index, uint32_t row)
{
    if (index->dense)
        return index->next[row];

    int64_t key = index->entries[row].key;
    do
        row = index->entries[row].next;
    while (row != 0 && index->entries[row].key != key);
    return row;
}

typedef struct KeyFilter {
    ValueSet *set; /* NULL if the keys allow none that is worth testing */
    bool exact;    /* nothing else is in the set */
    bool unique;   /* known to be so */
} KeyFilter;

/* A set that holds a column's keys.  Unless `selective`, it is not worth more than a bitmap or a range. */
KeyFilter key_filter_build(Arena *arena, const TableColumn *keys, uint32_t rows, bool selective);
