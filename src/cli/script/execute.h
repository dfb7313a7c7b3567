/*
 * execute.h
 *    Runs one of a script's statements, and prints what came of it.
 */
#pragma once

#include "cli/script/reader.h"

typedef struct Outcome {
    char sqlstate[6]; /* empty if it succeeded */
    long long rows;
} Outcome;

/* The reader's step, translated.  A lost connection is fatal. */
Outcome execute_statement(PGconn *conn, const Reader *reader);
