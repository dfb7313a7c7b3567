/*
 * source.h
 *    Reads the file, program or client that COPY has opened, and converts to the server's encoding.
 *
 * The source is read ahead of the rows being loaded, so a failure only ends it.  The error is raised once
 * everything before it has been loaded, which keeps errors in the order of the input.
 */
#pragma once

#include "postgres.h"

#include "commands/copyfrom_internal.h"

#define SOURCE_READ_BYTES ((size_t)64 * 1024)

typedef struct Source {
    CopyFromState state;
    bool is_client;
    bool ended;
    uint64 bytes_read;
    int read_errno;
    char *client_failure;

    /* Only when the encoding is converted. */
    int encoding;
    uint8 *raw;
    size_t raw_start;
    size_t raw_end;
    bool unconvertible;
} Source;

/* From now on, PostgreSQL's own reader sees only what a Feed gives it. */
void source_take_over(Source *source, CopyFromState state);

/* Writes at most SOURCE_READ_BYTES.  Returns 0 at the end, and after a failure. */
size_t source_read(Source *source, uint8 *dest);

bool source_has_failed(const Source *source);

/* Does nothing unless it has failed. */
void source_raise_failure(const Source *source);

/* Passes over what a client sends after the end marker. */
void source_finish(Source *source);
