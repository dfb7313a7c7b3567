/*
 * row_set.h
 *    A set of row numbers, such as those that one leaf's facts remove: a bitmap for each window in use.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"

typedef struct RowWindow {
    uint64 first_row;
    uint64 words[WINDOW_WORDS];
} RowWindow;

/* Zero when new; a count of 0 empties it.  It grows in the memory context that is current at first. */
typedef struct RowSet {
    RowWindow *windows;
    int count;
    int capacity;
    int *guesses; /* once it is large: by a window's low bits, where it may be */
} RowSet;

void row_set_add(RowSet *set, const Fact *fact);
void row_set_put(RowSet *set, uint64 row, bool is_member);
void row_set_subtract(RowSet *set, const RowSet *others);
bool row_set_has(const RowSet *set, uint64 row);

/* False only if the set has no row from `first` up to `end`. */
bool row_set_may_overlap(const RowSet *set, uint64 first, uint64 end);

/* For each of its rows from `first` up to `end`, sets bit (row - base). */
void row_set_export(const RowSet *set, uint64 first, uint64 end, uint64 base, uint64 *bits);

void row_set_free(RowSet *set);

/* Sets the bits from `first` up to `end`. */
void bits_fill(uint64 *bits, uint64 first, uint64 end);

static inline bool bits_have(const uint64 *bits, uint64 index)
{
    return bits[index / 64] >> index % 64 & 1;
}
