/*
 * host_keys.c
 *    Lets the engine group, join and sort by types whose equality or order only PostgreSQL knows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/rbtree.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "engine/step/rowwise.h"
#include "engine/term/kernels.h"
#include "exec/lower/host.h"

#define FIRST_SLOTS 256
#define MOST_CLASSES ((int64)1 << 48)

typedef struct ValueClass {
    Datum value;
    int64 number;
    uint32 hash;
    char status;
} ValueClass;

struct HostClasses {
    Lowering *lowering;
    Oid type;
    Oid collation;
    FmgrInfo hash;
    FmgrInfo equal;
    struct classes_hash *table;
    Step *owner; /* its arena is charged with the table's memory */
    int64 count; /* forgotten ones included */
    bool may_close;
    bool is_closed; /* to new classes */
};

#define CLASSES(table) ((HostClasses *)(table)->private_data)

#define SH_PREFIX classes
#define SH_ELEMENT_TYPE ValueClass
#define SH_KEY_TYPE Datum
#define SH_KEY value
#define SH_HASH_KEY(table, key)                                                                              \
    DatumGetUInt32(FunctionCall1Coll(&CLASSES(table)->hash, CLASSES(table)->collation, key))
#define SH_EQUAL(table, a, b)                                                                                \
    DatumGetBool(FunctionCall2Coll(&CLASSES(table)->equal, CLASSES(table)->collation, a, b))
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#include "engine/step/classify.h"

typedef struct ClassLookUp {
    HostClasses *classes;
    DatumReader reader;
    bool adds;
} ClassLookUp;

HostClasses *host_classes_create(Lowering *lowering, Oid equality, Oid type, Oid collation, bool may_close)
{
    HostClasses *classes = palloc(sizeof(HostClasses));
    RegProcedure left_hash, right_hash;
    Oid left, right;

    op_input_types(equality, &left, &right);
    if (left != right || !get_op_hash_functions(equality, &left_hash, &right_hash))
        return NULL;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "aisle classes", ALLOCSET_DEFAULT_SIZES);
    *classes = (HostClasses){lowering,
                             type,
                             collation,
                             .table = classes_create(memory, FIRST_SLOTS, classes),
                             .owner = step_create(lowering->job, sizeof(Step), NULL, NULL),
                             .may_close = may_close};
    step_arena(classes->owner);
    fmgr_info(left_hash, &classes->hash);
    fmgr_info(get_opcode(equality), &classes->equal);
    return classes;
}

/* False if the value is of no class. */
static bool find_class(const ClassLookUp *look_up, Datum value, int64 *number)
{
    HostClasses *classes = look_up->classes;
    uint32 hash = DatumGetUInt32(FunctionCall1Coll(&classes->hash, classes->collation, value));
    bool found = true;
    ValueClass *entry = look_up->adds && !classes->is_closed
                            ? classes_insert_hash(classes->table, value, hash, &found)
                            : classes_lookup_hash(classes->table, value, hash);

    if (!found) {
        MemoryContext before = MemoryContextSwitchTo(classes->table->ctx);

        entry->value = datumCopy(value, datum_view(&look_up->reader.type).kind != STORED_BYTES,
                                 look_up->reader.type.length);
        entry->number = classes->count++;
        MemoryContextSwitchTo(before);
    }
    *number = entry ? entry->number : -1 - (int64)hash;
    return entry || classes->is_closed;
}

static void number_rows(const KernelCall *call)
{
    const ClassLookUp *look_up = call->term->data;
    HostClasses *classes = look_up->classes;
    ExprContext *context = classes->lowering->context;
    MemoryContext before = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

    for (uint32 row = 0; row < call->count; row++) {
        NullableDatum arg = datum_read(&look_up->reader, &call->args[0], row);
        int64 number = 0;

        call->out->nulls[row] =
            arg.isnull || call_skips(call, row) || !find_class(look_up, arg.value, &number);
        call->out->ints[row] = number;
        ResetExprContext(context);
    }
    MemoryContextSwitchTo(before);

    size_t bytes = MemoryContextMemAllocated(classes->table->ctx, false);
    arena_charge(classes->owner->arena, bytes);

    /* Twice, since the table may double before the next look. */
    if (classes->may_close && look_up->adds && classes->table->members > 0 &&
        step_is_full(classes->owner, 2 * bytes))
        classes->is_closed = true;
}

Term *host_class_of(Lowering *lowering, HostClasses *classes, Value value, bool adds)
{
    ClassLookUp *look_up = palloc(sizeof(ClassLookUp));

    *look_up = (ClassLookUp){classes, datum_reader(lowering, classes->type, &value), adds};
    return term_host(lowering->job, number_rows, look_up,
                     int_shape(-1 - (int64)PG_UINT32_MAX, MOST_CLASSES, true), &value.term, 1);
}

static void forget_classes(void *argument)
{
    HostClasses *classes = argument;
    MemoryContext memory = classes->table->ctx;

    MemoryContextReset(memory);
    classes->table = classes_create(memory, FIRST_SLOTS, classes);
    classes->is_closed = false;
    arena_charge(classes->owner->arena, 0);
}

typedef struct OrderedClass {
    RBTNode node;
    Datum value;
    uint32 number;
} OrderedClass;

typedef struct OrderedClasses {
    Lowering *lowering;
    DatumReader reader;
    SortSupportData order;
    RBTree *tree;
    Arena *charged; /* with the tree's memory */
    uint32 count;
} OrderedClasses;

static int compare_classes(const RBTNode *a, const RBTNode *b, void *classes)
{
    return ApplySortComparator(((const OrderedClass *)a)->value, false, ((const OrderedClass *)b)->value,
                               false, &((OrderedClasses *)classes)->order);
}

static void keep_first_value(RBTNode *existing, const RBTNode *fresh, void *classes) {}

static RBTNode *allocate_class(void *classes)
{
    return MemoryContextAlloc(((OrderedClasses *)classes)->order.ssup_cxt, sizeof(OrderedClass));
}

static void number_rows_by_order(const KernelCall *call)
{
    OrderedClasses *self = (OrderedClasses *)call->term->data;
    const ColumnType *type = &self->reader.type;
    ExprContext *context = self->lowering->context;
    MemoryContext before = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

    for (uint32 row = 0; row < call->count; row++) {
        bool is_new;

        if (call_skips(call, row) || vector_is_null(&call->args[0], row))
            continue;

        OrderedClass wanted = {.value = datum_read(&self->reader, &call->args[0], row).value};
        OrderedClass *entry = (OrderedClass *)rbt_insert(self->tree, &wanted.node, &is_new);
        if (is_new) {
            MemoryContextSwitchTo(self->order.ssup_cxt);
            entry->value = datumCopy(wanted.value, datum_view(type).kind != STORED_BYTES, type->length);
            entry->number = self->count++;
            MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
        }
        call->out->nulls[row] = 0;
        call->out->ints[row] = entry->number;
        ResetExprContext(context);
    }
    MemoryContextSwitchTo(before);
    arena_charge(self->charged, MemoryContextMemAllocated(self->order.ssup_cxt, false));
}

static Term *class_by_order(Lowering *lowering, Value value, Oid sort_operator, Oid type, Oid collation)
{
    OrderedClasses *self = palloc(sizeof(OrderedClasses));
    *self = (OrderedClasses){
        lowering,
        datum_reader(lowering, type, &value),
        {.ssup_cxt = AllocSetContextCreate(CurrentMemoryContext, "aisle classes", ALLOCSET_DEFAULT_SIZES),
         .ssup_collation = collation},
        rbt_create(sizeof(OrderedClass), compare_classes, keep_first_value, allocate_class, NULL, self),
        arena_create_child(lowering->job->arena)};
    PrepareSortSupportFromOrderingOp(sort_operator, &self->order);
    return term_host(lowering->job, number_rows_by_order, self, int_shape(0, PG_UINT32_MAX, true),
                     &value.term, 1);
}

Column *host_equality_column(Lowering *lowering, Step *compute, Value value, Oid equality, Expr *expression,
                             bool rows_may_move)
{
    Oid sort_operator = get_ordering_op_for_equality_op(equality, true);
    Oid type = exprType((Node *)expression), collation = exprCollation((Node *)expression);

    if (!op_hashjoinable(equality, type) && OidIsValid(sort_operator))
        return compute_add(compute, class_by_order(lowering, value, sort_operator, type, collation));

    HostClasses *classes = host_classes_create(lowering, equality, type, collation, rows_may_move);
    Step *step = compute->input =
        classify_create(lowering->job, compute->input,
                        (Classifier){host_class_of(lowering, classes, value, true), forget_classes, classes});
    Column *number = step->columns.items[step->columns.count - 1];

    column_list_append(lowering->job, &compute->columns, number);
    return number;
}

typedef struct OperatorOrder {
    HostOrder order;
    ExprContext *context;
    ColumnType type;
    SortSupportData support;
} OperatorOrder;

static Datum ordered_datum(const OperatorOrder *self, Bytes bytes)
{
    int64 integer;

    if (datum_view(&self->type).kind == STORED_BYTES)
        return column_datum_from_bytes(&self->type, bytes);
    memcpy(&integer, bytes.data, sizeof integer);
    return column_datum_from_int(&self->type, integer);
}

static int compare_by_operator(const HostOrder *order, Bytes a, Bytes b)
{
    OperatorOrder *self = (OperatorOrder *)order;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);
    int result =
        ApplySortComparator(ordered_datum(self, a), false, ordered_datum(self, b), false, &self->support);

    MemoryContextSwitchTo(before);
    ResetExprContext(self->context);
    return result;
}

OrderKey host_order_key(Lowering *lowering, Step *compute, Value value, Oid type, Oid sort_operator,
                        Oid collation)
{
    OperatorOrder *self = palloc(sizeof(OperatorOrder));
    *self = (OperatorOrder){{compare_by_operator},
                            lowering->context,
                            datum_reader(lowering, type, &value).type,
                            {.ssup_cxt = CurrentMemoryContext, .ssup_collation = collation}};
    PrepareSortSupportFromOrderingOp(sort_operator, &self->support);
    if (value.view.kind != STORED_BYTES)
        value.term = term_integer_bytes(lowering->job, value.term);
    return (OrderKey){.column = compute_add(compute, value.term), .host = &self->order};
}
