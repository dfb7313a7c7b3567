/*
 * algebra.c
 *    Makes, copies and inspects operators.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "plan/algebra.h"

#define REL_NODE_NAME "AisleRel"

static void copy_rel(ExtensibleNode *to, const ExtensibleNode *from)
{
    Rel *copy = (Rel *)to;
    ExtensibleNode header = *to;

    *copy = *(const Rel *)from;
    copy->node = header;
    copy->left = copyObjectImpl(copy->left);
    copy->right = copyObjectImpl(copy->right);
    copy->unordered = copyObjectImpl(copy->unordered);
    copy->columns = copyObject(copy->columns);
    copy->expressions = copyObject(copy->expressions);
    copy->conditions = copyObject(copy->conditions);
    copy->keys = copyObject(copy->keys);
    copy->clauses = copyObject(copy->clauses);
    copy->offset = copyObject(copy->offset);
    copy->count = copyObject(copy->count);
    copy->frames = copyObject(copy->frames);
    copy->alias = copy->alias ? pstrdup(copy->alias) : NULL;
    copy->placing = copy->placing ? pstrdup(copy->placing) : NULL;
    copy->placing_reason = copy->placing_reason ? pstrdup(copy->placing_reason) : NULL;
    copy->attributes = copyObject(copy->attributes);
    copy->members = copyObject(copy->members);
    copy->feed = copyObject(copy->feed);
    copy->sets = copyObject(copy->sets);
    copy->probe_distinct = copyObject(copy->probe_distinct);
}

static bool same_rel(const ExtensibleNode *a, const ExtensibleNode *b)
{
    return a == b;
}

/* For debug_print_plan.  The engine never runs in a parallel worker, so nothing reads this back. */
static void print_rel(StringInfo out, const ExtensibleNode *node)
{
    const Rel *rel = (const Rel *)node;

    appendStringInfo(out, " :kind %d :expressions ", rel->kind);
    outNode(out, rel_expressions(rel));
    appendStringInfoString(out, " :inputs ");
    outNode(out, list_make2(rel->left, rel->right));
}

static void read_rel(ExtensibleNode *node)
{
    elog(ERROR, "cannot read an Aisle plan from text");
}

void algebra_init(void)
{
    static const ExtensibleNodeMethods methods = {REL_NODE_NAME, sizeof(Rel), copy_rel,
                                                  same_rel,      print_rel,   read_rel};

    RegisterExtensibleNodeMethods(&methods);
}

PlannerInfo *algebra_root(Query *query, ParamListInfo parameters)
{
    PlannerInfo *root = makeNode(PlannerInfo);

    root->parse = query;
    root->glob = makeNode(PlannerGlobal);
    root->glob->boundParams = parameters;
    root->query_level = 1;
    root->planner_cxt = CurrentMemoryContext;
    return root;
}

Rel *rel_make(RelKind kind, Rel *left, Rel *right)
{
    Rel *rel = (Rel *)newNode(sizeof(Rel), T_ExtensibleNode);

    rel->node.extnodename = REL_NODE_NAME;
    rel->kind = kind;
    rel->left = left;
    rel->right = right;
    return rel;
}

Rel *rel_filter(Rel *input, List *conditions)
{
    if (conditions == NIL)
        return input;

    Rel *filter = rel_make(REL_FILTER, input, NULL);
    filter->conditions = conditions;
    return filter;
}

bool rel_is_scan(const Rel *rel)
{
    return rel->kind == REL_GET || (rel->kind == REL_FILTER && rel_is_scan(rel->left));
}

Rel *rel_barrier(Rel *input)
{
    Rel *barrier = rel_make(REL_FILTER, input, NULL);

    barrier->is_barrier = true;
    return barrier;
}

Rel *rel_fence(Rel *input)
{
    Rel *fence = rel_barrier(input);

    fence->is_fence = true;
    return fence;
}

Var *algebra_column(Algebra *algebra, Oid type, int32 typmod, Oid collation)
{
    return makeVar(++algebra->column_count, 1, type, typmod, collation, 0);
}

Var *algebra_column_for(Algebra *algebra, Expr *expression)
{
    Node *node = (Node *)expression;

    return algebra_column(algebra, exprType(node), exprTypmod(node), exprCollation(node));
}

/* The number of the column that an expression begins with, or 0. */
static int leading_column(const void *expression)
{
    for (const Node *node = expression; node;) {
        const List *args = IsA(node, Aggref) ? ((const Aggref *)node)->args
                           : IsA(node, List) ? (const List *)node
                                             : NIL;

        if (IsA(node, Var))
            return ((const Var *)node)->varno;
        node = args                     ? linitial(args)
               : IsA(node, TargetEntry) ? (Node *)((const TargetEntry *)node)->expr
                                        : NULL;
    }
    return 0;
}

int position_of_equal(const List *expressions, const void *expression)
{
    int column = leading_column(expression), position = 0;

    while (position < list_length(expressions) &&
           (leading_column(list_nth(expressions, position)) != column ||
            !equal(list_nth(expressions, position), expression)))
        position++;
    return position;
}

Var *rel_compute(Algebra *algebra, Rel **rel, Expr *expression)
{
    if (IsA(expression, Var))
        return (Var *)expression;
    if ((*rel)->kind != REL_COMPUTE || bms_overlap(columns_used(expression), columns_used((*rel)->columns)))
        *rel = rel_make(REL_COMPUTE, *rel, NULL);

    int position = position_of_equal((*rel)->expressions, expression);
    if (position < list_length((*rel)->expressions))
        return list_nth((*rel)->columns, position);
    (*rel)->columns = lappend((*rel)->columns, algebra_column_for(algebra, expression));
    (*rel)->expressions = lappend((*rel)->expressions, expression);
    return llast((*rel)->columns);
}

Bitmapset *rel_output_columns(const Rel *rel)
{
    Bitmapset *own = columns_used(rel->columns);

    check_stack_depth();
    if (rel->kind == REL_GET || rel->kind == REL_UNION || rel->kind == REL_READ)
        return own;
    if (rel->kind == REL_GROUP || rel->kind == REL_EXCHANGE)
        return bms_join(own, columns_used(rel->keys));
    if (rel->kind == REL_JOIN && join_gives_right_side(rel->join_type))
        own = rel_output_columns(rel->right);
    return bms_join(own, rel_output_columns(rel->left));
}

static bool note_columns(Node *node, Bitmapset **columns)
{
    if (node && IsA(node, Var))
        *columns = bms_add_member(*columns, ((Var *)node)->varno);
    return expression_tree_walker(node, note_columns, columns);
}

Bitmapset *columns_used(void *expression)
{
    Bitmapset *columns = NULL;

    note_columns(expression, &columns);
    return columns;
}

List *rel_defined_columns(const Rel *rel)
{
    if (!rel)
        return NIL;
    check_stack_depth();
    return list_concat(list_concat(rel_defined_columns(rel->left), rel_defined_columns(rel->right)),
                       rel->columns);
}

int rel_count(const Rel *rel)
{
    return rel ? 1 + rel_count(rel->left) + rel_count(rel->right) : 0;
}

List *rel_open_tables(const Rel *rel)
{
    List *relations = NIL;
    ListCell *cell;

    if (!rel)
        return NIL;
    foreach (cell, rel->kind == REL_GET && !rel->feed ? get_members(rel) : NIL)
        relations = lappend(relations, table_open(lfirst_oid(cell), NoLock));
    return list_concat(list_concat(relations, rel_open_tables(rel->left)), rel_open_tables(rel->right));
}

void close_tables(const List *relations)
{
    ListCell *cell;

    foreach (cell, relations)
        table_close(lfirst(cell), NoLock);
}

AttrNumber member_attribute(const Rel *get, Oid member, AttrNumber attribute)
{
    if (member == get->table)
        return attribute;
    return get_attnum(member, get_attname(get->table, attribute, false));
}

Param *scalar_for(const Var *column)
{
    Param *scalar = makeNode(Param);

    scalar->paramkind = PARAM_MULTIEXPR;
    scalar->paramid = column->varno;
    scalar->paramtype = column->vartype;
    scalar->paramtypmod = column->vartypmod;
    scalar->paramcollid = column->varcollid;
    scalar->location = -1;
    return scalar;
}

static bool find_scalar(Node *node, void *unused)
{
    return node && (is_scalar(node) || expression_tree_walker(node, find_scalar, NULL));
}

bool uses_scalar(void *expression)
{
    return find_scalar(expression, NULL);
}

bool is_hashable_equality(const Expr *condition)
{
    const OpExpr *equality = (const OpExpr *)condition;

    return IsA(condition, OpExpr) && list_length(equality->args) == 2 &&
           op_hashjoinable(equality->opno, exprType(linitial(equality->args))) && op_strict(equality->opno);
}

List *rel_expressions(const Rel *rel)
{
    return lappend(list_make5(rel->expressions, rel->conditions, rel->keys, rel->offset, rel->count),
                   rel->frames);
}

typedef struct Replacement {
    List *columns;
    List *expressions;
} Replacement;

static Node *replace_in(Node *node, Replacement *replacement)
{
    ListCell *column, *expression;

    if (!node || (!IsA(node, Var) && !is_scalar(node)))
        return expression_tree_mutator(node, replace_in, replacement);

    int number = IsA(node, Var) ? ((Var *)node)->varno : ((Param *)node)->paramid;
    forboth (column, replacement->columns, expression, replacement->expressions)
        if (lfirst_node(Var, column)->varno == number)
            return copyObject(lfirst(expression));
    return node;
}

void *replace_columns(void *expression, List *columns, List *expressions)
{
    return replace_in(expression, &(Replacement){columns, expressions});
}

bool user_may_execute(Oid function)
{
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
    return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

Expr *strip_relabels(Expr *expression)
{
    while (IsA(expression, RelabelType))
        expression = ((RelabelType *)expression)->arg;
    return expression;
}
