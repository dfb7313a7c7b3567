/*
 * substitute.c
 *    Optimizes a tree again, if substitutes take some part of it.
 */
#include "postgres.h"

#include "plan/optimize.h"
#include "plan/substitute.h"

const Substitutes *substitutes;

bool tree_has_substitutes(const Rel *rel)
{
    if (!rel)
        return false;
    if (rel->kind == REL_GET)
        return !rel->feed && !rel->row_source && substitutes->exist_for(rel->table);
    return tree_has_substitutes(rel->left) || tree_has_substitutes(rel->right);
}

void substitution_note(Substitution *substitution, Oid relation, const char *reason, int64 pending_changes)
{
    SubstituteNote *note = NULL;
    ListCell *cell;

    foreach (cell, substitution->notes)
        if (((SubstituteNote *)lfirst(cell))->relation == relation)
            note = lfirst(cell);
    if (note && reason)
        return;
    if (!note) {
        note = palloc(sizeof(SubstituteNote));
        substitution->notes = lappend(substitution->notes, note);
    }
    *note = (SubstituteNote){relation, reason, pending_changes};
}

Rel *optimize_with_substitutes(Substitution *substitution, const Rel *rel, List *outputs)
{
    Rel *chosen = substitutes->choose(substitution, copyObjectImpl(rel->unordered), columns_used(outputs));
    ListCell *cell;

    foreach (cell, substitution->notes)
        if (!((SubstituteNote *)lfirst(cell))->reason)
            return order_and_finish(&substitution->algebra, without_unused_columns(chosen, outputs), outputs);
    return NULL;
}
