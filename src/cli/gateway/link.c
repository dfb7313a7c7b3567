/*
 * link.c
 *    Opens the socket to the server, and moves bytes.
 *
 * libpq finds the server, negotiates TLS and verifies the certificate, all as the URL says.  We stop calling
 * it just before it would log in, so that the client's own startup packet and password take that place.
 */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "cli/cli.h"
#include "cli/gateway/link.h"
#include "cli/socket.h"

#define CONNECT_TIMEOUT_MS 30000

/* "" if it is not set. */
static const char *option_value(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : "";
}

/* libpq enforces these while it logs in, and to ignore them would weaken what the user asked for. */
static char *unmet_demand(const PQconninfoOption *options)
{
    static const struct {
        const char *keyword, *harmless[2];
    } demands[] = {
        {"channel_binding", {"disable", "prefer"}},
        {"target_session_attrs", {"any", "any"}},
        {"require_auth", {"", ""}},
        {"requirepeer", {"", ""}},
        {"gssencmode", {"disable", "prefer"}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(demands); i++) {
        const char *value = option_value(options, demands[i].keyword);

        if (*value && strcmp(value, demands[i].harmless[0]) != 0 &&
            strcmp(value, demands[i].harmless[1]) != 0)
            return format_text("the gateway cannot honour %s=%s; connect directly", demands[i].keyword,
                               value);
    }
    return NULL;
}

static char *negotiate(PGconn *conn, const char *sslmode)
{
    bool tries_tls = strcmp(sslmode, "disable") != 0 && strcmp(sslmode, "allow") != 0;
    bool needs_tls = tries_tls && strcmp(sslmode, "prefer") != 0;
    PostgresPollingStatusType wait = PGRES_POLLING_WRITING;

    for (ConnStatusType before = CONNECTION_STARTED, now; (now = PQstatus(conn)) != CONNECTION_BAD;
         before = now) {
        struct pollfd ready = {PQsocket(conn), wait == PGRES_POLLING_READING ? POLLIN : POLLOUT};

        if (now == CONNECTION_MADE && (!tries_tls || is_unix_socket(ready.fd) || PQsslInUse(conn) ||
                                       (before == CONNECTION_SSL_STARTUP && !needs_tls)))
            return NULL;
        if (now != CONNECTION_STARTED && now != CONNECTION_MADE && now != CONNECTION_SSL_STARTUP)
            return format_text("could not set up TLS with the server; %s", PQerrorMessage(conn));
        if (poll(&ready, 1, CONNECT_TIMEOUT_MS) == 0)
            return format_text("the server at %s, port %s, does not answer", PQhost(conn), PQport(conn));
        wait = PQconnectPoll(conn);
    }
    return format_text("%s", PQerrorMessage(conn));
}

char *link_to_server(Link *link, const char *url, bool anonymous)
{
    /* libpq would prefer GSS encryption, which it cannot hand over.  The URL may override the first key. */
    const char *keys[] = {"gssencmode", "dbname", "sslcert", NULL};
    const char *values[] = {getenv("PGGSSENCMODE") ? NULL : "disable", url,
                            anonymous ? "/dev/null/none" : NULL, NULL};
    PGconn *conn = PQconnectStartParams(keys, values, true);
    PQconninfoOption *options = PQconninfo(conn);

    if (!options)
        fatal("out of memory");

    char *error = unmet_demand(options);

    if (!error)
        error = negotiate(conn, option_value(options, "sslmode"));
    if (!error && anonymous && is_unix_socket(PQsocket(conn)))
        error = format_text("the gateway serves TCP only in front of a server's own TCP address: through a "
                            "Unix socket, every client would act under this account");
    PQconninfoFree(options);
    *link =
        (Link){.socket = PQsocket(conn), .conn = conn, .tls = error ? NULL : PQsslStruct(conn, "OpenSSL")};
    widen_local_socket(link->socket);
    if (link->tls)
        SSL_set_mode(link->tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return error;
}

static ssize_t tls_outcome(Link *link, int result)
{
    int error = SSL_get_error(link->tls, result);

    link->tls_must_write = error == SSL_ERROR_WANT_WRITE;
    ERR_clear_error();
    return result > 0 ? result : error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

static ssize_t socket_outcome(ssize_t result)
{
    return result > 0 ? result : result < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

ssize_t link_read(Link *link, char *bytes, size_t size)
{
    if (link->tls)
        return tls_outcome(link, SSL_read(link->tls, bytes, size < INT_MAX ? (int)size : INT_MAX));
    return socket_outcome(recv(link->socket, bytes, size, MSG_DONTWAIT));
}

ssize_t link_write(Link *link, const char *bytes, size_t size)
{
    if (link->tls)
        return tls_outcome(link, SSL_write(link->tls, bytes, size < INT_MAX ? (int)size : INT_MAX));
    return socket_outcome(send(link->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}

bool link_has_buffered(const Link *link)
{
    return link->tls && SSL_pending(link->tls) > 0;
}
