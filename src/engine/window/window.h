/*
 * window.h
 *    Gives its input's rows in order of some keys, with functions of each row's partition.
 */
#pragma once

#include "engine/step/aggregate.h"
#include "engine/step/order.h"

/* Whether one row lies past a frame's edge, for a key that only the host can measure.  Neither is null. */
typedef struct HostRange {
    Column *column;
    bool (*is_past)(const struct HostRange *self, const Vector *values, uint32_t row, uint32_t current);
} HostRange;

typedef enum EdgeUnit {
    EDGE_PARTITION,
    EDGE_ROWS,
    EDGE_GROUPS, /* of peers */
    EDGE_VALUES, /* of the one key after the partition's */
} EdgeUnit;

typedef struct Edge {
    EdgeUnit unit;
    Wide offset; /* negative for what precedes */
    const HostRange *host;
} Edge;

typedef enum Exclusion {
    EXCLUDE_NOTHING,
    EXCLUDE_ROW,
    EXCLUDE_PEERS,
    EXCLUDE_OTHER_PEERS
} Exclusion;

typedef struct Frame {
    Edge start;
    Edge end;
    Exclusion exclusion;
} Frame;

typedef enum WindowKind {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE, /* `parameter` is the number of tiles */
    WINDOW_LEAD,  /* `arg`, `parameter` rows on; null outside the partition */

    /* Of a frame. */
    WINDOW_NTH, /* `parameter` counts from 1 */
    WINDOW_LAST,
    WINDOW_FOLD, /* `aggregate` of `arg` */
    WINDOW_BEST, /* `arg` of the last row of those whose `order` key, not null, sorts first */
    WINDOW_HOST,

    /*
     * Summaries: a partition's first row has the result, and its others null.  Those but the first pass
     * over a null `arg`; the last three need nulls to sort last.
     */
    WINDOW_HOST_SUMMARY,
    WINDOW_JOINED, /* the strings, each but the first after its `parameter` */
    WINDOW_PERCENTILE_DISCRETE,
    WINDOW_PERCENTILE_CONTINUOUS,
    WINDOW_MODE,
} WindowKind;

typedef struct WindowFunction {
    WindowKind kind;
    const Frame *frame; /* functions that share one share the work of finding it */
    Column *arg;
    Column *parameter;
    int64_t constant; /* the parameter, if that is NULL */
    AggregateKind aggregate;
    OrderKey order;
    const HostAggregate *host;
    Shape host_shape;
    bool distinct; /* a summary takes one row of each group of peers */
    double fraction;
} WindowFunction;

/* The first `partition_keys` keys make the partitions, and need no host. */
Step *window_create(Job *job, Step *input, const OrderKey *keys, int key_count, int partition_keys);

/* Returns NULL if a sum might not fit a WIDE. */
Column *window_add(Step *step, WindowFunction function);
