/*
 * host_aggregate.c
 *    Runs any plain aggregate's own transition and final functions on the engine's groups.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "engine/step/aggregate.h"
#include "engine/step/rowwise.h"
#include "exec/lower/host.h"
#include "store/compat.h"

typedef struct Transition {
    Datum value;
    bool is_null;
    bool awaits_first; /* a strict function with no initial value starts from its first input */
} Transition;

typedef struct FunctionAggregate {
    HostAggregate base; /* its last argument is the FILTER, if there is one */
    ExprContext *context;
    MemoryContext states;
    int arg_count;
    DatumReader *readers;
    NullableDatum initial;
    int16 state_length;
    bool state_by_value;
    FunctionCallInfo step;
    FunctionCallInfo final; /* may be NULL */
    ColumnType result;
} FunctionAggregate;

static Datum keep_state(const FunctionAggregate *self, Datum value)
{
    MemoryContext before = MemoryContextSwitchTo(self->states);

    if (!DatumIsReadWriteExpandedObject(value, false, self->state_length) ||
        MemoryContextGetParent(DatumGetEOHP(value)->eoh_context) != self->states)
        value = datumCopy(value, self->state_by_value, self->state_length);
    MemoryContextSwitchTo(before);
    return value;
}

static Transition *state_of(const FunctionAggregate *self, void **state)
{
    if (!*state) {
        Transition *fresh = *state = MemoryContextAlloc(self->states, sizeof(Transition));
        bool is_null = self->initial.isnull;

        *fresh = (Transition){is_null ? 0 : keep_state(self, self->initial.value), is_null, is_null};
    }
    return *state;
}

static void advance(const FunctionAggregate *self, Transition *state)
{
    FunctionCallInfo call = self->step;

    if (call->flinfo->fn_strict) {
        for (int i = 1; i <= self->arg_count; i++)
            if (call->args[i].isnull)
                return;
        if (state->awaits_first) {
            *state = (Transition){keep_state(self, call->args[1].value), false, false};
            return;
        }
        if (state->is_null)
            return;
    }
    call->args[0] = (NullableDatum){state->value, state->is_null};
    call->isnull = false;

    Datum next = FunctionCallInvoke(call);
    if (!self->state_by_value && next != state->value) {
        next = call->isnull ? 0 : keep_state(self, next);
        if (DatumIsReadWriteExpandedObject(state->value, state->is_null, self->state_length))
            DeleteExpandedObject(state->value);
        else if (!state->is_null)
            pfree(DatumGetPointer(state->value));
    }
    *state = (Transition){next, call->isnull, false};
}

static void update(const HostAggregate *base, void **const *states, const Vector *batch, uint32 count)
{
    const FunctionAggregate *self = (const FunctionAggregate *)base;
    const Vector *filter =
        base->args.count > self->arg_count ? &batch[base->args.items[self->arg_count]->slot] : NULL;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);

    for (uint32 row = 0; row < count; row++) {
        if (filter && (vector_is_null(filter, row) || !filter->ints[row]))
            continue;
        CHECK_FOR_INTERRUPTS();
        for (int i = 0; i < self->arg_count; i++)
            self->step->args[i + 1] = datum_read(&self->readers[i], &batch[base->args.items[i]->slot], row);
        advance(self, state_of(self, states[row]));
        ResetExprContext(self->context);
    }
    MemoryContextSwitchTo(before);
}

static NullableDatum final_value(const FunctionAggregate *self, const Transition *state)
{
    FunctionCallInfo call = self->final;
    NullableDatum value = {MakeExpandedObjectReadOnly(state->value, state->is_null, self->state_length),
                           state->is_null};

    if (!call)
        return value;
    if (call->flinfo->fn_strict && (value.isnull || call->nargs > 1))
        return (NullableDatum){0, true};
    call->args[0] = value;
    for (int i = 1; i < call->nargs; i++)
        call->args[i] = (NullableDatum){0, true};
    call->isnull = false;
    value.value = FunctionCallInvoke(call);
    value.isnull = call->isnull;
    return value;
}

static void finish(const HostAggregate *base, void **const *states, uint32 count, VectorBuffer *out,
                   Arena *strings)
{
    const FunctionAggregate *self = (const FunctionAggregate *)base;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);

    for (uint32 row = 0; row < count; row++) {
        NullableDatum value = final_value(self, state_of(self, states[row]));

        CHECK_FOR_INTERRUPTS();
        datum_write(&self->result, value.value, value.isnull, out, row, strings);
        ResetExprContext(self->context);
    }
    MemoryContextSwitchTo(before);
}

static size_t held(const HostAggregate *base)
{
    return MemoryContextMemAllocated(((const FunctionAggregate *)base)->states, true);
}

static void forget(const HostAggregate *base)
{
    ReScanExprContext(((AggState *)((const FunctionAggregate *)base)->step->context)->curaggcontext);
}

/* Just enough of an AggState for AggCheckCallContext() and its kin. */
static AggState *calling_context(Lowering *lowering, Aggref *aggregate)
{
    AggState *caller = makeNode(AggState);

    caller->ss.ps.state = lowering->estate;
    caller->tmpcontext = lowering->context;
    caller->curaggcontext = CreateStandaloneExprContext();
    caller->curpertrans = palloc0(sizeof(AggStatePerTransData));
    caller->curpertrans->aggref = aggregate;
    return caller;
}

static FunctionCallInfo prepare_call(Oid function, Expr *expression, int arg_count, Oid collation,
                                     AggState *caller)
{
    FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(arg_count));
    FmgrInfo *info = palloc(sizeof(FmgrInfo));

    fmgr_info(function, info);
    fmgr_info_set_expr((Node *)expression, info);
    InitFunctionCallInfoData(*call, info, arg_count, collation, (Node *)caller, NULL);
    return call;
}

static NullableDatum initial_value(HeapTuple tuple, Oid state_type)
{
    NullableDatum initial;
    Oid input, parameter;

    initial.value = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &initial.isnull);
    if (!initial.isnull) {
        getTypeInputInfo(state_type, &input, &parameter);
        initial.value = OidInputFunctionCall(input, TextDatumGetCString(initial.value), parameter, -1);
    }
    return initial;
}

static void look_up_functions(FunctionAggregate *self, Aggref *aggregate, AggState *caller)
{
    HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
    Oid types[FUNC_MAX_ARGS];
    Expr *expression;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);

    Form_pg_aggregate form = (Form_pg_aggregate)GETSTRUCT(tuple);
    int count = get_aggregate_argtypes(aggregate, types);
    Oid state_type = resolve_aggregate_transtype(aggregate->aggfnoid, form->aggtranstype, types, count);
    int final_args = form->aggfinalextra ? count + 1 : 1;

    get_typlenbyval(state_type, &self->state_length, &self->state_by_value);
    self->initial = initial_value(tuple, state_type);
    build_aggregate_transfn_expr(types, count, 0, aggregate->aggvariadic, state_type, aggregate->inputcollid,
                                 form->aggtransfn, InvalidOid, &expression, NULL);
    self->step =
        prepare_call(form->aggtransfn, expression, self->arg_count + 1, aggregate->inputcollid, caller);
    if (OidIsValid(form->aggfinalfn)) {
        build_aggregate_finalfn_expr(types, final_args, state_type, aggregate->aggtype,
                                     aggregate->inputcollid, form->aggfinalfn, &expression);
        self->final = prepare_call(form->aggfinalfn, expression, final_args, aggregate->inputcollid, caller);
    }
    ReleaseSysCache(tuple);
}

Value host_aggregate(Lowering *lowering, Step *step, Step *compute, Aggref *aggregate, const Value *args,
                     Term *filter, Column *distinct)
{
    FunctionAggregate *self = palloc(sizeof(FunctionAggregate));
    AggState *caller = calling_context(lowering, aggregate);
    Job *job = lowering->job;
    int count = list_length(aggregate->args);

    *self = (FunctionAggregate){{.update = update, .finish = finish, .held = held, .forget = forget},
                                lowering->context,
                                caller->curaggcontext->ecxt_per_tuple_memory,
                                count,
                                palloc(sizeof(DatumReader) * count),
                                .result = column_type_of(aggregate->aggtype, InvalidOid)};
    look_up_functions(self, aggregate, caller);
    for (int i = 0; i < count; i++) {
        Value arg = args[i];

        self->readers[i] = datum_reader(
            lowering, exprType((Node *)list_nth_node(TargetEntry, aggregate->args, i)->expr), &arg);
        column_list_append(job, &self->base.args, compute_add(compute, arg.term));
    }
    if (filter)
        column_list_append(job, &self->base.args, compute_add(compute, filter));
    return (Value){
        term_column(job, aggregate_add_host(step, &self->base, distinct, datum_shape(&self->result))),
        datum_view(&self->result)};
}
