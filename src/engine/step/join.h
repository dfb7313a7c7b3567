/*
 * join.h
 *    The hash join.  It keeps its build side in memory, and streams its probe side past that.
 *    If the build side does not fit, both go through the disk, and rows lose their order.
 */
#pragma once

#include "engine/step/step.h"
#include "engine/term/term.h"

/* Which rows of one side are given alone, with nulls for the other side if pairs are given too. */
typedef enum LoneRows {
    LONE_NONE,
    LONE_MATCHED,
    LONE_UNMATCHED
} LoneRows;

typedef struct JoinKey {
    Term *probe;
    Term *build;           /* of the same type, unless both are integers */
    double probe_distinct; /* an estimate, or 0 */
} JoinKey;

/* An inner join gives pairs; a left join adds unmatched probe rows; a semi-join gives only matched ones. */
typedef struct JoinSpec {
    Step *probe;
    Step *build;
    bool gives_pairs;
    LoneRows lone_probe;
    LoneRows lone_build;
    const JoinKey *keys; /* equal and not null in a match */
    int key_count;
    Term *condition; /* true in a match; may be NULL */
} JoinSpec;

Step *join_create(Job *job, JoinSpec spec);
