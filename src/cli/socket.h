/*
 * socket.h
 *    Local sockets to the server.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#define LOCAL_SOCKET_BYTES (4 << 20)

static inline bool is_unix_socket(int socket)
{
    int domain = AF_UNIX;
    socklen_t size = sizeof domain;

    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &size);
    return domain == AF_UNIX;
}

/* A COPY's sender then goes on while the server parses.  TCP sizes its own buffer. */
static inline void widen_local_socket(int socket)
{
    if (is_unix_socket(socket))
        setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){LOCAL_SOCKET_BYTES}, sizeof(int));
}
