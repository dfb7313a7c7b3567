/*
 * aggregate.h
 *    Groups rows and aggregates each group.  With no keys there is exactly one group.
 */
#pragma once

#include "engine/step/step.h"
#include "engine/term/term.h"

typedef enum AggregateKind {
    AGGREGATE_COUNT, /* of rows, when it has no argument */
    AGGREGATE_SUM,
    AGGREGATE_SUM_DOUBLE,
    AGGREGATE_SUM_SINGLE,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_ANY, /* some value that is not null */
    AGGREGATE_FOLD,
    AGGREGATE_BIT_AND,
    AGGREGATE_BIT_OR,
    AGGREGATE_MOMENTS, /* of a float or a float_pair(): the sum of products of deviations */
} AggregateKind;

/* An aggregate that the host computes.  Its functions run on the host thread; a new state is NULL. */
typedef struct HostAggregate {
    ColumnList args;
    void (*update)(const struct HostAggregate *self, void **const *states, const Vector *batch,
                   uint32_t count);
    /* Sets out->nulls too. */
    void (*finish)(const struct HostAggregate *self, void **const *states, uint32_t count, VectorBuffer *out,
                   Arena *strings);
    size_t (*held)(const struct HostAggregate *self); /* bytes, in all its states */
    void (*forget)(const struct HostAggregate *self); /* frees them */

    /* For windows; may be NULL.  If it fails, the state is lost. */
    bool (*take_back)(const struct HostAggregate *self, void **state, const Vector *batch, uint32_t count);
} HostAggregate;

/* The shape of an aggregate of up to so many rows.  False if a sum might not fit a WIDE. */
bool aggregate_shape(AggregateKind kind, const Column *arg, int64_t rows, bool may_be_empty, Shape *shape);

/* The step gives the key columns themselves, and the columns that the next two functions return. */
Step *aggregate_create(Job *job, Step *input, ColumnList keys);

/*
 * Nulls are left out, and the result of no values is null, or 0.  With `distinct`, one row counts for each
 * value of that column.  Returns NULL if a sum might not fit a WIDE.
 */
Column *aggregate_add(Step *step, AggregateKind kind, Column *arg, Column *distinct);

/* A sum that is known to stay within its argument's bounds, which hold 0. */
Column *aggregate_add_bounded_sum(Step *step, Column *arg);

/* The same for a Fold over BYTES. */
Column *aggregate_add_fold(Step *step, const Fold *fold, Column *arg, Column *distinct);

/* With one of these, the input runs on the host thread alone, and each group sees its rows in order. */
Column *aggregate_add_host(Step *step, const HostAggregate *host, Column *distinct, Shape result);
