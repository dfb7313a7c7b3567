/*
 * writing.c
 *    Keeps the Writings, and ends them with their statements and subtransactions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "replication/logicalworker.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/index.h"
#include "grid/table/insert.h"
#include "grid/table/load.h"
#include "grid/table/locked.h"
#include "grid/table/node_sql.h"
#include "grid/table/node_unique.h"
#include "grid/table/upkeep.h"
#include "grid/table/writing.h"
#include "store/extent_writer.h"
#include "store/refusals.h"
#include "store/statistics.h"

#define MOST_HELD_BYTES ((size_t)128 * 1024 * 1024)

/* Statistics are fetched after a statement that brings this many rows, and this share of the table. */
#define ROWS_WORTH_SUMMING 16
#define SHARE_WORTH_SUMMING 0.2

static ExecutorStart_hook_type next_executor_start;
static ExecutorFinish_hook_type next_executor_finish;

static List *writings;
static Writing *latest;
static size_t held_bytes;
static CommandId ticket_command = InvalidCommandId;
static bool is_working; /* what it calls may run queries of its own */

static void note_index(Writing *writing, Relation index)
{
    List *expressions = list_make2(RelationGetIndexExpressions(index), RelationGetIndexPredicate(index));
    ListCell *cell;

    writing->has_exclusion |= index->rd_index->indisexclusion;
    if (!index_is_unique_at_once(index))
        return;
    writing->key_count++;
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
        if (index->rd_index->indkey.values[i] > 0)
            writing->key_columns = bms_add_member(writing->key_columns, index->rd_index->indkey.values[i]);
    foreach (cell, pull_var_clause((Node *)expressions, 0))
        writing->key_columns = bms_add_member(writing->key_columns, lfirst_node(Var, cell)->varattno);
}

static Writing *writing_create(Relation relation, CommandId command)
{
    MemoryContext context =
        AllocSetContextCreate(TopTransactionContext, "aisle writing", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    const Placement *placement = placement_of(RelationGetRelid(relation));
    Writing *writing = palloc(sizeof *writing);
    ListCell *cell;

    *writing = (Writing){RelationGetRelid(relation),
                         command,
                         GetCurrentSubTransactionId(),
                         context,
                         placement,
                         router_create(relation, placement),
                         .held = new_rows_create(context),
                         .parents = new_rows_create(context),
                         .orphans = new_rows_create(context),
                         .deletes = new_rows_create(context),
                         .plain_updates = new_rows_create(context),
                         .updates = new_rows_create(context),
                         .batch_rows = load_batch_rows(placement),
                         .row_context = AllocSetContextCreate(context, "aisle row", ALLOCSET_SMALL_SIZES)};
    foreach (cell, placement_rule(placement)->kind == PLACED_WITH_PARENT ? placement->child_columns
                                                                         : writing->router->columns)
        writing->placing_columns = bms_add_member(writing->placing_columns, lfirst_int(cell));
    foreach (cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

        forward_index(index);
        note_index(writing, index);
        index_close(index, NoLock);
    }
    MemoryContextSwitchTo(TopTransactionContext);
    writings = lappend(writings, writing);
    MemoryContextSwitchTo(outer);
    return writing;
}

static bool is_writing(const Writing *writing, Relation relation, CommandId command)
{
    return writing->table == RelationGetRelid(relation) && writing->command == command &&
           writing->subtransaction == GetCurrentSubTransactionId();
}

Writing *writing_for(Relation relation, CommandId command)
{
    ListCell *cell;

    if (latest && is_writing(latest, relation, command))
        return latest;
    foreach (cell, writings)
        if (is_writing(lfirst(cell), relation, command))
            return latest = lfirst(cell);

    return latest = writing_create(relation, command);
}

Writing *writing_for_row(Relation relation, CommandId command, CmdType kind)
{
    refuse_if_published(relation, kind);

    /* Logical replication applies each row as a command of its own, and no hook hears it end. */
    if (IsLogicalWorker() && latest && latest->command < command)
        writings_finish_table(RelationGetRelid(relation));
    return writing_for(relation, command);
}

bool writing_has_removed(Oid table)
{
    ListCell *cell;

    foreach (cell, writings)
        if (((Writing *)lfirst(cell))->table == table && ((Writing *)lfirst(cell))->has_removed)
            return true;
    return false;
}

void writing_allow_tickets(CommandId command)
{
    ticket_command = command;
}

bool writing_needs_no_tids(CommandId command)
{
    return command == ticket_command;
}

bool writing_skips_duplicates(Oid table)
{
    ListCell *cell;

    foreach (cell, writings)
        if (((Writing *)lfirst(cell))->table == table && ((Writing *)lfirst(cell))->rows_processed &&
            ((Writing *)lfirst(cell))->command == GetCurrentCommandId(false))
            return true;
    return false;
}

static void clear_held(Writing *writing)
{
    held_bytes -= writing->held_bytes;
    writing->held_bytes = 0;
    new_rows_clear(&writing->held);
    new_rows_clear(&writing->deletes);
    new_rows_clear(&writing->plain_updates);
    new_rows_clear(&writing->updates);
    writing->sent_in = InvalidSubTransactionId;
}

static bool has_rows_to_send(const Writing *writing)
{
    return writing->held_bytes > 0 && writing->sent_in == InvalidSubTransactionId;
}

static bool is_any_row(const NewRow *row)
{
    return true;
}

/* Removals go first, since they free keys.  What is learnt of the rows holds only in the subtransaction that
 * sends them. */
void writing_flush(Writing *writing, Relation relation)
{
    if (!has_rows_to_send(writing))
        return;

    MemoryContext outer = scratch_begin();
    bool is_own = GetCurrentSubTransactionId() == writing->subtransaction;
    NewRows updates = is_own ? writing->updates : new_rows_pick(&writing->updates, is_any_row);
    NewRows inserts = is_own ? writing->held : new_rows_pick(&writing->held, is_any_row);

    writing->sent_in = GetCurrentSubTransactionId();
    locked_delete(writing, relation, &writing->deletes);
    locked_update_in_place(writing, relation, &writing->plain_updates);
    locked_update(writing, relation, &updates);
    rows_send(writing, relation, &inserts, &(Sending){0});
    if (is_own) {
        clear_held(writing);
        node_unique_check_if_many(writing, relation);
    }
    scratch_end(outer);
}

void writing_unlatch(Writing *writing, Relation relation)
{
    writing_flush(writing, relation);
    if (writing->is_latched)
        keys_unlatch_table(relation);
    writing->is_latched = false;
    hash_destroy(writing->locked);
    writing->locked = NULL;
}

/* The writer's lock lasts as long as its subtransaction, but it may have dropped the table. */
static void with_relation(Writing *writing, void (*work)(Writing *, Relation))
{
    Relation relation = try_relation_open(writing->table, NoLock);

    if (relation) {
        work(writing, relation);
        relation_close(relation, NoLock);
    }
}

static void flush_before(CommandId command)
{
    ListCell *cell;

    foreach (cell, writings)
        if (((Writing *)lfirst(cell))->command < command && has_rows_to_send(lfirst(cell)))
            with_relation(lfirst(cell), writing_flush);
}

void writings_flush(void)
{
    flush_before(InvalidCommandId);
}

void writing_hold(Writing *writing, NewRows *rows, TupleTableSlot *slot, NewRow row)
{
    size_t before = rows->list.weight;

    new_rows_add(rows, slot, row);

    size_t bytes = rows->list.weight - before + sizeof(NewRow);

    writing->held_bytes += bytes;
    held_bytes += bytes;
}

void writing_flush_if_full(Writing *writing, Relation relation)
{
    if (held_bytes > MOST_HELD_BYTES)
        writings_flush();
    else if (new_rows_count(&writing->held) >= writing->batch_rows ||
             writing->held.list.weight >= 2 * EXTENT_VALUE_BYTES)
        writing_flush(writing, relation);
}

static void forget(Writing *writing)
{
    clear_held(writing);
    latest = NULL;
    writings = list_delete_ptr(writings, writing);
    MemoryContextDelete(writing->context);
}

static void finish(Writing *writing, Relation relation)
{
    MemoryContext outer = scratch_begin();

    writing_unlatch(writing, relation);
    family_gather(writing, relation);
    family_adopt(writing, relation);
    node_unique_check(writing, relation);

    /* A statement that needed only some nodes must not come to need the others. */
    if (writing->rows_unsummed >= ROWS_WORTH_SUMMING &&
        (double)writing->rows_unsummed >= table_row_estimate(relation) * SHARE_WORTH_SUMMING &&
        bms_num_members(writing->places_written) >= places_to_read(writing->placement))
        placed_statistics_refresh(relation);
    scratch_end(outer);
}

/* Finishing one may add others, for the tables that follow its own. */
static void finish_all(Oid table, CommandId first_command, SubTransactionId first_subtransaction)
{
    for (int i = 0; i < list_length(writings);) {
        Writing *writing = list_nth(writings, i);

        if ((OidIsValid(table) && writing->table != table) || writing->command < first_command ||
            writing->subtransaction < first_subtransaction) {
            i++;
            continue;
        }
        with_relation(writing, finish);
        forget(writing);
    }
}

void writings_finish_table(Oid table)
{
    finish_all(table, FirstCommandId, InvalidSubTransactionId);
}

void writings_finish_commands(CommandId first)
{
    finish_all(InvalidOid, first, InvalidSubTransactionId);
}

/* A query in a trigger or a volatile function sees the parents that have moved, so it must see their children
 * move. */
static void gather_families_for(Snapshot snapshot)
{
    if (is_working || snapshot->curcid < GetCurrentCommandId(false))
        return;
    is_working = true;
    for (int i = 0; i < list_length(writings); i++) {
        Writing *writing = list_nth(writings, i);

        if (writing->command < snapshot->curcid &&
            writing->parents_gathered < new_rows_count(&writing->parents)) {
            with_relation(writing, family_gather);
            snapshot->curcid = GetCurrentCommandId(false);
        }
    }
    is_working = false;
}

static bool writes(const QueryDesc *query)
{
    return query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE;
}

static void start_executor(QueryDesc *query, int flags)
{
    if (ActivePortal && ActivePortal->status == PORTAL_DEFINED && ActivePortal->name[0] != '\0')
        fetch_note_cursor();
    if (writings != NIL && query->snapshot) {
        flush_before(query->snapshot->curcid);
        gather_families_for(query->snapshot);
    }
    next_executor_start(query, flags);
}

static void finish_executor(QueryDesc *query)
{
    if (writes(query))
        writings_flush();
    next_executor_finish(query);
    if (writes(query))
        writings_finish_commands(query->estate->es_output_cid);
}

static void discard(SubTransactionId subtransaction)
{
    for (int i = list_length(writings) - 1; i >= 0; i--) {
        Writing *writing = list_nth(writings, i);

        if (writing->sent_in >= subtransaction)
            writing->sent_in = InvalidSubTransactionId;
        writing->parents_gathered = 0;
        if (writing->subtransaction >= subtransaction)
            forget(writing);
    }
    is_working = false;
    fetch_discard(subtransaction);
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        writings_finish_commands(FirstCommandId);
    } else {
        discard(TopSubTransactionId);
        ticket_command = InvalidCommandId;
        tickets_forget();
    }
}

static void pass_to_parent(SubTransactionId own, SubTransactionId parent)
{
    ListCell *cell;

    foreach (cell, writings) {
        Writing *writing = lfirst(cell);

        if (writing->sent_in == own && parent == writing->subtransaction)
            clear_held(writing);
        else if (writing->sent_in == own)
            writing->sent_in = parent;
    }
}

static void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
                                    void *unused)
{
    if (event == SUBXACT_EVENT_PRE_COMMIT_SUB)
        finish_all(InvalidOid, FirstCommandId, own);
    else if (event == SUBXACT_EVENT_COMMIT_SUB)
        pass_to_parent(own, parent);
    else if (event == SUBXACT_EVENT_ABORT_SUB)
        discard(own);
}

void writing_init(void)
{
    next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    next_executor_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
    ExecutorStart_hook = start_executor;
    ExecutorFinish_hook = finish_executor;
    RegisterXactCallback(on_transaction_event, NULL);
    RegisterSubXactCallback(on_subtransaction_event, NULL);
}
