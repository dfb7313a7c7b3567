/*
 * layout.c
 *    The sections on what is stored, and where: the summary, tables, join indexes and skew.
 */
#include <math.h>

#include "cli/report/report.h"

/* A node with this many percent more than its share holds the others up. */
#define SKEWED_PERCENT 20

#define IS_NO_JOIN_INDEX "NOT EXISTS (SELECT FROM aisle.join_index_state(table_name))"

static void write_card(FILE *out, Figure figure, const char *label)
{
    html(out, "<div class=card><b>%s</b><span>%s</span></div>\n", figure.text, label);
}

static void write_summary(FILE *out, PGconn *conn)
{
    PGresult *sums = run_query(
        conn,
        "SELECT * "
        "FROM (SELECT count(*) AS nodes, string_agg(node, ', ') FILTER (WHERE state <> 'up') AS silent FROM "
        "aisle.nodes) AS grid, "
        "    (SELECT count(*) FILTER (WHERE is_table) AS tables, sum(rows) FILTER (WHERE is_table) AS rows, "
        "          sum(bytes) AS bytes "
        "      FROM (SELECT rows, bytes, " IS_NO_JOIN_INDEX
        " AS is_table FROM aisle.tables) AS each) AS stored, "
        "    (SELECT sum(calls) AS calls, sum(total_ms) / sum(calls) AS mean_ms, sum(blocks_total) AS "
        "blocks, "
        "         sum(blocks_total - blocks_read) AS skipped FROM aisle.query_log) AS logged",
        0, NULL);

    if (*text_at(sums, 0, "silent"))
        html(out,
             "<p class=problem>No answer from %s, so the figures leave out the tables that are there.</p>\n",
             text_at(sums, 0, "silent"));
    html(out, "<div class=cards>\n");
    write_card(out, count_figure(number_at(sums, 0, "tables")),
               number_at(sums, 0, "tables") == 1 ? "table" : "tables");
    write_card(out, count_figure(number_at(sums, 0, "rows")), "rows");
    write_card(out, bytes_figure(number_at(sums, 0, "bytes")), "on disk");
    if (number_at(sums, 0, "nodes") > 0)
        write_card(out, count_figure(number_at(sums, 0, "nodes")), "nodes");
    write_card(out, count_figure(number_at(sums, 0, "calls")), "queries logged");
    if (number_at(sums, 0, "calls") > 0) {
        write_card(out, time_figure(number_at(sums, 0, "mean_ms")), "mean query time");
        write_card(out, percent_figure(number_at(sums, 0, "skipped"), number_at(sums, 0, "blocks")),
                   "of data skipped");
    }
    html(out, "</div>\n");
    PQclear(sums);
}

static void write_tables(FILE *out, PGconn *conn)
{
    PGresult *tables = run_query(conn,
                                 "SELECT * FROM aisle.tables WHERE " IS_NO_JOIN_INDEX
                                 " ORDER BY bytes DESC NULLS LAST, table_name::text",
                                 0, NULL);

    if (PQntuples(tables) > 0)
        begin_table(out, "Table|>Rows|>Size|>Deleted rows|Organized on|>In order|Placement");
    for (int row = 0; row < PQntuples(tables); row++) {
        double bytes = number_at(tables, row, "bytes");

        if (!*text_at(tables, row, "rows")) {
            html(out, "<tr><td class=name>%s<td class=problem colspan=5>a node does not answer<td>%s</tr>\n",
                 text_at(tables, row, "table_name"), text_at(tables, row, "placement"));
            continue;
        }
        html(out, "<tr><td class=name>%s<td class=number>%s<td class=number>%s",
             text_at(tables, row, "table_name"), count_figure(number_at(tables, row, "rows")).text,
             bytes_figure(bytes).text);
        write_bar(out, "fair", bytes / fmax(number_at(tables, 0, "bytes"), 1));
        html(out, "<td class=number>%s<td>%s<td class=number>%s<td>%s</tr>\n",
             count_figure(number_at(tables, row, "deleted_rows")).text, text_at(tables, row, "organize_on"),
             *text_at(tables, row, "organize_on")
                 ? percent_figure(number_at(tables, row, "percent_organized"), 100).text
                 : "",
             text_at(tables, row, "placement"));
    }
    if (PQntuples(tables) > 0)
        end_table(out);
    PQclear(tables);
}

static void write_join_indexes(FILE *out, PGconn *conn)
{
    PGresult *indexes =
        run_query(conn,
                  "SELECT *, array_to_string(tables, ', ') AS table_names, max(times_used) OVER () AS most "
                  "FROM aisle.join_indexes ORDER BY times_used DESC, index_name::text",
                  0, NULL);

    if (PQntuples(indexes) > 0) {
        html(out, "<p>Joins and totals that are kept ready, and that queries use unasked.</p>\n");
        begin_table(out, "Join index|Kind|Of tables|>Rows|>Size|>Pending changes|>Times used");
    }
    for (int row = 0; row < PQntuples(indexes); row++) {
        double uses = number_at(indexes, row, "times_used");

        html(out,
             "<tr><td class=name>%s<small class=problem>%s</small><td>%s<td>%s<td class=number>%s"
             "<td class=number>%s<td class=number>%s<td class=number>",
             text_at(indexes, row, "index_name"), text_at(indexes, row, "problem"),
             text_at(indexes, row, "kind"), text_at(indexes, row, "table_names"),
             count_figure(number_at(indexes, row, "rows")).text,
             bytes_figure(number_at(indexes, row, "bytes")).text,
             count_figure(number_at(indexes, row, "pending_changes")).text);
        if (uses > 0) {
            html(out, "%s", count_figure(uses).text);
            write_bar(out, "good", uses / number_at(indexes, row, "most"));
        } else {
            html(out, "<span class=problem>never</span>");
        }
        html(out, "</tr>\n");
    }
    if (PQntuples(indexes) > 0)
        end_table(out);
    PQclear(indexes);
}

static void write_node(FILE *out, const PGresult *shares, int row)
{
    double rows = number_at(shares, row, "rows"), off = round(number_at(shares, row, "percent_off_mean"));

    html(out, "<div class=node><span>%s</span>", text_at(shares, row, "node"));
    if (!*text_at(shares, row, "rows")) {
        html(out, "<span class=problem>does not answer</span></div>\n");
        return;
    }
    write_bar(out, off > SKEWED_PERCENT ? "bad" : "fair", rows / fmax(number_at(shares, row, "most"), 1));
    html(out,
         "<span class=number>%s</span><span class=number>%s</span><span class=number>%s%.0f%%</span></div>\n",
         count_figure(rows).text, bytes_figure(number_at(shares, row, "bytes")).text,
         off > 0   ? "+"
         : off < 0 ? "−"
                   : "",
         fabs(off));
}

static void write_skew(FILE *out, PGconn *conn)
{
    PGresult *shares =
        run_query(conn,
                  "SELECT *, max(rows) OVER whole AS most, aisle.table_placement(table_name) AS placement "
                  "FROM aisle.skew WINDOW whole AS (PARTITION BY table_name) "
                  "ORDER BY sum(bytes) OVER whole DESC, table_name::text, length(node), node",
                  0, NULL);

    if (PQntuples(shares) > 0)
        html(out, "<p>Each node's rows, their size, and how far that is from an even share. "
                  "A query takes as long as its fullest node.</p>\n");
    for (int row = 0; row < PQntuples(shares);) {
        html(out, "<article><h3>%s <small>%s</small></h3>\n", text_at(shares, row, "table_name"),
             text_at(shares, row, "placement"));
        for (int end = end_of_group(shares, row, "table_name"); row < end; row++)
            write_node(out, shares, row);
        html(out, "</article>\n");
    }
    PQclear(shares);
}

const Section summary_section = {"Summary", write_summary};
const Section tables_section = {"Tables", write_tables};
const Section join_indexes_section = {"Join indexes", write_join_indexes};
const Section skew_section = {"Skew by node", write_skew};
