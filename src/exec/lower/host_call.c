/*
 * host_call.c
 *    Has PostgreSQL's expression evaluator compute a term, row by row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "engine/term/kernels.h"
#include "exec/attempt.h"
#include "exec/lower/host.h"
#include "plan/build.h"

typedef struct HostExpression {
    Lowering *lowering;
    Expr *expression; /* over the slot */
    ExprState *state;
    TupleTableSlot *slot;
    DatumReader *args;
    ColumnType result;
    ExprContext context; /* the run's, with this slot */
} HostExpression;

struct HostProbe {
    HostExpression call;
};

DatumReader datum_reader(Lowering *lowering, Oid type, Value *value)
{
    *value = value_for_host(lowering, *value);
    return (DatumReader){column_type_of(type, InvalidOid), value->view};
}

ColumnView datum_view(const ColumnType *type)
{
    return (ColumnView){type->kind == STORED_DECIMAL ? STORED_BYTES : type->kind};
}

Shape datum_shape(const ColumnType *type)
{
    if (datum_view(type).kind == STORED_BYTES)
        return any_shape(VALUE_BYTES);
    if (type->base_type == BOOLOID)
        return int_shape(0, 1, true);
    if (type->kind == STORED_FLOAT || type->length == sizeof(int64))
        return any_shape(VALUE_INT);

    int64 values = (int64)1 << (BITS_PER_BYTE * type->length);
    return type->is_unsigned ? int_shape(0, values - 1, true) : int_shape(-values / 2, values / 2 - 1, true);
}

void datum_write(const ColumnType *type, Datum datum, bool is_null, VectorBuffer *out, uint32 row,
                 Arena *strings)
{
    out->nulls[row] = is_null;
    if (datum_view(type).kind == STORED_BYTES)
        out->bytes[row] =
            is_null ? EMPTY_BYTES : arena_copy_bytes(strings, column_bytes_from_datum(type, datum));
    else
        out->ints[row] = is_null ? 0 : column_int_from_datum(type, datum);
}

static bool uses_plan_parameter(Node *node, void *unused)
{
    if (node && IsA(node, Param))
        return ((Param *)node)->paramkind == PARAM_EXEC;
    return expression_tree_walker(node, uses_plan_parameter, NULL);
}

static void host_expression_init(HostExpression *call, Lowering *lowering, Expr *expression, List *vars)
{
    TupleDesc row = CreateTemplateTupleDesc(list_length(vars));
    List *fields = NIL;
    ListCell *cell;

    foreach (cell, vars) {
        const Var *var = lfirst(cell);
        AttrNumber number = (AttrNumber)(foreach_current_index(cell) + 1);

        TupleDescInitEntry(row, number, NULL, var->vartype, var->vartypmod, 0);
        fields = lappend(fields, makeVar(OUTER_VAR, number, var->vartype, var->vartypmod, var->varcollid, 0));
    }
    *call = (HostExpression){lowering,
                             replace_columns(expression, vars, fields),
                             NULL,
                             MakeSingleTupleTableSlot(row, &TTSOpsVirtual),
                             palloc(sizeof(DatumReader) * list_length(vars)),
                             column_type_of(exprType((Node *)expression), InvalidOid)};
    ExecStoreVirtualTuple(call->slot);
}

/* Many are lowered and then passed over for a larger one, so the state waits for the first row. */
static void host_expression_ready(HostExpression *call)
{
    if (!call->state) {
        MemoryContext before = MemoryContextSwitchTo(call->slot->tts_mcxt);

        convert_saop_to_hashed_saop((Node *)call->expression);
        call->context = *call->lowering->context;
        call->context.ecxt_outertuple = call->slot;
        /* A list's hash table must go with the run, but the value of a subquery must outlive it. */
        if (!uses_plan_parameter((Node *)call->expression, NULL))
            call->context.ecxt_per_query_memory = call->slot->tts_mcxt;
        call->state = ExecInitExprWithParams(call->expression, call->lowering->estate->es_param_list_info);
        MemoryContextSwitchTo(before);
    }
}

static Datum evaluate_row(HostExpression *call, const KernelCall *kernel, uint32 row, bool *is_null)
{
    CHECK_FOR_INTERRUPTS();
    call->lowering->host_calls++;
    for (int i = 0; i < kernel->term->arg_count; i++) {
        NullableDatum arg = datum_read(&call->args[i], &kernel->args[i], row);

        call->slot->tts_values[i] = arg.value;
        call->slot->tts_isnull[i] = arg.isnull;
    }
    return ExecEvalExpr(call->state, &call->context, is_null);
}

static void evaluate_rows(const KernelCall *kernel)
{
    HostExpression *call = (HostExpression *)kernel->term->data;

    host_expression_ready(call);

    MemoryContext before = MemoryContextSwitchTo(call->context.ecxt_per_tuple_memory);
    for (uint32 row = 0; row < kernel->count; row++) {
        bool is_null;

        if (call_skips(kernel, row))
            continue;

        Datum result = evaluate_row(call, kernel, row, &is_null);
        datum_write(&call->result, result, is_null, kernel->out, row, kernel->scratch);
        ResetExprContext(&call->context);
    }
    MemoryContextSwitchTo(before);
}

Value host_apply(Lowering *lowering, Expr *expression, List *vars, const Value *values)
{
    HostExpression *call = palloc(sizeof(HostExpression));
    Term **args = palloc(sizeof(Term *) * list_length(vars));

    host_expression_init(call, lowering, expression, vars);
    for (int i = 0; i < list_length(vars); i++) {
        Value value = values[i];

        call->args[i] = datum_reader(lowering, list_nth_node(Var, vars, i)->vartype, &value);
        args[i] = value.term;
    }
    return (Value){
        term_host(lowering->job, evaluate_rows, call, datum_shape(&call->result), args, list_length(vars)),
        datum_view(&call->result)};
}

/* The parts of an expression that the engine computes and passes in. */
typedef struct Inputs {
    Lowering *lowering;
    List *expressions;
    List *vars;
    bool columns_only; /* within a part that may not evaluate all its arguments */
} Inputs;

static bool evaluates_all_arguments(const Node *node)
{
    switch (nodeTag(node)) {
    case T_List:
    case T_FuncExpr:
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_ScalarArrayOpExpr:
    case T_MinMaxExpr:
    case T_RelabelType:
    case T_CoerceViaIO:
    case T_ArrayExpr:
        return true;
    default:
        return false;
    }
}

static Node *input_for(Inputs *inputs, Node *node)
{
    ListCell *expression, *var;

    forboth (expression, inputs->expressions, var, inputs->vars)
        if (equal(lfirst(expression), node))
            return lfirst(var);
    inputs->expressions = lappend(inputs->expressions, node);
    inputs->vars = lappend(inputs->vars, makeVar(list_length(inputs->expressions), 1, exprType(node),
                                                 exprTypmod(node), exprCollation(node), 0));
    return llast(inputs->vars);
}

static Node *over_inputs(Node *node, Inputs *inputs);

static Node *arguments_over_inputs(Node *node, Inputs *inputs)
{
    bool before = inputs->columns_only;

    inputs->columns_only |= !evaluates_all_arguments(node);
    node = expression_tree_mutator(node, over_inputs, inputs);
    inputs->columns_only = before;
    return node;
}

static Node *over_inputs(Node *node, Inputs *inputs)
{
    if (!node)
        return NULL;
    if (IsA(node, Var) || (!inputs->columns_only && !IsA(node, List) && columns_used((Expr *)node) &&
                           lower_expression(inputs->lowering, (Expr *)node).term->form != TERM_HOST))
        return input_for(inputs, node);
    return arguments_over_inputs(node, inputs);
}

static Value apply_to_inputs(Inputs *inputs, Expr *expression)
{
    Expr *rest = (Expr *)arguments_over_inputs((Node *)expression, inputs);
    Value *values = palloc(sizeof(Value) * list_length(inputs->vars));
    ListCell *cell;

    foreach (cell, inputs->expressions)
        values[foreach_current_index(cell)] = lower_expression(inputs->lowering, lfirst(cell));
    return host_apply(inputs->lowering, rest, inputs->vars, values);
}

Value host_expression(Lowering *lowering, Expr *expression)
{
    return apply_to_inputs(&(Inputs){lowering}, expression);
}

typedef struct Trial {
    const KernelCall *kernel;
    uint32 row;
} Trial;

static void try_remaining_rows(void *argument)
{
    Trial *trial = argument;
    HostExpression *call = (HostExpression *)trial->kernel->term->data;
    bool is_null;

    for (; trial->row < trial->kernel->count; trial->row++) {
        ResetExprContext(&call->context);
        if (!call_skips(trial->kernel, trial->row))
            evaluate_row(call, trial->kernel, trial->row, &is_null);
        trial->kernel->out->nulls[trial->row] = true;
        trial->kernel->out->bytes[trial->row] = EMPTY_BYTES;
    }
}

static void find_errors(const KernelCall *kernel)
{
    HostExpression *call = (HostExpression *)kernel->term->data;
    Trial trial = {kernel};

    host_expression_ready(call);

    MemoryContext before = MemoryContextSwitchTo(call->context.ecxt_per_tuple_memory);
    for (const char *error; (error = attempt(try_remaining_rows, &trial)); trial.row++) {
        kernel->out->nulls[trial.row] = false;
        kernel->out->bytes[trial.row] =
            arena_copy_bytes(kernel->scratch, (Bytes){(const uint8 *)error, (uint32)strlen(error)});
    }
    MemoryContextSwitchTo(before);
}

Value lower_error_of(Lowering *lowering, Expr *expression)
{
    Inputs inputs = {lowering, .columns_only = true};

    /* The columns' bounds mostly show that nothing overflows. */
    if (awaits_subplan(expression, lowering->estate) ||
        (!may_raise(expression) && !term_may_overflow(lower_expression(lowering, expression).term)))
        return bytes_value(term_null(lowering->job, VALUE_BYTES));

    Term *term = apply_to_inputs(&inputs, expression).term;
    return bytes_value(term_host(lowering->job, find_errors, term->data, any_shape(VALUE_BYTES), term->args,
                                 term->arg_count));
}

List *variables_of_types(const Oid *types, int count)
{
    List *vars = NIL;

    for (int i = 0; i < count; i++)
        vars = lappend(vars, makeVar(i + 1, 1, types[i], -1, InvalidOid, 0));
    return vars;
}

Value host_fallback_to(Lowering *lowering, Term *term, Expr *expression, List *vars)
{
    Value *values = palloc(sizeof(Value) * term->arg_count);

    for (int i = 0; i < term->arg_count; i++) {
        ColumnType type = column_type_of(list_nth_node(Var, vars, i)->vartype, InvalidOid);

        values[i] = (Value){term->args[i], datum_view(&type)};
    }

    Value host = host_apply(lowering, expression, vars, values);
    term->fallback = host.term;
    return (Value){term, host.view};
}

Value host_fallback(Lowering *lowering, Term *term, Oid function, Oid collation)
{
    Oid *types;
    int count;
    Oid result_type = get_func_signature(function, &types, &count);
    List *vars = variables_of_types(types, count);

    return host_fallback_to(
        lowering, term,
        (Expr *)makeFuncExpr(function, result_type, vars, collation, collation, COERCE_EXPLICIT_CALL), vars);
}

Value host_cast_fallback(Lowering *lowering, Term *term, Oid from, Oid to)
{
    CoerceViaIO *cast = makeNode(CoerceViaIO);
    List *vars = variables_of_types(&from, 1);

    cast->arg = linitial(vars);
    cast->resulttype = to;
    return host_fallback_to(lowering, term, (Expr *)cast, vars);
}

HostProbe *host_probe_create(Lowering *lowering, Expr *expression, Var *var)
{
    HostProbe *probe = palloc(sizeof(HostProbe));

    host_expression_init(&probe->call, lowering, expression, list_make1(var));
    probe->call.args[0].type = column_type_of(var->vartype, InvalidOid);
    probe->call.slot->tts_isnull[0] = false;
    return probe;
}

Datum host_probe(HostProbe *probe, int64 value)
{
    bool is_null;

    host_expression_ready(&probe->call);
    probe->call.slot->tts_values[0] = column_datum_from_int(&probe->call.args[0].type, value);
    return ExecEvalExprSwitchContext(probe->call.state, &probe->call.context, &is_null);
}
