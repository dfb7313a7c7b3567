/*
 * view_builder.h
 *    Makes a TableView of chosen extents and tail rows.
 */
#pragma once

#include "postgres.h"

#include "store/table_view.h"
#include "store/walk.h"

typedef struct ViewBuilder ViewBuilder;

/* `extents` is a guess at their number. */
ViewBuilder *view_begin(Relation relation, const AttrNumber *attributes, int count, uint32 extents);

/* Tail rows become an extent when there are enough of them, or when asked. */
void view_add(ViewBuilder *view, const Found *found);
bool view_tail_is_full(const ViewBuilder *view);
void view_end_tail_extent(ViewBuilder *view);

/* One with no live row, to keep a place. */
void view_add_dead_extent(ViewBuilder *view, uint64 row);

TableView *view_finish(ViewBuilder *view);
