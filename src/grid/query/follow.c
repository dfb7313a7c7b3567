/*
 * follow.c
 *    Each node takes cuts and reads histories as a single server does, in its form of the controller's
 *    snapshot.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "grid/commit/durable.h"
#include "grid/connection.h"
#include "grid/query/follow.h"
#include "grid/query/parcel.h"
#include "grid/query/spread.h"
#include "grid/standby/confirm.h"
#include "grid/table/call.h"
#include "grid/table/ddl.h"
#include "grid/table/node_sql.h"
#include "joinindex/backlog.h"
#include "joinindex/remote.h"
#include "pg/compat.h"
#include "store/hold.h"
#include "store/meta.h"
#include "store/statistics.h"

/* A scan numbers a row by its place, and then by its number there; a replicated one by its id. */
#define PLACE_STRIDE ((uint64)1 << 40)

StaticAssertDecl(ROW_NUMBER_LIMIT <= PLACE_STRIDE, "a node's row numbers stay below the next place's");

typedef enum Action {
    TAKE_CUT,     /* answers with a NodeCut */
    READ_HISTORY, /* from a NodeCut; answers with a History, or with nothing */
    HOLD_FROM,    /* a NodeCut; with none, the hold ends */
} Action;

/* A PACKET_SOURCE, before its NodeCut if it has one. */
typedef struct SourceHead {
    int32 scan, member;
    int64 ages;
    uint64 first_number;
} SourceHead;

typedef struct NodeSource {
    RowSource source;
    const Rel *get;
    List *heads; /* for each member */
    List *cuts;
} NodeSource;

/* `cuts` may be NULL, and so may any of them.  Returns each place's answer, aligned. */
static Bytes *ask_nodes(const Placement *placement, Action action, const NodeCut *const *cuts,
                        Snapshot snapshot)
{
    NodeRequest *requests[MOST_TABLE_NODES];
    Bytes *answers = palloc(sizeof(Bytes) * placement->node_count);

    nodes_connect(placement->node_ids, placement->node_count);
    for (int place = 0; place < placement->node_count; place++) {
        const NodeCut *cut = cuts ? cuts[place] : NULL;
        const char *values[] = {table_name_on_nodes(placement->table), psprintf("%d", action),
                                cut ? (const char *)cut : ""};

        requests[place] = node_send(
            placement->node_ids[place],
            &(NodeStatement){"SELECT aisle.follow_table($1, $2, $3)", NODE_READ, snapshot,
                             .parameter_count = 3, .types = (Oid[]){REGCLASSOID, INT4OID, BYTEAOID},
                             .values = values, .lengths = (int[]){0, 0, cut ? (int)node_cut_size(cut) : 0},
                             .formats = (int[]){0, 0, 1}, .binary = true, .prepare = true});
    }
    for (int place = 0; place < placement->node_count; place++) {
        const PGresult *result = node_next(requests[place]);
        size_t length = PQgetlength(result, 0, 0);

        answers[place] = (Bytes){memcpy(palloc(length), PQgetvalue(result, 0, 0), length), length};
        node_finish(requests[place]);
    }
    return answers;
}

static void take_cuts(Oid table, Snapshot snapshot, StringInfo cuts)
{
    const Placement *placement = placement_of(table);
    const Bytes *answers = ask_nodes(placement, TAKE_CUT, NULL, snapshot);

    for (int place = 0; place < placement->node_count; place++) {
        NodeCut *cut = (NodeCut *)answers[place].data;

        node_rely_on(placement->node_ids[place]);
        cut->table = table;
        cut->node = placement->node_ids[place];
        appendBinaryStringInfo(cuts, (char *)cut, (int)answers[place].length);
    }
}

static bool read_history(Oid table, Bytes cuts, Snapshot snapshot, History *history)
{
    const Placement *placement = placement_of(table);
    const NodeCut *own[MOST_TABLE_NODES];

    for (int place = 0; place < placement->node_count; place++) {
        own[place] = node_cut_find(cuts, table, placement->node_ids[place]);
        if (!own[place])
            return false;
    }

    const Bytes *answers = ask_nodes(placement, READ_HISTORY, own, snapshot);
    for (int place = 0; place < placement->node_count; place++) {
        const History *part = (const History *)answers[place].data;

        if (answers[place].length == 0)
            return false;
        if (place == 0 || placement->kind != PLACED_EVERYWHERE) {
            history->added += part->added;
            history->removed += part->removed;
        }
    }
    return true;
}

static const Cut *cut_of(const NodeCut *cut)
{
    return (const Cut *)(cut + 1);
}

static void review_holds(Oid table, const List *records)
{
    const Placement *placement = placement_of(table);
    const NodeCut *oldest[MOST_TABLE_NODES] = {0};
    ListCell *cell;

    foreach (cell, records) {
        for (int place = 0; place < placement->node_count; place++) {
            const NodeCut *cut = node_cut_find(*(Bytes *)lfirst(cell), table, placement->node_ids[place]);

            if (cut && (!oldest[place] || cut_of(cut)->xmin < cut_of(oldest[place])->xmin))
                oldest[place] = cut;
        }
    }
    ask_nodes(placement, HOLD_FROM, oldest, NULL);
}

static void delete_on_nodes(Relation view, Snapshot snapshot, const char *clause)
{
    const Placement *placement = placement_of(RelationGetRelid(view));
    uint64 rows = nodes_run(
        placement->node_ids, placement->node_count,
        &(NodeStatement){psprintf("DELETE FROM %s %s", table_name_on_nodes(placement->table), clause),
                         NODE_WRITE, snapshot, GetCurrentCommandId(true)});

    statistics_count_at_commit(
        view, -(int64)(placement->kind == PLACED_EVERYWHERE ? rows / placement->node_count : rows), 0);
}

static void erase_placed_row(Relation view, uint64 row, Snapshot snapshot)
{
    MemoryContext outer = scratch_begin();
    ItemPointerData tid;

    if (placement_of(RelationGetRelid(view))->kind == PLACED_EVERYWHERE) {
        delete_on_nodes(view, snapshot, psprintf("WHERE " ID_COLUMN " = " UINT64_FORMAT, row));
    } else {
        tid_on_controller(&tid, (int)(row / PLACE_STRIDE), row % PLACE_STRIDE);
        simple_table_tuple_delete(view, &tid, snapshot);
    }
    scratch_end(outer);
}

static void erase_placed_rows(Relation view, Snapshot snapshot)
{
    delete_on_nodes(view, snapshot, "");
}

static void reshape(Relation view)
{
    ddl_note_change(RelationGetRelid(view));
    ddl_catch_up(view);
}

static bool keeps_numbers(Oid view)
{
    return placement_of(view)->kind == PLACED_EVERYWHERE;
}

void follow_init(void)
{
    static const RemoteRoutine routine = {take_cuts,         read_history, review_holds, erase_placed_row,
                                          erase_placed_rows, reshape,      keeps_numbers};

    remote_routine = &routine;
}

static void answer_with_cut(StringInfo answer, Relation table)
{
    NodeCut head = {.hold_id = hold_begin(table)};
    const Cut *cut = cut_take(GetActiveSnapshot());
    const History *history = history_read(table, head.hold_id, cut, GetActiveSnapshot());

    head.has_held_facts = history && history->has_held_facts;
    head.cut_bytes = (uint32)cut_size(cut);
    make_xids_durable(); /* or a later transaction could pass for one from before the cut */
    appendBinaryStringInfo(answer, (char *)&head, sizeof head);
    appendBinaryStringInfo(answer, (const char *)cut, (int)head.cut_bytes);
}

/* NULL for no bytes. */
static const NodeCut *aligned_cut(Bytes bytes)
{
    if (bytes.length == 0)
        return NULL;

    const NodeCut *cut = memcpy(palloc(bytes.length), bytes.data, bytes.length);
    packet_take(&bytes, NULL, sizeof(NodeCut) + sizeof(Cut));
    packet_take(&bytes, NULL, cut_size(cut_of(cut)) - sizeof(Cut));
    return cut;
}

static History *history_from(Relation table, const NodeCut *cut)
{
    return history_read(table, cut ? cut->hold_id : 0, cut ? cut_of(cut) : NULL, GetActiveSnapshot());
}

Datum follow_serve(FunctionCallInfo fcinfo)
{
    node_require_controller();

    Relation table = table_open(PG_GETARG_OID(0), AccessShareLock);
    Action action = PG_GETARG_INT32(1);
    const bytea *argument = PG_GETARG_BYTEA_PP(2);
    const NodeCut *cut =
        aligned_cut((Bytes){(const uint8 *)VARDATA_ANY(argument), VARSIZE_ANY_EXHDR(argument)});
    const History *history = action == READ_HISTORY ? history_from(table, cut) : NULL;
    StringInfo answer = makeStringInfo();

    if (action == TAKE_CUT)
        answer_with_cut(answer, table);
    else if (history)
        appendBinaryStringInfo(answer, (const char *)history, sizeof *history);
    else if (action == HOLD_FROM && cut)
        hold_advance(table, cut_of(cut)->xmin);
    else if (action == HOLD_FROM)
        hold_end(table);
    table_close(table, NoLock);
    PG_RETURN_BYTEA_P(cstring_to_text_with_len(answer->data, answer->len));
}

void follow_append_sources(StringInfo message, const Rel *rel, NodeId node)
{
    ListCell *cell;

    if (!rel)
        return;
    check_stack_depth();
    foreach (cell, !rel->row_source ? NIL : get_members(rel)) {
        RemoteRows rows = backlog_remote_rows(rel->row_source, lfirst_oid(cell), node);
        SourceHead head = {rel->id, foreach_current_index(cell), rows.ages,
                           PLACE_STRIDE * placement_place_of_node(placement_of(lfirst_oid(cell)), node)};
        StringInfo body = makeStringInfo();

        appendBinaryStringInfo(body, (char *)&head, sizeof head);
        if (rows.cut)
            appendBinaryStringInfo(body, (const char *)rows.cut, (int)node_cut_size(rows.cut));
        packet_append(message, PACKET_SOURCE, body->data, body->len);
    }
    follow_append_sources(message, rel->left, node);
    follow_append_sources(message, rel->right, node);
}

static void renumber(TableView *view, uint64 first_number)
{
    for (uint32 extent = 0; extent < view->extent_count; extent++) {
        const uint64 *own = view->row_numbers[extent];
        uint64 *numbers = own ? palloc(sizeof(uint64) * view->extent_rows[extent]) : NULL;

        view->first_rows[extent] += first_number;
        for (uint32 row = 0; own && row < view->extent_rows[extent]; row++)
            numbers[row] = own[row] + first_number;
        view->row_numbers[extent] = numbers;
    }
}

static TableView *open_source(const RowSource *source, Relation table, const AttrNumber *attributes,
                              int count)
{
    const NodeSource *self = (const NodeSource *)source;
    int member = 0;

    while (self->get->members && list_nth_oid(self->get->members, member) != RelationGetRelid(table))
        member++;

    const SourceHead *head = list_nth(self->heads, member);
    History *history = history_from(table, list_nth(self->cuts, member));

    if (!history)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("the changes that a join index lacks have just been let go"),
                errhint("Run the query again."));

    TableView *view = history_view(history, table, (int)head->ages, attributes, count);
    if (scan_numbers_rows(self->get))
        renumber(view, head->first_number);
    return view;
}

void follow_set_sources(Rel *rel, Bytes message)
{
    NodeSource *source = NULL;

    if (!rel)
        return;
    check_stack_depth();
    follow_set_sources(rel->left, message);
    follow_set_sources(rel->right, message);
    for (Packet packet; rel->kind == REL_GET && packet_next(&message, &packet);) {
        SourceHead head;

        if (packet.kind != PACKET_SOURCE)
            continue;
        packet_take(&packet.body, &head, sizeof head);
        if (head.scan != rel->id)
            continue;
        if (!source) {
            source = palloc(sizeof(NodeSource));
            *source = (NodeSource){{open_source}, rel};
            rel->row_source = &source->source;
        }
        source->heads = lappend(source->heads, memcpy(palloc(sizeof head), &head, sizeof head));
        source->cuts = lappend(source->cuts, (void *)aligned_cut(packet.body));
    }
}
