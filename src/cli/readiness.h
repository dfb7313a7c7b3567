/*
 * readiness.h
 *    The part of aisle check that needs no extension.
 */
#pragma once

#include "cli/cli.h"

typedef struct Findings {
    int errors;
    int warnings;
} Findings;

/* Prints it and counts it.  The severity is "error" or "warning". */
void report_finding(Findings *findings, const char *severity, const char *subject, const char *problem);

/* Returns whether the extension's own functions can be called. */
bool check_readiness(Findings *findings, PGconn *conn, bool as_node);

/* Exits unless the database has it. */
void require_extension(PGconn *conn);
