/*
 * advice.c
 *    The section on what aisle advise would propose.
 */
#include <math.h>
#include <string.h>

#include "cli/report/report.h"

#define STEPS_SHOWN 8

static const char advice[] =
    "SELECT kind, subject, reason, saved_percent, bytes, bytes_rewritten, "
    "    CASE WHEN speedups[1] > 1 THEN queries[1] END AS example, round(speedups[1]::numeric, (speedups[1] "
    "< 10)::int) AS speedup, "
    "    array_to_string(statements, E';\\n') AS sql, "
    "    (SELECT count(*) FROM unnest(speedups) AS speedup WHERE speedup > 1) AS faster, "
    "    (SELECT count(*) FROM unnest(speedups) AS speedup WHERE speedup < 1) AS slower "
    "FROM aisle.advise() ORDER BY kind = 'total', statements = '{}', saved_percent DESC, step";

static const char *action_of(const char *kind)
{
    static const char *const actions[][2] = {
        {"drop", "Drop the join index"}, {"partition", "Repartition"},
        {"replica", "Replicate"},        {"join index", "Add the join index"},
        {"organize", "Reorganize"},      {"keep", "Keep the order of"},
        {"nodes", "Add nodes for"}};

    for (size_t i = 0; i < ARRAY_LENGTH(actions); i++)
        if (strcmp(actions[i][0], kind) == 0)
            return actions[i][1];
    return kind;
}

static void write_step(FILE *out, const PGresult *steps, int row)
{
    double bytes = number_at(steps, row, "bytes"), saved = number_at(steps, row, "saved_percent");
    double rewritten = number_at(steps, row, "bytes_rewritten");

    html(out, "<tr><td class=change>%s <b class=name>%s</b><small>%s</small>",
         action_of(text_at(steps, row, "kind")), text_at(steps, row, "subject"),
         text_at(steps, row, "reason"));
    if (!*text_at(steps, row, "sql")) {
        html(out, "<td colspan=4></tr>\n");
        return;
    }
    if (*text_at(steps, row, "example"))
        html(out, "<small class=example>%s× as fast: <kbd>%s</kbd></small>", text_at(steps, row, "speedup"),
             text_at(steps, row, "example"));
    html(out, "<details><summary>SQL</summary><code class=script>%s;</code></details>",
         text_at(steps, row, "sql"));
    html(out, "<td class=number>%s", percent_figure(fmax(saved, 0), 100).text);
    write_bar(out, "good", saved / 100);
    html(out, "<td class=number>%s%s",
         bytes < 0   ? "−"
         : bytes > 0 ? "+"
                     : "",
         bytes != 0 ? bytes_figure(fabs(bytes)).text : "none");
    if (rewritten > 0)
        html(out, "<small>rewrites %s</small>", bytes_figure(rewritten).text);
    html(out, "<td class=number>%s<td class='number %s'>%s</tr>\n", text_at(steps, row, "faster"),
         number_at(steps, row, "slower") > 0 ? "problem" : "", text_at(steps, row, "slower"));
}

static void write_total(FILE *out, const PGresult *steps, int total)
{
    double bytes = number_at(steps, total, "bytes");

    if (!*text_at(steps, 0, "sql")) {
        html(out, "<p>No change would pay for the logged queries.</p>\n");
        return;
    }
    html(out, "<p>These changes are predicted to <b>save %s of the time that queries take</b>",
         percent_figure(fmax(number_at(steps, total, "saved_percent"), 0), 100).text);
    if (bytes != 0)
        html(out, bytes > 0 ? ", for %s more space" : ", and to free %s", bytes_figure(fabs(bytes)).text);
    html(out, ". <kbd>aisle advise --apply</kbd> makes them while work goes on.</p>\n");
}

static void write_steps(FILE *out, const PGresult *steps, int first, int end)
{
    begin_table(out, "Change|>Time saved|>Space|>Queries faster|>Slower");
    for (int row = first; row < end; row++)
        write_step(out, steps, row);
    end_table(out);
}

/* It reads rows, which may be out of reach, and the rest of the page is still of use then. */
static void write_advice(FILE *out, PGconn *conn)
{
    PGresult *steps = PQexec(conn, advice);
    const char *refusal = PQresultErrorField(steps, PG_DIAG_MESSAGE_PRIMARY);
    int total = PQntuples(steps) - 1, shown = total > STEPS_SHOWN + 2 ? STEPS_SHOWN : total;

    if (PQstatus(conn) != CONNECTION_OK)
        fatal("%s", PQerrorMessage(conn));
    if (refusal)
        html(out, "<p class=problem>No advice could be given: %s</p>\n", refusal);
    if (total > 0) {
        write_total(out, steps, total);
        write_steps(out, steps, 0, shown);
    }
    if (total > shown) {
        html(out, "<details class=more><summary>%d more, which save less</summary>\n", total - shown);
        write_steps(out, steps, shown, total);
        html(out, "</details>\n");
    }
    PQclear(steps);
}

const Section advice_section = {"Advice", write_advice};
