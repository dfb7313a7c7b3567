/*
 * remote.c
 *    Finds the remote tables in a tree.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "plan/remote.h"

const RemotePlanning *remote_planning;

bool table_is_remote(Oid table)
{
    return remote_planning && remote_planning->is_remote(table);
}

bool tree_reads_remote(const Rel *rel)
{
    ListCell *cell;

    if (!rel)
        return false;
    check_stack_depth();
    if (rel->kind != REL_GET)
        return tree_reads_remote(rel->left) || tree_reads_remote(rel->right);
    foreach (cell, rel->members)
        if (table_is_remote(lfirst_oid(cell)))
            return true;
    return !rel->feed && !rel->members && table_is_remote(rel->table);
}
