/*
 * writer.h
 *    The outlet that does to a table what the rows of a ChangeQuery say.
 */
#pragma once

#include "postgres.h"

#include "exec/change/targets.h"
#include "exec/outlet/outlet.h"

typedef struct ChangeOutlet {
    Outlet base;
    ChangeRules rules;
    const ModifyTableState *change;
    uint64 changed;       /* as the command tag counts rows */
    const char *obstacle; /* why it stopped half done, so that its subtransaction must be rolled back */
} ChangeOutlet;

/* Its rules are set already.  The outputs are the query's values, then its row and its action. */
void change_outlet_init(ChangeOutlet *outlet, const ModifyTableState *change, List *outputs);
