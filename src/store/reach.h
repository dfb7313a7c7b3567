/*
 * reach.h
 *    Finds the pages that a table's tree leads to.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"

typedef struct Reach {
    VisitPages visit; /* may be told of a page more than once */
    void *argument;
    void (*note)(void *context, const Fact *fact); /* is shown every fact */
    void *context;
} Reach;

/* Goes to the row's leaf, and on from its facts.  Returns the first row after it. */
uint64 reach_from_leaf(Relation relation, uint64 row, const Reach *reach);
