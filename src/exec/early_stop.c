/*
 * early_stop.c
 *    Looks for an expression that may fail, with nothing that reads all its input between it and a limit.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "utils/datum.h"

#include "engine/hash.h"
#include "exec/early_stop.h"
#include "plan/deferral.h"

static bool fails_past_stop(const Rel *rel, bool stops)
{
    if (!rel)
        return false;
    check_stack_depth();
    if (rel->kind == REL_GROUP || rel->kind == REL_SORT || rel->kind == REL_WINDOW)
        stops = false;
    if (stops && rel->kind != REL_GET && may_fail(rel_expressions(rel)))
        return true;
    return fails_past_stop(rel->left, stops || rel->kind == REL_LIMIT) ||
           fails_past_stop(rel->right, stops && rel->kind != REL_LET);
}

/* Each batch is an attempt, which neither a node's rows nor an ordered-set aggregate's files would outlast.
 */
static bool holds_resources(const Rel *rel)
{
    ListCell *cell;

    if (!rel)
        return false;
    foreach (cell, rel->kind == REL_GROUP || rel->kind == REL_WINDOW ? rel->expressions : NIL)
        if (lfirst_node(Aggref, cell)->aggkind != AGGKIND_NORMAL)
            return true;
    return rel->kind == REL_EXCHANGE || holds_resources(rel->left) || holds_resources(rel->right);
}

bool may_fail_past_stop(const Rel *rel, bool is_read_in_part)
{
    return fails_past_stop(rel, is_read_in_part) && !holds_resources(rel);
}

uint64 row_digest(const TupleTableSlot *row, int count)
{
    uint64 digest = 0;

    for (int i = 0; i < count; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row->tts_tupleDescriptor, i);
        Datum value = row->tts_values[i];

        digest = hash_int(digest + row->tts_isnull[i]);
        if (!row->tts_isnull[i])
            digest = hash_int(
                digest +
                (attribute->attbyval ? (uint64)value : datum_image_hash(value, false, attribute->attlen)) +
                2);
    }
    return digest;
}
