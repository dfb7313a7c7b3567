/*
 * pairing.c
 *    Pairs leaves of the same table, and proves that the index has every row that the query's joins give.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "joinindex/identity.h"
#include "joinindex/match/match.h"
#include "joinindex/match/never_null.h"
#include "plan/build.h"

/* A table that is joined to itself n times has n! pairings. */
#define MOST_PAIRINGS 120

typedef struct Search {
    const Backlog *backlog;
    const Part *part;
    bool (*accept)(Match *match, void *argument);
    void *argument;
    int partners[MOST_TABLES];
    int tries;
    const char *failure;
} Search;

/* Columns that strict equalities make identical, each with the one that stands for all. */
typedef struct Equals {
    List *columns;
    List *leaders;
} Equals;

static const Leaf *partner_of(const Match *match, int leaf)
{
    return match->partners[leaf] < 0 ? NULL : list_nth(match->part->block.leaves, match->partners[leaf]);
}

void *match_columns(const Match *match, void *expression)
{
    return replace_columns(expression, match->from, match->to);
}

static bool equates_columns(Expr *condition, Expr **left, Expr **right)
{
    const OpExpr *equality = (OpExpr *)condition;

    if (!IsA(condition, OpExpr) || list_length(equality->args) != 2)
        return false;
    *left = strip_relabels(linitial(equality->args));
    *right = strip_relabels(lsecond(equality->args));
    if (!IsA(*left, Var) || !IsA(*right, Var))
        return false;

    const Var *a = (Var *)*left, *b = (Var *)*right;

    return a->vartype == b->vartype && a->vartypmod == b->vartypmod && a->varcollid == b->varcollid &&
           equality->inputcollid == a->varcollid && equal_means_identical(*left) &&
           ((OpExpr *)build_equality(*left, *right))->opno == equality->opno;
}

static Expr *leader_of(const Equals *equals, Expr *column)
{
    return replace_columns(column, equals->columns, equals->leaders);
}

/* A column in `avoided` leads only if all its equals are there too. */
static Equals find_equals(const List *conditions, const Bitmapset *avoided)
{
    Equals equals = {0};
    ListCell *cell, *other;
    Expr *left, *right;

    foreach (cell, conditions) {
        if (!equates_columns(lfirst(cell), &left, &right))
            continue;
        left = leader_of(&equals, left);
        right = leader_of(&equals, right);
        if (equal(left, right))
            continue;

        bool swaps = bms_is_member(((Var *)left)->varno, avoided);
        Expr *leader = swaps ? right : left, *follower = swaps ? left : right;

        foreach (other, equals.leaders)
            if (equal(lfirst(other), follower))
                lfirst(other) = leader;
        equals.columns = lappend(equals.columns, follower);
        equals.leaders = lappend(equals.leaders, leader);
    }
    return equals;
}

static bool is_implied(Expr *condition, List *premises, const Equals *equals)
{
    Expr *left, *right;

    if (equates_columns(condition, &left, &right) && !equal(left, right) &&
        equal(leader_of(equals, left), leader_of(equals, right)))
        return true;
    if (list_member(premises, condition))
        return true;
    return !contain_mutable_functions((Node *)condition) &&
           predicate_implied_by(list_make1(leader_of(equals, condition)),
                                (List *)leader_of(equals, (Expr *)premises), false);
}

static bool are_implied(const List *conditions, List *premises, const Equals *equals)
{
    ListCell *cell;

    foreach (cell, conditions)
        if (!is_implied(lfirst(cell), premises, equals))
            return false;
    return true;
}

/* A leaf that is left out must hang from the others by its link alone, and lead in the end to one that is
 * not. */
static const char *check_left_out(const Definition *definition, LeafSet present, LeafSet lossless)
{
    List *links = NIL;
    LeafSet reached = present;
    ListCell *cell;

    for (int pass = 0; pass < definition_leaves(definition); pass++)
        for (int i = 0; i < definition_leaves(definition); i++)
            if ((leaves_used(definition, definition->links[i]) & ~LEAF_BIT(i) & ~reached) == 0)
                reached |= LEAF_BIT(i);
    for (int i = 0; i < definition_leaves(definition); i++) {
        const Leaf *leaf = definition_leaf(definition, i);

        if (present & LEAF_BIT(i) ? (leaves_used(definition, leaf->on) & ~present) != 0
                                  : !(lossless & reached & LEAF_BIT(i)))
            return psprintf("it has rows only for those that table \"%s\" matches",
                            get_rel_name(leaf->rel->table));
        if (!(present & LEAF_BIT(i)))
            links = list_concat(links, definition->links[i]);
    }
    foreach (cell, definition->block.conditions)
        if ((leaves_used(definition, lfirst(cell)) & ~present) && !list_member(links, lfirst(cell)))
            return "it has a condition on a table that the query does not read";
    return NULL;
}

static void pair_columns(Match *match)
{
    const Definition *definition = match->backlog.definition;
    ListCell *column, *attribute;

    for (int i = 0; i < definition_leaves(definition); i++) {
        const Rel *own = definition_leaf(definition, i)->rel;

        match->covered = bms_join(match->covered, columns_used(own->columns));
        if (!partner_of(match, i))
            continue;
        match->covered = bms_join(match->covered, columns_used(partner_of(match, i)->rel->columns));
        forboth (column, partner_of(match, i)->rel->columns, attribute,
                 partner_of(match, i)->rel->attributes) {
            if (column_for_attribute(own, lfirst_int(attribute))) {
                match->from = lappend(match->from, lfirst(column));
                match->to = lappend(match->to, column_for_attribute(own, lfirst_int(attribute)));
            }
        }
    }
}

/* For an inner join where the index has a left one: a test that a row is not padded, or NULL. */
static Expr *not_padded(const Backlog *backlog, const Leaf *leaf, List *conditions)
{
    const Bitmapset *strict = find_nonnullable_rels((Node *)conditions);
    ListCell *cell;

    foreach (cell, backlog->definition->keys)
        if (attribute_of_column(leaf->rel, lfirst(cell)) != 0 &&
            (bms_is_member(lfirst_node(Var, cell)->varno, strict) ||
             is_never_null(leaf->rel, lfirst(cell), backlog->snapshot)))
            return build_null_test(lfirst(cell), IS_NOT_NULL);
    return NULL;
}

static bool are_equivalent(List *some, List *others)
{
    return are_implied(some, others, &(Equals){0}) && are_implied(others, some, &(Equals){0});
}

/* A left join along a link that loses no row is an inner one, so its conditions join those asked. */
static const char *take_left_joins_as_inner(Match *match, List **asked)
{
    const Definition *definition = match->backlog.definition;

    for (int i = 0; i < definition_leaves(definition); i++) {
        const Leaf *leaf = definition_leaf(definition, i), *partner = partner_of(match, i);

        if (!partner || partner->type != JOIN_LEFT || leaf->type != JOIN_INNER)
            continue;
        if (!(match->backlog.record.head.lossless & LEAF_BIT(i)) ||
            !are_equivalent(match_columns(match, partner->on), definition->links[i]))
            return psprintf("it lacks the rows that table \"%s\" does not match",
                            get_rel_name(leaf->rel->table));
        match->taken_as_inner |= LEAF_BIT(i);
        *asked = list_concat_copy(definition->links[i], *asked);
    }
    return NULL;
}

/* Sets the residue.  Returns why the index may lack a row, or NULL. */
static const char *compare_conditions(Match *match)
{
    const Definition *definition = match->backlog.definition;
    List *asked = match_columns(match, match->part->block.conditions), *own = NIL;
    const char *failure = take_left_joins_as_inner(match, &asked);

    if (failure)
        return failure;

    List *known = (List *)eval_const_expressions(match->backlog.algebra->root, (Node *)asked);
    Equals equals = find_equals(asked, NULL);
    ListCell *cell;

    foreach (cell, definition->block.conditions)
        if ((leaves_used(definition, lfirst(cell)) & ~match->backlog.leaves) == 0)
            own = lappend(own, lfirst(cell));
    if (!are_implied(own, known, &equals))
        return "it has a condition that the query's conditions do not imply";
    for (int i = 0; i < definition_leaves(definition); i++) {
        const Leaf *leaf = definition_leaf(definition, i), *partner = partner_of(match, i);
        const char *name = partner && leaf->type == JOIN_LEFT ? get_rel_name(leaf->rel->table) : NULL;
        List *on = name ? match_columns(match, partner->on) : NIL;

        if (!name)
            continue;
        if (partner->type == JOIN_LEFT ? !are_equivalent(leaf->on, on)
                                       : !are_implied(leaf->on, known, &equals))
            return psprintf("it joins table \"%s\" on other conditions", name);
        if (partner->type == JOIN_LEFT)
            continue;
        if (!not_padded(&match->backlog, leaf, asked))
            return psprintf("no column of it tells the rows that table \"%s\" matched", name);
        match->residue = lappend(match->residue, not_padded(&match->backlog, leaf, asked));
        own = list_concat(own, leaf->on);
    }
    equals = find_equals(own, NULL);
    foreach (cell, known)
        if (!is_implied(lfirst(cell), own, &equals))
            match->residue = lappend(match->residue, lfirst(cell));
    return NULL;
}

/* Lets one column stand for all that the definition's inner joins make identical. */
static void merge_equals(Match *match)
{
    Definition *definition =
        memcpy(palloc(sizeof(Definition)), match->backlog.definition, sizeof(Definition));
    Bitmapset *left_out = NULL;

    for (int i = 0; i < definition_leaves(definition); i++)
        if (!partner_of(match, i))
            left_out = bms_join(left_out, columns_used(definition_leaf(definition, i)->rel->columns));

    Equals equals = find_equals(definition->block.conditions, left_out);

    definition->keys = (List *)leader_of(&equals, (Expr *)definition->keys);
    definition->measures = (List *)leader_of(&equals, (Expr *)definition->measures);
    match->residue = (List *)leader_of(&equals, (Expr *)match->residue);
    match->to = (List *)leader_of(&equals, (Expr *)match->to);
    match->backlog.definition = definition;
}

static bool try_pairing(Search *search)
{
    Match *match = palloc(sizeof(Match));
    const Definition *definition = search->backlog->definition;

    CHECK_FOR_INTERRUPTS();
    *match = (Match){*search->backlog, search->part};
    memcpy(match->partners, search->partners, sizeof match->partners);
    match->backlog.leaves = 0;
    for (int i = 0; i < definition_leaves(definition); i++)
        match->backlog.leaves |= partner_of(match, i) ? LEAF_BIT(i) : 0;
    if (match->backlog.leaves != all_leaves(definition))
        match->failure = check_left_out(definition, match->backlog.leaves,
                                        definition->removable & match->backlog.record.head.lossless);
    if (!match->failure) {
        pair_columns(match);
        match->failure = compare_conditions(match);
    }
    if (!match->failure) {
        merge_equals(match);
        if (search->accept(match, search->argument))
            return true;
    }
    search->failure = search->tries++ == 0 ? match->failure : search->failure;
    return false;
}

static bool can_pair(const Definition *definition, int leaf, const Leaf *other)
{
    const Leaf *own = definition_leaf(definition, leaf);

    return leaf_is_table(other) && own->rel->table == other->rel->table &&
           equal(own->rel->members, other->rel->members) &&
           (other->type == JOIN_INNER || other->type == own->type ||
            (other->type == JOIN_LEFT && definition->links[leaf])) &&
           !list_member_int(other->rel->attributes, ROW_NUMBER_ATTRIBUTE);
}

static const char *not_joined(const Leaf *leaf)
{
    return psprintf("the query does not join table \"%s\" as it does", get_rel_name(leaf->rel->table));
}

const char *table_not_joined(const Definition *definition, const Part *part)
{
    ListCell *cell;

    for (int leaf = 0; leaf < definition_leaves(definition); leaf++) {
        bool is_read = definition->removable & LEAF_BIT(leaf);

        foreach (cell, part->block.leaves)
            is_read |= ((Leaf *)lfirst(cell))->rel->table == definition_leaf(definition, leaf)->rel->table;
        if (!is_read)
            return not_joined(definition_leaf(definition, leaf));
    }
    return NULL;
}

static bool pair_from(Search *search, int leaf, const Bitmapset *taken)
{
    const Definition *definition = search->backlog->definition;
    ListCell *cell;

    if (search->tries >= MOST_PAIRINGS)
        return false;
    if (leaf == definition_leaves(definition))
        return try_pairing(search);
    foreach (cell, search->part->block.leaves) {
        int partner = search->partners[leaf] = foreach_current_index(cell);

        if (!bms_is_member(partner, taken) && can_pair(definition, leaf, lfirst(cell)) &&
            pair_from(search, leaf + 1, bms_add_member(bms_copy(taken), partner)))
            return true;
    }
    search->partners[leaf] = -1;
    if (definition->removable & LEAF_BIT(leaf))
        return pair_from(search, leaf + 1, taken);
    if (!search->failure)
        search->failure = not_joined(definition_leaf(definition, leaf));
    search->tries += search->tries > 0;
    return false;
}

const char *find_match(const Backlog *backlog, const Part *part, bool (*accept)(Match *match, void *argument),
                       void *argument)
{
    Search search = {backlog, part, accept, argument};

    return pair_from(&search, 0, NULL) ? NULL : search.failure;
}
