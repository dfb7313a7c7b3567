/*
 * queries.c
 *    The section on the shapes of query that have taken the most time.
 */
#include <math.h>

#include "cli/report/report.h"

static const char slowest[] =
    "SELECT *, sum(total_ms) OVER () AS all_ms, array_to_string(join_indexes, ', ') AS index_names "
    "FROM aisle.query_log ORDER BY total_ms DESC LIMIT 12";

static void write_query(FILE *out, const PGresult *shapes, int row)
{
    double calls = number_at(shapes, row, "calls"), total = number_at(shapes, row, "total_ms");
    double read = number_at(shapes, row, "blocks_read"), blocks = number_at(shapes, row, "blocks_total");

    html(out, "<tr><td><code>%s</code><small>%s", text_at(shapes, row, "query"),
         text_at(shapes, row, "user_name"));
    if (*text_at(shapes, row, "index_names"))
        html(out, " · uses %s", text_at(shapes, row, "index_names"));
    if (number_at(shapes, row, "fallbacks") > 0)
        html(out, " · <span class=problem>runs partly outside the engine</span>");
    html(out, "</small><td class=number>%s<td class=number>%s<td class=number>%s", count_figure(calls).text,
         time_figure(total / calls).text, time_figure(total).text);
    write_bar(out, "fair", total / fmax(number_at(shapes, row, "all_ms"), 1e-3));
    html(out, "<td class=number>%s", percent_figure(read, blocks).text);
    write_bar(out, read > blocks / 2 ? "dull" : "good", read / fmax(blocks, 1));
    html(out, "<td class=number>%s<td class=number>%s</tr>\n",
         bytes_figure(number_at(shapes, row, "bytes_moved") / calls).text,
         bytes_figure(number_at(shapes, row, "bytes_spilled") / calls).text);
}

static void write_queries(FILE *out, PGconn *conn)
{
    PGresult *shapes = run_query(conn, slowest, 0, NULL);

    if (PQntuples(shapes) > 0) {
        html(out,
             "<p>By total time; queries that differ only in their constants count as one. The last three "
             "figures are for a mean call: the share of its tables that it read, and what it moved between "
             "servers and spilled to disk.</p>\n");
        begin_table(out, "Query|>Calls|>Mean|>Total|>Read|>Moved|>Spilled");
        for (int row = 0; row < PQntuples(shapes); row++)
            write_query(out, shapes, row);
        end_table(out);
    }
    PQclear(shapes);
}

const Section queries_section = {"Slowest queries", write_queries};
