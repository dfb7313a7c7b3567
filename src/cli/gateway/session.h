/*
 * session.h
 *    Serves one client, in a process of its own.
 */
#pragma once

#include <stdbool.h>

/* Returns when the connection has ended.  over_tcp: the client could be any user of this machine. */
void serve_client(int socket, bool over_tcp, const char *server_url);
