/*
 * table_source.h
 *    The rows of a REL_GET as segments: of one table, of all its partitions, or of a feed.
 */
#pragma once

#include "exec/lower/lower.h"
#include "store/table_view.h"

typedef struct TableSource {
    TableView whole;
    List *parts; /* the view of each table, in the order of their extents in the whole */
} TableSource;

/* For the first `count` of its columns; any further one is not stored. */
TableSource *table_source_open(Lowering *lowering, const Rel *get, int count, List *conditions);

/* As table_view_prune(). */
void table_source_prune(const TableSource *source, int column, StrategyNumber strategy, FmgrInfo *compare,
                        Oid collation, Datum value, uint64 *blocks);

/* One view of the extents of all `parts`, whose columns have the types of these Vars. */
TableView concatenate_views(List *parts, List *columns);
