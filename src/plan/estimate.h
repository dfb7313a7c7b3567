/*
 * estimate.h
 *    Guesses row counts from the statistics that tables keep as they are written.
 */
#pragma once

#include "plan/algebra.h"
#include "store/statistics.h"

typedef struct ColumnEstimate {
    ColumnStatistics statistics;
    double table_rows; /* of the operator that defines it */
    bool known;
    const Rel *definer;
} ColumnEstimate;

typedef struct Estimator {
    Algebra *algebra;
    ColumnEstimate *columns; /* by number */
} Estimator;

/* While the advisor weighs a design that does not exist, the figures of a REL_GET come from it. */
typedef struct Suppositions {
    ColumnStatistics (*statistics)(const Rel *get, AttrNumber attribute);
    double (*spread)(const Rel *get, AttrNumber attribute); /* see column_spread() */
    void (*note_scan)(const Rel *get, double share_read);
    bool (*spares_broadcast)(const Rel *exchange); /* a replica would */
} Suppositions;

extern const Suppositions *suppositions;

/* As things are.  The REL_GET has its rows. */
ColumnStatistics get_column_statistics(const Rel *get, AttrNumber attribute);

Estimator *estimator_create(Algebra *algebra);

/* Sets rel->rows, given that of its inputs.  Not for inner joins, whose rows depend on their order. */
void estimate_rows(Estimator *estimator, Rel *rel);

double estimate_selectivity(Estimator *estimator, List *conditions);

/* How many rows a join other than an inner one gives for each row of its left side. */
double estimate_join_factor(Estimator *estimator, JoinType type, List *conditions, const Rel *right);

/* Before any filter. */
double estimate_distinct(Estimator *estimator, Expr *expression);

/* The rows of the largest table that the expression reads, before any filter. */
double estimate_source_rows(Estimator *estimator, Expr *expression);
