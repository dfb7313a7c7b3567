/*
 * rewrite.c
 *    Says a part of a query in terms of a join index's values.
 *
 * A row of an index with measures stands for count(*) rows.  Further joins repeat it as they would each of
 * those, so any aggregate that can be weighted is still right above them.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "joinindex/contents.h"
#include "joinindex/identity.h"
#include "joinindex/match/grain.h"
#include "joinindex/match/match.h"
#include "joinindex/match/never_null.h"
#include "joinindex/measure.h"
#include "plan/build.h"
#include "plan/optimize.h"
#include "store/clustering.h"
#include "store/options.h"
#include "store/statistics.h"

static const Definition *definition_in(const Match *match)
{
    return match->backlog.definition;
}

static Expr *value_column(Match *match, int value)
{
    if (!match->columns[value])
        match->columns[value] = algebra_column_for(match->backlog.algebra,
                                                   list_nth(definition_values(definition_in(match)), value));
    return (Expr *)copyObject(match->columns[value]);
}

static const char *lack_of(const Match *match, const Var *column)
{
    ListCell *cell;

    foreach (cell, list_concat_copy(definition_in(match)->block.leaves, match->part->block.leaves)) {
        const Leaf *leaf = lfirst(cell);
        AttrNumber attribute = leaf_is_table(leaf) ? attribute_of_column(leaf->rel, (const Expr *)column) : 0;

        if (attribute != 0)
            return psprintf("it lacks column \"%s\" of table \"%s\"",
                            get_attname(leaf->rel->table, attribute, false), get_rel_name(leaf->rel->table));
    }
    pg_unreachable();
}

typedef struct Expressing {
    Match *match;
    const Var *lacking;
} Expressing;

static Node *over_keys(Node *node, Expressing *state)
{
    const List *keys = definition_in(state->match)->keys;
    int key = node && !IsA(node, Const) ? position_in(keys, node) : -1;
    ListCell *cell;

    if (key >= 0)
        return (Node *)value_column(state->match, key);
    if (node && IsA(node, Var) && !state->lacking &&
        bms_is_member(((Var *)node)->varno, state->match->covered))
        state->lacking = (Var *)node;
    foreach (cell, node && (IsA(node, FuncExpr) || IsA(node, OpExpr)) ? keys : NIL) {
        Expr *coarser = over_coarse_key((Expr *)node, lfirst(cell));

        if (coarser)
            return expression_tree_mutator((Node *)coarser, over_keys, state);
    }
    return expression_tree_mutator(node, over_keys, state);
}

/* NULL if it needs a column that the index lacks.  A key that it wants in vain is dropped later as unused. */
static void *try_express(Match *match, void *expression)
{
    Expressing state = {match};
    Node *result = over_keys(expression, &state);

    return state.lacking ? NULL : result;
}

static void *express(Match *match, void *expression)
{
    Expressing state = {match};
    Node *result = over_keys(expression, &state);

    if (state.lacking && !match->failure)
        match->failure = lack_of(match, state.lacking);
    return result;
}

static void *in_match(const Match *match, void *expression)
{
    return match_columns(match, block_inline(&match->part->block, expression));
}

/* The index's columns for the measures that the aggregate is made from, or NIL unless it has all. */
static List *measure_columns(Match *match, const List *measures)
{
    const Definition *definition = definition_in(match);
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, list_difference(measures, definition->measures) ? NIL : measures)
        columns = lappend(columns, value_column(match, list_length(definition->keys) +
                                                           position_in(definition->measures, lfirst(cell))));
    return columns;
}

/* NULL unless the index stores the aggregate's measures. */
static Expr *combine_measures(Match *match, Rel *group, Aggref *aggregate)
{
    List *measures = measures_for(aggregate), *columns = measure_columns(match, measures), *values = NIL;
    ListCell *measure, *column;

    forboth (measure, measures, column, columns)
        values =
            lappend(values, combined_value(match->backlog.algebra, group, lfirst(measure), lfirst(column)));
    return values ? measures_finish(aggregate, values) : NULL;
}

static Expr *part_of(Match *match, Aggref *aggregate);

/* Where the keys choose the branch, all the rows of a group take the same one. */
static Expr *part_of_case(Match *match, const Aggref *aggregate, const CaseExpr *argument)
{
    CaseExpr *parts = copyObjectImpl(argument);
    ListCell *cell;

    parts->casetype = aggregate->aggtype;
    parts->casecollid = aggregate->aggcollid;
    parts->arg = try_express(match, argument->arg);
    parts->defresult = part_of(match, aggregate_over(aggregate, argument->defresult));
    foreach (cell, parts->args) {
        CaseWhen *when = lfirst(cell);

        when->expr = try_express(match, when->expr);
        when->result = part_of(match, aggregate_over(aggregate, when->result));
        if (!when->expr || !when->result)
            return NULL;
    }
    return parts->defresult && (parts->arg || !argument->arg) ? (Expr *)parts : NULL;
}

/* sum(x * k), where the keys give k.  An infinite k would tell the rows' signs from their sum's. */
static Expr *part_of_product(Match *match, const Aggref *sum, const OpExpr *product)
{
    for (int side = 0; side < 2; side++) {
        Expr *factor = list_nth(product->args, side);
        Expr *over_keys = fixed_scale(factor) >= 0 ? try_express(match, factor) : NULL;
        Expr *part = over_keys ? part_of(match, aggregate_over(sum, list_nth(product->args, !side))) : NULL;

        if (part)
            return build_call(F_NUMERIC_MUL, list_make2(part, over_keys));
    }
    return NULL;
}

/* From aggregates of the argument's own operands. */
static Expr *part_by_form(Match *match, const Aggref *aggregate, Expr *argument)
{
    if (IsA(argument, CaseExpr))
        return part_of_case(match, aggregate, (CaseExpr *)argument);
    if (aggregate->aggfnoid == F_SUM_NUMERIC && IsA(argument, OpExpr) &&
        get_opcode(((OpExpr *)argument)->opno) == F_NUMERIC_MUL)
        return part_of_product(match, aggregate, (OpExpr *)argument);

    Aggref *plainer = plainer_aggregate(aggregate);
    Expr *part = plainer ? part_of(match, plainer) : NULL;

    return part ? from_plainer_aggregate(aggregate, part) : NULL;
}

/* The value of an aggregate that can be split, over the rows that one of the index's stands for.  Or NULL. */
static Expr *part_of(Match *match, Aggref *aggregate)
{
    List *stored = measure_columns(match, measures_for(aggregate));

    check_stack_depth();
    if (stored)
        return measures_finish(aggregate, stored);
    if (aggregate->aggfilter) {
        Aggref *unfiltered = copyObject(aggregate);
        Expr *filter = try_express(match, aggregate->aggfilter);

        unfiltered->aggfilter = NULL;

        Expr *part = filter ? part_of(match, unfiltered) : NULL;

        return part ? build_if(filter, part, NULL) : NULL;
    }

    Expr *argument = argument_of(aggregate), *over_keys = try_express(match, argument);
    Expr *part = over_keys ? aggregate_of_copies(aggregate, over_keys,
                                                 value_column(match, list_length(definition_in(match)->keys)))
                           : NULL;

    return part ? part : part_by_form(match, aggregate, argument);
}

/* The count of a column that is never null is count(*), which every index with measures has. */
static Aggref *as_count_of_rows(const Match *match, Aggref *aggregate)
{
    ListCell *cell;

    foreach (cell, aggregate->aggfnoid == F_COUNT_ANY && aggregate_can_split(aggregate)
                       ? match->part->block.leaves
                       : NIL) {
        const Leaf *leaf = lfirst(cell);

        if (leaf->type == JOIN_INNER && leaf_is_table(leaf) &&
            is_never_null(leaf->rel, argument_of(aggregate), match->backlog.snapshot)) {
            Aggref *count = build_aggregate(F_COUNT_, NULL);

            count->aggfilter = aggregate->aggfilter;
            return count;
        }
    }
    return aggregate;
}

/* NULL if the rows that one of the index's stands for matter. */
static Expr *try_roll_up(Match *match, Rel *group, Aggref *aggregate)
{
    Algebra *algebra = match->backlog.algebra;
    Expr *value = combine_measures(match, group, aggregate);

    if (value)
        return value;
    if (aggregate->aggdistinct) {
        Aggref *over_keys = try_express(match, aggregate);

        return over_keys ? (Expr *)group_aggregate(algebra, group, over_keys) : NULL;
    }

    Expr *part = aggregate_can_split(aggregate) ? part_of(match, aggregate) : NULL;

    if (part)
        return combined_value(algebra, group, aggregate, part);

    /* An average of floats or intervals. */
    List *measures = aggregate_can_split(aggregate) ? NIL : measures_for(aggregate), *values = NIL;
    ListCell *cell;

    foreach (cell, measures)
        values = lappend(values, try_roll_up(match, group, lfirst(cell)));
    return values && !list_member_ptr(values, NULL) ? measures_finish(aggregate, values) : NULL;
}

static Expr *roll_up(Match *match, Rel *group, Aggref *asked)
{
    Aggref *aggregate = block_inline(&match->part->block, asked);
    Expr *value = try_roll_up(match, group, match_columns(match, aggregate));

    if (!value)
        value = try_roll_up(match, group, match_columns(match, as_count_of_rows(match, aggregate)));
    if (!value && !match->failure)
        match->failure = psprintf("the query's %s() cannot be made from what it stores",
                                  get_func_name(aggregate->aggfnoid));
    return value;
}

static bool is_paired(const Match *match, int partner)
{
    for (int i = 0; i < definition_leaves(definition_in(match)); i++)
        if (match->partners[i] == partner)
            return true;
    return false;
}

/* Defines the wanted columns that the paired leaves and the block's computing did. */
static void restore_columns(Match *match, JoinBlock *block, const Bitmapset *wanted)
{
    List *columns = list_copy(match->part->block.columns);
    ListCell *cell;

    foreach (cell, match->part->block.leaves)
        if (is_paired(match, foreach_current_index(cell)))
            columns = list_concat(columns, ((Leaf *)lfirst(cell))->rel->columns);
    foreach (cell, columns) {
        if (bms_is_member(lfirst_node(Var, cell)->varno, wanted)) {
            block->columns = lappend(block->columns, lfirst(cell));
            block->expressions = lappend(block->expressions, express(match, in_match(match, lfirst(cell))));
        }
    }
}

static Rel *index_leaf(Match *match, IndexRows rows_for)
{
    Rel *rel = rel_make(REL_COMPUTE, NULL, NULL);
    List *values = NIL;

    for (int value = 0; value < list_length(definition_in(match)->attributes); value++) {
        if (match->columns[value]) {
            values = lappend_int(values, value);
            rel->columns = lappend(rel->columns, match->columns[value]);
        }
    }

    Select rows = rows_for(&match->backlog, values);

    rel->left = rows.rel;
    rel->expressions = rows.outputs;
    return rel;
}

static void note_organizing_keys(Match *match, void *conditions)
{
    const Definition *definition = definition_in(match);
    const List *organizing = OidIsValid(definition->index)
                                 ? option_columns(definition->index, &organize_on_option)
                                 : match->backlog.supposed_keys;
    const Bitmapset *used = columns_used(conditions);

    for (int key = 0; key < list_length(definition->keys); key++)
        match->uses_organizing_key |= match->columns[key] &&
                                      bms_is_member(match->columns[key]->varno, used) &&
                                      list_member_int(organizing, list_nth_int(definition->attributes, key));
}

static int leaves_touched(const Match *match, void *condition)
{
    return pg_popcount32(leaves_used(definition_in(match), condition));
}

/* A condition of a join may count on those of each table, which came first, to keep it from failing. */
static Rel *assemble(Match *match, JoinBlock *block, List *conditions, IndexRows rows_for)
{
    List *late = NIL;
    ListCell *original, *condition;

    forboth (original, match->residue, condition, conditions) {
        List **list = leaves_touched(match, lfirst(original)) > 1 && may_raise(lfirst(condition))
                          ? &late
                          : &block->conditions;

        *list = lappend(*list, lfirst(condition));
    }
    note_organizing_keys(match, conditions);

    JoinBlock joins = {lcons(leaf_make(index_leaf(match, rows_for), JOIN_INNER, NIL), block->leaves),
                       block->conditions};
    Rel *rel = block_to_rel(&joins);

    return block_to_rel(&(JoinBlock){list_make1(leaf_make(late ? rel_fence(rel) : rel, JOIN_INNER, NIL)),
                                     late, block->columns, block->expressions});
}

static Rel *rewrite_whole(Match *match, IndexRows rows_for)
{
    const Part *part = match->part;
    List *conditions = express(match, match->residue);
    Rel *group = NULL, *results = NULL;
    JoinBlock block = {0};
    ListCell *cell;

    foreach (cell, part->block.leaves) {
        const Leaf *leaf = lfirst(cell);

        if (!is_paired(match, foreach_current_index(cell)))
            block.leaves = lappend(block.leaves, leaf_make(copyObjectImpl(leaf->rel), leaf->type,
                                                           express(match, match_columns(match, leaf->on))));
    }
    if (definition_in(match)->measures && part->group) {
        group = rel_make(REL_GROUP, NULL, NULL);
        group->keys = list_copy(part->group->keys);
        group->clauses = part->group->clauses;
        results = rel_make(REL_COMPUTE, group, NULL);
        results->columns = list_copy(part->group->columns);
        foreach (cell, part->group->expressions)
            results->expressions = lappend(results->expressions, roll_up(match, group, lfirst(cell)));
    }
    restore_columns(match, &block, group ? columns_used(group->keys) : part->needed);
    if (match->failure)
        return NULL;

    Rel *rel = assemble(match, &block, conditions, rows_for);

    if (!group)
        return rel;
    group->left = rel;
    return results;
}

/* The key by which the table's zone maps best find rows, or -1. */
static int best_key_back(const Match *match, const Rel *get)
{
    const Definition *definition = definition_in(match);
    Relation table = table_open(linitial_oid(leaf_members(definition_leaf(definition, 0))), NoLock);
    double best_share = 0;
    int best = -1;
    ListCell *cell;

    foreach (cell, definition->keys) {
        AttrNumber attribute = attribute_of_column(definition_leaf(definition, 0)->rel, lfirst(cell));

        if (attribute == 0 || !equal_means_identical(lfirst(cell)))
            continue;
        attribute = member_attribute(get, RelationGetRelid(table), attribute);

        double share =
            column_spread(table, attribute) + 1 / Max(column_statistics(table, attribute).distinct, 1);

        if (best < 0 || share < best_share) {
            best = foreach_current_index(cell);
            best_share = share;
        }
    }
    table_close(table, NoLock);
    return best;
}

/*
 * For a one-table index that lacks columns: the table keeps its place, and only those of its rows are read
 * whose key is among the index's rows that meet the conditions.  That need not be a unique key.
 */
static Rel *rewrite_joining_back(Match *match, IndexRows rows_for)
{
    const Definition *definition = definition_in(match);
    const Leaf *partner = list_nth(match->part->block.leaves, match->partners[0]);
    JoinBlock block = match->part->block;
    List *conditions = NIL;
    ListCell *cell;

    memset(match->columns, 0, sizeof(Var *) * list_length(definition->attributes));
    foreach (cell, match->residue)
        if (bms_is_subset(columns_used(lfirst(cell)), match->covered) && !may_raise(lfirst(cell)) &&
            try_express(match, lfirst(cell)))
            conditions = lappend(conditions, try_express(match, lfirst(cell)));
    note_organizing_keys(match, conditions);

    int key =
        match->uses_organizing_key || definition->block.conditions ? best_key_back(match, partner->rel) : -1;
    AttrNumber attribute =
        key < 0 ? 0
                : attribute_of_column(definition_leaf(definition, 0)->rel, list_nth(definition->keys, key));

    if (key < 0 || null_attributes(partner->rel, list_make1_int(attribute), match->backlog.snapshot))
        return NULL;
    block.leaves = NIL;
    foreach (cell, match->part->block.leaves) {
        const Leaf *leaf = lfirst(cell);

        block.leaves = lappend(block.leaves, leaf_make(copyObjectImpl(leaf->rel), leaf->type, leaf->on));
    }

    Leaf *table = list_nth(block.leaves, match->partners[0]);
    Expr *found = value_column(match, key);
    Var *own = get_column(match->backlog.algebra, table->rel,
                          makeVar(0, attribute, exprType((Node *)found), exprTypmod((Node *)found),
                                  exprCollation((Node *)found), 0));

    table->rel->has_substitute = true;
    table->rel = join_make(JOIN_SEMI, table->rel, rel_filter(index_leaf(match, rows_for), conditions),
                           list_make1(build_equality((Expr *)own, found)));
    match->failure = NULL;
    return block_to_rel(&block);
}

Rel *match_rewrite(Match *match, IndexRows rows_for)
{
    const Definition *definition = definition_in(match);

    match->columns = palloc0(sizeof(Var *) * list_length(definition->attributes));
    if (definition->measures && !match->part->group && !match->part->ignores_copies) {
        match->failure = "it has groups, and the query needs the rows";
        return NULL;
    }

    Rel *rel = rewrite_whole(match, rows_for);

    return rel || definition->measures || definition_leaves(definition) > 1
               ? rel
               : rewrite_joining_back(match, rows_for);
}

bool match_needs_whole_groups(const Match *match)
{
    const Definition *definition = definition_in(match);

    for (int i = 0; i < list_length(definition->measures); i++)
        if (match->columns[list_length(definition->keys) + i] &&
            !measure_subtracts(list_nth(definition->measures, i)))
            return true;
    return false;
}
