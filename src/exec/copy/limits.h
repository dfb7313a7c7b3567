/*
 * limits.h
 *    Checks that only bound a column's value or length, which a thread can prove of many rows at once.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/text/parser.h"

typedef struct ColumnLimit {
    int attribute; /* counted from 0 */
    enum {
        LIMIT_VALUE,
        LIMIT_LENGTH,
        LIMIT_NOT_NULL
    } kind;
    int64 low, high;
} ColumnLimit;

/* Adds ColumnLimits that together imply the table's checks.  False if a check is of another form. */
bool find_limits(Relation relation, List **limits);

/* False says nothing: the checks themselves must then decide. */
bool limit_holds(const ColumnLimit *limit, const ColumnValues *column);
