/*
 * advice.c
 *    The section on what aisle advise would propose.
 */
#include "cli/report/report.h"

static void write_advice(FILE *out, PGconn *conn)
{
    PGresult *steps =
        run_query(conn,
                  "SELECT kind, subject, reason, saved_percent, bytes, "
                  "    array_to_string(statements, E';\\n') AS sql, "
                  "    (SELECT count(*) FROM unnest(speedups) AS speedup WHERE speedup < 1) AS slowed "
                  "FROM aisle.advise() WHERE statements <> '{}' ORDER BY step",
                  0, NULL);

    if (PQntuples(steps) > 0) {
        html(out, "<p>What <code>aisle advise</code> proposes for the logged queries. The figures are "
                  "predictions.</p>\n");
        begin_table(out, "Change|>Time saved|>Space|>Queries slowed");
    }
    for (int row = 0; row < PQntuples(steps); row++) {
        double bytes = number_at(steps, row, "bytes");

        html(out, "<tr><td><details><summary>%s: %s</summary><code>%s;</code></details><small>%s</small>",
             text_at(steps, row, "kind"), text_at(steps, row, "subject"), text_at(steps, row, "sql"),
             text_at(steps, row, "reason"));
        html(out, "<td class=number>%.1f%%<td class=number>%s%s<td class=number>%s</tr>\n",
             number_at(steps, row, "saved_percent"), bytes < 0 ? "frees " : "",
             bytes_figure(bytes < 0 ? -bytes : bytes).text, text_at(steps, row, "slowed"));
    }
    if (PQntuples(steps) > 0)
        end_table(out);
    PQclear(steps);
}

const Section advice_section = {"Advice", write_advice};
