/*
 * numeric.c
 *    Exact NUMERIC functions, display scale included.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "engine/codec/decimal.h"
#include "exec/lower/host.h"
#include "exec/lower/numeric.h"
#include "pg/types.h"
#include "plan/build.h"

#define PACK_FACTOR (1 << DECIMAL_PACK_BITS)

/* Before PostgreSQL 16, that of a whole power, unless its base has more decimals. */
#define OLD_POWER_SCALE 16

/* Of a base with more decimals, PostgreSQL does not work out the whole square before it rounds. */
#define EXACTLY_SQUARED_SCALE 12

#define MOST_BUCKETS 9999
#define WIDEST_BUCKETS 100000000000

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
                    : function == F_NUMERIC_SUB ? term_subtract
                                                : term_modulo)(job, a, b);
    bool left_settles = !left.view.packed && left.view.scale == scale,
         right_settles = !right.view.packed && right.view.scale == scale;

    if (multiplies ? !left.view.packed && !right.view.packed : left_settles || right_settles)
        return decimal_value(digits, scale);
    a = decimal_display_scale(lowering, left);
    b = decimal_display_scale(lowering, right);
    return decimal_pack(lowering, digits, multiplies ? term_add(job, a, b) : greater_of(job, a, b), scale);
}

static Value in_scaled_integers(Lowering *lowering, Oid function, Value left, Value right)
{
    if (left.view.kind != STORED_DECIMAL || right.view.kind != STORED_DECIMAL)
        return NO_VALUE;
    if (function == F_NUMERIC_DIV)
        return left.view.packed || right.view.packed
                   ? NO_VALUE
                   : bytes_value(term_numeric_quotient(lowering->job, left.term, left.view.scale, right.term,
                                                       right.view.scale));

    Value shared_left = left.view.packed ? value_share(lowering, left) : left;
    Value shared_right = right.view.packed ? value_share(lowering, right) : right;
    Value result = combine(lowering, function, shared_left, shared_right);

    result.term =
        term_sharing(lowering, shared_left, left, term_sharing(lowering, shared_right, right, result.term));
    return result;
}

static Term *stored_form(Lowering *lowering, Value value)
{
    return value_for_host(lowering, value).term;
}

Value numeric_operation(Lowering *lowering, Oid function, Value left, Value right)
{
    Value result = in_scaled_integers(lowering, function, left, right);
    BigOperation operation = function == F_NUMERIC_ADD   ? big_add
                             : function == F_NUMERIC_SUB ? big_subtract
                             : function == F_NUMERIC_MUL ? big_multiply
                             : function == F_NUMERIC_DIV ? big_divide
                                                         : big_modulo;

    if (result.term)
        return result;
    return bytes_value(term_numeric_operation(lowering->job, operation, stored_form(lowering, left),
                                              stored_form(lowering, right)));
}

static Term *drop_digits(Job *job, Term *digits, Wide divisor, Rounding rounding)
{
    switch (rounding) {
    case ROUND_HALF_AWAY:
        return term_round_divide(job, digits, divisor);
    case ROUND_TOWARD_ZERO:
        return term_divide(job, digits, term_integer(job, divisor));
    case ROUND_UP:
        digits = term_add(job, digits, term_integer(job, divisor - 1));
        break;
    case ROUND_DOWN:
        break;
    }
    return digits ? term_floor_divide(job, digits, divisor) : NULL;
}

/* NULL unless the result is a scaled integer. */
static Term *rounded_digits(Lowering *lowering, Value value, int scale, Rounding rounding)
{
    if (value.view.kind == STORED_BYTES) {
        Term *of_float =
            rounding == ROUND_HALF_AWAY ? term_rounded_float(lowering->job, value.term, scale) : NULL;

        return of_float ? of_float : term_rounded_quotient(lowering->job, value.term, scale, rounding);
    }

    Term *digits = value.view.scale - scale <= DECIMAL_MAX_DIGITS
                       ? decimal_digits(lowering, value, Max(scale, value.view.scale))
                       : NULL;
    if (!digits || scale >= value.view.scale)
        return digits;
    return drop_digits(lowering->job, digits, decimal_power(value.view.scale - scale), rounding);
}

static Value rounded(Lowering *lowering, Value value, int scale, Rounding rounding)
{
    Term *digits = rounded_digits(lowering, value, scale, rounding);

    if (digits && scale < 0)
        digits = term_multiply(lowering->job, digits, term_integer(lowering->job, decimal_power(-scale)));
    if (digits)
        return decimal_value(digits, Max(scale, 0));
    return bytes_value(term_numeric_round(lowering->job, stored_form(lowering, value), scale, rounding));
}

static Value fitted(Lowering *lowering, Value value, int32 typmod)
{
    Job *job = lowering->job;

    if (typmod < VARHDRSZ)
        return value;

    int precision = (typmod - VARHDRSZ) >> 16, scale = typmod_scale(typmod);
    Term *digits = scale >= 0 ? rounded_digits(lowering, value, scale, ROUND_HALF_AWAY) : NULL;

    if (!digits)
        return host_fallback(
            lowering,
            term_numeric_fit(job, stored_form(lowering, value), term_integer(job, typmod), precision, scale),
            F_NUMERIC_NUMERIC_INT4, InvalidOid);
    if (precision < DECIMAL_MAX_DIGITS && shape_magnitude(digits->shape) >= decimal_power(precision))
        digits = term_within(job, digits, 1 - decimal_power(precision), decimal_power(precision) - 1,
                             "numeric field overflow");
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

    if (function == F_NUMERIC_NUMERIC_INT4)
        return fitted(lowering, value, parameter);
    if (parameter < -NUMERIC_MAX_PRECISION || parameter > NUMERIC_MAX_PRECISION)
        return NO_VALUE;
    return rounded(lowering, value, parameter,
                   function == F_TRUNC_NUMERIC_INT4 ? ROUND_TOWARD_ZERO : ROUND_HALF_AWAY);
}

static Value cast_to_float(Lowering *lowering, Oid function, Value value)
{
    Job *job = lowering->job;
    Term *digits = function == F_FLOAT8_NUMERIC ? decimal_digits(lowering, value, value.view.scale) : NULL;
    Term *term = digits ? term_float_from_integer(job, digits, value.view.scale) : NULL;

    if (term)
        return float_value(term);
    return host_fallback(
        lowering, term_numeric_to_float(job, stored_form(lowering, value), function == F_FLOAT4_NUMERIC),
        function, InvalidOid);
}

static Value cast_to_integer(Lowering *lowering, Oid function, Value value)
{
    ColumnType type = column_type_of(get_func_rettype(function), InvalidOid);
    Term *digits = rounded_digits(lowering, value, 0, ROUND_HALF_AWAY);

    if (digits)
        return int_value(within_integer_type(lowering, digits, type.base_type));
    return host_fallback(
        lowering, term_numeric_to_integer(lowering->job, stored_form(lowering, value), datum_shape(&type)),
        function, InvalidOid);
}

static Value change_sign(Lowering *lowering, Value value, bool absolute)
{
    Job *job = lowering->job;

    if (value.view.kind == STORED_DECIMAL && !absolute)
        return numeric_operation(lowering, F_NUMERIC_MUL, value, decimal_value(term_integer(job, -1), 0));
    if (value.view.kind == STORED_DECIMAL && !value.view.packed)
        return (Value){term_absolute(job, value.term), value.view};
    return bytes_value(term_numeric_sign_change(job, stored_form(lowering, value), absolute));
}

static Value sign_of(Lowering *lowering, Value value)
{
    Job *job = lowering->job;
    Value digits = int_value(decimal_digits(lowering, value, value.view.scale));

    if (!digits.term)
        return NO_VALUE;

    Value shared = value_share(lowering, digits);
    Term *zero = term_integer(job, 0);
    return decimal_value(term_sharing(lowering, shared, digits,
                                      term_subtract(job, term_compare(job, LESS, zero, shared.term),
                                                    term_compare(job, LESS, shared.term, zero))),
                         0);
}

/* For constant, ascending bounds that are so near that PostgreSQL 15's rounded quotient has the exact floor.
 */
static Term *bucket_of(Lowering *lowering, List *args)
{
    Job *job = lowering->job;
    Term *count = lower_expression(lowering, lfourth(args)).term, *digits[3];
    Value values[3];
    int scale = 0;

    for (int i = 0; i < 3; i++) {
        values[i] = lower_expression(lowering, list_nth(args, i));
        scale = Max(scale, values[i].view.scale);
    }
    for (int i = 0; i < 3; i++)
        if (!(digits[i] = decimal_digits(lowering, values[i], scale)) ||
            (i > 0 && !term_is_constant(digits[i])) || digits[i]->shape.type != VALUE_INT)
            return NULL;

    Wide width = digits[2]->integer - digits[1]->integer;
    if (!term_is_constant(count) || count->integer <= 0 || count->integer > MOST_BUCKETS || width <= 0 ||
        width > WIDEST_BUCKETS)
        return NULL;

    Term *bucket =
        term_floor_divide(job, term_multiply(job, term_subtract(job, digits[0], digits[1]), count), width);
    return term_clamp(job, term_add(job, bucket, term_integer(job, 1)), 0, (int64)count->integer + 1);
}

static Value root_of(Lowering *lowering, Value value)
{
    int scale;
    Term *packed = value.view.kind == STORED_DECIMAL && !value.view.packed
                       ? term_packed_root(lowering->job, value.term, value.view.scale, &scale)
                       : NULL;

    if (!packed)
        return host_fallback(lowering, term_numeric_root(lowering->job, stored_form(lowering, value)),
                             F_SQRT_NUMERIC, InvalidOid);

    /* The host gets only negative digits, for which it raises the error. */
    List *vars = variables_of_types((Oid[]){INT8OID}, 1);
    host_fallback_to(lowering, packed,
                     build_call(F_SQRT_NUMERIC, list_make1(build_call(F_NUMERIC_INT8, vars))), vars);
    return (Value){packed, {STORED_DECIMAL, (uint8_t)scale, true}};
}

static Value square_of(Lowering *lowering, Oid function, List *args)
{
    Value base = lower_expression(lowering, linitial(args)),
          exponent = lower_expression(lowering, lsecond(args));

    if (exponent.view.kind != STORED_DECIMAL || exponent.view.scale != 0 ||
        !term_is_constant(exponent.term) || exponent.term->integer != 2)
        return NO_VALUE;
    if (PG_VERSION_NUM < 160000 && base.view.kind == STORED_DECIMAL &&
        base.view.scale <= EXACTLY_SQUARED_SCALE) {
        Value shared = value_share(lowering, base),
              square = in_scaled_integers(lowering, F_NUMERIC_MUL, shared, shared);
        Term *digits =
            square.term ? rounded_digits(lowering, square, OLD_POWER_SCALE, ROUND_HALF_AWAY) : NULL;

        if (digits)
            return decimal_value(term_sharing(lowering, shared, base, digits), OLD_POWER_SCALE);
    }
    return host_fallback(
        lowering,
        term_numeric_square(lowering->job,
                            (Term *[]){stored_form(lowering, base), stored_form(lowering, exponent)},
                            PG_VERSION_NUM >= 160000),
        function, InvalidOid);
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
    case F_NUMERIC_DIV:
    case F_NUMERIC_MOD:
    case F_MOD_NUMERIC_NUMERIC:
        first = lower_expression(lowering, linitial(args));
        return numeric_operation(lowering, function, first, lower_expression(lowering, lsecond(args)));
    case F_ROUND_NUMERIC_INT4:
    case F_TRUNC_NUMERIC_INT4:
    case F_NUMERIC_NUMERIC_INT4:
        return lower_rounding(lowering, function, args);
    case F_FLOOR_NUMERIC:
        return rounded(lowering, lower_expression(lowering, linitial(args)), 0, ROUND_DOWN);
    case F_CEIL_NUMERIC:
    case F_CEILING_NUMERIC:
        return rounded(lowering, lower_expression(lowering, linitial(args)), 0, ROUND_UP);
    case F_NUMERIC_UMINUS:
    case F_ABS_NUMERIC:
    case F_NUMERIC_ABS:
        return change_sign(lowering, lower_expression(lowering, linitial(args)),
                           function != F_NUMERIC_UMINUS);
    case F_SIGN_NUMERIC:
        return sign_of(lowering, lower_expression(lowering, linitial(args)));
    case F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4:
        return int_value(bucket_of(lowering, args));
    case F_SQRT_NUMERIC:
        return root_of(lowering, lower_expression(lowering, linitial(args)));
    case F_NUMERIC_POWER:
    case F_POWER_NUMERIC_NUMERIC:
    case F_POW_NUMERIC_NUMERIC:
        return square_of(lowering, function, args);
    case F_FLOAT4_NUMERIC:
    case F_FLOAT8_NUMERIC:
        return cast_to_float(lowering, function, lower_expression(lowering, linitial(args)));
    case F_INT2_NUMERIC:
    case F_INT4_NUMERIC:
    case F_INT8_NUMERIC:
        return cast_to_integer(lowering, function, lower_expression(lowering, linitial(args)));
    default:
        return NO_VALUE;
    }
}
