/*
 * aggregate_state.h
 *    The words that one aggregate keeps in each group's row.
 */
#pragma once

#include "engine/step/aggregate.h"
#include "engine/step/group_keys.h"
#include "engine/step/scan.h"

typedef struct Aggregate {
    AggregateKind kind;
    const HostAggregate *host;
    const Fold *fold;
    Column *arg;
    Column *distinct;
    Column *result; /* NULL for a count that only tells others whether they have had a value */
    ValueType state_type;
    int word;
    int seen_word; /* not 0 once a value has come; absent (0) where every group is sure to have one */
} Aggregate;

/* Whether its state is one word that each row adds to. */
static inline bool aggregate_only_adds(const Aggregate *aggregate)
{
    return !aggregate->host && aggregate->kind <= AGGREGATE_SUM && aggregate->state_type == VALUE_INT;
}

/* Whether it has no word of its own to tell a null result by, and so needs a count of its values. */
bool aggregate_needs_count(const Aggregate *aggregate);

/* Updates aggregates that only add, and whose words follow one another. */
void aggregates_add(const Aggregate *aggregates, int aggregate_count, const Group *groups,
                    const Vector *batch, uint32_t count);

/* The most words that an aggregate takes. */
#define AGGREGATE_WORDS 4

/* Gives the aggregate its words at the end of the row, and their values in a new group. */
void aggregate_place(Aggregate *aggregate, GroupLayout *layout, uint64_t *new_states);

/* For any other.  Strings that a state keeps are copied to the arena. */
void aggregate_update(const Aggregate *aggregate, const Group *groups, const Vector *batch, uint32_t count,
                      Arena *arena);

/* The same for rows that come in runs.  False if the aggregate has no faster way. */
bool aggregate_update_runs(const Aggregate *aggregate, const LongRuns *runs, const Vector *batch);

/* The same from an extent's summary.  With a NULL group, only says whether that can be done. */
bool aggregate_update_from_summary(const Aggregate *aggregate, Group group, WholeExtent extent);

void aggregate_merge(const Aggregate *shared, const Group *into, const Group *from, uint32_t count,
                     Arena *arena);
Vector aggregate_finish(const Aggregate *aggregate, const Group *groups, uint32_t count, VectorBuffer *buffer,
                        Arena *strings);
