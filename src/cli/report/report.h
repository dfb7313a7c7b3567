/*
 * report.h
 *    The sections of aisle report.  A new one is a Section here, and a place in command.c's list.
 *
 * A section's queries run with only pg_catalog on the search path, and see what the role may see.
 */
#pragma once

#include <stdlib.h>

#include "cli/report/html.h"

typedef struct Section {
    const char *title;

    /* What goes below the title.  A section that writes nothing is left out. */
    void (*write)(FILE *out, PGconn *conn);
} Section;

extern const Section summary_section, tables_section, zones_section, skew_section, join_indexes_section,
    queries_section, advice_section;

/* By the field's name.  A null is empty, or 0. */
static inline const char *text_at(const PGresult *rows, int row, const char *field)
{
    return PQgetvalue(rows, row, PQfnumber(rows, field));
}

static inline double number_at(const PGresult *rows, int row, const char *field)
{
    return strtod(text_at(rows, row, field), NULL);
}

/* The first row after `row` whose field differs from that row's. */
int end_of_group(const PGresult *rows, int row, const char *field);
