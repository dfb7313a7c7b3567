/*
 * table.h
 *    Rows kept in memory: collected by each worker a batch at a time, then frozen into one table that is
 *    read by row number.
 */
#pragma once

#include "engine/codec/value_set.h"
#include "engine/job.h"

typedef struct Chunk {
    struct Chunk *next;
    size_t morsel;
    uint32_t count;
    Vector vectors[]; /* in the order of the collector's columns */
} Chunk;

typedef struct CollectedColumn {
    IntRange bounds;
    bool has_nulls;
    const Dictionary *dictionary; /* the latest copy of one */
} CollectedColumn;

typedef struct Collector {
    const ColumnList *columns;
    Arena *strings; /* a frozen table goes on using these */
    Arena *chunks;  /* a child of `strings` */
    CollectedColumn *collected;
    Chunk *first;
    Chunk *last;
    size_t rows;
    size_t bytes; /* of strings */
} Collector;

Collector *collector_create(Arena *parent, const ColumnList *columns);
void collector_add(Collector *collector, const Vector *batch, uint32_t count);
void collector_destroy(Collector *collector);

/* `columns` are the collector's, or others that stand for them. */
void chunk_to_batch(const Chunk *chunk, const ColumnList *columns, Vector *batch);

/* Strings are always coded: by distinct value when there are few, else by row number. */
typedef struct TableColumn {
    ValueType type;
    int width;       /* of an item: 1, 2 or 4 bytes above bounds.low, or a whole value; 0 for a row number */
    IntRange bounds; /* of integers or codes; empty when all are null */
    void *items;
    uint8_t *nulls;
    Dictionary *dictionary;
} TableColumn;

/* Rows are numbered from 1, so that 0 can mean none.  In a padded table, row 0 is all null. */
typedef struct Table {
    const ColumnList *names;
    TableColumn *columns;
    uint32_t rows;
} Table;

/* Collectors may be NULL.  Their chunks are freed; their strings must outlive the table. */
Table *table_freeze(Arena *arena, const ColumnList *columns, Collector *const *collectors, int count,
                    int threads, bool padded);

/* The column's dictionary, if no two entries are equal, moved to an arena that outlives the table; else NULL.
 */
const Dictionary *table_fix_dictionary(TableColumn *column, Arena *lasting);

/* Before the table is freed, copies the entries of those fixed dictionaries that these columns have. */
void table_save_dictionaries(const Table *table, const ColumnList *columns, Arena *lasting);

/* For a column whose values all come from the table's: tight bounds and a known dictionary number groups. */
void column_describe(Column *column, const TableColumn *source);

const TableColumn *table_column(const Table *table, const Column *column);
Vector table_fetch(const TableColumn *column, const uint32_t *rows, uint32_t count, VectorBuffer *buffer);

/* Rows first, first + 1 and so on. */
Vector table_read(const TableColumn *column, uint32_t first, uint32_t count, VectorBuffer *buffer);

/* Puts these rows of these columns in a batch.  There is one buffer for each column. */
void table_fetch_batch(const Table *table, const ColumnList *columns, const uint32_t *rows, uint32_t count,
                       Vector *batch, VectorBuffer *buffers);
