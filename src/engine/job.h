/*
 * job.h
 *    One execution of one plan, and the columns that flow through it.
 *
 * A job is built after the snapshot is known, so every column carries bounds that hold for all its
 * values.  They let arithmetic pick its width, and drop overflow checks, before any row is read.
 */
#pragma once

#include "engine/runtime/arena.h"
#include "engine/runtime/spill_file.h"
#include "engine/vector.h"

typedef struct Job {
    Arena *arena;
    int threads;
    bool counts_rows; /* for EXPLAIN ANALYZE */
    int column_count;

    FileHost *files;
    void (*admit)(void *job); /* on the host: waits until the server has room for a large job */
    atomic_bool admitted;

    /* For tests; 0 otherwise. */
    size_t forced_share; /* of memory, for every step */
    uint32_t batch_rows; /* batches are cut to this size */
} Job;

/* What is known of a column's or a term's values. */
typedef struct Shape {
    ValueType type;
    bool nullable;
    Wide low; /* INT and WIDE; both ends included */
    Wide high;
} Shape;

/* A worker holds the current batch as one array of vectors, indexed by slot. */
typedef struct Column {
    Shape shape;
    int slot;
    const Dictionary
        *fixed_dictionary; /* if set, every vector is coded by it, and no two entries are equal */
    uint64_t mark;         /* lets two lists be compared in linear time */
} Column;

typedef struct ColumnList {
    Column **items;
    int count;
    int capacity;
} ColumnList;

static inline Shape int_shape(int64_t low, int64_t high, bool nullable)
{
    return (Shape){VALUE_INT, nullable, low, high};
}

/* The shape of any value of the type. */
Shape any_shape(ValueType type);

static inline Wide shape_magnitude(Shape shape)
{
    return GREATER(-shape.low, shape.high);
}

/* All of a job's columns must exist before it starts to run. */
Column *column_create(Job *job, Shape shape);

bool column_list_has(const ColumnList *list, const Column *column);

/* Adds the column unless it is there. */
void column_list_add(Job *job, ColumnList *list, Column *column);
void column_list_append(Job *job, ColumnList *list, Column *column);
void column_list_add_all(Job *job, ColumnList *list, const ColumnList *others);

/* The columns of `list` that are in `other`, or those that are not. */
ColumnList column_list_select(Job *job, const ColumnList *list, const ColumnList *other, bool in_other);
