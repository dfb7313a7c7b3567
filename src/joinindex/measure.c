/*
 * measure.c
 *    Only integer sums and sums of one scale subtract: any other would remember a row that has gone.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "joinindex/measure.h"
#include "pg/types.h"
#include "plan/build.h"
#include "plan/optimize.h"

#define INT8_NOT_EQUAL_OPERATOR 411
#define NUMERIC_EQUAL_OPERATOR 1752
#define NUMERIC_NOT_EQUAL_OPERATOR 1753

static int scale_of_typmod(int32 typmod)
{
    return typmod < (int32)VARHDRSZ ? -1 : Max(typmod_scale(typmod), 0);
}

static int scale_of_call(Oid function, List *args)
{
    if (function == F_NUMERIC_INT2 || function == F_NUMERIC_INT4 || function == F_NUMERIC_INT8)
        return 0;
    if (function == F_NUMERIC_UMINUS)
        return fixed_scale(linitial(args));
    if (function != F_NUMERIC_ADD && function != F_NUMERIC_SUB && function != F_NUMERIC_MUL)
        return -1;

    int left = fixed_scale(linitial(args)), right = fixed_scale(lsecond(args));

    return left < 0 || right < 0 ? -1 : function == F_NUMERIC_MUL ? left + right : Max(left, right);
}

int fixed_scale(Expr *expression)
{
    Node *node = (Node *)strip_relabels(expression);
    int32 typmod = exprTypmod(node);

    getBaseTypeAndTypmod(exprType(node), &typmod);
    if (typmod >= 0)
        return scale_of_typmod(typmod);
    if (IsA(node, OpExpr))
        return scale_of_call(get_opcode(((OpExpr *)node)->opno), ((OpExpr *)node)->args);
    if (IsA(node, FuncExpr))
        return scale_of_call(((FuncExpr *)node)->funcid, ((FuncExpr *)node)->args);
    if (!IsA(node, Const) || ((Const *)node)->constisnull)
        return -1;

    Numeric value = DatumGetNumeric(((Const *)node)->constvalue);

    return numeric_is_nan(value) || numeric_is_inf(value)
               ? -1
               : DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(value)));
}

static Expr *numeric_constant(const char *text)
{
    return (Expr *)makeConst(NUMERICOID, -1, InvalidOid, -1,
                             DirectFunctionCall3(numeric_in, CStringGetDatum(text), 0, Int32GetDatum(-1)),
                             false, false);
}

/* Another aggregate of the same rows, and of those only that pass the further test, if there is one. */
static Aggref *sibling(const Aggref *model, Oid function, Expr *argument, Expr *test)
{
    Aggref *aggregate = build_aggregate(function, argument);

    aggregate->aggfilter = test && model->aggfilter ? make_andclause(list_make2(model->aggfilter, test))
                           : test                   ? test
                                                    : model->aggfilter;
    return aggregate;
}

static bool is_count(const Aggref *aggregate)
{
    return aggregate->aggfnoid == F_COUNT_ || aggregate->aggfnoid == F_COUNT_ANY;
}

static bool is_exact_sum(Oid function)
{
    return function == F_SUM_INT2 || function == F_SUM_INT4 || function == F_SUM_INT8 ||
           function == F_SUM_NUMERIC;
}

bool measure_subtracts(const Aggref *measure)
{
    Oid function = measure->aggfnoid;

    return is_count(measure) ||
           (is_exact_sum(function) && (function != F_SUM_NUMERIC || fixed_scale(argument_of(measure)) >= 0));
}

Aggref *measure_companion(const Aggref *measure)
{
    return measure_subtracts(measure) && !is_count(measure)
               ? sibling(measure, F_COUNT_ANY, argument_of(measure), NULL)
               : NULL;
}

/* For a sum or a count. */
static List *measures_for_decimals(const Aggref *sum)
{
    Expr *argument = argument_of(sum), *nan = numeric_constant("NaN");

    return list_make2(
        sibling(sum, sum->aggfnoid, argument, build_comparison(NUMERIC_NOT_EQUAL_OPERATOR, argument, nan)),
        sibling(sum, F_COUNT_, NULL, build_comparison(NUMERIC_EQUAL_OPERATOR, argument, nan)));
}

List *measures_for(Aggref *aggregate)
{
    Oid function = aggregate->aggfnoid;

    if (aggregate->aggdistinct || aggregate->aggorder)
        return NIL;
    if (function == F_AVG_FLOAT4 || function == F_AVG_FLOAT8) {
        Expr *argument = argument_of(aggregate);

        return list_make2(
            sibling(aggregate, F_SUM_FLOAT8,
                    function == F_AVG_FLOAT4 ? build_call(F_FLOAT8_FLOAT4, list_make1(argument)) : argument,
                    NULL),
            sibling(aggregate, F_COUNT_ANY, argument, NULL));
    }
    if (function == F_AVG_INTERVAL)
        return list_make2(sibling(aggregate, F_SUM_INTERVAL, argument_of(aggregate), NULL),
                          sibling(aggregate, F_COUNT_ANY, argument_of(aggregate), NULL));
    if ((function == F_SUM_NUMERIC || function == F_COUNT_ANY) &&
        exprType((Node *)argument_of(aggregate)) == NUMERICOID && fixed_scale(argument_of(aggregate)) >= 0)
        return measures_for_decimals(aggregate);
    /* One spelling for each count, whatever collation the parser gave it. */
    if (is_count(aggregate))
        return list_make1(sibling(aggregate, function, argument_of(aggregate), NULL));
    return aggregate_can_split(aggregate) ? list_make1(aggregate) : NIL;
}

Expr *measures_finish(const Aggref *aggregate, List *values)
{
    if (list_length(values) == 1)
        return linitial(values);
    if (aggregate->aggfnoid == F_COUNT_ANY)
        return build_call(F_INT8PL, values);
    if (aggregate->aggfnoid == F_SUM_NUMERIC)
        return build_if(measure_is_not_zero(lsecond(values)), numeric_constant("NaN"), linitial(values));
    return build_call(aggregate->aggfnoid == F_AVG_INTERVAL ? F_INTERVAL_DIV : F_FLOAT8DIV,
                      list_make2(linitial(values), build_call(F_FLOAT8_INT8, list_make1(lsecond(values)))));
}

Aggref *aggregate_over(const Aggref *model, Expr *argument)
{
    Aggref *aggregate = copyObjectImpl(model);

    linitial_node(TargetEntry, aggregate->args)->expr = argument;
    return aggregate;
}

static bool is_null_or_zero(const Const *value)
{
    return IsA(value, Const) && (value->constisnull || (value->constbyval && value->constvalue == 0));
}

static bool is_whole_zero(Const *value)
{
    if (!IsA(value, Const) || value->constisnull)
        return false;
    return value->constbyval ? value->constvalue == 0
                             : fixed_scale((Expr *)value) == 0 &&
                                   strcmp(numeric_normalize(DatumGetNumeric(value->constvalue)), "0") == 0;
}

Aggref *plainer_aggregate(const Aggref *aggregate)
{
    static const Oid sums[][2] = {{F_INT4_INT2, F_SUM_INT2},    {F_INT8_INT2, F_SUM_INT2},
                                  {F_INT8_INT4, F_SUM_INT4},    {F_NUMERIC_INT2, F_SUM_INT2},
                                  {F_NUMERIC_INT4, F_SUM_INT4}, {F_NUMERIC_INT8, F_SUM_INT8}};
    const Expr *argument = argument_of(aggregate);
    const List *choices = IsA(argument, CoalesceExpr) ? ((const CoalesceExpr *)argument)->args : NIL;

    if (is_exact_sum(aggregate->aggfnoid) && list_length(choices) == 2 && is_whole_zero(lsecond(choices)))
        return aggregate_over(aggregate, linitial(choices));
    for (size_t i = 0; i < lengthof(sums); i++)
        if ((is_count(aggregate) || is_exact_sum(aggregate->aggfnoid)) && IsA(argument, FuncExpr) &&
            ((const FuncExpr *)argument)->funcid == sums[i][0])
            return sibling(aggregate, is_count(aggregate) ? F_COUNT_ANY : sums[i][1],
                           linitial(((const FuncExpr *)argument)->args), NULL);
    return NULL;
}

Expr *from_plainer_aggregate(const Aggref *aggregate, Expr *value)
{
    if (IsA(argument_of(aggregate), CoalesceExpr))
        return build_coalesce(value, aggregate->aggtype == INT8OID ? build_int8(0) : numeric_constant("0"));
    return exprType((Node *)value) == aggregate->aggtype ? value
                                                         : build_call(F_NUMERIC_INT8, list_make1(value));
}

Expr *aggregate_of_copies(const Aggref *aggregate, Expr *value, Expr *count)
{
    switch (aggregate->aggfnoid) {
    case F_COUNT_ANY:
        return build_if(build_null_test(value, IS_NOT_NULL), count, NULL);
    case F_SUM_INT2:
        return build_call(F_INT28MUL, list_make2(value, count));
    case F_SUM_INT4:
        return build_call(F_INT48MUL, list_make2(value, count));
    case F_SUM_INT8:
    case F_SUM_NUMERIC:
        if (aggregate->aggfnoid == F_SUM_INT8)
            value = build_call(F_NUMERIC_INT8, list_make1(value));
        return build_call(F_NUMERIC_MUL, list_make2(value, build_call(F_NUMERIC_INT8, list_make1(count))));
    default:
        return OidIsValid(measure_order(aggregate)) || is_null_or_zero((Const *)value) ? value : NULL;
    }
}

Expr *measure_negated(const Aggref *measure, Expr *value)
{
    if (!measure_subtracts(measure))
        return (Expr *)makeNullConst(measure->aggtype, -1, measure->aggcollid);
    return build_call(measure->aggtype == INT8OID ? F_INT8UM : F_NUMERIC_UMINUS, list_make1(value));
}

Expr *measure_is_not_zero(Expr *value)
{
    return exprType((Node *)value) == INT8OID
               ? build_comparison(INT8_NOT_EQUAL_OPERATOR, value, build_int8(0))
               : build_comparison(NUMERIC_NOT_EQUAL_OPERATOR, value, numeric_constant("0"));
}

Oid measure_order(const Aggref *measure)
{
    return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop, ObjectIdGetDatum(measure->aggfnoid));
}
