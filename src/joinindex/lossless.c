/*
 * lossless.c
 *    A unique key is trusted.  A foreign key is not: each fold looks for orphans among the rows that changed.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "joinindex/lossless.h"
#include "joinindex/run.h"
#include "plan/build.h"

/* Joins the rows so far, which have the child's columns, to the parent's rows of these ages. */
static Rel *join_parent(const Backlog *backlog, int parent, int child, const Rel *children, Rel *rel,
                        JoinType type, int ages)
{
    const Definition *definition = backlog->definition;
    Rel *get = backlog_get(backlog, parent, ages);
    List *from = list_concat_copy(definition_leaf(definition, parent)->rel->columns,
                                  definition_leaf(definition, child)->rel->columns);

    return join_make(
        type, rel, get,
        replace_columns(definition->links[parent], from, list_concat_copy(get->columns, children->columns)));
}

/* Among the child's rows of these ages, and with `bereft` only those whose parent was removed. */
static bool has_orphans(const Backlog *backlog, int parent, int child, int ages, bool bereft)
{
    Rel *children = backlog_get(backlog, child, ages);
    Rel *rel =
        bereft ? join_parent(backlog, parent, child, children, children, JOIN_SEMI, ROWS_REMOVED) : children;

    return count_rows(backlog, join_parent(backlog, parent, child, children, rel, JOIN_ANTI, ROWS_NOW)) > 0;
}

static bool is_lossless(const Backlog *backlog, int leaf)
{
    const RecordHead *head = &backlog->record.head;
    List *link = backlog->definition->links[leaf];

    if (link == NIL)
        return true;

    int child = pg_rightmost_one_pos32(leaves_used(backlog->definition, link) & ~LEAF_BIT(leaf));

    if (!(head->tried & LEAF_BIT(leaf)))
        return !has_orphans(backlog, leaf, child, ROWS_NOW, false);
    if (!(head->lossless & LEAF_BIT(leaf))) {
        bool may_be_mended = backlog->histories[leaf].added > 0 || backlog->histories[child].removed > 0;

        return may_be_mended && !has_orphans(backlog, leaf, child, ROWS_NOW, false);
    }
    return !(backlog->histories[child].added > 0 && has_orphans(backlog, leaf, child, ROWS_ADDED, false)) &&
           !(backlog->histories[leaf].removed > 0 && has_orphans(backlog, leaf, child, ROWS_KEPT, true));
}

LeafSet lossless_leaves(const Backlog *backlog, LeafSet among)
{
    LeafSet leaves = 0;

    for (int leaf = 0; leaf < definition_leaves(backlog->definition); leaf++)
        if ((among & LEAF_BIT(leaf)) && is_lossless(backlog, leaf))
            leaves |= LEAF_BIT(leaf);
    return leaves;
}
