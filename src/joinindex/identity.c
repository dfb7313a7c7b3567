/*
 * identity.c
 *    A value stands for itself where it can, and else as its bytes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "joinindex/identity.h"
#include "joinindex/measure.h"
#include "pg/types.h"
#include "plan/build.h"

static Oid base_type(Expr *expression)
{
    return getBaseType(exprType((Node *)expression));
}

static Oid equality_of(Expr *expression)
{
    return lookup_type_cache(base_type(expression), TYPECACHE_EQ_OPR)->eq_opr;
}

bool equal_means_identical(Expr *expression)
{
    int32 typmod = exprTypmod((Node *)expression);
    Oid type = getBaseTypeAndTypmod(exprType((Node *)expression), &typmod);
    Oid collation = exprCollation((Node *)expression);

    if (is_text_type(type))
        return (type != BPCHAROID || typmod >= 0) && OidIsValid(collation) &&
               get_collation_isdeterministic(collation);
    if (type == NUMERICOID)
        return fixed_scale(expression) >= 0;
    if (type == UUIDOID || type == BYTEAOID || type_is_enum(type))
        return true;
    return type < FirstGenbkiObjectId && type != FLOAT4OID && type != FLOAT8OID && get_typbyval(type) &&
           OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr) &&
           op_hashjoinable(equality_of(expression), type);
}

static Oid send_function(Oid type)
{
    return GetSysCacheOid1(TYPEOID, Anum_pg_type_typsend, ObjectIdGetDatum(type));
}

bool has_identity(Expr *expression)
{
    Oid type = base_type(expression), element = get_element_type(type);

    return OidIsValid(send_function(type)) && (!OidIsValid(element) || OidIsValid(send_function(element)));
}

bool identity_needs_conversion(const List *expressions)
{
    ListCell *cell;

    foreach (cell, pg_get_client_encoding() == GetDatabaseEncoding() ? NIL : expressions) {
        Oid type = base_type(lfirst(cell));

        if (!equal_means_identical(lfirst(cell)) && !is_text_type(type) && type != NUMERICOID &&
            (get_typlen(type) < 0 || type == NAMEOID))
            return true;
    }
    return false;
}

static Expr *relabeled(Expr *expression, Oid type, Oid collation)
{
    return (Expr *)makeRelabelType(expression, type, -1, collation, COERCE_IMPLICIT_CAST);
}

static Expr *identity_of(Expr *expression)
{
    Oid type = base_type(expression);

    if (equal_means_identical(expression))
        return expression;
    if (is_text_type(type))
        return relabeled(expression, TEXTOID, C_COLLATION_OID);
    return build_call(send_function(type), list_make1(expression));
}

Rel *group_by_identity(Algebra *algebra, Rel *input, List *expressions, List **columns)
{
    Rel *group = rel_make(REL_GROUP, input, NULL);
    ListCell *cell;

    *columns = NIL;
    foreach (cell, expressions) {
        Var *column = rel_compute(algebra, &group->left, lfirst(cell));
        Expr *identity = identity_of(lfirst(cell));

        *columns = lappend(*columns, column);
        if (list_member(group->keys, column))
            continue;
        if (identity != lfirst(cell))
            group->keys = lappend(group->keys, column);
        group_add_key(group, rel_compute(algebra, &group->left, identity), equality_of(identity));
    }
    return group;
}

Expr *build_equality(Expr *left, Expr *right)
{
    Oid type = base_type(left) == VARCHAROID ? TEXTOID : base_type(left),
        collation = exprCollation((Node *)left);
    OpExpr *equality = (OpExpr *)build_comparison(
        equality_of(left), exprType((Node *)left) == type ? left : relabeled(left, type, collation),
        exprType((Node *)right) == type ? right : relabeled(right, type, collation));

    equality->inputcollid = collation;
    return (Expr *)equality;
}

/* Null becomes some value of the type; which one does not matter. */
static Expr *without_nulls(Expr *identity)
{
    Oid type = base_type(identity), collation = exprCollation((Node *)identity);
    Datum value = type == NUMERICOID   ? NumericGetDatum(int64_to_numeric(0))
                  : type == UUIDOID    ? PointerGetDatum(palloc0(UUID_LEN))
                  : get_typbyval(type) ? (Datum)0
                                       : CStringGetTextDatum("");

    return build_coalesce(
        relabeled(identity, type, collation),
        (Expr *)makeConst(type, -1, collation, get_typlen(type), value, false, get_typbyval(type)));
}

List *identity_conditions(List *left, List *right, const Bitmapset *nullable)
{
    List *conditions = NIL;

    for (int i = 0; i < list_length(left); i++) {
        Expr *a = list_nth(left, i), *b = list_nth(right, i);

        if (bms_is_member(i, nullable))
            conditions =
                lappend(conditions, build_equality(build_null_test(a, IS_NULL), build_null_test(b, IS_NULL)));
        /* A column that holds an expression's values may know less of them than the expression. */
        if (!equal_means_identical(a) && !equal_means_identical(b)) {
            a = identity_of(a);
            b = identity_of(b);
        }
        conditions = lappend(conditions, bms_is_member(i, nullable)
                                             ? build_equality(without_nulls(a), without_nulls(b))
                                             : build_equality(a, b));
    }
    return conditions;
}
