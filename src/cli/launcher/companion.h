/*
 * companion.h
 *    A private warehouse's gateway.  It runs as the server's account, and ends when the postmaster does.
 *
 * Its socket stands beside the server's.  A server that listens on DIRECT_ADDRESS has the gateway on the same
 * port of 127.0.0.1.
 */
#pragma once

#include "cli/launcher/server.h"

#define DIRECT_ADDRESS "127.0.0.2"

/* The option with which "aisle gateway" calls companion_serve(). */
#define COMPANION_OPTION "companion"

/* Starts the gateway, unless it runs.  Call with the warehouse locked.  Returns NULL, or why it could not. */
char *companion_start(const Warehouse *warehouse, const Server *server);

/* The same, for a server that can be used without it: a failure is only noted. */
void companion_revive(const Warehouse *warehouse, const Server *server);

void companion_serve(void);

/* The URL of the gateway's socket.  The caller frees it. */
char *companion_url(const Server *server);

bool companion_serves_tcp(const Server *server);
