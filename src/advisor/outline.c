/*
 * outline.c
 *    Works out what an index over some of a piece's tables must hold.  The matcher has the last word, so a
 *    outline that is wrong is only never chosen.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "advisor/outline.h"
#include "joinindex/match/grain.h"
#include "joinindex/measure.h"
#include "pg/catalog.h"
#include "plan/build.h"

#define MOST_OUTLINED_TABLES 12

typedef struct Drawing {
    const Advisor *advisor;
    const Piece *piece;
    bool takes_months;

    List *leaves; /* each is joined to one before it */
    Bitmapset *covered;
    List *joins; /* the conditions that the index has too */
    List *aliases;
    List *context; /* for deparse_expression() */
    bool needs_prefixes;
    Outline *outline;
} Drawing;

/* InvalidOid for the parts of an expression that are not expressions themselves. */
static Oid type_of(const Node *node)
{
    return !node || IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen) ||
                   IsA(node, SortGroupClause)
               ? InvalidOid
               : exprType(node);
}

static bool is_foreign(Node *node, void *unused)
{
    if (!node || IsA(node, Var))
        return false;
    if (IsA(node, Param))
        return true;
    if (type_of(node) >= FirstGenbkiObjectId || type_of(node) == RECORDOID || type_of(node) == RECORDARRAYOID)
        return true;
    return expression_tree_walker(node, is_foreign, NULL);
}

static bool is_storable(void *expression, const Bitmapset *covered)
{
    return bms_is_subset(columns_used(expression), covered) && !is_foreign(expression, NULL) &&
           !may_raise(expression) && !contain_mutable_functions(expression);
}

static bool has_constant(Node *node, void *unused)
{
    return node && (IsA(node, Const) || expression_tree_walker(node, has_constant, NULL));
}

static bool compares_constant(Node *node, void *unused)
{
    if (type_of(node) == BOOLOID)
        return has_constant(node, NULL);
    return expression_tree_walker(node, compares_constant, NULL);
}

/* The same in every query of the shape. */
static bool is_fixed(void *condition, const Bitmapset *covered)
{
    return is_storable(condition, covered) && !has_constant(condition, NULL) &&
           bms_num_members(columns_used(condition)) > 1;
}

static Bitmapset *leaf_columns(const Leaf *leaf)
{
    return columns_used(leaf->rel->columns);
}

static bool may_hold(const Drawing *self, const Leaf *leaf)
{
    const Table *table = leaf_table(self->advisor, leaf);

    return table && table->may_be_indexed && (leaf->type == JOIN_INNER || leaf->type == JOIN_LEFT) &&
           !list_member_int(leaf->rel->attributes, ROW_NUMBER_ATTRIBUTE) &&
           !list_member_ptr(self->leaves, leaf);
}

static bool joins_on(const Drawing *self, const Leaf *leaf)
{
    const Bitmapset *both = bms_union(self->covered, leaf_columns(leaf));
    ListCell *cell;

    if (leaf->type == JOIN_LEFT && !is_fixed(leaf->on, both))
        return false;
    foreach (cell, leaf->type == JOIN_LEFT ? leaf->on : self->piece->part.block.conditions)
        if (is_hashable_equality(lfirst(cell)) && is_fixed(lfirst(cell), both) &&
            bms_overlap(columns_used(lfirst(cell)), self->covered) &&
            bms_overlap(columns_used(lfirst(cell)), leaf_columns(leaf)))
            return true;
    return false;
}

static bool comes_before(const Drawing *self, const Leaf *first, const Leaf *second)
{
    double rows = leaf_table(self->advisor, first)->rows,
           other_rows = leaf_table(self->advisor, second)->rows;

    if (first->type != second->type)
        return first->type == JOIN_INNER;
    return rows != other_rows ? rows > other_rows : first->rel->table < second->rel->table;
}

/* Begins with the largest table, and goes on to those that have one of the `wanted` columns. */
static void gather_leaves(Drawing *self, const Bitmapset *wanted)
{
    while (list_length(self->leaves) < MOST_OUTLINED_TABLES) {
        Leaf *next = NULL;
        ListCell *cell;

        foreach (cell, self->piece->part.block.leaves) {
            Leaf *leaf = lfirst(cell);

            if (may_hold(self, leaf) && (!next || comes_before(self, leaf, next)) &&
                (self->leaves ? bms_overlap(leaf_columns(leaf), wanted) && joins_on(self, leaf)
                              : leaf->type == JOIN_INNER))
                next = leaf;
        }
        if (!next)
            return;
        self->leaves = lappend(self->leaves, next);
        self->covered = bms_join(self->covered, leaf_columns(next));
    }
}

static void name_leaves(Drawing *self)
{
    PlannedStmt *statement = makeNode(PlannedStmt);
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, self->leaves) {
        Relation table = table_open(((Leaf *)lfirst(cell))->rel->table, NoLock);
        RangeTblEntry *entry = makeNode(RangeTblEntry);
        char *alias = pstrdup(RelationGetRelationName(table));

        for (int number = 2; list_member(self->aliases, makeString(alias)); number++)
            alias = makeObjectName(RelationGetRelationName(table), NULL, psprintf("%d", number));
        self->aliases = lappend(self->aliases, makeString(alias));
        entry->rtekind = RTE_RELATION;
        entry->relid = RelationGetRelid(table);
        entry->eref = makeAlias(alias, NIL);
        statement->rtable = lappend(statement->rtable, entry);
        for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
            String *name = makeString(pstrdup(NameStr(TupleDescAttr(RelationGetDescr(table), i)->attname)));

            self->needs_prefixes |= list_member(columns, name);
            columns = lappend(columns, name);
        }
        table_close(table, NoLock);
    }
    self->context = deparse_context_for_plan_tree(
        statement, select_rtable_names_for_explain(statement->rtable,
                                                   bms_add_range(NULL, 1, list_length(self->leaves))));
}

/* With Vars as a query over the leaves would have them. */
static Node *over_tables(Node *node, Drawing *self)
{
    ListCell *cell;

    foreach (cell, node && IsA(node, Var) ? self->leaves : NIL) {
        const Var *column = (Var *)node;
        AttrNumber attribute = attribute_of_column(((Leaf *)lfirst(cell))->rel, (Expr *)node);

        if (attribute != 0)
            return (Node *)makeVar(foreach_current_index(cell) + 1, attribute, column->vartype,
                                   column->vartypmod, column->varcollid, 0);
    }
    return expression_tree_mutator(node, over_tables, self);
}

static char *sql_of(Drawing *self, void *expression)
{
    return deparse_expression(over_tables(expression, self), self->context, self->needs_prefixes, false);
}

/* An equality has the leaf's own column last. */
static char *conjunction_sql(Drawing *self, const List *conditions, const Leaf *leaf)
{
    StringInfo sql = makeStringInfo();
    List *terms = NIL;
    ListCell *cell;

    foreach (cell, conditions) {
        OpExpr *condition = copyObject(lfirst(cell));

        if (is_hashable_equality((Expr *)condition) && OidIsValid(get_commutator(condition->opno)) &&
            !bms_overlap(columns_used(lsecond(condition->args)), leaf_columns(leaf)))
            CommuteOpExpr(condition);
        terms = terms_with(terms, &(Term){sql_of(self, condition)});
    }
    foreach (cell, terms)
        appendStringInfo(sql, "%s%s", sql->len ? " AND " : "", ((Term *)lfirst(cell))->sql);
    return sql->data;
}

static char *from_sql(Drawing *self)
{
    StringInfo sql = makeStringInfo();
    Bitmapset *joined = NULL;
    List *where = NIL;
    ListCell *cell, *condition;

    foreach (cell, self->leaves) {
        const Leaf *leaf = lfirst(cell);
        const char *alias = strVal(list_nth(self->aliases, foreach_current_index(cell)));
        bool is_first = foreach_current_index(cell) == 0;
        List *on = list_copy(leaf->on);

        joined = bms_join(joined, leaf_columns(leaf));
        foreach (condition, leaf->type == JOIN_INNER ? self->piece->part.block.conditions : NIL) {
            if (is_fixed(lfirst(condition), joined) && !list_member_ptr(self->joins, lfirst(condition))) {
                self->joins = lappend(self->joins, lfirst(condition));
                on = lappend(on, lfirst(condition));
            }
        }
        appendStringInfo(sql, "%s %s",
                         is_first                  ? "FROM"
                         : leaf->type == JOIN_LEFT ? "\n    LEFT JOIN"
                                                   : "\n    JOIN",
                         relation_sql(leaf->rel->table));
        if (strcmp(alias, get_rel_name(leaf->rel->table)) != 0)
            appendStringInfo(sql, " AS %s", quote_identifier(alias));
        if (is_first)
            where = on;
        else
            appendStringInfo(sql, " ON %s", conjunction_sql(self, on, leaf));
    }
    if (where)
        appendStringInfo(sql, "\nWHERE %s", conjunction_sql(self, where, linitial(self->leaves)));
    return sql->data;
}

static char *first_column_name(Drawing *self, void *expression)
{
    const List *columns = pull_var_clause(over_tables(expression, self), PVC_RECURSE_AGGREGATES);
    const Var *column = columns ? linitial(columns) : NULL;

    return column ? get_attname(((Leaf *)list_nth(self->leaves, column->varno - 1))->rel->table,
                                column->varattno, false)
                  : "rows";
}

static void add_key(Drawing *self, Expr *key, const char *suffix)
{
    Term term = {sql_of(self, key), makeObjectName(first_column_name(self, key), suffix, NULL)};
    ListCell *cell;

    foreach (cell, self->piece->roles) {
        const Role *role = lfirst(cell);

        if (equal(role->column, key))
            term.filtering = -log(Max(role->selectivity, 1e-6)) * self->piece->shape->milliseconds;
    }
    if (term_position(self->outline->keys, term.sql) < 0)
        self->outline->keys = terms_with(self->outline->keys, &term);
}

static Expr *cast_by(Oid function, Expr *argument)
{
    return (Expr *)makeFuncExpr(function, get_func_rettype(function), list_make1(argument), InvalidOid,
                                InvalidOid, COERCE_EXPLICIT_CAST);
}

static Expr *month_of(Var *time)
{
    Const *unit =
        makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum("month"), false, false);

    return build_call(
        F_DATE_TRUNC_TEXT_TIMESTAMP,
        list_make2(unit, time->vartype == DATEOID ? cast_by(F_TIMESTAMP_DATE, (Expr *)time) : (Expr *)time));
}

/* For a call or a comparison that needs only the month or the day of a time. */
static bool add_coarse_key(Drawing *self, Expr *expression)
{
    const List *columns = pull_var_clause((Node *)expression, 0);
    Var *time = list_length(columns) == 1 ? linitial(columns) : NULL;

    if (!time || !bms_is_member(time->varno, self->covered) ||
        (time->vartype != DATEOID && time->vartype != TIMESTAMPOID))
        return false;
    if ((self->takes_months || IsA(expression, FuncExpr)) && over_coarse_key(expression, month_of(time))) {
        self->outline->is_guess |= IsA(expression, OpExpr);
        add_key(self, month_of(time), "month");
        return true;
    }
    if (time->vartype == DATEOID || !over_coarse_key(expression, cast_by(F_DATE_TIMESTAMP, (Expr *)time)))
        return false;
    add_key(self, cast_by(F_DATE_TIMESTAMP, (Expr *)time), "day");
    return true;
}

static bool add_whole_key(Drawing *self, Node *node)
{
    if (!self->outline->has_groups || !columns_used(node) || !is_storable(node, self->covered) ||
        compares_constant(node, NULL))
        return false;
    add_key(self, (Expr *)node,
            IsA(node, Var)        ? NULL
            : IsA(node, FuncExpr) ? get_func_name(((FuncExpr *)node)->funcid)
                                  : "key");
    return true;
}

/* Those that the expression can be computed from. */
static bool add_keys(Node *node, Drawing *self)
{
    if (!node)
        return false;
    if (IsA(node, Var) && bms_is_member(((Var *)node)->varno, self->covered))
        add_key(self, (Expr *)node, NULL);
    if (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcformat != COERCE_IMPLICIT_CAST &&
        add_whole_key(self, node))
        return false;
    if ((IsA(node, FuncExpr) || IsA(node, OpExpr)) && self->outline->has_groups &&
        add_coarse_key(self, (Expr *)node))
        return false;
    return expression_tree_walker(node, add_keys, self);
}

static void add_aggregate(Drawing *self, const Aggref *original, Expr *argument)
{
    Aggref *aggregate = copyObject(unconstify(Aggref *, original));
    ListCell *cell;

    aggregate->aggfilter = NULL;
    if (argument)
        linitial_node(TargetEntry, aggregate->args)->expr = argument;
    if (argument && IsA(argument, CaseExpr) && !aggregate->aggdistinct &&
        compares_constant((Node *)argument, NULL)) {
        add_keys((Node *)((CaseExpr *)argument)->arg, self);
        foreach (cell, ((CaseExpr *)argument)->args) {
            add_keys((Node *)lfirst_node(CaseWhen, cell)->expr, self);
            add_aggregate(self, aggregate, lfirst_node(CaseWhen, cell)->result);
        }
        add_aggregate(self, aggregate, ((CaseExpr *)argument)->defresult);
    } else if (is_storable(aggregate, self->covered) && !compares_constant((Node *)argument, NULL) &&
               measures_for(aggregate)) {
        if (columns_used(argument))
            self->outline->measures = terms_with(
                self->outline->measures,
                &(Term){sql_of(self, aggregate), makeObjectName(get_func_name(aggregate->aggfnoid),
                                                                first_column_name(self, aggregate), NULL)});
    } else {
        add_keys((Node *)aggregate, self);
    }
}

static void add_group(Drawing *self, const JoinBlock *block, const Rel *group)
{
    ListCell *cell;

    foreach (cell, (List *)block_inline(block, group->keys))
        if (!add_whole_key(self, lfirst(cell)))
            add_keys(lfirst(cell), self);
    foreach (cell, (List *)block_inline(block, group->expressions)) {
        const Aggref *aggregate = lfirst(cell);

        add_keys((Node *)aggregate->aggfilter, self);
        add_aggregate(self, aggregate, argument_of(aggregate));
    }
    if (self->outline->measures == NIL)
        self->outline->measures = terms_with(NIL, &(Term){"count(*)", "count"});
}

static Outline *draw(Drawing self, const char *from, bool has_groups, bool takes_months)
{
    const Part *part = &self.piece->part;
    List *columns = list_copy(part->block.columns);
    ListCell *cell;

    self.takes_months = takes_months;
    self.outline = palloc(sizeof(Outline));
    *self.outline = (Outline){((Leaf *)linitial(self.leaves))->rel->table, pstrdup(from), has_groups};
    add_keys((Node *)list_difference_ptr(part->block.conditions, self.joins), &self);
    foreach (cell, part->block.leaves) {
        if (list_member_ptr(self.leaves, lfirst(cell)))
            columns = list_concat(columns, ((Leaf *)lfirst(cell))->rel->columns);
        else
            add_keys((Node *)((Leaf *)lfirst(cell))->on, &self);
    }
    if (has_groups)
        add_group(&self, &part->block, part->group);
    foreach (cell, has_groups ? NIL : columns)
        if (bms_is_member(lfirst_node(Var, cell)->varno, part->needed))
            add_keys(block_inline(&part->block, lfirst(cell)), &self);
    return self.outline;
}

static List *outlines_over(Drawing *self)
{
    List *outlines = NIL;

    name_leaves(self);

    const char *from = from_sql(self);
    Outline *rows = draw(*self, from, false, false);

    if (self->piece->part.group) {
        Outline *coarse = draw(*self, from, true, true);

        outlines = coarse->is_guess ? list_make2(draw(*self, from, true, false), coarse) : list_make1(coarse);
    }
    return rows->keys ? lappend(outlines, rows) : outlines;
}

/* Over all the tables that can be joined, and over only those that the aggregates read. */
List *outlines_for(const Advisor *advisor, const Piece *piece)
{
    const Part *part = &piece->part;
    Drawing wide = {advisor, piece}, narrow = wide;

    gather_leaves(&wide, bms_add_range(NULL, 1, piece->algebra.column_count));
    if (wide.leaves == NIL)
        return NIL;

    double rows = 0;
    ListCell *cell;

    foreach (cell, wide.leaves)
        rows += leaf_table(advisor, lfirst(cell))->rows;
    if (rows < ROWS_WORTH_ADVICE)
        return NIL;
    gather_leaves(&narrow,
                  part->group ? columns_used(block_inline(&part->block, part->group->expressions)) : NULL);
    return list_concat(outlines_over(&wide),
                       list_length(narrow.leaves) < list_length(wide.leaves) ? outlines_over(&narrow) : NIL);
}
