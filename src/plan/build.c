/*
 * build.c
 *    Expression nodes, filled in as the parser would.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/build.h"
#include "plan/deferral.h"

Expr *build_int4(int32 value)
{
    return (Expr *)makeConst(INT4OID, -1, InvalidOid, sizeof value, Int32GetDatum(value), false, true);
}

Expr *build_int8(int64 value)
{
    return (Expr *)makeConst(INT8OID, -1, InvalidOid, sizeof value, Int64GetDatum(value), false, true);
}

Expr *build_call(Oid function, List *args)
{
    return (Expr *)makeFuncExpr(function, get_func_rettype(function), args, InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL);
}

Expr *build_comparison(Oid operator_id, Expr *left, Expr *right)
{
    OpExpr *comparison =
        (OpExpr *)make_opclause(operator_id, BOOLOID, false, left, right, InvalidOid, InvalidOid);

    set_opfuncid(comparison);
    return (Expr *)comparison;
}

Expr *build_null_test(Expr *arg, NullTestType test)
{
    NullTest *node = makeNode(NullTest);

    node->arg = arg;
    node->nulltesttype = test;
    node->location = -1;
    return (Expr *)node;
}

Expr *build_coalesce(Expr *first, Expr *second)
{
    CoalesceExpr *node = makeNode(CoalesceExpr);

    node->coalescetype = exprType((Node *)first);
    node->coalescecollid = exprCollation((Node *)first);
    node->args = list_make2(first, second);
    node->location = -1;
    return (Expr *)node;
}

Expr *build_if(Expr *condition, Expr *then, Expr *otherwise)
{
    CaseExpr *node = makeNode(CaseExpr);
    CaseWhen *when = makeNode(CaseWhen);

    when->expr = condition;
    when->result = then;
    when->location = node->location = -1;
    node->casetype = exprType((Node *)then);
    node->casecollid = exprCollation((Node *)then);
    node->args = list_make1(when);
    node->defresult = otherwise
                          ? otherwise
                          : (Expr *)makeNullConst(node->casetype, exprTypmod((Node *)then), node->casecollid);
    return (Expr *)node;
}

Aggref *build_aggregate(Oid function, Expr *arg)
{
    Aggref *aggregate = makeNode(Aggref);

    aggregate->aggfnoid = function;
    aggregate->aggtype = get_func_rettype(function);
    aggregate->aggkind = AGGKIND_NORMAL;
    aggregate->aggstar = arg == NULL;
    aggregate->aggno = aggregate->aggtransno = aggregate->location = -1;
    if (arg) {
        aggregate->args = list_make1(makeTargetEntry(arg, 1, NULL, false));
        aggregate->aggargtypes = list_make1_oid(exprType((Node *)arg));
    }
    return aggregate;
}

Rel *join_make(JoinType type, Rel *left, Rel *right, List *on)
{
    Rel *join = rel_make(REL_JOIN, left, right);

    join->join_type = type;
    join->conditions = on;
    return join;
}

Rel *limit_make(Rel *rel, int64 rows)
{
    Rel *limit = rel_make(REL_LIMIT, rel, NULL);

    limit->count = build_int8(rows);
    return limit;
}

void aggregate_restrict(Aggref *aggregate, Expr *condition)
{
    aggregate->aggfilter =
        aggregate->aggfilter ? make_andclause(list_make2(condition, aggregate->aggfilter)) : condition;
}

Var *group_aggregate(Algebra *algebra, Rel *group, Aggref *aggregate)
{
    int position = position_of_equal(group->expressions, aggregate);

    if (position < list_length(group->expressions))
        return copyObject(list_nth_node(Var, group->columns, position));
    group->expressions = lappend(group->expressions, aggregate);
    group->columns = lappend(group->columns, algebra_column_for(algebra, (Expr *)aggregate));
    return copyObject(llast(group->columns));
}

void group_add_key(Rel *group, Var *key, Oid equality)
{
    SortGroupClause *clause = makeNode(SortGroupClause);

    clause->eqop = equality;
    clause->hashable = true;
    group->keys = list_insert_nth(list_copy(group->keys), list_length(group->clauses), key);
    group->clauses = lappend(list_copy(group->clauses), clause);
}

static bool is_listed(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool function_may_raise(Oid function, void *unused)
{
    static const char *const safe[] = {
        "abs",       "btrim",    "ceil",      "ceiling",     "concat", "date",   "date_part", "date_trunc",
        "extract",   "float8",   "floor",     "int8",        "left",   "length", "lower",     "ltrim",
        "numeric",   "position", "replace",   "right",       "round",  "rtrim",  "strpos",    "substr",
        "substring", "text",     "timestamp", "timestamptz", "trunc",  "upper"};

    /* These casts share their names with harmless ones. */
    if (function == F_INT8_NUMERIC || function == F_INT8_FLOAT4 || function == F_INT8_FLOAT8 ||
        function == F_INT8_JSONB || function == F_NUMERIC_JSONB || function == F_FLOAT8_JSONB)
        return true;
    /* These only carry an error from elsewhere in the tree. */
    if (is_error_of(function) || is_raise_again(function))
        return false;
    return !get_func_leakproof(function) &&
           (function >= FirstGenbkiObjectId || !is_listed(get_func_name(function), safe, lengthof(safe)));
}

static bool is_null_if_zero(const Expr *expression)
{
    const Expr *zero = IsA(expression, NullIfExpr) ? lsecond(((const NullIfExpr *)expression)->args) : NULL;

    if (IsA(expression, FuncExpr) && ((const FuncExpr *)expression)->funcformat == COERCE_IMPLICIT_CAST &&
        list_length(((const FuncExpr *)expression)->args) == 1)
        return is_null_if_zero(linitial(((const FuncExpr *)expression)->args));
    if (!zero || !IsA(zero, Const) || ((const Const *)zero)->constisnull)
        return false;

    Oid output;
    bool unused;

    getTypeOutputInfo(((const Const *)zero)->consttype, &output, &unused);
    return strcmp(OidOutputFunctionCall(output, ((const Const *)zero)->constvalue), "0") == 0;
}

static bool operator_may_raise(Oid operator_id, List *args)
{
    static const char *const safe[] = {"=", "<>", "<",  "<=", ">",   ">=",  "+",
                                       "-", "*",  "||", "~~", "!~~", "~~*", "!~~*"};
    /* A constant divisor of zero, or a constant bad pattern, would fail on the first row in PostgreSQL too.
     */
    static const char *const safe_with_constant[] = {"/", "%", "~", "!~", "~*", "!~*"};
    const char *name = get_opname(operator_id);

    if (operator_id >= FirstGenbkiObjectId)
        return !get_func_leakproof(get_opcode(operator_id));
    if (strcmp(name, "->") == 0 || strcmp(name, "->>") == 0)
        return exprType(linitial(args)) != JSONBOID;
    if (is_listed(name, safe_with_constant, lengthof(safe_with_constant)))
        return !IsA(llast(args), Const) && !(strcmp(name, "/") == 0 && is_null_if_zero(llast(args)));
    return !is_listed(name, safe, lengthof(safe));
}

/* A bad format or zone would fail on the first row in PostgreSQL too. */
static bool is_formatting_time(const FuncExpr *call)
{
    switch (call->funcid) {
    case F_TO_CHAR_TIMESTAMP_TEXT:
    case F_TO_CHAR_TIMESTAMPTZ_TEXT:
        return IsA(lsecond(call->args), Const);
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
        return IsA(linitial(call->args), Const);
    default:
        return false;
    }
}

static bool find_risk(Node *node, void *unused)
{
    if (!node)
        return false;
    if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
        if (operator_may_raise(((OpExpr *)node)->opno, ((OpExpr *)node)->args))
            return true;
    } else if (IsA(node, ScalarArrayOpExpr)) {
        if (operator_may_raise(((ScalarArrayOpExpr *)node)->opno, ((ScalarArrayOpExpr *)node)->args))
            return true;
    } else if (IsA(node, Aggref) || IsA(node, WindowFunc)) {
        if ((IsA(node, Aggref) ? ((Aggref *)node)->aggfnoid : ((WindowFunc *)node)->winfnoid) >=
            FirstGenbkiObjectId)
            return true;
    } else if (IsA(node, FuncExpr) && list_length(((FuncExpr *)node)->args) > 1 &&
               ((FuncExpr *)node)->funcformat != COERCE_EXPLICIT_CALL &&
               ((FuncExpr *)node)->funcformat != COERCE_SQL_SYNTAX) {
        return true; /* a cast to a limited length or precision */
    } else if (IsA(node, FuncExpr) && is_formatting_time((FuncExpr *)node)) {
        return find_risk((Node *)((FuncExpr *)node)->args, NULL);
    } else if (IsA(node, CoerceToDomain) || IsA(node, CoerceViaIO) || IsA(node, ArrayCoerceExpr) ||
               check_functions_in_node(node, function_may_raise, NULL)) {
        return true;
    }
    return expression_tree_walker(node, find_risk, NULL);
}

bool may_raise(void *expression)
{
    return find_risk(expression, NULL);
}
