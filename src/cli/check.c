/*
 * check.c
 *    aisle check: calls aisle.check() for the server and then for each table, each in a transaction of its
 *    own.
 */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/readiness.h"

void report_finding(Findings *findings, const char *severity, const char *subject, const char *problem)
{
    *(strcmp(severity, "error") == 0 ? &findings->errors : &findings->warnings) += 1;
    printf("%s: %s: %s\n", severity, subject, problem);
    fflush(stdout);
}

static void report_rows(Findings *findings, PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++)
        report_finding(findings, PQgetvalue(rows, row, 0), PQgetvalue(rows, row, 1),
                       PQgetvalue(rows, row, 2));
    PQclear(rows);
}

static void check_server(Findings *findings, PGconn *conn)
{
    PGresult *version =
        run_query(conn, "SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'aisle'", 0, NULL);

    if (strcmp(PQgetvalue(version, 0, 0), AISLE_VERSION) != 0)
        report_finding(findings, "warning", "versions",
                       "this program is " AISLE_VERSION ", and the extension is not");
    PQclear(version);
    report_rows(findings, run_query(conn, "SELECT * FROM aisle.check_server()", 0, NULL));
    report_rows(findings, run_query(conn,
                                    "SELECT 'warning', node, 'its standby is ' || standby FROM "
                                    "(SELECT node, standby FROM aisle.nodes OFFSET 0) AS asked_once "
                                    "WHERE standby <> 'synchronous'",
                                    0, NULL));
}

/* A table that is refused or has gone is one finding, and the others are still checked. */
static void check_table(Findings *findings, PGconn *conn, const char *table)
{
    PGresult *rows =
        PQexecParams(conn, "SELECT * FROM aisle.check_table($1)", 1, NULL, &table, NULL, NULL, 0);
    const char *refusal = PQresultErrorField(rows, PG_DIAG_MESSAGE_PRIMARY);

    if (PQstatus(conn) != CONNECTION_OK)
        fatal("lost the connection while checking %s: %s", table, PQerrorMessage(conn));
    if (refusal)
        report_finding(findings, "error", table, refusal);
    report_rows(findings, rows);
}

static int run_check(int argc, char **argv)
{
    static const struct option options[] = {{"as-node", no_argument, NULL, 'n'}, {0}};
    bool as_node = false;

    while (next_option(argc, argv, "", options) != -1)
        as_node = true;

    PGconn *conn = connect_to_target();
    Findings findings = {0};
    int count = argc - optind;

    if (check_readiness(&findings, conn, as_node)) {
        check_server(&findings, conn);
        for (int i = optind; i < argc; i++)
            check_table(&findings, conn, argv[i]);
        if (count == 0) {
            PGresult *tables = run_query(conn, "SELECT * FROM aisle.tables_to_check()", 0, NULL);

            for (; count < PQntuples(tables); count++)
                check_table(&findings, conn, PQgetvalue(tables, count, 0));
            PQclear(tables);
        }
    } else {
        count = 0;
    }
    PQfinish(conn);
    note("checked %d table%s: %d error%s, %d warning%s", count, count == 1 ? "" : "s", findings.errors,
         findings.errors == 1 ? "" : "s", findings.warnings, findings.warnings == 1 ? "" : "s");
    return findings.errors > 0;
}

const Command check_command = {
    .name = "check",
    .arguments = "[--as-node] [TABLE]...",
    .summary = "verify settings, versions, pages and zone maps",
    .help =
        "Checks the server's settings and versions.  Then reads every page of the tables, or of all Aisle\n"
        "tables in the database, and holds each zone map against the rows.  Prints a line for each finding,\n"
        "and exits with status 1 if one is an error.  Reads and writes go on meanwhile.\n"
        "On a server that is not set up for Aisle, it says what is missing and what to add.\n\n"
        "      --as-node   check that the server could be a node of a grid\n",
    .run = run_check,
};
