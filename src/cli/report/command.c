/*
 * command.c
 *    aisle report: gathers the sections, and then writes one page that needs no other file and runs no
 *    script.
 */
#include <string.h>

#include "cli/readiness.h"
#include "cli/report/report.h"

static const Section *const sections[] = {&summary_section, &zones_section,        &queries_section,
                                          &advice_section,  &join_indexes_section, &skew_section,
                                          &tables_section};

#define SECTION_COUNT ((int)ARRAY_LENGTH(sections))

int end_of_group(const PGresult *rows, int row, const char *field)
{
    int end = row + 1;

    while (end < PQntuples(rows) && strcmp(text_at(rows, end, field), text_at(rows, row, field)) == 0)
        end++;
    return end;
}

static PGconn *connect_for_report(void)
{
    PGconn *conn = connect_to_target();

    run_sql(conn, "SET search_path = pg_catalog, pg_temp; SET DateStyle = ISO; SET jit = off; "
                  "SET default_transaction_read_only = on");

    /* That encoding's bytes may be anything, and the browser replaces what it cannot read. */
    if (strcmp(PQparameterStatus(conn, "server_encoding"), "SQL_ASCII") != 0)
        run_sql(conn, "SET client_encoding = UTF8");
    return conn;
}

static void write_page(FILE *out, const PGresult *about, char *const *bodies)
{
    html(out,
         "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
         "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
         "'unsafe-inline'\">\n"
         "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
         "<title>Warehouse report: %s</title>\n<style>\n",
         text_at(about, 0, "database"));
    fputs(report_style, out);
    html(out,
         "</style></head><body>\n<header><div><h1>Warehouse report: %s</h1>\n"
         "<p>%s · as %s sees it · Aisle %s on PostgreSQL %s</p>\n<nav>",
         text_at(about, 0, "database"), text_at(about, 0, "made"), text_at(about, 0, "role"),
         text_at(about, 0, "aisle"), text_at(about, 0, "postgres"));
    for (int i = 0; i < SECTION_COUNT; i++)
        if (*bodies[i])
            html(out, "<a href=#section%d>%s</a>", i, sections[i]->title);
    html(out, "</nav></div></header>\n<main>\n");
    for (int i = 0; i < SECTION_COUNT; i++) {
        if (*bodies[i]) {
            html(out, "<section id=section%d><h2>%s</h2>\n", i, sections[i]->title);
            fputs(bodies[i], out);
            html(out, "</section>\n");
        }
    }
    html(out, "</main></body></html>\n");
}

static int run_report(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'}, {0}};
    const char *path = NULL;
    char *bodies[SECTION_COUNT];

    while (next_option(argc, argv, "o:", options) != -1)
        path = optarg;
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);
    if (!path)
        usage_error("name the page with -o FILE.html");

    PGconn *conn = connect_for_report();
    PGresult *about =
        run_query(conn,
                  "SELECT current_database() AS database, current_user AS role, extversion AS aisle, "
                  "    to_char(now(), 'FMDD FMMonth YYYY, HH24:MI TZ') AS made, "
                  "    split_part(current_setting('server_version'), ' ', 1) AS postgres "
                  "FROM pg_extension WHERE extname = 'aisle'",
                  0, NULL);

    require_extension(conn);
    cancel_on_interrupt(conn);
    for (int i = 0; i < SECTION_COUNT; i++) {
        size_t length;
        FILE *body = open_text(&bodies[i], &length);

        sections[i]->write(body, conn);
        close_text(body);
    }
    PQfinish(conn);

    FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");

    if (!out)
        fatal("could not create \"%s\": %m", path);
    write_page(out, about, bodies);
    if (fflush(out) != 0 || ferror(out) || (out != stdout && fclose(out) != 0))
        fatal("could not write \"%s\": %m", path);
    for (int i = 0; i < SECTION_COUNT; i++)
        free(bodies[i]);
    PQclear(about);
    return 0;
}

const Command report_command = {
    .name = "report",
    .arguments = "-o FILE.html",
    .summary = "write one page on the warehouse's layout and its slowest queries",
    .help =
        "Writes a page that needs no other file: how well each column is clustered, the slowest queries,\n"
        "join indexes, skew by node, the tables, and advice.  It shows the text of queries.\n\n"
        "  -o, --output FILE   where to write it; - is standard output\n",
    .run = run_report,
};
