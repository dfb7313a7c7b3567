/*
 * run.c
 *    Writes through the access method: in batches, unless the view has indexes of its own.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "engine/step/rowwise.h"
#include "exec/job_host.h"
#include "exec/lower/host.h"
#include "exec/outlet/batch_writer.h"
#include "joinindex/remote.h"
#include "joinindex/run.h"
#include "pg/executor.h"
#include "plan/build.h"
#include "plan/optimize.h"
#include "store/options.h"

typedef struct Run {
    MemoryContext outer;
    EState *estate;
    List *relations;
    Lowering *lowering;
    Step *top;
    List *columns;
} Run;

static Run run_begin(const Backlog *backlog, Select select)
{
    Run run = {CurrentMemoryContext, CreateExecutorState()};
    Algebra algebra = *backlog->algebra;
    ListCell *cell;

    MemoryContextSwitchTo(run.estate->es_query_cxt);
    run.estate->es_snapshot = backlog->snapshot;

    Rel *rel = copyObjectImpl(select.rel);

    foreach (cell, select.outputs)
        run.columns = lappend(run.columns, rel_compute(&algebra, &rel, lfirst(cell)));
    rel = optimize(&algebra, rel, run.columns);
    run.relations = rel_open_tables(rel);
    run.lowering = lowering_create(job_begin(CurrentMemoryContext, false), run.estate,
                                   CreateExprContext(run.estate), algebra.column_count, rel_count(rel));
    run.top = lower_rel(run.lowering, rel);
    return run;
}

static void run_end(Run *run)
{
    job_end(run->lowering->job);
    close_tables(run->relations);
    MemoryContextSwitchTo(run->outer);
    FreeExecutorState(run->estate);
}

/* Returns the number of rows. */
static int64 visit_rows(Run *run, void (*visit)(Run *run, TupleTableSlot *row, void *argument),
                        void *argument)
{
    int count = list_length(run->columns);
    DatumReader *readers = palloc(sizeof(DatumReader) * count);
    Result *result = lower_result(run->lowering, run->top, run->columns, readers);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(ExecTypeFromExprList(run->columns), &TTSOpsVirtual);
    int64 rows = 0;

    for (const Chunk *chunk; (chunk = result_next(result)); rows += chunk->count) {
        for (uint32 row = 0; row < chunk->count; row++) {
            MemoryContextSwitchTo(GetPerTupleMemoryContext(run->estate));
            ExecClearTuple(slot);
            for (int i = 0; i < count; i++) {
                NullableDatum field = datum_read(&readers[i], &chunk->vectors[i], row);

                slot->tts_values[i] = field.value;
                slot->tts_isnull[i] = field.isnull;
            }
            MemoryContextSwitchTo(run->estate->es_query_cxt);
            visit(run, ExecStoreVirtualTuple(slot), argument);
            ResetPerTupleExprContext(run->estate);
        }
    }
    return rows;
}

static void insert_row(Run *run, TupleTableSlot *row, void *argument)
{
    ResultRelInfo *target = argument;
    TupleTableSlot *slot = ExecCopySlot(ExecGetReturningSlot(run->estate, target), row);

    simple_table_tuple_insert(target->ri_RelationDesc, slot);
    insert_index_entries(target, slot, run->estate, NULL);
}

static int64 insert_rows(Run *run, Relation view)
{
    ResultRelInfo *target = makeNode(ResultRelInfo);

    InitResultRelInfo(target, view, 0, NULL, 0);
    ExecOpenIndices(target, false);

    int64 rows = visit_rows(run, insert_row, target);

    ExecCloseIndices(target);
    ExecResetTupleTable(run->estate->es_tupleTable, false);
    return rows;
}

static Rel *sorted(Rel *rel, List *keys)
{
    Rel *sort = rel_make(REL_SORT, rel, NULL);
    ListCell *cell;

    foreach (cell, keys) {
        const TypeCacheEntry *type =
            lookup_type_cache(getBaseType(exprType(lfirst(cell))), TYPECACHE_LT_OPR | TYPECACHE_EQ_OPR);
        SortGroupClause *clause = makeNode(SortGroupClause);

        clause->eqop = type->eq_opr;
        clause->sortop = type->lt_opr;
        if (OidIsValid(clause->sortop)) {
            sort->keys = lappend(sort->keys, lfirst(cell));
            sort->clauses = lappend(sort->clauses, clause);
        }
    }
    return sort->keys ? sort : rel;
}

/* An output for each attribute, in the order of the organizing keys, so that zone maps serve before any
 * groom. */
static Select as_view_rows(const Backlog *backlog, Relation view, Select rows)
{
    const List *attributes = backlog->definition->attributes;
    List *outputs = NIL, *keys = NIL;
    ListCell *cell;

    for (int i = 0; i < RelationGetNumberOfAttributes(view); i++) {
        const FormData_pg_attribute *attribute = TupleDescAttr(RelationGetDescr(view), i);
        Expr *value =
            (Expr *)(attribute_is_gone(attribute)
                         ? makeNullConst(INT4OID, -1, InvalidOid)
                         : makeNullConst(attribute->atttypid, attribute->atttypmod, attribute->attcollation));

        foreach (cell, attributes)
            if (lfirst_int(cell) == i + 1)
                value = list_nth(rows.outputs, foreach_current_index(cell));
        outputs = lappend(outputs, rel_compute(backlog->algebra, &rows.rel, value));
    }
    foreach (cell, outputs ? option_columns(RelationGetRelid(view), &organize_on_option) : NIL)
        keys = lappend(keys, list_nth(outputs, lfirst_int(cell) - 1));
    return (Select){sorted(rows.rel, keys), outputs};
}

int64 write_index_rows(const Backlog *backlog, Select rows)
{
    if (!rows.rel)
        return 0;

    Relation view = table_open(backlog->definition->index, NoLock);
    Run run =
        run_begin(backlog, as_view_rows(backlog, view, (Select){copyObjectImpl(rows.rel), rows.outputs}));
    int64 count = view->rd_rel->relhasindex
                      ? insert_rows(&run, view)
                      : batch_write_expressions(&(WriteTarget){view, GetCurrentCommandId(true)}, run.lowering,
                                                compute_create(run.lowering->job, run.top), run.columns);

    run_end(&run);
    table_finish_bulk_insert(view, 0);
    table_close(view, NoLock);
    return count;
}

static void delete_numbered_row(Run *run, TupleTableSlot *number, void *view)
{
    erase_index_row(view, (uint64)DatumGetInt64(number->tts_values[0]), run->estate->es_snapshot);
}

int64 delete_index_rows(const Backlog *backlog, Select numbers)
{
    if (!numbers.rel)
        return 0;

    Relation view = table_open(backlog->definition->index, NoLock);
    Run run = run_begin(backlog, (Select){sorted(numbers.rel, numbers.outputs), numbers.outputs});
    int64 count = visit_rows(&run, delete_numbered_row, view);

    run_end(&run);
    table_close(view, NoLock);
    return count;
}

typedef struct Taker {
    TakeRow take;
    void *argument;
} Taker;

static void hand_over(Run *run, TupleTableSlot *row, void *taker)
{
    ((Taker *)taker)->take(row, ((Taker *)taker)->argument);
}

void read_rows(const Backlog *backlog, Select rows, TakeRow take, void *argument)
{
    Run run = run_begin(backlog, rows);

    visit_rows(&run, hand_over, &(Taker){take, argument});
    run_end(&run);
}

static void take_count(TupleTableSlot *row, void *count)
{
    *(int64 *)count = DatumGetInt64(row->tts_values[0]);
}

int64 count_rows(const Backlog *backlog, Rel *rel)
{
    Rel *group = rel_make(REL_GROUP, rel, NULL);
    List *outputs = list_make1(group_aggregate(backlog->algebra, group, build_aggregate(F_COUNT_, NULL)));
    int64 count = 0;

    read_rows(backlog, (Select){group, outputs}, take_count, &count);
    return count;
}
