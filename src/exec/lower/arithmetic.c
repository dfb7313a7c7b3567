/*
 * arithmetic.c
 *    Functions of integers and floats.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "exec/lower/host.h"

Term *within_integer_type(Lowering *lowering, Term *term, Oid type)
{
    if (!term)
        return NULL;
    if (type == INT2OID)
        return term_within(lowering->job, term, PG_INT16_MIN, PG_INT16_MAX, "smallint out of range");
    if (type == INT4OID)
        return term_within(lowering->job, term, PG_INT32_MIN, PG_INT32_MAX, "integer out of range");
    return term_within(lowering->job, term, PG_INT64_MIN, PG_INT64_MAX, "bigint out of range");
}

typedef Term *(*IntegerOperation)(Job *job, Term *left, Term *right);

#define FOR_ALL_WIDTHS(name)                                                                                 \
    {                                                                                                        \
        F_INT2##name, F_INT4##name, F_INT8##name, F_INT24##name, F_INT42##name, F_INT28##name,               \
            F_INT82##name, F_INT48##name, F_INT84##name                                                      \
    }

/* NULL unless the count is a constant that is below every type's width. */
static Term *shifted_right(Job *job, Term *value, Term *count)
{
    return term_is_constant(count) && count->integer >= 0 && count->integer < 32
               ? term_floor_divide(job, value, (Wide)1 << count->integer)
               : NULL;
}

static IntegerOperation integer_operation(Oid function)
{
    static const struct {
        IntegerOperation operation;
        Oid functions[9];
    } known[] = {
        {term_add, FOR_ALL_WIDTHS(PL)},
        {term_subtract, FOR_ALL_WIDTHS(MI)},
        {term_multiply, FOR_ALL_WIDTHS(MUL)},
        {term_divide, FOR_ALL_WIDTHS(DIV)},
        {term_modulo, {F_INT2MOD, F_INT4MOD, F_INT8MOD, F_MOD_INT2_INT2, F_MOD_INT4_INT4, F_MOD_INT8_INT8}},
        {term_bit_and, {F_INT2AND, F_INT4AND, F_INT8AND}},
        {term_bit_or, {F_INT2OR, F_INT4OR, F_INT8OR}},
        {term_bit_xor, {F_INT2XOR, F_INT4XOR, F_INT8XOR}},
        {shifted_right, {F_INT2SHR, F_INT4SHR, F_INT8SHR}},
    };

    for (size_t row = 0; row < lengthof(known); row++)
        for (size_t i = 0; i < lengthof(known[row].functions); i++)
            if (known[row].functions[i] == function)
                return known[row].operation;
    return NULL;
}

static bool float_operation(Oid function, FloatOperation *operation)
{
    static const Oid functions[][4] = {
        [FLOAT_ADD] = {F_FLOAT4PL, F_FLOAT8PL, F_FLOAT48PL, F_FLOAT84PL},
        [FLOAT_SUBTRACT] = {F_FLOAT4MI, F_FLOAT8MI, F_FLOAT48MI, F_FLOAT84MI},
        [FLOAT_MULTIPLY] = {F_FLOAT4MUL, F_FLOAT8MUL, F_FLOAT48MUL, F_FLOAT84MUL},
        [FLOAT_DIVIDE] = {F_FLOAT4DIV, F_FLOAT8DIV, F_FLOAT48DIV, F_FLOAT84DIV},
    };

    for (*operation = FLOAT_ADD; *operation <= FLOAT_DIVIDE; (*operation)++)
        for (int i = 0; i < 4; i++)
            if (functions[*operation][i] == function)
                return true;
    return false;
}

static double negated(double value)
{
    return -value;
}

static double narrowed(double value)
{
    return (float)value;
}

static double sign_of(double value)
{
    return (value > 0) - (value < 0);
}

static double in_radians(double degrees)
{
    return degrees * RADIANS_PER_DEGREE;
}

static double in_degrees(double radians)
{
    return radians / RADIANS_PER_DEGREE;
}

static const FloatFunction *float_function(Oid function)
{
    static const struct {
        FloatFunction function;
        Oid names[4];
    } known[] = {
        {{negated}, {F_FLOAT4UM, F_FLOAT8UM}},
        {{fabs}, {F_FLOAT4ABS, F_FLOAT8ABS, F_ABS_FLOAT4, F_ABS_FLOAT8}},
        {{floor}, {F_FLOOR_FLOAT8}},
        {{ceil}, {F_CEIL_FLOAT8, F_CEILING_FLOAT8}},
        {{rint}, {F_ROUND_FLOAT8}},
        {{trunc}, {F_TRUNC_FLOAT8}},
        {{sqrt}, {F_SQRT_FLOAT8, F_DSQRT}},
        {{log}, {F_LN_FLOAT8}},
        {{log10}, {F_LOG_FLOAT8, F_LOG10_FLOAT8}},
        {{sin}, {F_SIN}},
        {{cos}, {F_COS}},
        {{tan}, {F_TAN}},
        {{asin}, {F_ASIN}},
        {{acos}, {F_ACOS}},
        {{atan}, {F_ATAN}},
        {{NULL, atan2}, {F_ATAN2}},
        {{cbrt}, {F_CBRT, F_DCBRT}},
        {{sign_of}, {F_SIGN_FLOAT8}},
        {{in_radians, NULL, true}, {F_RADIANS}},
        {{in_degrees, NULL, true}, {F_DEGREES}},
        {{exp, NULL, true}, {F_EXP_FLOAT8}},
        {{narrowed, NULL, true}, {F_FLOAT4_FLOAT8}},
        {{NULL, pow, true}, {F_DPOW, F_POW_FLOAT8_FLOAT8, F_POWER_FLOAT8_FLOAT8}},
    };

    for (size_t row = 0; row < lengthof(known); row++)
        for (size_t i = 0; i < lengthof(known[row].names); i++)
            if (known[row].names[i] == function)
                return &known[row].function;
    return NULL;
}

static Term *float_to_integer(Lowering *lowering, Oid function, Expr *arg)
{
    ColumnType type = column_type_of(get_func_rettype(function), InvalidOid);

    return term_float_to_integer(lowering->job, lower_expression(lowering, arg).term, datum_shape(&type));
}

static Value lower_unary(Lowering *lowering, Oid function, Expr *arg)
{
    Job *job = lowering->job;

    switch (function) {
    case F_INT2_INT4:
    case F_INT2_INT8:
    case F_INT4_INT2:
    case F_INT4_INT8:
    case F_INT8_INT2:
    case F_INT8_INT4:
    case F_INT4_BOOL:
        return int_value(
            within_integer_type(lowering, lower_expression(lowering, arg).term, get_func_rettype(function)));
    case F_INT2UM:
    case F_INT4UM:
    case F_INT8UM:
        return int_value(within_integer_type(
            lowering, term_subtract(job, term_integer(job, 0), lower_expression(lowering, arg).term),
            get_func_rettype(function)));
    case F_ABS_INT2:
    case F_ABS_INT4:
    case F_ABS_INT8:
        return int_value(within_integer_type(
            lowering, term_absolute(job, lower_expression(lowering, arg).term), get_func_rettype(function)));
    case F_FLOAT8_INT2:
    case F_FLOAT8_INT4:
    case F_FLOAT8_INT8:
        return float_value(term_float_from_integer(job, lower_expression(lowering, arg).term, 0));
    case F_FLOAT4_INT2:
    case F_FLOAT4_INT4:
    case F_FLOAT4_INT8:
        return float_value(term_single_from_integer(job, lower_expression(lowering, arg).term));
    case F_INT2_FLOAT4:
    case F_INT2_FLOAT8:
    case F_INT4_FLOAT4:
    case F_INT4_FLOAT8:
    case F_INT8_FLOAT4:
    case F_INT8_FLOAT8:
        return host_fallback(lowering, float_to_integer(lowering, function, arg), function, InvalidOid);
    case F_NUMERIC_FLOAT4:
    case F_NUMERIC_FLOAT8:
        return host_fallback(
            lowering,
            term_float_to_numeric(job, lower_expression(lowering, arg).term, function == F_NUMERIC_FLOAT4),
            function, InvalidOid);
    case F_FLOAT8_FLOAT4:
        return lower_expression(lowering, arg);
    default:
        return NO_VALUE;
    }
}

Value lower_arithmetic(Lowering *lowering, Oid function, List *args)
{
    IntegerOperation on_integers = integer_operation(function);
    FloatOperation on_floats = FLOAT_ADD;
    const FloatFunction *of_floats = float_function(function);

    if (of_floats)
        return host_fallback(lowering,
                             term_float_function(lowering->job, of_floats, lower_terms(lowering, args)),
                             function, InvalidOid);
    if (function == F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4)
        return host_fallback(lowering, term_float_bucket(lowering->job, lower_terms(lowering, args)),
                             function, InvalidOid);
    if (list_length(args) == 1)
        return lower_unary(lowering, function, linitial(args));
    if (!on_integers && !float_operation(function, &on_floats))
        return NO_VALUE;

    Term *left = lower_expression(lowering, linitial(args)).term;
    Term *right = lower_expression(lowering, lsecond(args)).term;
    Oid type = get_func_rettype(function);

    if (on_integers)
        return int_value(within_integer_type(lowering, on_integers(lowering->job, left, right), type));
    return float_value(term_float(lowering->job, on_floats, type == FLOAT4OID, left, right));
}
