/*
 * node_types.c
 *    Changes users' types, collations and enums' operators into those that a node has.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "exec/attempt.h"
#include "grid/query/node_types.h"
#include "pg/catalog.h"
#include "plan/deferral.h"
#include "plan/unsteady.h"
#include "store/column_type.h"

#define INT4_NOT_EQUAL_OPERATOR 518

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
        needs->formats |= IsA(node, CoerceViaIO) || is_unsteady_call(node);
        needs->abbreviations |= is_unsteady_call(node);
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
