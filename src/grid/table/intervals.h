/*
 * intervals.h
 *    Criteria that only compare one integer, date or timestamp with constants, as a table that threads can
 *    search.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"
#include "grid/table/router.h"

typedef struct Intervals Intervals;

/* Whether the type's values are stored as the integers that they are, in the same order. */
bool type_is_stored_as_is(Oid type);

/* NULL unless the router has such criteria. */
Intervals *intervals_create(const Router *router, Relation relation);

/* Any thread may call it.  False if some row fits no node, or two. */
bool intervals_place(const Intervals *intervals, const ColumnValues *values, int16 *places);
