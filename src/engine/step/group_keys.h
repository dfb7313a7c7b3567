/*
 * group_keys.h
 *    Turns a batch's key columns into groups, and groups back into columns.
 */
#pragma once

#include "engine/job.h"
#include "engine/step/group_table.h"

/* Where one key column sits in a group's row. */
typedef struct KeyPlace {
    Column *column;
    Shape shape; /* INT for the codes of a column's fixed dictionary */
    const Dictionary *dictionary;
    int word;
    int shift; /* INT: several narrow keys share a word, as value - shape.low */
    int bits;
    int null_word; /* if the shape is nullable */
    int null_shift;
} KeyPlace;

typedef struct GroupKeys {
    KeyPlace *places;
    int count;
} GroupKeys;

/* Sets the key's part of the layout.  The columns' shapes must be final. */
GroupKeys group_keys_place(Arena *arena, const ColumnList *columns, GroupLayout *layout);

Vector group_key_vector(const KeyPlace *key, const Group *groups, uint32_t count, VectorBuffer *buffer);

/* One worker's way into its table. */
typedef struct GroupFinder GroupFinder;

GroupFinder *group_finder_create(Arena *arena, const GroupKeys *keys, GroupTable *table, double most_rows);
void group_finder_find(GroupFinder *finder, const Vector *batch, uint32_t count, Group *groups);

/* Stretches of a batch whose rows are all of one group. */
#define MOST_LONG_RUNS 32

typedef struct LongRuns {
    uint32_t count;
    uint16_t starts[MOST_LONG_RUNS + 1]; /* and then the batch's end */
    Group groups[MOST_LONG_RUNS];
} LongRuns;

/* Finds none unless the batch is a few long runs, as in a table that is organized on the keys. */
void group_finder_find_runs(GroupFinder *finder, const Vector *batch, uint32_t count, LongRuns *runs);
