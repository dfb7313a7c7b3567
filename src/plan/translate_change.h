/*
 * translate_change.h
 *    Turns INSERT, UPDATE, DELETE and MERGE into a query whose rows say what is to be done to the table.
 */
#pragma once

#include "plan/translate.h"

/* A partition's place among the scan's members is in its rows' numbers, from this bit up. */
#define MEMBER_SHIFT 40

static inline uint64 row_in_member(uint64 number)
{
    return number & ((UINT64CONST(1) << MEMBER_SHIFT) - 1);
}

typedef enum RowAction {
    ACTION_INSERT, /* the first two have values */
    ACTION_UPDATE,
    ACTION_DELETE,
    ACTION_LOCK,  /* a conflict that fails the WHERE of DO UPDATE */
    ACTION_KEEP,  /* a conflict of DO NOTHING, so the row must still be there */
    ACTION_FAIL,  /* the values break a constraint, or change a key */
    ACTION_COUNT, /* also stands for no action, whose rows the query leaves out */
} RowAction;

typedef struct ChangeQuery {
    Rel *rel;
    Expr *action;       /* a RowAction, as an integer */
    Expr *row;          /* the old row's number; null for an insert */
    List *values;       /* for each attribute; NIL if no action has any */
    List *inserted;     /* those values, for each branch that inserts, before a branch is chosen */
    Bitmapset *updated; /* attributes that may change, less FirstLowInvalidHeapAttributeNumber */
    bool locks_key; /* ON CONFLICT chooses its lock by the columns that it assigns, whatever their values */
} ChangeQuery;

/*
 * The statement has no RETURNING, and its table no children but partitions.  For ON CONFLICT, `arbiter` is a
 * unique B-tree on plain columns.  What is returned means nothing after a refusal.
 */
ChangeQuery translate_change(Translator *translator, Query *query, Relation table, Relation arbiter);
