/*
 * set_aside.h
 *    A queue of one-row results in a temporary file, for a stream that must make way for a later request.
 */
#pragma once

#include "postgres.h"

#include <libpq-fe.h>

typedef struct SetAside SetAside;

/* For rows with this one's columns.  Nothing but set_aside_free() closes the file. */
SetAside *set_aside_create(const PGresult *row, MemoryContext context);
void set_aside_free(SetAside *rows);

void set_aside_put(SetAside *rows, const PGresult *row);
bool set_aside_is_empty(const SetAside *rows);

/* The caller frees the result. */
PGresult *set_aside_take(SetAside *rows);
