/*
 * query_log.h
 *    Reads the log of statements on Aisle tables: totals for each shape, and the latest runs one by one.
 *
 * Statements have one shape if they differ only in constants and parameters.  The log has an entry for each
 * database, role and shape.  Tables and columns in it may since have been dropped.
 */
#pragma once

#include "postgres.h"

#include "access/attnum.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#define LOGGED_JOIN_INDEXES 8
#define LOGGED_REASON_BYTES 128
#define LOGGED_TEXT_BYTES 1024

typedef enum UseKind {
    USE_EQUALITY, /* =, IN or IS NULL */
    USE_RANGE,    /* <, <=, >, >= or BETWEEN */
    USE_OTHER,    /* any other condition, such as <>, LIKE, or one on a function of the column */
    USE_JOIN,     /* equal to `other` */
    USE_GROUP,    /* in GROUP BY or SELECT DISTINCT */
    USE_DISTINCT, /* as in count(DISTINCT x) */
} UseKind;

/* Of the table that the statement names, so of a partitioned table and not of its partitions. */
typedef struct TableColumn {
    Oid table;
    int32 attribute;
} TableColumn;

typedef struct ColumnUse {
    UseKind kind;
    TableColumn column;
    TableColumn other; /* each join is listed once, in either order */
} ColumnUse;

/* Views, subqueries and WITH queries are looked through.  Heap tables are listed too. */
typedef struct ShapeDescription {
    CmdType command;
    List *tables; /* Oids */
    List *uses;   /* ColumnUses */
    char *text;   /* as the user wrote it, cut to LOGGED_TEXT_BYTES */

    /*
     * One whole statement with values for its parameters, and with no EXPLAIN, DECLARE, CREATE or INSERT
     * around it. It is the entry's role's text, so run it only as that role, and mind `command`.  May be
     * NULL.
     */
    char *sample;
    char *search_path;
} ShapeDescription;

/* Of one run, or summed over many. */
typedef struct Work {
    double milliseconds;
    uint64 rows;
    uint64 blocks_read;
    uint64 blocks_total;
    uint64 spilled_bytes;
    uint64 moved_bytes;
} Work;

typedef struct ShapeKey {
    uint64 id;
    Oid database;
    Oid role;
} ShapeKey;

typedef struct ShapeTotals {
    uint64 calls;
    uint64 fallbacks;
    Work work;
    double most_milliseconds;
    TimestampTz first_call;
    TimestampTz last_call;
    Oid join_indexes[LOGGED_JOIN_INDEXES]; /* the latest that any run used, then InvalidOids */
} ShapeTotals;

typedef struct LoggedShape {
    ShapeKey key;
    ShapeTotals totals;
    ShapeDescription description;
} LoggedShape;

typedef struct LoggedRun {
    ShapeKey key;
    TimestampTz started;
    int pid;
    int nodes;
    Work work;
    Oid join_indexes[LOGGED_JOIN_INDEXES];
    char fell_back[LOGGED_REASON_BYTES]; /* empty if it did not */
    char text[LOGGED_TEXT_BYTES];
} LoggedRun;

/* These give copies of what the current role may see in the current database.  Runs are oldest first. */
List *logged_shapes(void);
List *logged_runs(void);

/* Forgets the current database's shapes and runs. */
void query_log_reset(void);

/* The setting.  Code that runs samples turns it off, so as not to log itself. */
extern bool aisle_log_queries;
