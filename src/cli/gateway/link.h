/*
 * link.h
 *    One socket of a relayed connection, plain or under TLS.  Reading and writing never block.
 */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct Link {
    int socket;
    PGconn *conn;       /* owns the socket to a server */
    struct ssl_st *tls; /* or NULL */
    bool tls_must_write;
} Link;

/*
 * Connects to the server at url, and stops short of the startup packet.  Returns NULL, or why it could not.
 * An anonymous link shows nothing that says whose it is: no Unix socket's account, no TLS certificate.
 */
char *link_to_server(Link *link, const char *url, bool anonymous);

/* Both return the bytes moved, 0 if the socket is not ready, and -1 once it is closed or broken. */
ssize_t link_read(Link *link, char *bytes, size_t size);
ssize_t link_write(Link *link, const char *bytes, size_t size);

/* Whether bytes can be read although poll() does not show them. */
bool link_has_buffered(const Link *link);
