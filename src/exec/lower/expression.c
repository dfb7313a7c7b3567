/*
 * expression.c
 *    The structure of expressions: columns, constants, logic and choices.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "engine/codec/decimal.h"
#include "exec/attempt.h"
#include "exec/lower/comparison.h"
#include "exec/lower/datetime.h"
#include "exec/lower/host.h"
#include "exec/lower/membership.h"
#include "exec/lower/numeric.h"
#include "exec/lower/text_form.h"
#include "plan/build.h"
#include "plan/deferral.h"

#define MOST_GUARDED_TIMES 2

Value lower_datum(Lowering *lowering, Oid type_id, Datum datum, bool is_null)
{
    ColumnType type = column_type_of(type_id, InvalidOid);
    Job *job = lowering->job;
    Wide digits;
    int scale;

    if (is_null)
        return (Value){term_null(job, type.kind == STORED_BYTES ? VALUE_BYTES : VALUE_INT), {type.kind}};
    if (type.kind == STORED_INT || type.kind == STORED_FLOAT)
        return (Value){term_integer(job, column_int_from_datum(&type, datum)), {type.kind}};

    Bytes bytes = column_bytes_from_datum(&type, datum);
    if (type.kind == STORED_DECIMAL && decimal_from_numeric(bytes, &digits, &scale))
        return decimal_value(term_integer(job, digits), scale);
    return bytes_value(term_bytes(job, bytes));
}

void required_datum(Lowering *lowering, Expr *expression, Datum *datum, bool *is_null)
{
    int16 length;
    bool by_value;

    get_typlenbyval(exprType((Node *)expression), &length, &by_value);
    *datum = ExecEvalExprSwitchContext(
        ExecInitExprWithParams(expression, lowering->estate->es_param_list_info), lowering->context, is_null);
    if (!*is_null)
        *datum = datumCopy(*datum, by_value, length);
}

typedef struct Evaluation {
    Lowering *lowering;
    Expr *expression;
    Datum *datum;
    bool *is_null;
} Evaluation;

static void evaluate(void *argument)
{
    Evaluation *self = argument;

    required_datum(self->lowering, self->expression, self->datum, self->is_null);
}

const char *attempt_datum(Lowering *lowering, Expr *expression, Datum *datum, bool *is_null)
{
    Evaluation evaluation = {lowering, expression, datum, is_null};

    if (lowering->has_scalars && !awaits_subplan(expression, lowering->estate))
        return attempt(evaluate, &evaluation);
    evaluate(&evaluation);
    return NULL;
}

bool constant_datum(Lowering *lowering, Expr *expression, Datum *datum, bool *is_null)
{
    Expr *bare = strip_relabels(expression);

    if (IsA(bare, Const)) {
        *datum = ((Const *)bare)->constvalue;
        *is_null = ((Const *)bare)->constisnull;
        return true;
    }
    if (contain_var_clause((Node *)expression) ||
        (lowering->guards > 0 && !(IsA(bare, Param) && ((Param *)bare)->paramkind == PARAM_EXTERN)))
        return false;

    /* One that fails is left for the first row that reaches it. */
    return !attempt_datum(lowering, expression, datum, is_null);
}

Value value_for_host(Lowering *lowering, Value value)
{
    if (value.view.kind != STORED_DECIMAL)
        return value;
    return bytes_value(term_numeric_bytes(lowering->job, value.term, value.view.scale, value.view.packed));
}

Value value_share(Lowering *lowering, Value value)
{
    if (value.term->form != TERM_COLUMN && value.term->form != TERM_CONSTANT)
        value.term = term_column(lowering->job, column_create(lowering->job, value.term->shape));
    return value;
}

Term *term_sharing(Lowering *lowering, Value shared, Value original, Term *body)
{
    if (!body || shared.term == original.term)
        return body;
    return term_let(lowering->job, shared.term->column, original.term, body);
}

Expr *stand_in_for(Lowering *lowering, Expr *original, Value value)
{
    /* A node of its own that means the same, and that nothing looks through. */
    Expr *stand_in = build_coalesce(original, (Expr *)makeNullConst(exprType((Node *)original),
                                                                    exprTypmod((Node *)original),
                                                                    exprCollation((Node *)original)));
    Lowered *lowered = palloc(sizeof(Lowered));

    *lowered = (Lowered){stand_in, value};
    lowering->lowered = lappend(lowering->lowered, lowered);
    return stand_in;
}

Term **lower_terms(Lowering *lowering, List *expressions)
{
    Term **terms = ARENA_ARRAY(lowering->job->arena, Term *, list_length(expressions));
    ListCell *cell;

    foreach (cell, expressions)
        terms[foreach_current_index(cell)] = lower_expression(lowering, lfirst(cell)).term;
    return terms;
}

Expr *settle_constant_arms(Lowering *lowering, Expr *condition)
{
    bool decisive = is_orclause(condition), is_null;
    List *arms = NIL;
    ListCell *cell;
    Datum datum;

    check_stack_depth();
    if (!decisive && !is_andclause(condition))
        return constant_datum(lowering, condition, &datum, &is_null)
                   ? (Expr *)makeBoolConst(DatumGetBool(datum), is_null)
                   : condition;
    foreach (cell, ((BoolExpr *)condition)->args) {
        Expr *arm = settle_constant_arms(lowering, lfirst(cell));

        if (!IsA(arm, Const) || ((Const *)arm)->constisnull)
            arms = lappend(arms, arm);
        else if (DatumGetBool(((Const *)arm)->constvalue) == decisive)
            return arm;
    }
    if (list_length(arms) < 2)
        return arms ? linitial(arms) : (Expr *)makeBoolConst(!decisive, false);
    return decisive ? make_orclause(arms) : make_andclause(arms);
}

Term *lower_conjunction(Lowering *lowering, List *conditions)
{
    return lower_expression(lowering, make_ands_explicit(conditions)).term;
}

static Value lower_logic(Lowering *lowering, Expr *logic)
{
    if (is_notclause(logic))
        return int_value(term_not(lowering->job, lower_expression(lowering, get_notclausearg(logic)).term));
    logic = settle_constant_arms(lowering, logic);
    if (!is_andclause(logic) && !is_orclause(logic))
        return lower_expression(lowering, logic);

    List *arms = ((BoolExpr *)logic)->args;
    return int_value(term_junction(lowering->job, is_andclause(logic) ? TERM_AND : TERM_OR,
                                   lower_terms(lowering, arms), list_length(arms)));
}

static Value lower_null_test(Lowering *lowering, const NullTest *test)
{
    if (test->argisrow)
        return NO_VALUE;

    Term *is_null = term_is_null(lowering->job, lower_expression(lowering, test->arg).term);
    return int_value(test->nulltesttype == IS_NULL ? is_null : term_not(lowering->job, is_null));
}

static Value lower_boolean_test(Lowering *lowering, const BooleanTest *test)
{
    Job *job = lowering->job;
    BoolTestType kind = test->booltesttype;
    Term *term = lower_expression(lowering, test->arg).term;

    if (kind == IS_UNKNOWN || kind == IS_NOT_UNKNOWN)
        term = term_is_null(job, term);
    else
        term = term_coalesce(
            job, (Term *[]){term, term_integer(job, kind == IS_FALSE || kind == IS_NOT_FALSE)}, 2);
    return int_value(kind == IS_TRUE || kind == IS_NOT_FALSE || kind == IS_UNKNOWN ? term
                                                                                   : term_not(job, term));
}

/* Lowers the results of a choice into one view, and writes their terms `stride` apart. */
static ColumnView lower_results(Lowering *lowering, List *results, Term **terms, int stride)
{
    int count = list_length(results);
    Value *values = palloc(sizeof(Value) * count);

    lowering->guards++;
    for (int i = 0; i < count; i++)
        values[i] = lower_expression(lowering, list_nth(results, i));
    lowering->guards--;
    if (column_type_of(exprType(linitial(results)), InvalidOid).kind == STORED_DECIMAL)
        unify_numerics(lowering, values, count);
    for (int i = 0; i < count; i++)
        terms[i * stride] = values[i].term;
    return values[0].view;
}

/* The left operand of a test in `CASE x WHEN`, with x in place of the stand-in; NULL if that is not found. */
static Expr *with_case_subject(Expr *operand, Expr *subject)
{
    if (IsA(operand, CaseTestExpr))
        return subject;
    operand = copyObject(operand);
    if (IsA(operand, RelabelType)) {
        ((RelabelType *)operand)->arg = with_case_subject(((RelabelType *)operand)->arg, subject);
        return ((RelabelType *)operand)->arg ? operand : NULL;
    }

    List *args = IsA(operand, OpExpr)     ? ((OpExpr *)operand)->args
                 : IsA(operand, FuncExpr) ? ((FuncExpr *)operand)->args
                                          : NIL;
    if (args == NIL || (IsA(operand, OpExpr) ? ((OpExpr *)operand)->opno : ((FuncExpr *)operand)->funcid) >=
                           FirstGenbkiObjectId)
        return NULL;
    linitial(args) = with_case_subject(linitial(args), subject);
    return linitial(args) ? operand : NULL;
}

/* `subject` is NULL unless the choice has the form `CASE x WHEN`. */
static Value lower_branches(Lowering *lowering, const CaseExpr *choice, Expr *subject)
{
    int count = 2 * list_length(choice->args) + 1;
    Term **terms = ARENA_ARRAY(lowering->job->arena, Term *, count + 1);
    List *conditions = NIL, *results = NIL;
    ListCell *cell;

    foreach (cell, choice->args) {
        const CaseWhen *when = lfirst(cell);

        conditions = lappend(conditions, subject ? with_case_subject(when->expr, subject) : when->expr);
        results = lappend(results, when->result);
        if (!llast(conditions))
            return NO_VALUE;
    }

    ColumnView view = lower_results(lowering, lappend(results, choice->defresult), terms + 1, 2);
    terms[count - 1] = terms[count];
    foreach (cell, conditions) {
        int guard = foreach_current_index(cell) > 0;

        lowering->guards += guard;
        terms[2 * foreach_current_index(cell)] = lower_expression(lowering, lfirst(cell)).term;
        lowering->guards -= guard;
    }
    return (Value){term_case(lowering->job, terms, count), view};
}

/* A computed subject is evaluated once.  Meanwhile it is column 0, which the algebra never uses. */
static Value lower_case(Lowering *lowering, const CaseExpr *choice)
{
    Node *node = (Node *)choice->arg;
    Value subject = node ? lower_expression(lowering, choice->arg) : NO_VALUE;
    Value shared = node && list_length(choice->args) > 1 ? value_share(lowering, subject) : subject;
    BoundColumn outer = lowering->columns[0];

    if (shared.term == subject.term)
        return lower_branches(lowering, choice, choice->arg);

    Var *stand_in = makeVar(0, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
    bind_column(lowering, stand_in, shared.term->column, shared.view);

    Value result = lower_branches(lowering, choice, (Expr *)stand_in);
    lowering->columns[0] = outer;
    result.term = term_sharing(lowering, shared, subject, result.term);
    return result;
}

static Value lower_coalesce(Lowering *lowering, const CoalesceExpr *choice)
{
    Term **terms = ARENA_ARRAY(lowering->job->arena, Term *, list_length(choice->args));
    ColumnView view = lower_results(lowering, choice->args, terms, 1);

    return (Value){term_coalesce(lowering->job, terms, list_length(choice->args)), view};
}

static Value lower_relabel(Lowering *lowering, const RelabelType *cast)
{
    ColumnType from = column_type_of(exprType((Node *)cast->arg), InvalidOid);
    ColumnType to = column_type_of(cast->resulttype, InvalidOid);

    if (from.kind != to.kind || from.length != to.length || from.is_unsigned != to.is_unsigned)
        return NO_VALUE;
    return lower_expression(lowering, cast->arg);
}

static Value lower_call(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Value value = lower_arithmetic(lowering, function, args);

    if (!value.term)
        value = lower_numeric_function(lowering, function, args);
    if (!value.term)
        value = lower_datetime_function(lowering, function, args);
    if (!value.term)
        value = lower_interval_function(lowering, function, args);
    if (!value.term)
        value = lower_json_function(lowering, function, args);
    if (!value.term)
        value = lower_array_function(lowering, function, args, collation);
    if (!value.term)
        value = lower_text_form_function(lowering, function, args, collation);
    return value.term ? value : lower_text_function(lowering, function, args, collation);
}

static Value lower_as_membership(Lowering *lowering, Expr *condition)
{
    Membership membership;

    if (!find_membership(lowering, condition, &membership) || !membership.exact || !membership.two_valued)
        return NO_VALUE;
    return int_value(term_in_ranges(lowering->job, membership.subject, membership.set));
}

static Value lower_operator(Lowering *lowering, OpExpr *operation)
{
    Relationship relationship = operator_relationship(operation->opno, operation->inputcollid);

    if (relationship.test == TEST_NONE)
        return lower_call(lowering, operation->opfuncid, operation->args, operation->inputcollid);

    Value value =
        relationship.family == FAMILY_NONE ? lower_as_membership(lowering, (Expr *)operation) : NO_VALUE;
    if (value.term)
        return value;
    value = lower_expression(lowering, linitial(operation->args));
    return int_value(compare_values(lowering, operation->opno, operation->inputcollid, relationship.test,
                                    value, lower_expression(lowering, lsecond(operation->args))));
}

static Value lower_list_test(Lowering *lowering, ScalarArrayOpExpr *test)
{
    Value value = lower_as_membership(lowering, (Expr *)test);

    return value.term ? value : lower_array_test(lowering, test);
}

static Value lower_natively(Lowering *lowering, Expr *expression)
{
    switch (nodeTag(expression)) {
    case T_RelabelType:
        return lower_relabel(lowering, (RelabelType *)expression);
    case T_BoolExpr:
        return lower_logic(lowering, expression);
    case T_NullTest:
        return lower_null_test(lowering, (NullTest *)expression);
    case T_BooleanTest:
        return lower_boolean_test(lowering, (BooleanTest *)expression);
    case T_CaseExpr:
        return lower_case(lowering, (CaseExpr *)expression);
    case T_CoalesceExpr:
        return lower_coalesce(lowering, (CoalesceExpr *)expression);
    case T_NullIfExpr:
        return lower_null_if(lowering, (NullIfExpr *)expression);
    case T_DistinctExpr:
        return lower_distinct(lowering, (DistinctExpr *)expression);
    case T_MinMaxExpr:
        return lower_extreme(lowering, (MinMaxExpr *)expression);
    case T_RowCompareExpr:
        return lower_row_comparison(lowering, (RowCompareExpr *)expression);
    case T_CoerceViaIO:
        return lower_text_cast(lowering, (CoerceViaIO *)expression);
    case T_ScalarArrayOpExpr:
        return lower_list_test(lowering, (ScalarArrayOpExpr *)expression);
    case T_SubscriptingRef:
        return lower_subscript(lowering, (SubscriptingRef *)expression);
    case T_OpExpr:
        return lower_operator(lowering, (OpExpr *)expression);
    case T_FuncExpr:
        return lower_call(lowering, ((FuncExpr *)expression)->funcid, ((FuncExpr *)expression)->args,
                          ((FuncExpr *)expression)->inputcollid);
    default:
        return NO_VALUE;
    }
}

/* A copy of a function's call, an operator's or a cast. */
static Expr *with_arguments(Expr *call, List *args)
{
    Expr *copy = copyObject(call);

    if (IsA(copy, CoerceViaIO))
        ((CoerceViaIO *)copy)->arg = linitial(args);
    else
        *(IsA(copy, OpExpr) ? &((OpExpr *)copy)->args : &((FuncExpr *)copy)->args) = args;
    return copy;
}

/*
 * For a call that has no kernel only because a time's bounds are unknown or extreme, as after a cast from
 * text. The kernel takes the rows whose time is a usual one, and PostgreSQL the others.
 */
static Value lower_for_usual_times(Lowering *lowering, Expr *expression)
{
    Job *job = lowering->job;
    List *args = IsA(expression, FuncExpr)      ? ((FuncExpr *)expression)->args
                 : IsA(expression, OpExpr)      ? ((OpExpr *)expression)->args
                 : IsA(expression, CoerceViaIO) ? list_make1(((CoerceViaIO *)expression)->arg)
                                                : NIL;
    List *usual = NIL, *any = NIL, *bindings = NIL;
    Term *tests[MOST_GUARDED_TIMES];
    ListCell *cell;
    int count = 0;

    foreach (cell, args) {
        Expr *arg = lfirst(cell);
        Shape bounds;

        usual = lappend(usual, arg);
        any = lappend(any, arg);
        if (count == MOST_GUARDED_TIMES || !needs_usual_bounds(lowering, arg, &bounds))
            continue;

        Term *time = lower_expression(lowering, arg).term;
        Term *whole = term_column(job, column_create(job, time->shape)),
             *bounded = term_column(job, column_create(job, bounds));

        llast(usual) = stand_in_for(lowering, arg, int_value(bounded));
        llast(any) = stand_in_for(lowering, arg, int_value(whole));
        bindings = lcons(list_make2(bounded, whole), lcons(list_make2(whole, time), bindings));
        tests[count++] =
            term_junction(job, TERM_AND,
                          (Term *[]){term_compare(job, LESS_OR_EQUAL, term_integer(job, bounds.low), whole),
                                     term_compare(job, LESS_OR_EQUAL, whole, term_integer(job, bounds.high))},
                          2);
        tests[count - 1] = term_coalesce(job, (Term *[]){tests[count - 1], term_integer(job, true)}, 2);
    }

    Value values[] = {count > 0 ? lower_natively(lowering, with_arguments(expression, usual)) : NO_VALUE,
                      NO_VALUE};
    if (!values[0].term)
        return NO_VALUE;
    values[1] = host_expression(lowering, with_arguments(expression, any));
    values[0] = value_for_host(lowering, values[0]);
    values[0].term = term_if(job, term_junction(job, TERM_AND, tests, count), values[0].term, values[1].term);
    foreach (cell, bindings)
        values[0].term =
            term_let(job, ((Term *)linitial(lfirst(cell)))->column, lsecond(lfirst(cell)), values[0].term);
    return values[0];
}

static Value lower_compound(Lowering *lowering, Expr *expression)
{
    Job *job = lowering->job;
    Value value = lower_natively(lowering, expression);

    if (!value.term)
        value = lower_for_usual_times(lowering, expression);
    if (value.term)
        return value;
    if (IsA(expression, FuncExpr) && is_error_of(((FuncExpr *)expression)->funcid))
        value = lower_error_of(lowering, linitial(((FuncExpr *)expression)->args));
    else
        value = host_expression(lowering, expression);

    /* A guarded constant is evaluated once, when a row first reaches it. */
    if (!contain_var_clause((Node *)expression))
        value.term =
            term_memo(job, column_create(job, int_shape(0, 0, false)), term_integer(job, 0), value.term);
    return value;
}

static const Lowered *find_lowered(const List *list, const Expr *expression)
{
    for (int i = list_length(list) - 1; i >= 0; i--)
        if (((const Lowered *)list_nth(list, i))->expression == expression)
            return list_nth(list, i);
    return NULL;
}

/* A part may be tried in several ways.  Were it lowered anew for each, time would grow with 2^depth. */
static Value lower_once(Lowering *lowering, Expr *expression)
{
    const Lowered *known = find_lowered(lowering->common, expression);

    if (known || (known = find_lowered(lowering->lowered, expression)))
        return known->value;

    Lowered *fresh = palloc(sizeof(Lowered));
    lowering->depth++;
    *fresh = (Lowered){expression, lower_compound(lowering, expression)};
    lowering->lowered = --lowering->depth > 0 ? lappend(lowering->lowered, fresh) : NIL;
    return fresh->value;
}

Value lower_expression(Lowering *lowering, Expr *expression)
{
    Job *job = lowering->job;
    Datum datum;
    bool is_null;

    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (IsA(expression, Var)) {
        BoundColumn bound = lowering->columns[((Var *)expression)->varno];

        return (Value){bound.deferred ? bound.deferred : term_column(job, bound.column), bound.view};
    }
    if (constant_datum(lowering, expression, &datum, &is_null))
        return lower_datum(lowering, exprType((Node *)expression), datum, is_null);
    return lower_once(lowering, expression);
}
