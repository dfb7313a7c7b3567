/*
 * delta.c
 *    A joined row that has come has a first leaf whose part in it is new.  There is a term for each leaf,
 *    which takes unchanged parts from the leaves before it and any from those after.  Rows that have gone are
 *    alike.
 *
 * Padding is a left-joined leaf's part too: it is new if the last match has gone, and gone if the first has
 * come.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "joinindex/delta.h"
#include "plan/build.h"

#define ROWS_CHANGED (ROWS_ADDED | ROWS_REMOVED)

typedef struct Term {
    const Backlog *backlog;
    JoinBlock block;
    List *from; /* the definition's columns, and the term's for them */
    List *to;
} Term;

static Select with_columns(Algebra *algebra, Select select)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, select.outputs)
        columns = lappend(columns, rel_compute(algebra, &select.rel, lfirst(cell)));
    return (Select){select.rel, columns};
}

Select union_all(Algebra *algebra, Select left, Select right)
{
    if (!left.rel || !right.rel)
        return left.rel ? left : right;
    left = with_columns(algebra, left);
    right = with_columns(algebra, right);

    Rel *all = rel_make(REL_UNION, left.rel, right.rel);
    ListCell *a, *b;

    forboth (a, left.outputs, b, right.outputs) {
        all->columns = lappend(all->columns, algebra_column_for(algebra, lfirst(a)));
        all->expressions = lappend(all->expressions, list_make2(lfirst(a), lfirst(b)));
    }
    return (Select){all, list_copy(all->columns)};
}

static void add_leaf(Term *term, int number, JoinType type, Select rows)
{
    const Leaf *leaf = definition_leaf(term->backlog->definition, number);
    List *from = list_concat_copy(term->from, leaf->rel->columns);
    List *to = list_concat(list_copy(term->to),
                           list_truncate(list_copy(rows.outputs), list_length(leaf->rel->columns)));

    term->block.leaves =
        lappend(term->block.leaves, leaf_make(rows.rel, type, replace_columns(leaf->on, from, to)));
    if (type != JOIN_SEMI) {
        term->from = from;
        term->to = to;
    }
}

static Select rows_of(const Term *term, int leaf, int ages)
{
    Rel *get = backlog_get(term->backlog, leaf, ages);

    return (Select){get, list_copy(get->columns)};
}

/* Left-joins the unchanged rows and those of the ages, and drops the rows that match the unwanted kind. */
static void add_marked_leaf(Term *term, int leaf, int ages, bool wants_changed)
{
    Select kept = rows_of(term, leaf, ROWS_KEPT), changed = rows_of(term, leaf, ages);

    kept.outputs = lappend(kept.outputs, makeBoolConst(!wants_changed, false));
    changed.outputs = lappend(changed.outputs, makeBoolConst(wants_changed, false));

    Select both = union_all(term->backlog->algebra, kept, changed);

    add_leaf(term, leaf, JOIN_LEFT, both);
    term->block.conditions = lappend(term->block.conditions,
                                     build_coalesce(llast(both.outputs), (Expr *)makeBoolConst(true, false)));
}

static bool has_changed(const Backlog *backlog, int leaf)
{
    return backlog->histories[leaf].added + backlog->histories[leaf].removed > 0;
}

/* With `first` -1, all the rows that are kept or of the age. */
static Select make_term(const Backlog *backlog, int first, RowAge age, List *expressions)
{
    const Definition *definition = backlog->definition;
    Term term = {backlog};
    ListCell *cell;

    for (int i = 0; i < definition_leaves(definition); i++) {
        JoinType type = definition_leaf(definition, i)->type;

        if (!(backlog->leaves & LEAF_BIT(i)))
            continue;
        if (i > first || !has_changed(backlog, i)) {
            add_leaf(&term, i, type, rows_of(&term, i, ROWS_KEPT | (int)age));
        } else if (type == JOIN_INNER) {
            add_leaf(&term, i, type, rows_of(&term, i, i < first ? ROWS_KEPT : (int)age));
        } else if (i < first) {
            add_marked_leaf(&term, i, ROWS_CHANGED, false);
        } else {
            add_leaf(&term, i, JOIN_SEMI, rows_of(&term, i, ROWS_CHANGED));
            add_marked_leaf(&term, i, age, true);
        }
    }
    foreach (cell, definition->block.conditions)
        if ((leaves_used(definition, lfirst(cell)) & ~backlog->leaves) == 0)
            term.block.conditions =
                lappend(term.block.conditions, replace_columns(lfirst(cell), term.from, term.to));
    return (Select){block_to_rel(&term.block), replace_columns(expressions, term.from, term.to)};
}

Select joined_rows_of_age(const Backlog *backlog, RowAge age, List *expressions)
{
    Select all = {0};

    for (int leaf = 0; leaf < definition_leaves(backlog->definition); leaf++) {
        const LeafHistory *history = &backlog->histories[leaf];

        if (definition_leaf(backlog->definition, leaf)->type != JOIN_INNER
                ? has_changed(backlog, leaf)
                : (age == ROWS_ADDED ? history->added : history->removed) > 0)
            all = union_all(backlog->algebra, all, make_term(backlog, leaf, age, expressions));
    }
    return all;
}

Select joined_rows_now(const Backlog *backlog, List *expressions)
{
    return make_term(backlog, -1, ROWS_ADDED, expressions);
}
