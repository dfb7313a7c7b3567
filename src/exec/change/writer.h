/*
 * writer.h
 *    The outlet that does to a table what the rows of a ChangeQuery say.
 */
#pragma once

#include "postgres.h"

#include "exec/change/targets.h"
#include "exec/outlet/outlet.h"

typedef struct RowsChanged {
    uint64 inserted, updated, deleted;
} RowsChanged;

static inline uint64 rows_changed_total(RowsChanged rows)
{
    return rows.inserted + rows.updated + rows.deleted;
}

typedef struct ChangeOutlet {
    Outlet base;
    ChangeRules rules;
    CmdType command;
    Relation table;
    RowsChanged changed;
    const char *obstacle; /* why it stopped half done, so that its subtransaction must be rolled back */
} ChangeOutlet;

/* Its rules are set already.  The outputs are the query's values, then its row and its action. */
void change_outlet_init(ChangeOutlet *outlet, CmdType command, Relation table, List *outputs);

/* NULL if the outlet is of another kind. */
ChangeOutlet *as_change_outlet(Outlet *outlet);

/* Raises the obstacle, if there is one, as an error that an attempt keeps. */
void change_outlet_check(const ChangeOutlet *outlet);
