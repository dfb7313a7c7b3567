/*
 * choice.c
 *    Runs as a statement starts, so the cost includes the changes that its snapshot sees and the index lacks.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "joinindex/catalog.h"
#include "joinindex/contents.h"
#include "joinindex/fold/wakeup.h"
#include "joinindex/identity.h"
#include "joinindex/lossless.h"
#include "joinindex/match/choice.h"
#include "joinindex/match/cost.h"
#include "joinindex/match/match.h"
#include "joinindex/remote.h"
#include "joinindex/settings.h"
#include "plan/optimize.h"
#include "plan/remote.h"

/* Below about this the guesses mean little, and an index that was made for the query is taken. */
#define TOO_LITTLE_TO_TELL 100000.0

/* Of the tables' cost: what any other index must come under. */
#define CLEAR_GAIN 0.8

#define LEAST_EXCHANGE_COST 5000.0

/* Of a row that is added or removed, against one that is stored. */
#define CHANGE_COST 20.0

bool aisle_use_join_indexes = true;

typedef struct Candidate {
    Match *match;
    double cost; /* with no changes */
} Candidate;

typedef struct Choice {
    Substitution *substitution;
    Part part;
    List *candidates;
} Choice;

bool table_has_join_indexes(Oid table)
{
    return join_indexes_on(table) != NIL;
}

static void pass_over(Choice *choice, Oid index, const char *reason)
{
    substitution_note(choice->substitution, index, reason, 0);
}

Select plain_rows(const Backlog *backlog, List *values)
{
    return stored_rows(backlog, values, false);
}

static bool replaces_group(const Match *match)
{
    return match->backlog.definition->measures && match->part->group;
}

/* With the group on top, if the part has one. */
static double cost_with_group(Algebra *algebra, const Part *part, Rel *rel, bool has_group)
{
    if (part->group && !has_group) {
        Rel *group = memcpy(palloc(sizeof(Rel)), part->group, sizeof(Rel));

        group->left = rel;
        rel = group;
    }
    return tree_cost(algebra, rel);
}

double part_cost(Algebra *algebra, const Part *part, const Rel *block)
{
    return cost_with_group(algebra, part, copyObjectImpl(block), false);
}

double match_cost(Match *match, IndexRows rows)
{
    Algebra *algebra = match->backlog.algebra;
    Rel *rel = match_rewrite(match, rows);

    return rel ? cost_with_group(algebra, match->part, push_conditions_down(algebra, rel),
                                 replaces_group(match))
               : -1;
}

static bool add_candidate(Match *match, void *argument)
{
    Choice *choice = argument;
    double cost = match_cost(match, plain_rows);

    if (cost < 0)
        return false;

    Candidate *candidate = palloc(sizeof(Candidate));

    *candidate = (Candidate){match, cost};
    choice->candidates = lappend(choice->candidates, candidate);
    return true;
}

static bool has_row_security(const Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->block.leaves)
        if (DatumGetBool(GetSysCacheOid1(RELOID, Anum_pg_class_relrowsecurity,
                                         ObjectIdGetDatum(((Leaf *)lfirst(cell))->rel->table))))
            return true;
    return false;
}

static bool is_populated(Oid index)
{
    return DatumGetBool(GetSysCacheOid1(RELOID, Anum_pg_class_relispopulated, ObjectIdGetDatum(index)));
}

/* Returns why it is no candidate, or NULL. */
static const char *consider(Choice *choice, Oid index)
{
    Substitution *substitution = choice->substitution;
    const Definition *kept = definition_of(index, false);

    if (!kept)
        return "it or one of its tables is locked";

    const char *missing = kept->refusal ? NULL : table_not_joined(kept, &choice->part);

    if (missing)
        return missing;

    Backlog backlog = {&substitution->algebra, definition_copy(kept, &substitution->algebra),
                       .snapshot = substitution->snapshot};

    if (backlog.definition->refusal)
        return backlog.definition->refusal;
    if (has_row_security(backlog.definition))
        return "one of its tables has row security";
    if (table_is_remote(index) && (IsolationIsSerializable() || IsParallelWorker() || RecoveryInProgress()))
        return "it is on nodes, which this transaction cannot use";
    backlog.record = record_read(index, substitution->snapshot);
    if (!backlog.record.cut || !is_populated(index))
        return backlog.record.problem ? "it could not be folded"
                                      : "it is not built, or is newer than the snapshot";
    if (!record_suits(&backlog.record, backlog.definition))
        return OUT_OF_DATE;
    return find_match(&backlog, &choice->part, add_candidate, choice);
}

/*
 * A change to the largest table costs its share of the whole, and a pass over the others.  A row of another
 * table may join any number of the largest's, so that is taken to cost as much as the query.
 */
static double backlog_cost(const Backlog *backlog, double stored_cost, double tables_cost)
{
    double most_rows = 0, all_rows = 0, cost = 0;

    for (int leaf = 0; leaf < definition_leaves(backlog->definition); leaf++) {
        most_rows = Max(most_rows, backlog->histories[leaf].rows);
        all_rows += backlog->histories[leaf].rows;
    }
    for (int leaf = 0; leaf < definition_leaves(backlog->definition); leaf++) {
        const LeafHistory *history = &backlog->histories[leaf];
        bool is_inner = definition_leaf(backlog->definition, leaf)->type == JOIN_INNER;
        double changes = (double)(history->added + history->removed);

        if (changes == 0)
            continue;
        if (history->rows == most_rows && is_inner)
            cost += Min(changes * CHANGE_COST, tables_cost * 2 * changes / Max(most_rows, 1) + changes) +
                    (all_rows - most_rows) * SCAN_ROW_COST;
        else
            cost += history->removed > 0 || !is_inner ? tables_cost * 1.5 : tables_cost / 2;
    }
    return cost + (backlog->removes_rows ? stored_cost : 0);
}

double match_budget(const Match *match, double tables_cost)
{
    const Definition *definition = match->backlog.definition;
    bool is_meant = definition->measures || definition_leaves(definition) > 1 ||
                    definition->block.conditions || match->uses_organizing_key;
    double budget = tables_cost * CLEAR_GAIN + (is_meant ? TOO_LITTLE_TO_TELL : 0);

    /* A copy on nodes spares only an exchange, which may be a small part of the whole. */
    return table_is_remote(definition->index) ? Max(budget, tables_cost - LEAST_EXCHANGE_COST) : budget;
}

static bool has_notice(const Backlog *backlog, const Rel *get)
{
    ListCell *cell;

    foreach (cell, get_members(get))
        if (notice_is_seen(backlog->definition->index, lfirst_oid(cell), backlog->snapshot))
            return true;
    return false;
}

/* Pending changes are looked for on all of a table's nodes, and one that the query has no use for may be
 * down. */
static bool would_ask_more_nodes(const Match *match)
{
    ListCell *cell, *condition;

    foreach (cell, match->part->block.leaves) {
        const Leaf *leaf = lfirst(cell);
        List *own = NIL;

        if (!leaf_is_table(leaf) || !tree_reads_remote(leaf->rel) || !has_notice(&match->backlog, leaf->rel))
            continue;
        foreach (condition, match->part->block.conditions)
            if (bms_is_subset(columns_used(lfirst(condition)), columns_used(leaf->rel->columns)))
                own =
                    lappend(own, estimate_expression_value(match->backlog.algebra->root, lfirst(condition)));
        if (remote_planning->spares_nodes(leaf->rel, own))
            return true;
    }
    return false;
}

/* Returns why it is not to be used, or NULL. */
static const char *weigh(const Candidate *candidate, double tables_cost)
{
    Match *match = candidate->match;
    Backlog *backlog = &match->backlog;
    const Definition *definition = backlog->definition;
    double budget = match_budget(match, tables_cost);

    if (candidate->cost > budget)
        return "its tables cost less to read";
    if (would_ask_more_nodes(match)) {
        wake_folder();
        return "it has pending changes, which may be on nodes that the query does not need";
    }

    const char *problem = backlog_read(backlog);

    if (problem || backlog->changes > 0)
        wake_folder();
    if (!problem && (backlog->changes > 0 || backlog->record.head.has_negative_rows) &&
        identity_needs_conversion(definition->keys))
        return "its keys cannot be compared under this client_encoding";
    if (problem || backlog->changes == 0)
        return problem;
    if (!definition->is_harmless)
        return "it has pending changes, and an expression that only a fold may evaluate";
    if (backlog->removes_rows && match_needs_whole_groups(match))
        return "a pending change takes back a row, which one of its aggregates cannot";
    if (backlog->removes_rows && !definition->measures && table_is_remote(definition->index) &&
        !remote_routine->keeps_numbers(definition->index))
        return "a pending change takes back a row, which is on a node";
    if (candidate->cost + backlog_cost(backlog, candidate->cost, tables_cost) > budget)
        return "its tables cost less to read than its pending changes";
    if (lossless_leaves(backlog, match->taken_as_inner) != match->taken_as_inner)
        return "it lacks a pending row that a left join does not match";
    return NULL;
}

static int compare_costs(const ListCell *a, const ListCell *b)
{
    const Candidate *first = lfirst(a), *second = lfirst(b);

    return (first->cost > second->cost) - (first->cost < second->cost);
}

static void count_use(Oid index)
{
    Relation relation = relation_open(index, NoLock);

    pgstat_count_heap_scan(relation);
    relation_close(relation, NoLock);
}

/* The cheapest index that is worth using, or NULL. */
static Match *choose_index(Choice *choice, const Rel *block)
{
    List *indexes = NIL;
    Match *chosen = NULL;
    ListCell *cell;

    foreach (cell, choice->part.block.leaves)
        if (leaf_is_table(lfirst(cell)))
            indexes = list_concat_unique_oid(indexes, join_indexes_on(((Leaf *)lfirst(cell))->rel->table));
    foreach (cell, indexes) {
        const char *reason = consider(choice, lfirst_oid(cell));

        if (reason)
            pass_over(choice, lfirst_oid(cell), reason);
    }

    double tables_cost =
        choice->candidates ? part_cost(&choice->substitution->algebra, &choice->part, block) : 0;

    list_sort(choice->candidates, compare_costs);
    foreach (cell, choice->candidates) {
        const Candidate *candidate = lfirst(cell);
        const Backlog *backlog = &candidate->match->backlog;
        const char *reason = chosen ? "another costs less" : weigh(candidate, tables_cost);

        substitution_note(choice->substitution, backlog->definition->index, reason, backlog->changes);
        chosen = reason ? chosen : candidate->match;
    }
    return chosen;
}

static bool is_in_block(const Rel *rel)
{
    return rel->kind == REL_COMPUTE || (rel->kind == REL_FILTER && !rel->is_barrier) ||
           (rel->kind == REL_JOIN && rel->join_type != JOIN_FULL);
}

static Bitmapset *with_own_columns(const Bitmapset *needed, const Rel *rel)
{
    return bms_join(columns_used(rel_expressions(rel)), bms_copy(needed));
}

static Rel *choose_for_block(Substitution *substitution, Rel *block, Part part);

/* Goes down through a block, to the leaves that are trees themselves. */
static Rel *choose_beneath(Substitution *substitution, Rel *rel, const Bitmapset *needed)
{
    if (rel->kind == REL_GET)
        return rel;
    if (!is_in_block(rel))
        return choose_join_indexes(substitution, rel, needed);
    needed = with_own_columns(needed, rel);
    rel->left = choose_beneath(substitution, rel->left, needed);
    if (rel->right && !join_gives_right_side(rel->join_type))
        rel->right =
            choose_for_block(substitution, rel->right, (Part){.needed = needed, .ignores_copies = true});
    else if (rel->right)
        rel->right = (rel->join_type == JOIN_INNER ? choose_beneath
                                                   : choose_join_indexes)(substitution, rel->right, needed);
    return rel;
}

/* Each index that is taken leaves fewer tables, for which another may be found. */
static Rel *choose_for_block(Substitution *substitution, Rel *block, Part part)
{
    Rel *group = unconstify(Rel *, part.group);

    for (;;) {
        part.block = block_of(block);

        Choice choice = {substitution, part};

        if (substitution->visit_part)
            substitution->visit_part(&choice.part, block);

        Match *match = substitution->visit_part ? NULL : choose_index(&choice, block);

        if (!match)
            break;
        count_use(match->backlog.definition->index);
        block = push_conditions_down(&substitution->algebra, match_rewrite(match, current_rows));
        if (replaces_group(match))
            return block;
    }
    block = choose_beneath(substitution, block, part.needed);
    if (group)
        group->left = block;
    return group ? group : block;
}

Rel *choose_join_indexes(Substitution *substitution, Rel *rel, const Bitmapset *needed)
{
    if (!rel || (!aisle_use_join_indexes && !substitution->visit_part))
        return rel;
    check_stack_depth();
    if (rel->kind == REL_GET || is_in_block(rel))
        return choose_for_block(substitution, rel, (Part){.needed = needed});
    if (rel->kind == REL_GROUP && !rel->regroups)
        return choose_for_block(substitution, rel->left,
                                (Part){.group = rel, .needed = with_own_columns(needed, rel)});
    needed = with_own_columns(needed, rel);
    rel->left = choose_join_indexes(substitution, rel->left, needed);
    rel->right = choose_join_indexes(substitution, rel->right, needed);
    return rel;
}
