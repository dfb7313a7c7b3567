/*
 * fetch.c
 *    Remembers the rows last seen, and reads ahead of fetches that go through a node's rows in order, as an
 *    UPDATE's and the triggers' do.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/fetch.h"
#include "grid/table/writing.h"
#include "store/meta.h"

#define MOST_REMEMBERED_BYTES ((size_t)32 * 1024 * 1024)
#define MOST_AHEAD_BYTES ((size_t)128 * 1024)
#define NEAR_ROWS 16

typedef struct RowKey {
    Oid table;
    uint32 place;
    uint64 row;
} RowKey;

typedef struct Remembered {
    RowKey key;
    RemoteRow row;
} Remembered;

typedef struct Move {
    RowKey key;
    ItemPointerData to;
    SubTransactionId subtransaction;
    bool is_update; /* so the row that arrived is another version */
} Move;

/* The rows last asked of a place. */
typedef struct Window {
    Oid table;
    uint64 end;
    uint32 rows;
    size_t row_bytes;
} Window;

static MemoryContext context;
static HTAB *remembered;
static size_t remembered_bytes;
static HTAB *moves;
static bool has_opened_cursor; /* in this transaction */
static List *tables_with_removals;
static Window windows[MOST_TABLE_NODES];

static RowKey key_of(Relation relation, ItemPointer tid)
{
    return (RowKey){RelationGetRelid(relation), (uint32)tid_place(tid), tid_row_on_node(tid)};
}

static HTAB *create_table(size_t entry_size, MemoryContext parent)
{
    HASHCTL control = {.keysize = sizeof(RowKey), .entrysize = entry_size, .hcxt = parent};

    return hash_create("aisle placed rows", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void fetch_forget_rows(void)
{
    if (context)
        MemoryContextDelete(context);
    context = NULL;
    remembered = NULL;
    remembered_bytes = 0;
}

/* Those of the table, and those of the subtransaction and the ones under it. */
static void forget_moves(Oid table, SubTransactionId subtransaction)
{
    HASH_SEQ_STATUS all;

    if (!moves)
        return;
    hash_seq_init(&all, moves);
    for (Move *move; (move = hash_seq_search(&all));)
        if (move->key.table == table || move->subtransaction >= subtransaction)
            hash_search(moves, &move->key, HASH_REMOVE, NULL);
}

void fetch_forget_table(Oid table)
{
    fetch_forget_rows();
    forget_moves(table, PG_UINT32_MAX);
}

void fetch_discard(SubTransactionId subtransaction)
{
    fetch_forget_rows();
    if (subtransaction == TopSubTransactionId) {
        moves = NULL;
        has_opened_cursor = false;
        tables_with_removals = NIL;
    }
    forget_moves(InvalidOid, subtransaction);
}

void fetch_remember(Relation relation, const RemoteRow *row)
{
    RowKey key = {RelationGetRelid(relation), (uint32)row->place, row->head.row};

    if (remembered_bytes > MOST_REMEMBERED_BYTES)
        fetch_forget_rows();
    if (!remembered) {
        context = AllocSetContextCreate(TopTransactionContext, "aisle placed rows", ALLOCSET_DEFAULT_SIZES);
        remembered = create_table(sizeof(Remembered), context);
    }

    char *values = memcpy(MemoryContextAlloc(context, row->values.len), row->values.data, row->values.len);
    Remembered *entry = hash_search(remembered, &key, HASH_ENTER, NULL);

    entry->row = (RemoteRow){row->place, row->head, {values, row->values.len}};
    remembered_bytes += sizeof(Remembered) + row->values.len;
}

void fetch_remember_slot(Relation relation, const RemoteRow *row, TupleTableSlot *slot)
{
    RemoteRow whole = *row;

    initStringInfo(&whole.values);
    wire_put_row(&whole.values, slot, 0);
    fetch_remember(relation, &whole);
}

void fetch_note_removal(Relation relation)
{
    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

    tables_with_removals = list_append_unique_oid(tables_with_removals, RelationGetRelid(relation));
    MemoryContextSwitchTo(outer);
}

static void note_move(Relation relation, ItemPointer from, ItemPointer to, bool is_update)
{
    RowKey key = key_of(relation, from);

    if (!moves)
        moves = create_table(sizeof(Move), TopTransactionContext);
    *(Move *)hash_search(moves, &key, HASH_ENTER, NULL) =
        (Move){key, *to, GetCurrentSubTransactionId(), is_update};
}

void fetch_note_move(Relation relation, ItemPointer from, ItemPointer to)
{
    note_move(relation, from, to, false);
}

void fetch_note_successor(Relation relation, ItemPointer from, ItemPointer to)
{
    note_move(relation, from, to, true);
}

void fetch_note_cursor(void)
{
    has_opened_cursor = true;
}

bool cursor_may_follow(void)
{
    return has_opened_cursor;
}

static const Move *move_from(Relation relation, ItemPointer tid)
{
    RowKey key = key_of(relation, tid);

    return moves ? hash_search(moves, &key, HASH_FIND, NULL) : NULL;
}

void fetch_follow_moves(Relation relation, ItemPointer tid)
{
    const Move *move = move_from(relation, tid);

    if (move && !move->is_update) {
        *tid = move->to;
        fetch_follow_moves(relation, tid);
    }
}

/* A user may ask for any TID at all. */
static Replies *ask_node(Relation relation, ItemPointer tid, FetchMode mode, Snapshot snapshot, uint32 count)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    Call *call = call_to_read(placement, snapshot, OP_FETCH, &mode, sizeof mode);

    if (ItemPointerIsValid(tid) && tid_place(tid) < places_to_read(placement)) {
        for (uint64 row = tid_row_on_node(tid); row < ROW_NUMBER_LIMIT && count > 0; row++, count--)
            WIRE_PUT(call_request(call, tid_place(tid)), row);
    }
    return call_run(call);
}

static uint32 rows_to_ask(const RowKey *key)
{
    Window *window = &windows[key->place];
    bool goes_on = window->table == key->table && key->row - window->end < NEAR_ROWS;

    window->rows = goes_on ? Max(Min(window->rows * 2, MOST_AHEAD_BYTES / Max(window->row_bytes, 1)), 1) : 1;
    window->table = key->table;
    window->end = key->row + window->rows;
    return window->rows;
}

static bool fetch_any(Relation relation, ItemPointer tid, TupleTableSlot *slot)
{
    RowKey key = key_of(relation, tid);
    const Remembered *entry = remembered ? hash_search(remembered, &key, HASH_FIND, NULL) : NULL;
    Replies *replies = entry ? NULL : ask_node(relation, tid, FETCH_ANY, NULL, rows_to_ask(&key));

    for (int64 i = 0; replies && i < replies_count(replies); i++) {
        fetch_remember(relation, replies_at(replies, i));
        windows[key.place].row_bytes = sizeof(RowHead) + replies_at(replies, i)->head.length;
    }

    const RemoteRow *row = entry ? &entry->row : replies_at(replies, 0);
    bool is_found = row && row->head.row == key.row;

    if (is_found) {
        remote_row_store(row, key.table, slot);
        remote_row_set_origin(row, key.table, slot, true);
    }
    replies_free(replies);
    return is_found;
}

static bool fetch_visible(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    if (snapshot->snapshot_type == SNAPSHOT_SELF)
        fetch_follow_moves(relation, tid);

    Replies *replies = ask_node(relation, tid, FETCH_VISIBLE, snapshot, 1);
    const RemoteRow *row = replies_at(replies, 0);

    if (row) {
        remote_row_store(row, RelationGetRelid(relation), slot);
        fetch_remember(relation, row);
    }
    replies_free(replies);
    return row != NULL;
}

bool placed_fetch(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    ItemPointerData real = *tid;

    if (snapshot->snapshot_type == SNAPSHOT_ANY && tid_is_ticket(tid)) {
        writings_flush();
        if (!ticket_resolve(&real)) {
            ticket_give(BLANK_TICKET, relation, ExecStoreAllNullTuple(slot));
            return true;
        }
    }

    MemoryContext outer = scratch_begin();
    bool is_found = snapshot->snapshot_type == SNAPSHOT_ANY ? fetch_any(relation, &real, slot)
                                                            : fetch_visible(relation, tid, snapshot, slot);

    scratch_end(outer);
    return is_found;
}

static bool is_own_and_alive(Relation relation, ItemPointer tid)
{
    RowKey key = key_of(relation, tid);
    const Remembered *entry = remembered ? hash_search(remembered, &key, HASH_FIND, NULL) : NULL;

    return entry && entry->row.head.flags & ROW_IS_OWN && !list_member_oid(tables_with_removals, key.table);
}

bool placed_satisfies_snapshot(Relation relation, ItemPointer tid, Snapshot snapshot)
{
    if (tid_is_ticket(tid))
        return false;
    if (snapshot->snapshot_type == SNAPSHOT_SELF && is_own_and_alive(relation, tid))
        return true;

    MemoryContext outer = scratch_begin();
    ItemPointerData latest = *tid;

    if (snapshot->snapshot_type == SNAPSHOT_SELF)
        fetch_follow_moves(relation, &latest);

    bool satisfies = replies_count(ask_node(relation, &latest, FETCH_SATISFYING, snapshot, 1)) > 0;

    scratch_end(outer);
    return satisfies;
}

static bool find_version(Relation relation, ItemPointer tid, FetchMode mode, Snapshot snapshot)
{
    MemoryContext outer = scratch_begin();
    Replies *replies = ask_node(relation, tid, mode, snapshot, 1);
    bool is_found = replies_count(replies) > 0;

    if (is_found)
        remote_row_tid(replies_at(replies, 0), tid);
    replies_free(replies);
    scratch_end(outer);
    return is_found;
}

void placed_get_latest_tid(Relation relation, ItemPointer tid, Snapshot snapshot)
{
    ItemPointerData version = *tid;

    while (!find_version(relation, &version, FETCH_LATEST, snapshot)) {
        const Move *move = moves && find_version(relation, &version, FETCH_LAST, snapshot)
                               ? move_from(relation, &version)
                               : NULL;

        if (!move && placement_of(RelationGetRelid(relation))->is_moving)
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("the cursor's row has gone, or has been redistributed"),
                    errhint("Declare the cursor FOR UPDATE."));
        if (!move)
            return;
        version = move->to;
    }
    *tid = version;
}
