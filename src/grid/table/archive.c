/*
 * archive.c
 *    Nodes have no constraints, so the controller looks for a row that breaks one afterwards.  Keys are
 *    checked as in a load.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/table/archive.h"
#include "grid/table/key_criteria.h"
#include "grid/table/keys.h"
#include "grid/table/node_sql.h"
#include "grid/table/node_unique.h"
#include "grid/table/references.h"
#include "grid/table/scan.h"
#include "grid/table/upkeep.h"
#include "joinindex/remote.h"
#include "pg/constraints.h"
#include "plan/build.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/refusals.h"
#include "store/statistics.h"

/* An expression over the target's columns, in terms of the source's.  NULL if it lacks one, or collates it
 * otherwise. */
static Node *in_source_terms(const Node *expression, Relation source, const AttrNumber *columns)
{
    Node *result = copyObjectImpl(expression);
    ListCell *cell;

    foreach (cell, pull_var_clause(result, 0)) {
        Var *var = lfirst(cell);

        if (var->varattno <= 0 || columns[var->varattno - 1] == 0)
            return NULL;
        var->varattno = columns[var->varattno - 1];
        if (var->varcollid != TupleDescAttr(RelationGetDescr(source), var->varattno - 1)->attcollation)
            return NULL;
    }
    return result;
}

static bool has_valid_check(Relation relation, const Node *expression)
{
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;

    for (int i = 0; constraints && i < constraints->num_check; i++)
        if (constraints->check[i].ccvalid && equal(stringToNode(constraints->check[i].ccbin), expression))
            return true;
    return false;
}

static Expr *is_null(Form_pg_attribute attribute)
{
    return build_null_test((Expr *)makeVar(1, attribute->attnum, attribute->atttypid, attribute->atttypmod,
                                           attribute->attcollation, 0),
                           IS_NULL);
}

Expr *rows_refused_by(Relation target, Relation source, const AttrNumber *columns)
{
    TupleDesc descriptor = RelationGetDescr(target);
    List *failures = NIL;

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attnotnull &&
            (columns[i] == 0 || !attribute_has_no_nulls(source, columns[i])))
            failures = lappend(failures, is_null(TupleDescAttr(descriptor, i)));
    for (int i = 0; descriptor->constr && i < descriptor->constr->num_check; i++) {
        Node *check = stringToNode(descriptor->constr->check[i].ccbin);

        if (contain_mutable_functions(check) ||
            !has_valid_check(source, in_source_terms(check, source, columns)))
            failures = lappend(failures, make_notclause(expression_planner((Expr *)check)));
    }
    return failures == NIL ? NULL : list_length(failures) == 1 ? linitial(failures) : make_orclause(failures);
}

/* If not, an old row might break one, and be taken for a new one. */
static bool constraints_hold(Relation relation)
{
    TupleDesc descriptor = RelationGetDescr(relation);

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attnotnull &&
            !attribute_has_no_nulls(relation, (AttrNumber)(i + 1)))
            return false;
    for (int i = 0; descriptor->constr && i < descriptor->constr->num_check; i++)
        if (!descriptor->constr->check[i].ccvalid ||
            contain_mutable_functions(stringToNode(descriptor->constr->check[i].ccbin)))
            return false;
    return true;
}

static bool hash_alike(const Placement *from, const Placement *to, const AttrNumber *columns)
{
    ListCell *own, *other;

    if (from->group->id != to->group->id || list_length(from->hash_columns) != list_length(to->hash_columns))
        return false;
    forboth (own, from->hash_columns, other, to->hash_columns)
        if (columns[lfirst_int(other) - 1] != lfirst_int(own) ||
            !columns_hash_alike(from->table, lfirst_int(own), to->table, lfirst_int(other)))
            return false;
    return true;
}

static bool have_same_criteria(Relation source, const Placement *from, const Placement *to,
                               const AttrNumber *columns)
{
    for (int place = 0; place < from->node_count; place++)
        if (!equal(list_nth(from->criteria, place),
                   in_source_terms(list_nth(to->criteria, placement_place_of_node(to, from->node_ids[place])),
                                   source, columns)))
            return false;
    return from->node_count == to->node_count;
}

static bool rows_can_stay(Relation source, const Placement *from, const Placement *to,
                          const AttrNumber *columns)
{
    for (int place = 0; place < from->node_count; place++)
        if (placement_place_of_node(to, from->node_ids[place]) < 0)
            return false;
    switch (from->kind) {
    case PLACED_BY_HASH:
        return to->kind == PLACED_AT_RANDOM || (to->kind == PLACED_BY_HASH && hash_alike(from, to, columns));
    case PLACED_BY_CRITERIA:
        return to->kind == PLACED_AT_RANDOM ||
               (to->kind == PLACED_BY_CRITERIA && have_same_criteria(source, from, to, columns));
    case PLACED_AT_RANDOM:
    case PLACED_WITH_PARENT:
        return to->kind == PLACED_AT_RANDOM;
    default:
        return false;
    }
}

const char *placed_copy_refuse(Relation source, Relation target, const AttrNumber *columns)
{
    const Placement *from = placement_of(RelationGetRelid(source));
    const Placement *to = placement_of(RelationGetRelid(target));
    const Expr *refused = rows_refused_by(target, source, columns);

    if (!from || !to || !rows_can_stay(source, from, to, columns))
        return "the tables are not placed alike";
    if (node_unique_checked_columns(to) != NIL ||
        keys_on_many_nodes(router_create(target, to), target) != NIL)
        return "the target has a key that must be looked for on every node";
    if (refused && (!constraints_hold(target) || !expression_on_nodes(refused)))
        return "nodes cannot test the target's constraints";
    return NULL;
}

/* PostgreSQL words the error. */
static void check_constraints(const DeletedCopy *copy, const Bitmapset *places)
{
    const Expr *refused = rows_refused_by(copy->target, copy->source, copy->columns);
    Replies *failing = refused ? scan_nodes(copy->target, NULL, places, ALL_COLUMNS,
                                            psprintf("WHERE %s LIMIT 1", expression_on_nodes(refused)))
                               : NULL;

    if (failing && replies_count(failing) > 0) {
        EState *estate = CreateExecutorState();
        ResultRelInfo *result = makeNode(ResultRelInfo);
        TupleTableSlot *slot = table_slot_create(copy->target, &estate->es_tupleTable);

        InitResultRelInfo(result, copy->target, 0, NULL, 0);
        remote_row_store(replies_at(failing, 0), RelationGetRelid(copy->target), slot);
        ExecConstraints(result, slot, estate);
        elog(ERROR, "a node and the controller disagree about a constraint");
    }
    replies_free(failing);
}

/* A node replies with the rows whose keys it may have already, and then with a count that has no values. */
static uint64 read_replies(Relation target, Replies *replies)
{
    TupleTableSlot *slot = table_slot_create(target, NULL);
    uint64 rows = 0;

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *reply = replies_at(replies, i);

        if (reply->head.length == 0) {
            rows += reply->head.row;
        } else {
            remote_row_store(reply, RelationGetRelid(target), slot);
            keys_recheck_row(target, slot);
        }
    }
    ExecDropSingleTupleTableSlot(slot);
    replies_free(replies);
    return rows;
}

static void count_rows(Relation target, uint64 rows, bool reached_all_nodes)
{
    pgstat_count_heap_insert(target, (PgStat_Counter)rows);
    if (reached_all_nodes)
        placed_statistics_refresh(target);
    else
        statistics_count(target, (int64)rows, (int64)rows);
}

uint64 placed_copy_deleted_rows(const DeletedCopy *copy, uint64 requests_before)
{
    MemoryContext outer = scratch_begin();
    const Placement *from = placement_of(RelationGetRelid(copy->source));
    const Placement *to = placement_of(RelationGetRelid(copy->target));
    Call *call = call_to_write(to, copy->snapshot, copy->command, OP_ARCHIVE, &from->table, sizeof(Oid));
    Bitmapset *places = NULL;

    appendBinaryStringInfo(&call->start, (const char *)copy->columns,
                           RelationGetNumberOfAttributes(copy->target) * (int)sizeof(AttrNumber));
    for (int place = 0; place < from->node_count; place++)
        if (node_latest_request[from->node_ids[place]] > requests_before)
            places = bms_add_member(places, placement_place_of_node(to, from->node_ids[place]));
    for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
        call_request(call, place);
    refuse_if_published(copy->target, CMD_INSERT);
    notice_leave(to->table, copy->command);

    Latches *latches = keys_latch_table(copy->target);
    Replies *replies = call_run(call);

    keys_release(latches);

    uint64 rows = read_replies(copy->target, replies);

    if (rows > 0) {
        check_constraints(copy, places);
        count_rows(copy->target, rows, bms_num_members(places) == to->node_count);
    }
    scratch_end(outer);
    return rows;
}

typedef struct Indexing {
    Serving *serving;
    IndexWriter *writer;
} Indexing;

/* It waits for nobody, since the controller holds a latch. */
static void index_row(void *argument, TupleTableSlot *row)
{
    const Indexing *indexing = argument;

    slot_getallattrs(row);
    if (!index_writer_add(indexing->writer, row, tid_row(&row->tts_tid), UNIQUE_CHECK_PARTIAL))
        serve_reply(indexing->serving, (RowHead){tid_row(&row->tts_tid)}, row, 0);
}

void serve_archive(Serving *serving)
{
    int count = RelationGetNumberOfAttributes(serving->relation);
    AttrNumber *columns = palloc0(count * sizeof(AttrNumber));
    Indexing indexing = {serving, index_writer_begin(serving->relation)};
    Oid table;

    keep_freed_memory();
    WIRE_GET(serving->request, table);
    for (int i = 0; i < count; i++)
        WIRE_GET(serving->request, columns[i]);

    Relation source = serve_open_table(table, AccessShareLock);
    uint64 rows =
        copy_deleted_rows(&(DeletedCopy){source, serving->relation, columns, GetActiveSnapshot(),
                                         node_command(), indexing.writer ? index_row : NULL, &indexing});

    serve_reply(serving, (RowHead){rows}, NULL, 0);
    if (indexing.writer)
        index_writer_end(indexing.writer);
    table_close(source, NoLock);
}
