/*
 * portable.c
 *    Built-in functions, operators and types have the same Oids on every server of one major version.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "grid/placement.h"
#include "grid/query/node_types.h"
#include "grid/query/portable.h"
#include "pg/catalog.h"
#include "pg/own_table.h"
#include "plan/deferral.h"

/* How a part of an expression is reached. */
typedef struct Reach {
    Lowering *lowering;
    bool is_guarded; /* by CASE or the like, so that it must not fail unless a row gets there */
} Reach;

List *collations_on_nodes;

/* Values of these hold Oids that mean something else on a node. */
static bool names_catalog_objects(Oid type)
{
    static const Oid types[] = {REGCLASSOID, REGCOLLATIONOID, REGCONFIGOID, REGDICTIONARYOID, REGNAMESPACEOID,
                                REGOPEROID,  REGOPERATOROID,  REGPROCOID,   REGPROCEDUREOID,  REGROLEOID,
                                REGTYPEOID,  ACLITEMOID,      RECORDOID,    RECORDARRAYOID};

    for (size_t i = 0; i < lengthof(types); i++)
        if (type == types[i])
            return true;
    return false;
}

static bool can_compute_on(Oid type)
{
    return type_is_known_on_nodes(type) &&
           !names_catalog_objects(is_built_in(type) ? type : getBaseType(type));
}

static bool is_enum(Oid type)
{
    return !is_built_in(type) && type_is_enum(getBaseType(type));
}

static bool has_collation(Oid collation)
{
    return collation < FirstNormalObjectId || list_member_oid(collations_on_nodes, collation) ||
           is_aisle_schema(
               GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace, ObjectIdGetDatum(collation)));
}

/* The stable functions that depend only on the settings that travel with a fragment. */
static bool depends_on_formats(const char *name)
{
    static const char *const names[] = {"date",     "date_part", "date_trunc",  "extract",
                                        "in_range", "time",      "timestamp",   "timestamptz",
                                        "to_char",  "to_date",   "to_timestamp"};
    const char *suffix = strrchr(name, '_');

    for (size_t i = 0; i < lengthof(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return strncmp(name, "timestamptz_", strlen("timestamptz_")) == 0
               ? strcmp(suffix, "_in") != 0
               : suffix && strcmp(suffix, "_timestamptz") == 0;
}

static bool lacks_function(Oid function, void *unused)
{
    return !is_built_in(function) || function == F_QUOTE_IDENT ||
           (func_volatile(function) != PROVOLATILE_IMMUTABLE && !depends_on_formats(get_func_name(function)));
}

/* Dates and times are printed there but not read, since the text may be "now". */
static bool converts_alike(Oid type, bool prints)
{
    switch (getBaseType(type)) {
    case BOOLOID:
    case BPCHAROID:
    case BYTEAOID:
    case FLOAT4OID:
    case FLOAT8OID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:
    case TEXTOID:
    case UUIDOID:
    case VARCHAROID:
        return true;
    case DATEOID:
    case INTERVALOID:
    case JSONBOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return prints;
    default:
        return false;
    }
}

/* These are stable only because they print their arguments. */
static bool prints_alike(const FuncExpr *call)
{
    ListCell *cell;

    if (call->funcid != F_CONCAT && call->funcid != F_CONCAT_WS &&
        call->funcid != F_ARRAY_TO_STRING_ANYARRAY_TEXT &&
        call->funcid != F_ARRAY_TO_STRING_ANYARRAY_TEXT_TEXT)
        return false;
    foreach (cell, call->args) {
        Oid type = exprType(lfirst(cell)), element = get_base_element_type(type);

        if (type != UNKNOWNOID && !converts_alike(OidIsValid(element) ? element : type, true))
            return false;
    }
    return true;
}

static bool lacks_its_functions(Node *node)
{
    return !IsA(node, CoerceViaIO) && !(IsA(node, FuncExpr) && prints_alike((FuncExpr *)node)) &&
           check_functions_in_node(node, lacks_function, NULL);
}

static bool depends_on_row(Node *node, void *unused)
{
    return node && (IsA(node, Var) || IsA(node, CaseTestExpr) || IsA(node, Aggref) ||
                    expression_tree_walker(node, depends_on_row, NULL));
}

/* A parameter from PostgreSQL's executor may run a subquery when it is read. */
static bool never_fails(const Node *node)
{
    return IsA(node, Const) || IsA(node, SQLValueFunction) ||
           (IsA(node, Param) && ((const Param *)node)->paramkind != PARAM_EXEC) ||
           (IsA(node, FuncExpr) && ((const FuncExpr *)node)->funcid == F_NOW);
}

static bool is_settled_here(Node *node, const Reach *reach)
{
    return reach->is_guarded ? never_fails(node) : !is_structure(node) && !depends_on_row(node, NULL);
}

static Reach reach_below(const Node *node, const Reach *reach)
{
    return (Reach){reach->lowering, reach->is_guarded || IsA(node, CaseExpr) || IsA(node, CoalesceExpr) ||
                                        IsA(node, SubscriptingRef) ||
                                        (IsA(node, Aggref) && ((const Aggref *)node)->aggfilter)};
}

static bool cannot_ship(Node *node, Reach *reach);

static bool cannot_ship_operand(Node *node, Reach *reach)
{
    if (!node)
        return false;
    if (is_structure(node))
        return !IsA(node, SortGroupClause) && expression_tree_walker(node, cannot_ship_operand, reach);
    return !can_compute_on(exprType(node)) || cannot_ship(node, reach);
}

static bool cannot_ship_aggregate(Aggref *aggregate, Reach *reach)
{
    ListCell *cell;

    foreach (cell, list_concat_copy(aggregate->aggorder, aggregate->aggdistinct))
        if (!can_ship_key((Expr *)get_sortgroupclause_expr(lfirst(cell), aggregate->args), lfirst(cell),
                          aggregate->aggorder != NIL))
            return true;
    if (aggregate->aggfnoid == F_COUNT_ANY && !aggregate->aggorder &&
        (!aggregate->aggdistinct || is_enum(linitial_oid(aggregate->aggargtypes))))
        return expression_tree_walker((Node *)aggregate, cannot_ship, reach);
    return expression_tree_walker((Node *)aggregate, cannot_ship_operand, reach);
}

static bool cannot_ship(Node *node, Reach *reach)
{
    if (!node || IsA(node, Var) || IsA(node, SortGroupClause) || IsA(node, CaseTestExpr) ||
        is_settled_here(node, reach))
        return false;

    Reach below = reach_below(node, reach);

    if (is_structure(node) || (IsA(node, NullTest) && !((NullTest *)node)->argisrow))
        return expression_tree_walker(node, cannot_ship, &below);
    if (!can_compute_on(exprType(node)) || !has_collation(exprInputCollation(node)) ||
        lacks_its_functions(node))
        return true;
    switch (nodeTag(node)) {
    case T_OpExpr:
    case T_ScalarArrayOpExpr:
        if (IsA(node, OpExpr) ? is_enum_equality(((OpExpr *)node)->opno)
                              : is_enum_equality(((ScalarArrayOpExpr *)node)->opno) &&
                                    !depends_on_row(lsecond(((ScalarArrayOpExpr *)node)->args), NULL))
            return expression_tree_walker(node, cannot_ship, &below);
        if (!is_built_in(IsA(node, OpExpr) ? ((OpExpr *)node)->opno : ((ScalarArrayOpExpr *)node)->opno))
            return true;
        break;
    case T_DistinctExpr:
    case T_NullIfExpr:
        if (!is_built_in(((OpExpr *)node)->opno))
            return true;
        break;
    case T_Aggref:
        return cannot_ship_aggregate((Aggref *)node, &below);
    case T_CoerceViaIO:
        if (!converts_alike(exprType((Node *)((CoerceViaIO *)node)->arg), true) ||
            !converts_alike(exprType(node), false))
            return true;
        break;
    case T_SubscriptingRef:
        if (((SubscriptingRef *)node)->refassgnexpr)
            return true;
        break;
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CoalesceExpr:
    case T_FuncExpr:
    case T_MinMaxExpr:
    case T_RelabelType:
        break;
    default:
        return true;
    }
    return expression_tree_walker(node, cannot_ship_operand, &below);
}

bool can_ship(void *expression)
{
    return !cannot_ship(expression, &(Reach){0});
}

bool can_ship_key(const Expr *key, const SortGroupClause *clause, bool sorts)
{
    Oid type = exprType((const Node *)key);

    return (can_compute_on(type) || (is_enum(type) && !sorts)) && is_built_in(clause->eqop) &&
           is_built_in(clause->sortop) && has_collation(exprCollation((const Node *)key));
}

/* As in the engine, the error of a constant that may come from a subquery waits for a row to reach it. */
static Node *evaluated(Lowering *lowering, Node *node)
{
    if (IsA(node, Const))
        return node;

    Const *null = makeNullConst(exprType(node), exprTypmod(node), exprCollation(node));
    Const *value = copyObject(null);
    const char *error = attempt_datum(lowering, (Expr *)node, &value->constvalue, &value->constisnull);

    if (!error)
        return (Node *)value;
    return (Node *)build_unless_failed(
        (Expr *)makeConst(TEXTOID, -1, C_COLLATION_OID, -1, CStringGetTextDatum(error), false, false),
        (Expr *)null);
}

static Node *settle(Node *node, Reach *reach);

/* As in the engine, an arm that decides keeps those after it from being evaluated. */
static List *settle_arms(List *arms, bool decisive, Reach *reach)
{
    List *settled = NIL;
    ListCell *cell;

    foreach (cell, arms) {
        Const *arm = (Const *)settle(lfirst(cell), reach);

        if (!IsA(arm, Const) || arm->constisnull)
            settled = lappend(settled, arm);
        else if (DatumGetBool(arm->constvalue) == decisive)
            return list_make1(arm);
    }
    return settled;
}

static Node *settle(Node *node, Reach *reach)
{
    if (!node)
        return NULL;
    if (is_settled_here(node, reach))
        return evaluated(reach->lowering, node);
    if (is_andclause(node) || is_orclause(node)) {
        List *arms = settle_arms(((BoolExpr *)node)->args, is_orclause(node), reach);

        if (list_length(arms) < 2)
            return arms ? linitial(arms) : makeBoolConst(is_andclause(node), false);
        return (Node *)makeBoolExpr(((BoolExpr *)node)->boolop, arms, -1);
    }

    Reach below = reach_below(node, reach);
    return expression_tree_mutator(node, settle, &below);
}

void *settle_constants(Lowering *lowering, void *expression)
{
    return settle(expression, &(Reach){lowering});
}

List *settle_conditions(Lowering *lowering, List *conditions)
{
    List *settled = NIL;
    ListCell *cell;

    foreach (cell, settle_arms(conditions, false, &(Reach){lowering}))
        settled = list_concat(settled, make_ands_implicit(lfirst(cell)));
    return settled;
}
