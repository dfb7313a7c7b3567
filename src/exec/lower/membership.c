/*
 * membership.c
 *    Comparisons with constants, IN lists, LIKE prefixes and null tests, as sets of ranges.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "engine/codec/decimal.h"
#include "engine/term/ranges.h"
#include "exec/lower/membership.h"

#define MAX_SEARCHED_VALUES 1000
#define BEYOND_INT64 ((Wide)1 << 70)

bool find_constant_list(Lowering *lowering, Expr *list, ConstantTest *test)
{
    Datum datum;
    bool is_null, by_value;
    int16 length;
    char alignment;

    if (!constant_datum(lowering, list, &datum, &is_null) || is_null)
        return false;

    ArrayType *array = DatumGetArrayTypeP(datum);
    test->value_type = ARR_ELEMTYPE(array);
    get_typlenbyvalalign(test->value_type, &length, &by_value, &alignment);
    deconstruct_array(array, test->value_type, length, by_value, alignment, &test->values, &test->nulls,
                      &test->count);
    return true;
}

bool find_constant_test(Lowering *lowering, Expr *condition, ConstantTest *test)
{
    const OpExpr *operation = (OpExpr *)condition;

    if (IsA(condition, ScalarArrayOpExpr)) {
        const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *)condition;

        *test = (ConstantTest){linitial(list->args), list->opno, list->inputcollid, .any = list->useOr};
        return find_constant_list(lowering, lsecond(list->args), test);
    }
    if (!IsA(condition, OpExpr) || list_length(operation->args) != 2)
        return false;

    bool commuted = columns_used(lsecond(operation->args)) != NULL;
    Expr *constant = list_nth(operation->args, !commuted);

    *test = (ConstantTest){list_nth(operation->args, commuted),
                           commuted ? get_commutator(operation->opno) : operation->opno,
                           operation->inputcollid,
                           exprType((Node *)constant),
                           true,
                           1,
                           palloc(sizeof(Datum)),
                           palloc(sizeof(bool))};
    return OidIsValid(test->operator_id) && constant_datum(lowering, constant, test->values, test->nulls);
}

static IntRange clamped(Wide low, Wide high)
{
    if (low > high || low > INT64_MAX || high < INT64_MIN)
        return (IntRange){1, 0};
    return (IntRange){(int64)Max(low, INT64_MIN), (int64)Min(high, INT64_MAX)};
}

static bool passes_below(Test test)
{
    return test == TEST_LESS || test == TEST_LESS_OR_EQUAL || test == TEST_NOT_EQUAL;
}

static bool passes_equal(Test test)
{
    return test == TEST_LESS_OR_EQUAL || test == TEST_EQUAL || test == TEST_GREATER_OR_EQUAL;
}

static bool passes_above(Test test)
{
    return test == TEST_GREATER || test == TEST_GREATER_OR_EQUAL || test == TEST_NOT_EQUAL;
}

static ValueSet *integers_passing(Arena *arena, Test test, Position at)
{
    IntRange *ranges = ARENA_ARRAY(arena, IntRange, 3);
    uint32 count = 0;

    if (passes_below(test))
        ranges[count++] = clamped(INT64_MIN, at.not_less - 1 + at.slack);
    if (passes_equal(test))
        ranges[count++] = clamped(at.not_less - at.slack, at.greater - 1 + at.slack);
    if (passes_above(test))
        ranges[count++] = clamped(at.greater - at.slack, INT64_MAX);
    return ranges_of_ints(arena, ranges, count);
}

static ValueSet *strings_passing(Arena *arena, Test test, ByteRange equal)
{
    ByteRange *ranges = ARENA_ARRAY(arena, ByteRange, 3);
    uint32 count = 0;

    if (passes_below(test))
        ranges[count++] = (ByteRange){EMPTY_BYTES, equal.low, false};
    if (passes_equal(test))
        ranges[count++] = equal;
    if (passes_above(test) && !equal.unbounded)
        ranges[count++] = (ByteRange){equal.high, EMPTY_BYTES, true};
    return ranges_of_bytes(arena, ranges, count);
}

static Position float_position(int64 key)
{
    key = float_key_canonical(key);
    if (key > float_to_key(get_float8_infinity()))
        return (Position){key, BEYOND_INT64};
    return (Position){key - (key == float_to_key(0.0)), (Wide)key + 1};
}

static Position decimal_position(ColumnView view, Wide digits, int scale)
{
    Wide factor = view.packed ? 1 << DECIMAL_PACK_BITS : 1, remainder = 0;

    if (scale > view.scale) {
        remainder = digits % decimal_power(scale - view.scale);
        digits = digits / decimal_power(scale - view.scale) - (remainder < 0);
    }
    for (; scale < view.scale && digits > -BEYOND_INT64 && digits < BEYOND_INT64; scale++)
        digits *= 10;
    digits = Max(Min(digits, BEYOND_INT64), -BEYOND_INT64);
    return (Position){(digits + (remainder != 0)) * factor, (digits + 1) * factor};
}

/* A char(n) column holds exactly n characters. */
static Bytes padded(Arena *arena, Bytes trimmed, int32 typmod)
{
    int missing =
        Max(typmod - VARHDRSZ - pg_mbstrlen_with_len((const char *)trimmed.data, (int)trimmed.length), 0);
    uint8 *data = memcpy(arena_alloc(arena, trimmed.length + missing), trimmed.data, trimmed.length);

    memset(data + trimmed.length, ' ', missing);
    return (Bytes){data, trimmed.length + missing};
}

typedef struct Subject {
    Lowering *lowering;
    const ConstantTest *test;
    Relationship relationship;
    Value value;
    Monotone *monotone;
    int32 padded_to; /* a typmod, or -1 */
    bool exact;
} Subject;

/* NULL if the constant has no native form. */
static ValueSet *values_passing(Subject *subject, Datum datum)
{
    Lowering *lowering = subject->lowering;
    Arena *arena = lowering->job->arena;
    Test test = subject->relationship.test;

    if (subject->monotone) {
        Position position = monotone_position(subject->monotone, datum);

        subject->exact &= position.slack == 0;
        return integers_passing(arena, test, position);
    }

    Value constant = lower_datum(lowering, subject->test->value_type, datum, false);
    Wide integer = constant.term->integer;
    Bytes bytes = constant.term->bytes;

    switch (subject->relationship.family) {
    case FAMILY_FLOAT:
        return integers_passing(arena, test, float_position((int64)integer));
    case FAMILY_NUMERIC:
        return constant.view.kind == STORED_DECIMAL
                   ? integers_passing(arena, test,
                                      decimal_position(subject->value.view, integer, constant.view.scale))
                   : NULL;
    case FAMILY_PADDED:
        bytes = padded(arena, comparable_term(lowering, FAMILY_PADDED, constant)->bytes, subject->padded_to);
        return strings_passing(arena, test, byte_range_of(arena, bytes));
    default:
        if (constant.view.kind == STORED_BYTES)
            return strings_passing(arena, test, byte_range_of(arena, bytes));
        return integers_passing(arena, test, (Position){integer, integer + 1});
    }
}

static bool find_subject(Subject *subject)
{
    Lowering *lowering = subject->lowering;
    const ConstantTest *test = subject->test;
    Relationship relationship = subject->relationship;

    if (test->count <= MAX_SEARCHED_VALUES &&
        (relationship.family == FAMILY_NONE || !IsA(strip_relabels(test->subject), Var)))
        subject->monotone = monotone_create(lowering, test);
    if (subject->monotone) {
        subject->value = int_value(monotone_column(subject->monotone));
        return true;
    }
    if (relationship.family == FAMILY_NONE)
        return false;

    subject->value = lower_expression(lowering, test->subject);
    if (relationship.family == FAMILY_PADDED) {
        if (passes_below(relationship.test) == passes_above(relationship.test) && IsA(test->subject, Var))
            subject->padded_to = exprTypmod((Node *)test->subject);
        if (subject->padded_to < 0)
            subject->value.term = comparable_term(lowering, FAMILY_PADDED, subject->value);
    }
    return subject->value.term->shape.type != VALUE_WIDE &&
           (relationship.family != FAMILY_NUMERIC || subject->value.view.kind == STORED_DECIMAL);
}

static ValueSet *intersect_all(Arena *arena, ValueType type, ValueSet **sets, int count)
{
    for (int i = 0; i < count; i++)
        sets[i] = ranges_complement(arena, type, sets[i]);
    return ranges_complement(arena, type, ranges_union(arena, type, sets, count));
}

static bool comparison_membership(Lowering *lowering, const ConstantTest *test, Membership *membership)
{
    Subject subject = {lowering, test, operator_relationship(test->operator_id, test->collation),
                       .padded_to = -1, .exact = true};
    Arena *arena = lowering->job->arena;
    ValueSet **sets = palloc(sizeof(ValueSet *) * (test->count + 1));
    bool has_null = false;

    if (subject.relationship.test == TEST_NONE || !find_subject(&subject))
        return false;
    for (int i = 0; i < test->count; i++) {
        CHECK_FOR_INTERRUPTS();
        has_null |= test->nulls[i];
        sets[i] = test->nulls[i] ? ranges_of_ints(arena, ARENA_ARRAY(arena, IntRange, 0), 0)
                                 : values_passing(&subject, test->values[i]);
        if (!sets[i])
            return false;
    }

    ValueType type = subject.value.term->shape.type;
    ValueSet *set = test->any ? ranges_union(arena, type, sets, test->count)
                              : intersect_all(arena, type, sets, test->count);
    ValueSet *untried = subject.monotone ? monotone_untried(subject.monotone) : NULL;

    *membership = (Membership){subject.value.term,
                               untried ? ranges_union(arena, type, (ValueSet *[]){set, untried}, 2) : set,
                               subject.exact && !untried, !has_null && test->count > 0};
    return true;
}

/* The text that every match of a pattern begins with.  Sets what is left of the pattern. */
static Bytes literal_prefix(Arena *arena, Bytes pattern, Bytes *rest)
{
    uint8 *prefix = arena_alloc(arena, pattern.length);
    size_t length = 0, at = 0;

    while (at < pattern.length && pattern.data[at] != '%' && pattern.data[at] != '_' &&
           !(pattern.data[at] == '\\' && at + 1 == pattern.length)) {
        at += pattern.data[at] == '\\';
        prefix[length++] = pattern.data[at++];
    }
    *rest = (Bytes){pattern.data + at, pattern.length - at};
    return (Bytes){prefix, length};
}

static bool prefix_membership(Lowering *lowering, Oid function, List *args, Oid collation,
                              Membership *membership)
{
    Arena *arena = lowering->job->arena;
    bool negated = function == F_TEXTNLIKE || function == F_BPCHARNLIKE;
    const Bytes anything = {(const uint8 *)"%", 1};
    Datum datum;
    bool is_null;

    if ((!negated && function != F_TEXTLIKE && function != F_BPCHARLIKE && function != F_STARTS_WITH) ||
        !equality_is_bytewise(collation) || !constant_datum(lowering, lsecond(args), &datum, &is_null) ||
        is_null)
        return false;

    Bytes prefix = lower_datum(lowering, TEXTOID, datum, false).term->bytes, rest = anything;
    if (function != F_STARTS_WITH)
        prefix = literal_prefix(arena, prefix, &rest);

    bool exact = rest.length == 0 || bytes_equal(rest, anything);
    if (!exact && (negated || prefix.length == 0))
        return false;

    ByteRange range = rest.length == 0 ? byte_range_of(arena, prefix) : byte_range_with_prefix(arena, prefix);
    *membership =
        (Membership){lower_expression(lowering, linitial(args)).term,
                     strings_passing(arena, negated ? TEST_NOT_EQUAL : TEST_EQUAL, range), exact, true};
    return true;
}

static bool null_membership(Lowering *lowering, const NullTest *test, Membership *membership)
{
    Arena *arena = lowering->job->arena;

    if (test->argisrow || !IsA(strip_relabels(test->arg), Var))
        return false;

    Term *subject = lower_expression(lowering, test->arg).term;
    ValueSet *nulls = ranges_of_ints(arena, ARENA_ARRAY(arena, IntRange, 0), 0);

    if (subject->shape.type == VALUE_WIDE)
        return false;
    nulls->nulls_pass = true;
    *membership = (Membership){
        subject, test->nulltesttype == IS_NULL ? nulls : ranges_complement(arena, subject->shape.type, nulls),
        true, false};
    return true;
}

static bool truth_membership(Lowering *lowering, Expr *var, bool truth, Membership *membership)
{
    if (!IsA(var, Var))
        return false;
    *membership = (Membership){
        lower_expression(lowering, var).term,
        integers_passing(lowering->job->arena, TEST_EQUAL, (Position){truth, truth + 1}), true, true};
    return true;
}

static bool junction_membership(Lowering *lowering, const BoolExpr *junction, Membership *membership)
{
    int count = list_length(junction->args);
    ValueSet **sets = palloc(sizeof(ValueSet *) * count);
    Membership whole = {.exact = true, .two_valued = true};

    for (int i = 0; i < count; i++) {
        Membership part;

        if (!find_membership(lowering, list_nth(junction->args, i), &part) ||
            part.subject->form != TERM_COLUMN ||
            (whole.subject && whole.subject->column != part.subject->column))
            return false;
        whole =
            (Membership){part.subject, NULL, whole.exact && part.exact, whole.two_valued && part.two_valued};
        sets[i] = part.set;
    }
    if (!whole.subject)
        return false;
    whole.set = junction->boolop == OR_EXPR
                    ? ranges_union(lowering->job->arena, whole.subject->shape.type, sets, count)
                    : intersect_all(lowering->job->arena, whole.subject->shape.type, sets, count);
    *membership = whole;
    return true;
}

bool find_membership(Lowering *lowering, Expr *condition, Membership *membership)
{
    const OpExpr *operation = (OpExpr *)condition;
    const FuncExpr *call = (FuncExpr *)condition;
    ConstantTest test;

    check_stack_depth();
    if (is_notclause(condition))
        return truth_membership(lowering, get_notclausearg(condition), false, membership);
    if (IsA(condition, BoolExpr))
        return junction_membership(lowering, (BoolExpr *)condition, membership);
    if (IsA(condition, NullTest))
        return null_membership(lowering, (NullTest *)condition, membership);
    if (IsA(condition, FuncExpr))
        return prefix_membership(lowering, call->funcid, call->args, call->inputcollid, membership);
    if (IsA(condition, OpExpr) &&
        prefix_membership(lowering, operation->opfuncid, operation->args, operation->inputcollid, membership))
        return true;
    if (find_constant_test(lowering, condition, &test))
        return comparison_membership(lowering, &test, membership);
    return truth_membership(lowering, condition, true, membership);
}
