/*
 * translate_change.h
 *    Turns INSERT, UPDATE, DELETE and MERGE into a query whose rows say what is to be done to the table.
 */
#pragma once

#include "plan/translate.h"

typedef enum RowAction {
    ACTION_INSERT, /* the first two have values */
    ACTION_UPDATE,
    ACTION_DELETE,
    ACTION_LOCK,  /* a conflict that fails the WHERE of DO UPDATE */
    ACTION_KEEP,  /* a conflict of DO NOTHING, so the row must still be there */
    ACTION_FAIL,  /* the values break a constraint */
    ACTION_COUNT, /* also stands for no action, whose rows the query leaves out */
} RowAction;

typedef struct ChangeQuery {
    Rel *rel;
    Expr *action;       /* a RowAction, as an integer */
    Expr *row;          /* the old row's number; null for an insert */
    List *values;       /* for each attribute; NIL if no action has any */
    Bitmapset *updated; /* attribute numbers, less FirstLowInvalidHeapAttributeNumber */
} ChangeQuery;

/*
 * The statement has no RETURNING, and its table no children.  For ON CONFLICT, `arbiter` is a unique B-tree
 * on plain columns.  What is returned means nothing after a refusal.
 */
ChangeQuery translate_change(Translator *translator, Query *query, Relation table, Relation arbiter);
