/*
 * substitute.h
 *    Lets relations that a query does not name take the place of parts of it.  Join indexes supply the means.
 *
 * Whether one is right, and what it costs, depends on the snapshot.  So a plan keeps its tree from before the
 * joins were ordered, and the choice is made as each execution starts.
 */
#pragma once

#include "postgres.h"

#include "utils/snapshot.h"

#include "plan/algebra.h"
#include "store/table_view.h"

/* Gives a REL_GET other rows than those that the statement's snapshot sees. */
typedef struct RowSource {
    TableView *(*open)(const struct RowSource *self, Relation relation, const AttrNumber *attributes,
                       int count);
    double rows;
    const char *label; /* for EXPLAIN, or NULL */
} RowSource;

typedef struct SubstituteNote {
    Oid relation;
    const char *reason; /* why it was passed over; NULL if it is used */
    int64 pending_changes;
} SubstituteNote;

struct Part;

typedef struct Substitution {
    Algebra algebra;
    Snapshot snapshot;
    List *notes;
    /* If set, nothing is substituted: it is shown each part that could be, and the part's rows before any
     * group. */
    void (*visit_part)(const struct Part *part, const Rel *block);
} Substitution;

typedef struct Substitutes {
    bool (*exist_for)(Oid table);
    /* The tree's conditions have been pushed down, and those of the result must be too. */
    Rel *(*choose)(Substitution *substitution, Rel *rel, const Bitmapset *needed);
} Substitutes;

extern const Substitutes *substitutes;

bool tree_has_substitutes(const Rel *rel);

/* A use outweighs any reason, and otherwise the first note stands. */
void substitution_note(Substitution *substitution, Oid relation, const char *reason, int64 pending_changes);

/* For an optimized tree: another that is ready to run, or NULL if none is better. */
Rel *optimize_with_substitutes(Substitution *substitution, const Rel *rel, List *outputs);
