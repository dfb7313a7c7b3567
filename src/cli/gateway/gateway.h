/*
 * gateway.h
 *    Stands between clients and a server, and translates the vendors' statements on their way.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Names a gateway's Unix socket, beside a server's. */
#define GATEWAY_PORT 6432
#define GATEWAY_ADDRESS "127.0.0.1"

/* What /proc/PID/comm says of a gateway's processes. */
#define GATEWAY_PROCESS "aisle-gateway"

/* A gateway reports this as a parameter of each connection. */
#define GATEWAY_PARAMETER "aisle_gateway"

typedef struct Gateway {
    const char *server_url;
    const char *server_tcp_url; /* where the clients of tcp_socket go */
    int unix_socket;
    int tcp_socket;   /* or -1 */
    pid_t lives_with; /* it ends with this process; 0 for none */
} Gateway;

/*
 * Listening sockets, or -1 with errno set.  A path that starts with @ is abstract.  EADDRINUSE means that a
 * process listens there: a socket that nobody serves is replaced.
 */
int listen_on_path(const char *path);
int listen_on_loopback(int port);

/* Returns on SIGTERM, SIGINT or SIGHUP, or when lives_with ends.  Open connections are served to their end.
 */
void gateway_serve(const Gateway *gateway);

/* Starts a gateway that lasts as long as this process, and points libpq's environment variables at it. */
void gateway_interpose(const char *server_url);
