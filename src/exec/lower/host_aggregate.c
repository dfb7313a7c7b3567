/*
 * host_aggregate.c
 *    Runs any aggregate's own transition and final functions on the engine's groups and frames.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "engine/step/aggregate.h"
#include "engine/step/rowwise.h"
#include "engine/term/kernels.h"
#include "exec/lower/host.h"
#include "pg/compat.h"

typedef struct Transition {
    Datum value;
    bool is_null;
    bool awaits_first; /* a strict function with no initial value starts from its first input */
    int64 inputs;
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
    FunctionCallInfo step_back; /* may be NULL */
    FunctionCallInfo final;     /* may be NULL */
    NullableDatum *final_args;  /* after the state: the direct arguments, then nulls */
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

static void transform(const FunctionAggregate *self, FunctionCallInfo call, Transition *state)
{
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
    *state = (Transition){next, call->isnull, false, state->inputs};
}

/* False if the filter rejects the row, or if the function is strict and an argument is null. */
static bool load_row(const FunctionAggregate *self, FunctionCallInfo call, const Vector *batch, uint32 row)
{
    Column *const *columns = self->base.args.items;
    const Vector *filter =
        self->base.args.count > self->arg_count ? &batch[columns[self->arg_count]->slot] : NULL;

    if (filter && (vector_is_null(filter, row) || !filter->ints[row]))
        return false;
    CHECK_FOR_INTERRUPTS();
    ResetExprContext(self->context);
    for (int i = 0; i < self->arg_count; i++) {
        call->args[i + 1] = datum_read(&self->readers[i], &batch[columns[i]->slot], row);
        if (call->args[i + 1].isnull && call->flinfo->fn_strict)
            return false;
    }
    return true;
}

static void advance(const FunctionAggregate *self, Transition *state)
{
    FunctionCallInfo call = self->step;

    state->inputs++;
    if (call->flinfo->fn_strict && state->awaits_first)
        *state = (Transition){keep_state(self, call->args[1].value), false, false, 1};
    else if (!call->flinfo->fn_strict || !state->is_null)
        transform(self, call, state);
    if (self->step_back && state->is_null)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("moving-aggregate transition function must not return null"));
}

static void update(const HostAggregate *base, void **const *states, const Vector *batch, uint32 count)
{
    const FunctionAggregate *self = (const FunctionAggregate *)base;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);

    for (uint32 row = 0; row < count; row++)
        if (load_row(self, self->step, batch, row))
            advance(self, state_of(self, states[row]));
    MemoryContextSwitchTo(before);
    ResetExprContext(self->context);
}

/* Taking back the only input must give the initial state, which the function need not know how to make. */
static bool take_back(const HostAggregate *base, void **state, const Vector *batch, uint32 count)
{
    const FunctionAggregate *self = (const FunctionAggregate *)base;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);
    bool holds = true;

    for (uint32 row = 0; row < count && holds; row++) {
        if (!load_row(self, self->step_back, batch, row))
            continue;

        Transition *transition = state_of(self, state);
        if (--transition->inputs == 0) {
            base->forget(base);
            *state = NULL;
        } else {
            transform(self, self->step_back, transition);
            holds = !transition->is_null;
        }
    }
    MemoryContextSwitchTo(before);
    ResetExprContext(self->context);
    return holds;
}

static NullableDatum final_value(const FunctionAggregate *self, const Transition *state)
{
    FunctionCallInfo call = self->final;
    NullableDatum value = {MakeExpandedObjectReadOnly(state->value, state->is_null, self->state_length),
                           state->is_null};

    if (!call)
        return value;
    for (int i = 0; i < call->nargs; i++) {
        call->args[i] = i == 0 ? value : self->final_args[i - 1];
        if (call->args[i].isnull && call->flinfo->fn_strict)
            return (NullableDatum){0, true};
    }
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

/* This also runs the callbacks with which ordered-set aggregates close their files. */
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

static NullableDatum initial_value(HeapTuple tuple, AttrNumber attribute, Oid state_type)
{
    NullableDatum initial;
    Oid input, parameter;

    initial.value = SysCacheGetAttr(AGGFNOID, tuple, attribute, &initial.isnull);
    if (!initial.isnull) {
        getTypeInputInfo(state_type, &input, &parameter);
        initial.value = OidInputFunctionCall(input, TextDatumGetCString(initial.value), parameter, -1);
    }
    return initial;
}

/* As in PostgreSQL, it is the aggregate's owner who must be allowed to call it. */
static void check_component(Oid aggregate, Oid function)
{
    Oid owner = GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, ObjectIdGetDatum(aggregate));

    if (OidIsValid(function) &&
        !DatumGetBool(DirectFunctionCall3(has_function_privilege_id_id, ObjectIdGetDatum(owner),
                                          ObjectIdGetDatum(function), CStringGetTextDatum("EXECUTE"))))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
}

static void look_up_functions(FunctionAggregate *self, Aggref *aggregate, AggState *caller, bool moves)
{
    HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
    Oid types[FUNC_MAX_ARGS];
    Expr *expression, *inverse;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);

    Form_pg_aggregate form = (Form_pg_aggregate)GETSTRUCT(tuple);
    moves &= OidIsValid(form->aggminvtransfn);

    int count = get_aggregate_argtypes(aggregate, types), direct = list_length(aggregate->aggdirectargs);
    Oid state_type = resolve_aggregate_transtype(
        aggregate->aggfnoid, moves ? form->aggmtranstype : form->aggtranstype, types, count);
    Oid step = moves ? form->aggmtransfn : form->aggtransfn,
        step_back = moves ? form->aggminvtransfn : InvalidOid;
    Oid final = moves ? form->aggmfinalfn : form->aggfinalfn, collation = aggregate->inputcollid;
    int final_args = 1 + ((moves ? form->aggmfinalextra : form->aggfinalextra) ? count : direct);

    check_component(aggregate->aggfnoid, step);
    check_component(aggregate->aggfnoid, step_back);
    check_component(aggregate->aggfnoid, final);
    self->arg_count = count - direct;
    get_typlenbyval(state_type, &self->state_length, &self->state_by_value);
    self->initial = initial_value(tuple, moves ? Anum_pg_aggregate_aggminitval : Anum_pg_aggregate_agginitval,
                                  state_type);
    build_aggregate_transfn_expr(types, count, direct, aggregate->aggvariadic, state_type, collation, step,
                                 step_back, &expression, &inverse);
    self->step = prepare_call(step, expression, self->arg_count + 1, collation, caller);
    if (moves) {
        self->step_back = prepare_call(step_back, inverse, self->arg_count + 1, collation, caller);
        self->base.take_back = take_back;
    }
    if (OidIsValid(final)) {
        build_aggregate_finalfn_expr(types, final_args, state_type, aggregate->aggtype, collation, final,
                                     &expression);
        self->final = prepare_call(final, expression, final_args, collation, caller);
    }
    ReleaseSysCache(tuple);
}

static NullableDatum *final_arguments(Lowering *lowering, const Aggref *aggregate)
{
    NullableDatum *args = palloc(sizeof(NullableDatum) * list_length(aggregate->aggargtypes));

    for (int i = 0; i < list_length(aggregate->aggargtypes); i++) {
        args[i] = (NullableDatum){0, true};
        if (i < list_length(aggregate->aggdirectargs))
            required_datum(lowering, list_nth(aggregate->aggdirectargs, i), &args[i].value, &args[i].isnull);
    }
    return args;
}

HostResult host_aggregate_create(Lowering *lowering, Step *compute, Aggref *aggregate, const Value *args,
                                 Term *filter, bool moves)
{
    FunctionAggregate *self = palloc(sizeof(FunctionAggregate));
    AggState *caller = calling_context(lowering, aggregate);
    Job *job = lowering->job;

    *self = (FunctionAggregate){{.update = update, .finish = finish, .held = held, .forget = forget},
                                lowering->context,
                                caller->curaggcontext->ecxt_per_tuple_memory,
                                .readers = palloc(sizeof(DatumReader) * list_length(aggregate->args)),
                                .final_args = final_arguments(lowering, aggregate),
                                .result = column_type_of(aggregate->aggtype, InvalidOid)};
    look_up_functions(self, aggregate, caller, moves);
    for (int i = 0; i < self->arg_count; i++) {
        Value arg = args[i];

        self->readers[i] = datum_reader(
            lowering, exprType((Node *)list_nth_node(TargetEntry, aggregate->args, i)->expr), &arg);
        column_list_append(job, &self->base.args, compute_add(compute, arg.term));
    }
    if (filter)
        column_list_append(job, &self->base.args, compute_add(compute, filter));
    return (HostResult){&self->base, datum_shape(&self->result), datum_view(&self->result)};
}

/* For a group without keys, which is one row. */
static void finish_nothing(const KernelCall *call)
{
    void *state = NULL;

    finish(call->term->data, &(void **){&state}, 1, call->out, call->scratch);
}

Term *host_aggregate_of_nothing(Job *job, const HostAggregate *aggregate, Shape shape)
{
    return term_host(job, finish_nothing, aggregate, shape, NULL, 0);
}
