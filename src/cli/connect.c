/*
 * connect.c
 *    Connects to the target and runs SQL on it.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/launcher/companion.h"
#include "cli/launcher/launch.h"

static const Server *private_server(void)
{
    static Server server;

    if (!server.pid)
        launch(NULL, 0, &server);
    return &server;
}

const char *target_url(void)
{
    static const char *private_url;

    if (!target.url && !private_url)
        private_url = server_url(private_server(), "postgres");
    return target.url ? target.url : private_url;
}

const char *private_gateway_url(void)
{
    static const char *url;

    if (!url)
        url = companion_url(private_server());
    return url;
}

void keep_text_native(PGconn *conn)
{
    if (PQparameterStatus(conn, GATEWAY_PARAMETER))
        run_sql(conn, "SET aisle.dialect = postgres");
}

PGconn *connect_to_target(void)
{
    const char *keys[] = {"fallback_application_name", "dbname", NULL};
    const char *values[] = {"aisle", target_url(), NULL};
    PGconn *conn = PQconnectdbParams(keys, values, true);

    if (PQstatus(conn) != CONNECTION_OK)
        fatal("%s", PQerrorMessage(conn));
    keep_text_native(conn);
    return conn;
}

char *volatile unfinished_file;
static PGcancel *cancellation;

static void cancel_and_end(int signal_number)
{
    char ignored[256];

    if (unfinished_file)
        unlink(unfinished_file);
    PQcancel(cancellation, ignored, sizeof ignored);
    raise(signal_number);
}

void cancel_on_interrupt(PGconn *conn)
{
    struct sigaction action = {.sa_handler = cancel_and_end, .sa_flags = SA_RESETHAND};

    cancellation = PQgetCancel(conn);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static PGresult *check_result(PGconn *conn, PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);

    if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
        fatal("%s", PQerrorMessage(conn));
    return result;
}

PGresult *run_query(PGconn *conn, const char *sql, int param_count, const char *const *params)
{
    return check_result(conn, PQexecParams(conn, sql, param_count, NULL, params, NULL, NULL, 0));
}

void run_sql(PGconn *conn, const char *sql)
{
    PQclear(check_result(conn, PQexec(conn, sql)));
}

bool has_rows(PGconn *conn, const char *sql)
{
    PGresult *rows = run_query(conn, sql, 0, NULL);
    bool found = PQntuples(rows) > 0;

    PQclear(rows);
    return found;
}

char *query_value(PGconn *conn, const char *sql, const char *parameter)
{
    PGresult *result = run_query(conn, sql, parameter != NULL, &parameter);
    char *value = format_text("%s", PQntuples(result) > 0 ? PQgetvalue(result, 0, 0) : "");

    PQclear(result);
    return value;
}

bool query_holds(PGconn *conn, const char *sql, const char *parameter)
{
    char *value = query_value(conn, sql, parameter);
    bool is_true = *value == 't';

    free(value);
    return is_true;
}
