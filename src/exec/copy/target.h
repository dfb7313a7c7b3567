/*
 * target.h
 *    Decides whether the fast path can take a COPY, and how each field is to be parsed.
 */
#pragma once

#include "postgres.h"

#include "commands/copyfrom_internal.h"

#include "engine/text/parser.h"
#include "store/column_type.h"

/* Each gives the reason why it cannot, or NULL. */
const char *target_refuse_table(Relation relation);
const char *target_refuse_copy(CopyFromState state, const TextFormat *format);

/* The caller adds the line ending and Aisle's own options. */
TextFormat target_text_format(CopyFromState state);

typedef struct Target {
    CopyFromState state;
    RecordSpec record;
    int attribute_count;
    ColumnType *types; /* for each attribute */
    int *attributes;   /* for each field, counted from 0 */
    bool checks_rows;  /* the host must form every row, for a constraint or a generated column */
    List *limits;      /* if not, it must only where one of these ColumnLimits is in doubt */
    size_t row_bytes;  /* that a row's values take, apart from their text */
    bool text_grows;   /* when it is parsed, by up to MOST_GROWTH times */
} Target;

/* Leaves out those that are always true, as the ones that record unenforced keys are. */
bool target_has_checks(Relation relation);

void target_describe(Target *target, CopyFromState state, const TextFormat *format);

/* Finds the session's offsets from UTC.  Only a large load is worth that. */
void target_learn_time_zone(Target *target);

/* The expression for state->defmap[index]. */
static inline ExprState *target_default(CopyFromState state, int index)
{
    return state->defexprs[PG_VERSION_NUM >= 160000 ? state->defmap[index] : index];
}
