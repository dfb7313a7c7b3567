/*
 * sample.h
 *    Sizes a join index from a sample of its joins' rows: rows of the largest table, each taken by chance,
 *    with all that they join.
 */
#pragma once

#include "advisor/advisor.h"

typedef struct SampleColumn {
    uint32 *hashes;
    double width; /* the mean, in bytes */
    ColumnStatistics statistics;
    double least_distinct;
} SampleColumn;

typedef struct Sample {
    int count;
    double rows;           /* that the joins give */
    bool keeps_rows;       /* they dropped none of the largest table's */
    SampleColumn *columns; /* for each of the definition's keys */
} Sample;

/* The caller may read the tables.  NULL if the joins multiply the rows beyond all use. */
Sample *sample_draw(const Definition *original);

/* For the keys at these places, a List of int. */
double sample_groups(const Sample *sample, const List *columns);

/* Sets the index's rows, bytes and statistics.  `columns` has the place in the sample of each of its keys. */
void sample_size_index(const Sample *sample, const List *columns, JoinIndex *index);
