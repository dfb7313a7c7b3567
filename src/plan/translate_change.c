/*
 * translate_change.c
 *    Every statement is a list of branches over its source joined to the table.  The first whose condition
 *    holds gives a row its action and its values.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/partition.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/constraints.h"
#include "plan/build.h"
#include "plan/translate_change.h"

typedef struct Branch {
    RowAction action;
    Expr *condition; /* these two are over the engine's columns; NULL for always */
    List *values;
    List *targets; /* what the statement assigns */
    List *rekeys;  /* conditions under which it gives the row another key */
} Branch;

typedef struct Change {
    Scope scope;
    Relation table;
    Rel *get;
    Var *row;
    List *branches;
    Bitmapset *updated;
    bool assigns_key;
} Change;

static Expr *is_action(Expr *action, RowAction wanted)
{
    return make_opclause(Int4EqualOperator, BOOLOID, false, action, build_int4(wanted), InvalidOid,
                         InvalidOid);
}

/* A condition of NULL always holds. */
static Expr *choose(Expr *condition, Expr *then, Expr *otherwise)
{
    return !condition || equal(then, otherwise) ? then : build_if(condition, then, otherwise);
}

/* A constant, or a column that holds the value. */
static Expr *computed(Change *change, Expr *expression)
{
    Scope *scope = &change->scope;

    if (!scope->translator->refusal)
        expression = fold_expression(scope, expression);
    if (scope->translator->refusal || IsA(expression, Const))
        return expression;
    return (Expr *)rel_compute(&scope->translator->algebra, &scope->rel, expression);
}

/* A constant would be folded into the constraints, which could then fail with no row. */
static Expr *as_column(Change *change, Expr *value)
{
    Scope *scope = &change->scope;

    value = computed(change, value);
    return (Expr *)rel_compute(&scope->translator->algebra, &scope->rel, value);
}

static Var *old_value(const Change *change, int index)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(change->table), index);

    return get_column(
        &change->scope.translator->algebra, change->get,
        makeVar(0, attribute->attnum, attribute->atttypid, attribute->atttypmod, attribute->attcollation, 0));
}

static bool assigns_a_part(Node *node, void *unused)
{
    if (node && (IsA(node, FieldStore) || is_scalar(node) ||
                 (IsA(node, SubscriptingRef) && ((SubscriptingRef *)node)->refassgnexpr)))
        return true;
    return expression_tree_walker(node, assigns_a_part, NULL);
}

static Expr *as_operand(Expr *value, Oid type, Oid collation)
{
    if (IsPolymorphicType(type) || type == RECORDOID || exprType((Node *)value) == type)
        return value;
    return (Expr *)makeRelabelType(value, type, -1, collation, COERCE_IMPLICIT_CAST);
}

/* NULL unless equal values of the column are identical. */
static Expr *differ(Form_pg_attribute attribute, Expr *left, Expr *right)
{
    Oid type = attribute->atttypid == VARCHAROID ? TEXTOID : attribute->atttypid,
        collation = attribute->attcollation;

    if (type == TEXTOID ? !get_collation_isdeterministic(collation)
                        : type != INT2OID && type != INT4OID && type != INT8OID && type != DATEOID &&
                              type != TIMESTAMPOID && type != TIMESTAMPTZOID && type != UUIDOID)
        return NULL;

    Expr *test = make_opclause(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr, BOOLOID, false,
                               as_operand(left, type, collation), as_operand(right, type, collation),
                               InvalidOid, collation);

    NodeSetTag(test, T_DistinctExpr);
    return test;
}

/* Generated statements often assign every column, and so give a key the value that it has. */
static Expr *updated_value(Change *change, Branch *branch, int index, Expr *value)
{
    int member = index + 1 - FirstLowInvalidHeapAttributeNumber;
    bool is_unique = bms_is_member(member, RelationGetIndexAttrBitmap(change->table, INDEX_ATTR_BITMAP_KEY));
    Expr *rekeys = is_unique || has_partition_attrs(change->table, bms_make_singleton(member), NULL)
                       ? differ(TupleDescAttr(RelationGetDescr(change->table), index), value,
                                (Expr *)old_value(change, index))
                       : NULL;

    change->assigns_key |= is_unique;
    if (rekeys)
        branch->rekeys = lappend(branch->rekeys, rekeys);
    else
        change->updated = bms_add_member(change->updated, member);
    return value;
}

static Expr *new_value(Change *change, Branch *branch, int index)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(change->table), index);
    const TargetEntry *target = get_tle_by_resno(branch->targets, attribute->attnum);

    if (attribute->attisdropped)
        return (Expr *)makeNullConst(INT4OID, -1, InvalidOid);
    if (target) {
        Expr *value = translate_expression(&change->scope, (Node *)target->expr);

        return branch->action == ACTION_UPDATE ? updated_value(change, branch, index, value) : value;
    }
    if (branch->action == ACTION_UPDATE)
        return (Expr *)old_value(change, index);
    if (get_typtype(attribute->atttypid) == TYPTYPE_DOMAIN)
        refuse(change->scope.translator, "a column of a domain is given no value");
    return (Expr *)makeNullConst(attribute->atttypid, attribute->atttypmod, attribute->attcollation);
}

static void translate_values(Change *change, Branch *branch)
{
    Translator *translator = change->scope.translator;

    if (assigns_a_part((Node *)branch->targets, NULL))
        refuse(translator, "the statement assigns to part of a column, or to several from a subquery");
    for (int i = 0; i < RelationGetNumberOfAttributes(change->table) && !translator->refusal; i++)
        branch->values = lappend(branch->values, new_value(change, branch, i));
}

static Branch *add_branch(Change *change, RowAction action, Expr *condition, List *targets)
{
    Branch *branch = palloc(sizeof *branch);

    *branch = (Branch){action, condition, NIL, targets};
    change->branches = lappend(change->branches, branch);
    return branch;
}

static Expr *guarded_condition(Change *change, Expr *guard, Node *condition)
{
    if (!condition)
        return guard;
    change->scope.guards++;

    Expr *translated = translate_expression(&change->scope, condition);

    change->scope.guards--;
    return guard ? choose(guard, translated, (Expr *)makeBoolConst(false, false)) : translated;
}

typedef struct NewRow {
    Translator *translator;
    List *values;
} NewRow;

static Node *over_new_row(Node *node, NewRow *row)
{
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, over_new_row, row);
    if (((Var *)node)->varattno > 0)
        return copyObject(list_nth(row->values, ((Var *)node)->varattno - 1));
    refuse(row->translator, "a constraint uses a whole row or a system column");
    return node;
}

/* The action, unless the values break a constraint.  Each is tested only if those before it hold. */
static Expr *unless_broken(const Change *change, List *values, Expr *action)
{
    TupleDesc descriptor = RelationGetDescr(change->table);
    List *checks =
        list_concat(enforced_checks(change->table),
                    change->table->rd_rel->relispartition ? RelationGetPartitionQual(change->table) : NIL);

    for (int i = list_length(checks) - 1; i >= 0; i--) {
        Node *check = over_new_row(list_nth(checks, i), &(NewRow){change->scope.translator, values});

        action = choose(make_notclause((Expr *)check), build_int4(ACTION_FAIL), action);
    }

    List *nulls = NIL;

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attnotnull)
            nulls = lappend(nulls, build_null_test(list_nth(values, i), IS_NULL));
    return nulls ? choose(make_orclause(nulls), build_int4(ACTION_FAIL), action) : action;
}

static void bind_table(Change *change)
{
    Scope *scope = &change->scope;
    int index = scope->query->resultRelation;
    Binding *binding = &scope->bindings[index];

    if (!binding->get)
        translate_table(scope, index, rt_fetch(index, scope->query->rtable));
    if (!binding->get || binding->get->feed) {
        refuse(scope->translator, "a partition is not an Aisle table");
        return;
    }
    change->get = binding->get;
    change->row = get_column(&scope->translator->algebra, change->get,
                             makeVar(0, ROW_NUMBER_ATTRIBUTE, INT8OID, -1, InvalidOid, 0));
}

static void join_table(Change *change, JoinType type, List *conditions)
{
    Rel *join = rel_make(REL_JOIN, change->scope.rel, change->get);

    join->join_type = type;
    join->conditions = type == JOIN_LEFT ? conditions : NIL;
    change->scope.rel = type == JOIN_LEFT ? join : rel_filter(join, conditions);
}

static bool is_for_match(Translator *translator, const MergeAction *action)
{
#if PG_VERSION_NUM >= 170000
    if (action->matchKind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE)
        refuse(translator, "the statement uses NOT MATCHED BY SOURCE");
    return action->matchKind == MERGE_WHEN_MATCHED;
#else
    return action->matched;
#endif
}

static void branch_merge(Change *change)
{
    static const RowAction actions[] = {[CMD_INSERT] = ACTION_INSERT,
                                        [CMD_UPDATE] = ACTION_UPDATE,
                                        [CMD_DELETE] = ACTION_DELETE,
                                        [CMD_NOTHING] = ACTION_COUNT};
    Scope *scope = &change->scope;
    Node *on = scope->query->jointree->quals;
    bool inserts = false;
    ListCell *cell;

#if PG_VERSION_NUM >= 170000
    if (on || scope->query->mergeTargetRelation != scope->query->resultRelation)
        refuse(scope->translator, "the statement merges into a view");
    on = scope->query->mergeJoinCondition;
#endif
    if (checkExprHasSubLink(on))
        refuse(scope->translator, "the condition of MERGE has a subquery");
    if (scope->translator->refusal)
        return;
    foreach (cell, scope->query->mergeActionList)
        inserts |= lfirst_node(MergeAction, cell)->commandType == CMD_INSERT;
    join_table(change, inserts ? JOIN_LEFT : JOIN_INNER, translate_conditions(scope, on));
    foreach (cell, scope->query->mergeActionList) {
        const MergeAction *action = lfirst(cell);
        bool matches = is_for_match(scope->translator, action);
        Expr *guard = inserts ? build_null_test((Expr *)change->row, matches ? IS_NOT_NULL : IS_NULL) : NULL;

        if ((inserts || matches) && !scope->translator->refusal)
            add_branch(change, actions[action->commandType], guarded_condition(change, guard, action->qual),
                       action->targetList);
    }
}

static List *key_equalities(Change *change, Relation arbiter, List *proposed)
{
    List *equalities = NIL;

    for (int key = 0; key < arbiter->rd_index->indnkeyatts; key++) {
        int index = arbiter->rd_index->indkey.values[key] - 1;
        Oid type = arbiter->rd_opcintype[key], collation = arbiter->rd_indcollation[key];
        Expr *equality = make_opclause(
            get_opfamily_member(arbiter->rd_opfamily[key], type, type, BTEqualStrategyNumber), BOOLOID, false,
            as_operand(list_nth(proposed, index), type, collation),
            as_operand((Expr *)old_value(change, index), type, collation), InvalidOid, collation);

        fix_opfuncids((Node *)equality);
        if (!is_hashable_equality(equality))
            refuse(change->scope.translator, "the key of ON CONFLICT cannot be hashed");
        equalities = lappend(equalities, equality);
    }
    return equalities;
}

/* A proposed row is computed and checked even if it then conflicts. */
static void branch_conflict(Change *change, Relation arbiter)
{
    Scope *scope = &change->scope;
    const OnConflictExpr *conflict = scope->query->onConflict;
    Branch insert = {ACTION_INSERT, .targets = scope->query->targetList};
    ListCell *cell;

    translate_values(change, &insert);
    foreach (cell, insert.values)
        lfirst(cell) = as_column(change, lfirst(cell));
    if (scope->translator->refusal || insert.values == NIL)
        return;

    Expr *verdict = computed(change, unless_broken(change, insert.values, build_int4(ACTION_INSERT)));

    join_table(change, JOIN_LEFT, key_equalities(change, arbiter, insert.values));
    add_branch(change, ACTION_FAIL, is_action(verdict, ACTION_FAIL), NIL);
    add_branch(change, ACTION_INSERT, build_null_test((Expr *)change->row, IS_NULL), NIL)->values =
        insert.values;
    if (conflict->action == ONCONFLICT_UPDATE) {
        scope->bindings[conflict->exclRelIndex].outputs = insert.values;
        add_branch(change, ACTION_UPDATE, guarded_condition(change, NULL, conflict->onConflictWhere),
                   conflict->onConflictSet);
    }
    if (conflict->action != ONCONFLICT_UPDATE || conflict->onConflictWhere)
        add_branch(change, conflict->action == ONCONFLICT_UPDATE ? ACTION_LOCK : ACTION_KEEP, NULL, NIL);
}

/* The position of each row's branch.  Rows with nothing to do are dropped. */
static Expr *choose_branches(Change *change)
{
    Expr *position = build_int4(-1);
    bool may_drop = true;

    for (int i = list_length(change->branches) - 1; i >= 0; i--) {
        const Branch *branch = list_nth(change->branches, i);

        position = choose(branch->condition, build_int4(branch->action == ACTION_COUNT ? -1 : i), position);
        may_drop = (may_drop && branch->condition) || branch->action == ACTION_COUNT;
    }
    position = computed(change, position);
    if (may_drop && !change->scope.translator->refusal) {
        Expr *is_dropped = make_opclause(Int4EqualOperator, BOOLOID, false, position, build_int4(-1),
                                         InvalidOid, InvalidOid);

        change->scope.rel =
            rel_filter(change->scope.rel, fold_conditions(&change->scope, make_notclause(is_dropped)));
    }
    return position;
}

/* A branch with no values takes any other's that is a column or a constant, to spare a choice. */
static List *choose_values(Change *change, Expr *position)
{
    List *values = NIL;
    ListCell *cell;

    for (int index = 0; index < RelationGetNumberOfAttributes(change->table); index++) {
        Expr *value = NULL;
        bool all_write = true;

        foreach (cell, change->branches)
            all_write &= ((const Branch *)lfirst(cell))->values ||
                         ((const Branch *)lfirst(cell))->action == ACTION_COUNT;
        foreach (cell, change->branches) {
            const Branch *branch = lfirst(cell);
            Node *own = branch->values ? list_nth(branch->values, index) : NULL;

            if (own && !value)
                value = all_write || IsA(own, Var) || IsA(own, Const)
                            ? (Expr *)own
                            : (Expr *)makeNullConst(exprType(own), exprTypmod(own), exprCollation(own));
            if (own)
                value = choose(is_action(position, foreach_current_index(cell)), (Expr *)own, value);
        }
        if (!value)
            return NIL;
        values = lappend(values, as_column(change, value));
    }
    return values;
}

static Expr *choose_action(Change *change, Expr *position, List *values)
{
    Expr *action = NULL;
    ListCell *cell;

    foreach (cell, change->branches) {
        const Branch *branch = lfirst(cell);
        Expr *own = branch->values ? unless_broken(change, values, build_int4(branch->action))
                                   : build_int4(branch->action);

        if (branch->rekeys)
            own = choose(make_orclause(branch->rekeys), build_int4(ACTION_FAIL), own);
        action = choose(action ? is_action(position, foreach_current_index(cell)) : NULL, own, action);
    }
    return computed(change, action);
}

static void put_row_number_last(Rel *get)
{
    for (int i = 0; i < list_length(get->attributes); i++) {
        if (list_nth_int(get->attributes, i) == ROW_NUMBER_ATTRIBUTE) {
            void *column = list_nth(get->columns, i);

            get->columns = lappend(list_delete_nth_cell(get->columns, i), column);
            get->attributes = lappend_int(list_delete_nth_cell(get->attributes, i), ROW_NUMBER_ATTRIBUTE);
            return;
        }
    }
}

static void list_branches(Change *change, Relation arbiter)
{
    Scope *scope = &change->scope;
    const Query *query = scope->query;

    scope->rel = translate_from(scope);
    if (!scope->translator->refusal && query->commandType != CMD_MERGE)
        translate_filter(scope, query->jointree->quals, NULL);
    if (!scope->translator->refusal)
        bind_table(change);
    if (scope->translator->refusal)
        return;
    if (query->commandType == CMD_MERGE)
        branch_merge(change);
    else if (query->onConflict)
        branch_conflict(change, arbiter);
    else
        add_branch(change,
                   query->commandType == CMD_INSERT   ? ACTION_INSERT
                   : query->commandType == CMD_UPDATE ? ACTION_UPDATE
                                                      : ACTION_DELETE,
                   NULL, query->targetList);
    if (change->branches == NIL)
        refuse(scope->translator, "the statement does nothing");
}

ChangeQuery translate_change(Translator *translator, Query *query, Relation table, Relation arbiter)
{
    Change change = {scope_create(translator, query), table};
    ChangeQuery result = {0};
    ListCell *cell;

    /* Partitions are only read until they turn out to have rows to change. */
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
        rt_fetch(query->resultRelation, query->rtable)->inh = true;
        rt_fetch(query->resultRelation, query->rtable)->rellockmode = AccessShareLock;
    }
    list_branches(&change, arbiter);
    if (translator->refusal)
        return result;

    Expr *position = choose_branches(&change);

    change.scope.guards += !IsA(position, Const);
    foreach (cell, change.branches) {
        Branch *branch = lfirst(cell);

        if (branch->action <= ACTION_UPDATE && branch->values == NIL)
            translate_values(&change, branch);
        if (branch->action == ACTION_INSERT)
            result.inserted = lappend(result.inserted, branch->values);
    }
    if (translator->refusal)
        return result;
    result.values = choose_values(&change, position);
    result.action = choose_action(&change, position, result.values);
    result.row = query->commandType == CMD_INSERT && !query->onConflict
                     ? (Expr *)makeNullConst(INT8OID, -1, InvalidOid)
                     : (Expr *)change.row;
    result.updated = change.updated;
    result.locks_key = change.assigns_key && query->onConflict;
    result.rel = change.scope.rel;
    put_row_number_last(change.get);
    return result;
}
