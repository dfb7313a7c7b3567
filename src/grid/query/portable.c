/*
 * portable.c
 *    Built-in functions, operators and types have the same Oids on every server of one major version.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "exec/attempt.h"
#include "grid/placement.h"
#include "grid/query/portable.h"
#include "pg/catalog.h"
#include "plan/deferral.h"
#include "store/column_type.h"

#define ENUM_EQUAL_OPERATOR 3516
#define ENUM_NOT_EQUAL_OPERATOR 3517
#define INT4_NOT_EQUAL_OPERATOR 518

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
           GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace, ObjectIdGetDatum(collation)) ==
               get_namespace_oid("aisle", false);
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
    return !is_built_in(function) ||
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

static bool depends_on_row(Node *node, void *unused)
{
    return node && (IsA(node, Var) || IsA(node, CaseTestExpr) || IsA(node, Aggref) ||
                    expression_tree_walker(node, depends_on_row, NULL));
}

static bool is_structure(const Node *node)
{
    return IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen) || IsA(node, SortGroupClause) ||
           IsA(node, WindowClause);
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

static bool is_enum_equality(Oid operator_id)
{
    return operator_id == ENUM_EQUAL_OPERATOR || operator_id == ENUM_NOT_EQUAL_OPERATOR;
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
        (!IsA(node, CoerceViaIO) && check_functions_in_node(node, lacks_function, NULL)))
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

/* The built-in type that holds the same stored form. */
static Oid node_type(Oid type)
{
    if (is_built_in(type) && type != RECORDOID)
        return type;

    ColumnType column = column_type_of(type, InvalidOid);
    if (is_built_in(column.base_type) && column.base_type != RECORDOID)
        return column.base_type;
    return column.kind == STORED_BYTES ? BYTEAOID : column.length == sizeof(int32) ? INT4OID : INT8OID;
}

static void convert_constant(Const *constant)
{
    ColumnType type = column_type_of(constant->consttype, InvalidOid);

    constant->consttype = node_type(constant->consttype);
    if (type.length != -1 && type.kind == STORED_BYTES && constant->consttype == BYTEAOID) {
        constant->constlen = -1;
        if (!constant->constisnull)
            constant->constvalue = column_datum_from_bytes(
                &(ColumnType){.length = -1}, column_bytes_from_datum(&type, constant->constvalue));
    } else if (type.length == -1 && !constant->constisnull) {
        constant->constvalue = PointerGetDatum(PG_DETOAST_DATUM(constant->constvalue));
    }
}

/* Only for a list that is searched.  An array that is a value must keep its bytes, which may be stored. */
static void convert_enum_list(Const *list)
{
    list->consttype = INT4ARRAYOID;
    if (list->constisnull)
        return;
    list->constvalue = PointerGetDatum(DatumGetArrayTypePCopy(list->constvalue));
    ARR_ELEMTYPE((ArrayType *)DatumGetPointer(list->constvalue)) = INT4OID;
}

static Oid node_operator(Oid operator_id)
{
    return operator_id == ENUM_EQUAL_OPERATOR       ? Int4EqualOperator
           : operator_id == ENUM_NOT_EQUAL_OPERATOR ? INT4_NOT_EQUAL_OPERATOR
                                                    : operator_id;
}

static void convert_types(Node *node)
{
    Oid *type = NULL;
    ListCell *cell;

    switch (nodeTag(node)) {
    case T_Const:
        convert_constant((Const *)node);
        break;
    case T_OpExpr:
    case T_NullIfExpr:
        ((OpExpr *)node)->opno = node_operator(((OpExpr *)node)->opno);
        ((OpExpr *)node)->opfuncid = get_opcode(((OpExpr *)node)->opno);
        type = &((OpExpr *)node)->opresulttype;
        break;
    case T_ScalarArrayOpExpr:
        if (is_enum_equality(((ScalarArrayOpExpr *)node)->opno) &&
            IsA(lsecond(((ScalarArrayOpExpr *)node)->args), Const))
            convert_enum_list(lsecond(((ScalarArrayOpExpr *)node)->args));
        ((ScalarArrayOpExpr *)node)->opno = node_operator(((ScalarArrayOpExpr *)node)->opno);
        ((ScalarArrayOpExpr *)node)->opfuncid = get_opcode(((ScalarArrayOpExpr *)node)->opno);
        ((ScalarArrayOpExpr *)node)->hashfuncid = ((ScalarArrayOpExpr *)node)->negfuncid = InvalidOid;
        break;
    case T_Aggref:
        foreach (cell, ((Aggref *)node)->aggargtypes)
            lfirst_oid(cell) = node_type(lfirst_oid(cell));
        type = &((Aggref *)node)->aggtype;
        break;
    case T_Var:
        type = &((Var *)node)->vartype;
        break;
    case T_FuncExpr:
        type = &((FuncExpr *)node)->funcresulttype;
        break;
    case T_RelabelType:
        type = &((RelabelType *)node)->resulttype;
        break;
    case T_CaseExpr:
        type = &((CaseExpr *)node)->casetype;
        break;
    case T_CaseTestExpr:
        type = &((CaseTestExpr *)node)->typeId;
        break;
    case T_CoalesceExpr:
        type = &((CoalesceExpr *)node)->coalescetype;
        break;
    case T_MinMaxExpr:
        type = &((MinMaxExpr *)node)->minmaxtype;
        break;
    default:
        break;
    }
    if (type)
        *type = node_type(*type);
}

static void set_collation(Node *node, Oid collation)
{
    if (IsA(node, CaseTestExpr))
        ((CaseTestExpr *)node)->collation = collation;
    else
        exprSetCollation(node, collation);
}

static bool note_function(Oid function, void *argument)
{
    Needs *needs = argument;

    if (is_raise_again(function)) {
        needs->raise_again = function;
    } else if (func_volatile(function) != PROVOLATILE_IMMUTABLE) {
        needs->formats = true;
        needs->locale |= strncmp(get_func_name(function), "to_", strlen("to_")) == 0;
    }
    return false;
}

static void note_collation(List **collations, Oid collation)
{
    if (!is_built_in(collation))
        *collations = list_append_unique_oid(*collations, collation);
}

static bool convert(Node *node, Needs *needs)
{
    if (node && IsA(node, SortGroupClause)) {
        SortGroupClause *clause = (SortGroupClause *)node;

        if (clause->eqop == ENUM_EQUAL_OPERATOR) {
            clause->eqop = Int4EqualOperator;
            clause->sortop = Int4LessOperator;
        }
    } else if (node && !is_structure(node)) {
        note_collation(&needs->collations, exprCollation(node));
        note_collation(&needs->collations, exprInputCollation(node));
        convert_types(node);
        needs->formats |= IsA(node, CoerceViaIO);
        check_functions_in_node(node, note_function, needs);
    }
    return expression_tree_walker(node, convert, needs);
}

void *in_node_types(void *expression, Needs *needs)
{
    expression = copyObjectImpl(expression);
    convert(expression, needs);
    return expression;
}

typedef struct Objects {
    const Needs *needs;
    List *collations;
} Objects;

static bool replace_in(Node *node, Objects *objects)
{
    if (!node || is_structure(node))
        return expression_tree_walker(node, replace_in, objects);

    Oid own = exprCollation(node), input = exprInputCollation(node);
    ListCell *from, *to;

    if (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcid == objects->needs->raise_again)
        ((FuncExpr *)node)->funcid = aisle_function("raise_again", TEXTOID);
    forboth (from, objects->needs->collations, to, objects->collations) {
        if (lfirst_oid(from) == own)
            set_collation(node, lfirst_oid(to));
        if (lfirst_oid(from) == input && IsA(node, ScalarArrayOpExpr))
            ((ScalarArrayOpExpr *)node)->inputcollid = lfirst_oid(to);
        else if (lfirst_oid(from) == input)
            exprSetInputCollation(node, lfirst_oid(to));
    }
    return expression_tree_walker(node, replace_in, objects);
}

void use_own_objects(void *expression, const Needs *needs, List *collations)
{
    if (collations != NIL || OidIsValid(needs->raise_again))
        replace_in(expression, &(Objects){needs, collations});
}
