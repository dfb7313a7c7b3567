/*
 * wide_samples.c
 *    ANALYZE only counts a column's wide values, so a pointer to the first one serves for all.
 *
 * But it evaluates the expressions of indexes and statistics, which may fail on a mixture of rows.  So the
 * columns that they read stay together: as they are while maintenance_work_mem lasts, and then as earlier
 * rows had them.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic_ext.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/wide_samples.h"

#define WIDE_BYTES 8192

struct WideSamples {
    MemoryContext context;
    Bitmapset *computed; /* as pull_varattnos() numbers them */
    Datum *stand_ins;    /* for each column */
    List *examples;      /* HeapTuples, with their own wide values in those columns */
    size_t example_bytes;
    uint32 repeats;
};

static List *rows_about(Oid catalog_id, Oid index, AttrNumber attribute, Oid table)
{
    Relation catalog = table_open(catalog_id, AccessShareLock);
    ScanKeyData key;
    List *rows = NIL;

    ScanKeyInit(&key, attribute, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));

    SysScanDesc scan = systable_beginscan(catalog, index, true, NULL, 1, &key);

    for (HeapTuple row; (row = systable_getnext(scan));)
        rows = lappend(rows, heap_copytuple(row));
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return rows;
}

/* An ancestor's ANALYZE samples this table too.  Ancestors are not opened: their locks come before ours. */
static void add_statistics_columns(Relation relation, Oid owner, Bitmapset **columns)
{
    Bitmapset *own = NULL;
    ListCell *cell;

    foreach (cell, rows_about(StatisticExtRelationId, StatisticExtRelidIndexId,
                              Anum_pg_statistic_ext_stxrelid, owner)) {
        bool is_null;
        Datum stored = SysCacheGetAttr(STATEXTOID, lfirst(cell), Anum_pg_statistic_ext_stxexprs, &is_null);

        if (!is_null)
            pull_varattnos(stringToNode(TextDatumGetCString(stored)), 1, &own);
    }
    for (int member = -1; (member = bms_next_member(own, member)) >= 0;) {
        const char *name =
            get_attname(owner, (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber), true);
        int attribute = name ? get_attnum(RelationGetRelid(relation), name) : InvalidAttrNumber;

        *columns = bms_add_member(*columns, attribute - FirstLowInvalidHeapAttributeNumber);
    }
    foreach (cell,
             rows_about(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, owner))
        add_statistics_columns(relation, ((Form_pg_inherits)GETSTRUCT((HeapTuple)lfirst(cell)))->inhparent,
                               columns);
}

static Bitmapset *computed_columns(Relation relation)
{
    Bitmapset *columns = NULL;
    ListCell *cell;

    foreach (cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);

        pull_varattnos((Node *)RelationGetIndexExpressions(index), 1, &columns);
        pull_varattnos((Node *)RelationGetIndexPredicate(index), 1, &columns);
        index_close(index, AccessShareLock);
    }
    add_statistics_columns(relation, RelationGetRelid(relation), &columns);
    return columns;
}

WideSamples *wide_samples_create(Relation relation, MemoryContext context)
{
    WideSamples *samples = palloc(sizeof *samples);

    *samples = (WideSamples){context, computed_columns(relation),
                             palloc0(RelationGetNumberOfAttributes(relation) * sizeof(Datum))};
    return samples;
}

static bool is_computed(const WideSamples *samples, int column)
{
    return bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, samples->computed) ||
           bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, samples->computed);
}

static bool is_wide(const TupleTableSlot *row, int column)
{
    return !row->tts_isnull[column] && TupleDescAttr(row->tts_tupleDescriptor, column)->attlen == -1 &&
           VARSIZE_ANY(DatumGetPointer(row->tts_values[column])) > WIDE_BYTES;
}

static Datum pointer_to_copy(const WideSamples *samples, Datum value)
{
    size_t bytes = VARSIZE_ANY(DatumGetPointer(value));
    struct varlena *pointer = MemoryContextAlloc(samples->context, INDIRECT_POINTER_SIZE);
    varatt_indirect target = {
        memcpy(MemoryContextAlloc(samples->context, bytes), DatumGetPointer(value), bytes)};

    SET_VARTAG_EXTERNAL(pointer, VARTAG_INDIRECT);
    memcpy(VARDATA_EXTERNAL(pointer), &target, sizeof target);
    return PointerGetDatum(pointer);
}

static void add_example(WideSamples *samples, TupleTableSlot *row)
{
    MemoryContext outer = MemoryContextSwitchTo(samples->context);

    for (int i = 0; i < row->tts_nvalid; i++) {
        if (is_wide(row, i)) {
            samples->example_bytes += VARSIZE_ANY(DatumGetPointer(row->tts_values[i]));
            row->tts_values[i] = pointer_to_copy(samples, row->tts_values[i]);
        }
    }

    HeapTuple example = heap_form_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull);

    samples->examples = lappend(samples->examples, example);
    samples->example_bytes += example->t_len;
    MemoryContextSwitchTo(outer);
}

static void repeat_example(WideSamples *samples, TupleTableSlot *row)
{
    HeapTuple example =
        list_nth(samples->examples, (int)(samples->repeats++ % list_length(samples->examples)));

    for (int i = 0; i < row->tts_nvalid; i++)
        if (is_computed(samples, i))
            row->tts_values[i] = heap_getattr(example, i + 1, row->tts_tupleDescriptor, &row->tts_isnull[i]);
}

void wide_samples_replace(WideSamples *samples, TupleTableSlot *row)
{
    bool computes_on_wide = false;

    for (int i = 0; i < row->tts_nvalid; i++) {
        if (!is_wide(row, i))
            continue;
        if (is_computed(samples, i)) {
            computes_on_wide = true;
            continue;
        }
        if (!samples->stand_ins[i])
            samples->stand_ins[i] = pointer_to_copy(samples, row->tts_values[i]);
        row->tts_values[i] = samples->stand_ins[i];
    }
    if (!computes_on_wide)
        return;
    if (samples->examples && samples->example_bytes >= (size_t)maintenance_work_mem * 1024)
        repeat_example(samples, row);
    else
        add_example(samples, row);
}
