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
#include "utils/memutils.h"

#include "engine/term/kernels.h"
#include "exec/lower/host.h"

typedef struct HostExpression {
    Lowering *lowering;
    Expr *expression; /* over the slot */
    ExprState *state;
    TupleTableSlot *slot;
    DatumReader *args;
    ColumnType result;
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

void host_check_memory(const Job *job, MemoryContext context)
{
    arena_check_room(job->arena, MemoryContextMemAllocated(context, true));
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

        call->state = ExecInitExprWithParams(call->expression, call->lowering->estate->es_param_list_info);
        MemoryContextSwitchTo(before);
    }
    call->lowering->context->ecxt_outertuple = call->slot;
}

static void evaluate_rows(const KernelCall *kernel)
{
    HostExpression *call = (HostExpression *)kernel->term->data;
    ExprContext *context = call->lowering->context;

    host_expression_ready(call);

    MemoryContext before = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    for (uint32 row = 0; row < kernel->count; row++) {
        bool is_null;

        if (call_skips(kernel, row))
            continue;
        CHECK_FOR_INTERRUPTS();
        for (int i = 0; i < kernel->term->arg_count; i++) {
            NullableDatum arg = datum_read(&call->args[i], &kernel->args[i], row);

            call->slot->tts_values[i] = arg.value;
            call->slot->tts_isnull[i] = arg.isnull;
        }

        Datum result = ExecEvalExpr(call->state, context, &is_null);
        datum_write(&call->result, result, is_null, kernel->out, row, kernel->scratch);
        ResetExprContext(context);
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

Value host_expression(Lowering *lowering, Expr *expression)
{
    List *vars = list_concat_unique(NIL, pull_var_clause((Node *)expression, 0));
    Value *values = palloc(sizeof(Value) * list_length(vars));
    ListCell *cell;

    foreach (cell, vars)
        values[foreach_current_index(cell)] = lower_expression(lowering, lfirst(cell));
    return host_apply(lowering, expression, vars, values);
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
    return ExecEvalExprSwitchContext(probe->call.state, probe->call.lowering->context, &is_null);
}
