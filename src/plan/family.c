/*
 * family.c
 *    Remembers the families with no Aisle table, so that planning a statement on one costs no more than it
 *    does without the extension, however many partitions it has.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "pg/relation_watch.h"
#include "plan/family.h"
#include "plan/translate.h"

static List *without_aisle;
static uint64 changes;

/* A change to a child says nothing of its parents, so any change makes it forget them all. */
static void forget_families(Datum unused, Oid table)
{
    list_free(without_aisle);
    without_aisle = NIL;
    changes++;
}

void family_init(void)
{
    watch_relations(forget_families);
}

bool family_has_aisle(Oid parent)
{
    uint64 changes_before = changes;
    ListCell *cell;

    if (list_member_oid(without_aisle, parent))
        return false;
    foreach (cell, find_all_inheritors(parent, NoLock, NULL))
        if (table_is_aisle(lfirst_oid(cell)))
            return true;
    if (changes == changes_before) {
        MemoryContext before = MemoryContextSwitchTo(TopMemoryContext);

        without_aisle = lappend_oid(without_aisle, parent);
        MemoryContextSwitchTo(before);
    }
    return false;
}
