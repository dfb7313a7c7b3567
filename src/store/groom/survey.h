/*
 * survey.h
 *    A table as grooming sees it: units of rows, and the sorted runs that they belong to.
 *
 * A run is a set of extents that were put in order together, under the table's present keys.  All other rows
 * are loose.  Answers never depend on any of this.
 */
#pragma once

#include "postgres.h"

#include "engine/organize/batch.h"
#include "store/move.h"
#include "store/organizing_keys.h"

/* A run or a short extent takes in new rows only while it is less than this many times as large, or is tiny.
 */
#define LEVEL_RATIO 4
#define TINY_ROWS 4096

#define LOOSE 0
#define RUN_BITS 13
#define LAST_RUN ((1 << RUN_BITS) - 1)

typedef struct Unit {
    MoveUnit stored;
    int run;
    bool is_short;    /* an extent with room for twice its rows */
    size_t footprint; /* in a rebuild; set by survey_weigh() */
} Unit;

typedef struct Run {
    int id;
    uint64 rows;
    int units;
    bool is_tiny;
} Run;

typedef struct Survey {
    Relation relation;
    OrderKeys keys;
    uint32 fingerprint;
    Unit *units; /* by row number */
    int unit_count;
    uint64 bytes; /* stored, in live rows */
} Survey;

Survey survey_table(Relation relation);
void survey_weigh(Survey *survey);

/* The runs of a list of units, largest first. */
List *survey_runs(const List *units);

/* The last runs of that list, which are due to be merged with each other and with this many more rows. */
List *runs_to_merge(const List *runs, uint64 more_rows);

/* What a new extent records of its run.  A full one has no room for more rows, however few it has. */
uint32 survey_level(const Survey *survey, int run, bool is_full);

/* The share of the rows that are in runs, none of them due to be merged.  False for a table without keys. */
bool percent_organized(Relation relation, double *percent);

/* The live rows of a view of these attributes.  Renumbers the keys' columns as the view's. */
Batch batch_of_view(Relation relation, const TableView *view, const AttrNumber *attributes, OrderKeys *keys);
