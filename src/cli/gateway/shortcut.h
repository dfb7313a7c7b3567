/*
 * shortcut.h
 *    Passes COPY's rows from a local client to the server through a pipe, so that the kernel need not copy
 *    them.
 */
#pragma once

#include "cli/gateway/stream.h"

typedef struct Shortcut {
    bool is_open;
    int pipe[2];
    size_t held; /* bytes in the pipe, which come before any in the stream */
} Shortcut;

/*
 * Takes the CopyData that waits in the socket, and returns its bytes.  It takes none while it or the stream
 * holds anything, or if the next message is short or of another kind.
 */
size_t shortcut_fill(Shortcut *shortcut, int socket, Stream *stream);

/* Never waits.  False if the socket is closed, and then what was held is dropped. */
bool shortcut_flush(Shortcut *shortcut, int socket);

/* Gives the pipe back, unless it holds anything: the kernel rations their space among an account's processes.
 */
void shortcut_rest(Shortcut *shortcut);
