/*
 * join_step.h
 *    What the build half of the hash join leaves for the probe half.
 */
#pragma once

#include "engine/step/join.h"
#include "engine/step/key_index.h"

typedef struct JoinStep {
    Step step;     /* its input is the probe side */
    JoinSpec spec; /* its condition also compares the keys, unless equal index keys prove them equal */
    Column **build_keys;

    /* All keys as one integer: the key itself, the keys packed, or their hash. */
    Term *probe_index_key;
    Column *build_index_key;

    ColumnList kept; /* in the table */
    Table *table;
    KeyIndex *index;
    bool gives_nothing;

    ColumnList probe_outputs, build_outputs;
    ColumnList probe_tested, build_tested; /* by the condition */

    uint8_t *build_matched; /* for each row of the table, if lone build rows are given */
    bool giving_lone_build;
    Morsels lone_build_morsels;

    struct SpilledJoin *spilled;
} JoinStep;

#define LONE_ROWS_A_MORSEL (32 * VECTOR_ROWS)

static inline bool join_pads_build(const JoinSpec *spec)
{
    return spec->gives_pairs && spec->lone_probe == LONE_UNMATCHED;
}

/* Makes what the probe half needs besides the table. */
void join_index_table(JoinStep *join, Arena *arena);

Stream *join_open(Step *step, Worker *worker);
