/*
 * readiness.c
 *    What a server lacks before Aisle can work in it, and the line or command that mends each.
 *
 * It asks only PostgreSQL's own catalogs, so it works where Aisle does not.  A setting that the role may not
 * read gives no finding.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/readiness.h"

/* The log writer, the grid's worker, two launchers and a worker for each, and PostgreSQL's own launcher. */
#define LEAST_WORKERS "7"
#define RESTART "In postgresql.conf, and then restart:\n    "

static const char installed[] = "SELECT FROM pg_available_extensions WHERE name = 'aisle'";

/* A setting that the library has not defined is not listed, even if it is in a file. */
static const char loaded[] = "SELECT FROM pg_settings WHERE name = 'aisle.engine'";
static const char created[] = "SELECT FROM pg_catalog.pg_extension WHERE extname = 'aisle'";
static const char preloaded_libraries[] =
    "SELECT setting FROM pg_settings WHERE name = 'shared_preload_libraries'";

static const char too_few_workers[] =
    "SELECT setting, " LEAST_WORKERS " + greatest(current_setting('max_parallel_workers')::int, 1) "
    "FROM pg_settings WHERE name = 'max_worker_processes' AND setting::int < " LEAST_WORKERS;

/* The settings that a node lacks, each with its value and a better one. */
static const char node_settings[] =
    "SELECT name, setting, wanted FROM pg_settings JOIN (VALUES "
    "    ('max_prepared_transactions', current_setting('max_connections'), "
    "     current_setting('max_prepared_transactions')::int < current_setting('max_connections')::int / 2), "
    "    ('max_replication_slots', '10', current_setting('max_replication_slots') = '0'), "
    "    ('wal_level', 'replica', current_setting('wal_level') = 'minimal')"
    ") AS need (name, wanted, is_lacking) USING (name) WHERE is_lacking ORDER BY name";

/* A controller names its databases on a node so. */
static const char serves_as_node[] = "SELECT FROM pg_database WHERE datname ~ '^aisle_[0-9]+_[0-9]+_[0-9]+$'";

void require_extension(PGconn *conn)
{
    if (!has_rows(conn, created))
        fatal("database \"%s\" does not have the extension; \"aisle check\" says what it needs", PQdb(conn));
}

static void report_error(Findings *findings, const char *subject, char *problem)
{
    report_finding(findings, "error", subject, problem);
    free(problem);
}

static void report_not_preloaded(Findings *findings, PGconn *conn)
{
    PGresult *rows = run_query(conn, preloaded_libraries, 0, NULL);
    const char *others = PQntuples(rows) > 0 ? PQgetvalue(rows, 0, 0) : "...";
    char *list = format_text("%s%saisle", others, *others ? ", " : "");
    char *quoted = PQescapeLiteral(conn, list, strlen(list));

    if (!quoted)
        fatal("%s", PQerrorMessage(conn));
    report_error(
        findings, "settings",
        format_text("the library is not preloaded.  " RESTART "shared_preload_libraries = %s", quoted));
    PQfreemem(quoted);
    free(list);
    PQclear(rows);
}

static void check_workers(Findings *findings, PGconn *conn)
{
    PGresult *rows = run_query(conn, too_few_workers, 0, NULL);

    if (PQntuples(rows) > 0)
        report_error(findings, "settings",
                     format_text("max_worker_processes is %s, and background work needs " LEAST_WORKERS
                                 ".  " RESTART "max_worker_processes = %s",
                                 PQgetvalue(rows, 0, 0), PQgetvalue(rows, 0, 1)));
    PQclear(rows);
}

static void check_node_settings(Findings *findings, PGconn *conn)
{
    PGresult *rows = run_query(conn, node_settings, 0, NULL);

    for (int row = 0; row < PQntuples(rows); row++)
        report_error(findings, "settings",
                     format_text("%s is %s, which is too low for a node.  " RESTART "%s = %s",
                                 PQgetvalue(rows, row, 0), PQgetvalue(rows, row, 1), PQgetvalue(rows, row, 0),
                                 PQgetvalue(rows, row, 2)));
    PQclear(rows);
}

bool check_readiness(Findings *findings, PGconn *conn, bool as_node)
{
    int major = PQserverVersion(conn) / 10000;

    if (major < 15 || major > 18) {
        report_error(findings, "versions",
                     format_text("the server is PostgreSQL %d, and Aisle needs 15 to 18", major));
        return false;
    }
    run_sql(conn, "BEGIN; SET LOCAL search_path = pg_catalog, pg_temp");

    bool is_loaded = has_rows(conn, loaded), is_created = has_rows(conn, created);

    if (!has_rows(conn, installed))
        report_error(
            findings, "files",
            format_text("the extension is not installed.  On the server's machine, install the package "
                        "postgresql-%d-aisle, or in the source run:\n"
                        "    make install PG_CONFIG=/path/to/postgresql-%d/bin/pg_config",
                        major, major));
    if (!is_loaded)
        report_not_preloaded(findings, conn);
    check_workers(findings, conn);
    if (as_node || has_rows(conn, serves_as_node))
        check_node_settings(findings, conn);

    /* A controller makes its own databases on a node. */
    if (!is_created && !as_node)
        report_error(findings, "extension",
                     format_text("database \"%s\" does not have the extension.  As a superuser, run:\n"
                                 "    CREATE EXTENSION aisle;",
                                 PQdb(conn)));
    run_sql(conn, "COMMIT");
    return is_loaded && is_created;
}
