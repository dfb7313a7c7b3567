/*
 * connect.c
 *    Connects to the target and runs SQL on it.
 */
#include "cli/cli.h"
#include "cli/launcher/launch.h"

const char *target_url(void)
{
    static const char *private_url;
    Server server;

    if (target.url)
        return target.url;
    if (!private_url) {
        launch(NULL, 0, &server);
        private_url = server_url(&server, "postgres");
    }
    return private_url;
}

PGconn *connect_to_target(void)
{
    const char *keys[] = {"fallback_application_name", "dbname", NULL};
    const char *values[] = {"aisle", target_url(), NULL};
    PGconn *conn = PQconnectdbParams(keys, values, true);

    if (PQstatus(conn) != CONNECTION_OK)
        fatal("%s", PQerrorMessage(conn));
    return conn;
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
