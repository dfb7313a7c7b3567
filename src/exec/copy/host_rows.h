/*
 * host_rows.h
 *    Does for parsed rows what only PostgreSQL can: input functions, defaults, generated columns and
 *    constraints.  It works in the order that COPY does, so the first error is COPY's first error.
 */
#pragma once

#include "postgres.h"

#include "exec/copy/cutter.h"
#include "exec/copy/target.h"

/* The rows of a run, by attribute. */
typedef struct Rows {
    Arena *arena;
    ParsedRun parsed;
    ColumnValues *columns;
    const uint32 *order; /* in which they are stored; NULL for that of the input */
    size_t host_bytes;   /* of the values that the host has made */
    bool needs_checks;   /* by the host, of each row */
} Rows;

typedef struct HostRows HostRows;

HostRows *host_rows_begin(const Target *target);
void host_rows_end(HostRows *host);

/* Lays the parsed fields out by attribute, and says whether the host has work to do.  Any thread may call it.
 */
bool rows_arrange(const Target *target, Rows *rows);

/* Keeps only the first rows if their values have grown far larger than their text. */
void host_rows_finish(HostRows *host, const TextRun *run, Rows *rows);

/* If so, the rows must last until their extent is written and they have been given to the next function. */
bool host_rows_are_indexed(const HostRows *host);

/* Adds their entries in the order of the input, so that the first duplicate is the one reported. */
void host_rows_index(HostRows *host, const TextRun *run, Rows *rows, uint64 first_row);
