/*
 * exchange.c
 *    Rows from other servers arrive as extents, and are scanned like a table's.
 */
#include "postgres.h"

#include "exec/exchange.h"
#include "exec/lower/table_source.h"

const Exchanging *exchanging;

Step *lower_exchange(Lowering *lowering, const Rel *exchange)
{
    Step *owner = lowering->feeds[exchange->id] = step_create(lowering->job, sizeof(Step), NULL, NULL);
    TableView view = concatenate_views(exchanging->run(lowering, exchange, owner), exchange->keys);
    Step *step = scan_create(lowering->job, (ScanSource){view.extent_count, view.column_count,
                                                         view.extent_rows, view.segments, view.views});

    for (int i = 0; i < list_length(exchange->keys); i++)
        bind_column(lowering, list_nth(exchange->keys, i), step->columns.items[i], view.views[i]);
    return step;
}
