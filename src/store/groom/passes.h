/*
 * passes.h
 *    Chooses which units to move together.  Each step of a pass fits in memory, and is one transaction.
 */
#pragma once

#include "postgres.h"

#include "store/groom/survey.h"

typedef enum Phase {
    PHASE_SORT,  /* loose rows become runs */
    PHASE_MERGE, /* runs become one */
    PHASE_PACK,  /* extents shed their deleted rows, and short ones join */
} Phase;

typedef struct GroomStep {
    List *units; /* of Unit */
    int run;     /* that the rows will belong to */
} GroomStep;

typedef struct Planning {
    Survey survey;
    List *units; /* those that may move, by row number */
    size_t memory;
    bool is_thorough; /* even a few deleted rows, or a few in the tail, are worth a move */
} Planning;

uint64 units_live_rows(const List *units);

/* A list of GroomStep, which is empty if the phase has nothing to do. */
List *plan_pass(Planning *planning, Phase phase);
