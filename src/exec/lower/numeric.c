/*
 * numeric.c
 *    Exact NUMERIC functions, display scale included.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "engine/codec/decimal.h"
#include "exec/lower/numeric.h"

#define PACK_FACTOR (1 << DECIMAL_PACK_BITS)

Term *decimal_digits(Lowering *lowering, Value value, int scale)
{
    Job *job = lowering->job;

    if (value.view.kind != STORED_DECIMAL || scale > DECIMAL_MAX_DIGITS)
        return NULL;

    Term *digits = value.view.packed ? term_floor_divide(job, value.term, PACK_FACTOR) : value.term;
    return term_multiply(job, digits, term_integer(job, decimal_power(scale - value.view.scale)));
}

Term *decimal_display_scale(Lowering *lowering, Value value)
{
    return value.view.packed ? term_floor_modulo(lowering->job, value.term, PACK_FACTOR)
                             : term_integer(lowering->job, value.view.scale);
}

Value decimal_pack(Lowering *lowering, Term *digits, Term *display_scale, int scale)
{
    Job *job = lowering->job;
    Term *shifted = digits ? term_multiply(job, digits, term_integer(job, PACK_FACTOR)) : NULL;

    return (Value){shifted ? term_add(job, shifted, display_scale) : NULL,
                   {STORED_DECIMAL, (uint8_t)scale, true}};
}

static bool is_null_constant(Value value)
{
    return value.term->form == TERM_CONSTANT && value.term->shape.nullable;
}

static Value packed_at(Lowering *lowering, Value value, int scale)
{
    Value shared = value.view.packed ? value_share(lowering, value) : value;
    Value packed = decimal_pack(lowering, decimal_digits(lowering, shared, scale),
                                decimal_display_scale(lowering, shared), scale);

    packed.term = term_sharing(lowering, shared, value, packed.term);
    return packed;
}

void unify_numerics(Lowering *lowering, Value *values, int count)
{
    Value *unified = palloc(sizeof(Value) * count);
    ColumnView view = {STORED_DECIMAL};
    bool any = false, fits = true;

    for (int i = 0; i < count; i++) {
        if (is_null_constant(values[i]))
            continue;
        view.packed |= values[i].view.packed || (any && values[i].view.scale != view.scale);
        view.scale = Max(view.scale, values[i].view.scale);
        fits &= values[i].view.kind == STORED_DECIMAL;
        any = true;
    }
    for (int i = 0; i < count && fits; i++) {
        bool as_it_is = !view.packed || is_null_constant(values[i]) ||
                        (values[i].view.packed && values[i].view.scale == view.scale);

        unified[i] = as_it_is ? (Value){values[i].term, view} : packed_at(lowering, values[i], view.scale);
        fits = unified[i].term != NULL;
    }
    for (int i = 0; i < count; i++)
        values[i] = fits ? unified[i] : value_for_host(lowering, values[i]);
}

static Term *greater_of(Job *job, Term *a, Term *b)
{
    return term_if(job, term_compare(job, LESS, a, b), b, a);
}

static Value combine(Lowering *lowering, Oid function, Value left, Value right)
{
    Job *job = lowering->job;
    bool multiplies = function == F_NUMERIC_MUL;
    int scale = multiplies ? left.view.scale + right.view.scale : Max(left.view.scale, right.view.scale);
    Term *a = decimal_digits(lowering, left, multiplies ? left.view.scale : scale);
    Term *b = decimal_digits(lowering, right, multiplies ? right.view.scale : scale);

    if (!a || !b || scale > DECIMAL_MAX_DIGITS)
        return NO_VALUE;

    Term *digits = (multiplies                  ? term_multiply
                    : function == F_NUMERIC_ADD ? term_add
                                                : term_subtract)(job, a, b);
    bool left_settles = !left.view.packed && left.view.scale == scale,
         right_settles = !right.view.packed && right.view.scale == scale;

    if (multiplies ? !left.view.packed && !right.view.packed : left_settles || right_settles)
        return decimal_value(digits, scale);
    a = decimal_display_scale(lowering, left);
    b = decimal_display_scale(lowering, right);
    return decimal_pack(lowering, digits, multiplies ? term_add(job, a, b) : greater_of(job, a, b), scale);
}

static Value lower_binary(Lowering *lowering, Oid function, Value left, Value right)
{
    Value shared_left = left.view.packed ? value_share(lowering, left) : left;
    Value shared_right = right.view.packed ? value_share(lowering, right) : right;
    Value result = combine(lowering, function, shared_left, shared_right);

    result.term =
        term_sharing(lowering, shared_left, left, term_sharing(lowering, shared_right, right, result.term));
    return result;
}

static Value rounded(Lowering *lowering, Value value, int scale, bool toward_zero)
{
    Job *job = lowering->job;
    Term *digits = scale >= 0 ? decimal_digits(lowering, value, Max(scale, value.view.scale)) : NULL;

    if (digits && scale < value.view.scale) {
        Wide divisor = decimal_power(value.view.scale - scale);

        digits = toward_zero ? term_divide(job, digits, term_integer(job, divisor))
                             : term_round_divide(job, digits, divisor);
    }
    return decimal_value(digits, scale);
}

/* round(x, n), trunc(x, n) and the cast to numeric(p, s). */
static Value lower_rounding(Lowering *lowering, Oid function, List *args)
{
    Datum datum;
    bool is_null;

    if (!constant_datum(lowering, lsecond(args), &datum, &is_null) || is_null)
        return NO_VALUE;

    Value value = lower_expression(lowering, linitial(args));
    int32 parameter = DatumGetInt32(datum);

    if (function != F_NUMERIC_NUMERIC_INT4)
        return rounded(lowering, value, parameter, function == F_TRUNC_NUMERIC_INT4);
    if (parameter < VARHDRSZ)
        return value;

    /* A negative scale reads as one above 1023, which is refused. */
    int precision = (parameter - VARHDRSZ) >> 16;
    value = rounded(lowering, value, (parameter - VARHDRSZ) & 0x7ff, false);
    if (value.term && precision < DECIMAL_MAX_DIGITS &&
        shape_magnitude(value.term->shape) >= decimal_power(precision))
        value.term = term_within(lowering->job, value.term, 1 - decimal_power(precision),
                                 decimal_power(precision) - 1, "numeric field overflow");
    return value;
}

static Value lower_unary(Lowering *lowering, Oid function, Value value)
{
    Job *job = lowering->job;

    if (value.view.kind != STORED_DECIMAL)
        return NO_VALUE;
    if (function == F_NUMERIC_UMINUS)
        return lower_binary(lowering, F_NUMERIC_MUL, value, decimal_value(term_integer(job, -1), 0));
    if (function == F_FLOAT8_NUMERIC)
        return float_value(term_float_from_integer(job, decimal_digits(lowering, value, value.view.scale),
                                                   value.view.scale));
    if (function == F_ABS_NUMERIC)
        return value.view.packed ? NO_VALUE : (Value){term_absolute(job, value.term), value.view};
    return int_value(
        within_integer_type(lowering, rounded(lowering, value, 0, false).term, get_func_rettype(function)));
}

Value lower_numeric_function(Lowering *lowering, Oid function, List *args)
{
    Value first;

    switch (function) {
    case F_NUMERIC_INT2:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
        return decimal_value(lower_expression(lowering, linitial(args)).term, 0);
    case F_NUMERIC_ADD:
    case F_NUMERIC_SUB:
    case F_NUMERIC_MUL:
        first = lower_expression(lowering, linitial(args));
        return lower_binary(lowering, function, first, lower_expression(lowering, lsecond(args)));
    case F_ROUND_NUMERIC_INT4:
    case F_TRUNC_NUMERIC_INT4:
    case F_NUMERIC_NUMERIC_INT4:
        return lower_rounding(lowering, function, args);
    case F_NUMERIC_UMINUS:
    case F_ABS_NUMERIC:
    case F_FLOAT8_NUMERIC:
    case F_INT2_NUMERIC:
    case F_INT4_NUMERIC:
    case F_INT8_NUMERIC:
        return lower_unary(lowering, function, lower_expression(lowering, linitial(args)));
    default:
        return NO_VALUE;
    }
}
