/*
 * pending.c
 *    Keeps a RowWriter for each table, subtransaction and command that is inserting.
 *
 * A writer ends with its statement, and PostgreSQL refuses DDL on a table that a running statement uses, so
 * the table keeps its file and its columns while rows are held.  Other backends cannot see the rows before
 * commit, and this one flushes them before it reads with a snapshot that would.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "lib/ilist.h"
#include "replication/logicalworker.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "store/foreign_clock.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/pending.h"
#include "store/slot.h"

/* For all writers together, as when one statement fills many partitions. */
#define PENDING_MOST_BYTES ((size_t)128 * 1024 * 1024)
#define WRITER_OVERHEAD_BYTES ((size_t)20 * 1024)

typedef struct PendingKey {
    Oid table;
    SubTransactionId subtransaction;
    CommandId command;
} PendingKey;

struct Pending {
    PendingKey key;
    dlist_node link;
    RelFileLocator locator;
    RowWriter *writer;
    size_t counted; /* its part of held_bytes */
    bool is_indexed;
    bool writes_at_once;
};

static HTAB *by_key;
static dlist_head by_age = DLIST_STATIC_INIT(by_age);
static Pending *latest;
static size_t held_bytes;
static CommandId plain_insert = InvalidCommandId;

static void recount(Pending *pending)
{
    size_t bytes = WRITER_OVERHEAD_BYTES + pending->writer->rows.bytes;

    held_bytes += bytes - pending->counted;
    pending->counted = bytes;
}

static void forget(Pending *pending)
{
    held_bytes -= pending->counted;
    latest = NULL;
    MemoryContextDelete(pending->writer->context);
    dlist_delete(&pending->link);
    hash_search(by_key, &pending->key, HASH_REMOVE, NULL);
}

static void finish(Pending *pending)
{
    /* The inserter's lock lasts as long as its subtransaction. */
    Relation relation = try_relation_open(pending->key.table, NoLock);

    if (relation) {
        if (!RelFileLocatorEquals(pending->locator, RELATION_LOCATOR(relation)))
            elog(ERROR, "table \"%s\" was rewritten during an insert", RelationGetRelationName(relation));
        row_writer_finish(pending->writer, relation);
        relation_close(relation, NoLock);
    }
    forget(pending);
}

#define FOR_EACH_PENDING(pending)                                                                            \
    for (dlist_node *node_ = by_age.head.next, *next_ = node_->next;                                         \
         node_ != &by_age.head && ((pending) = dlist_container(Pending, link, node_));                       \
         node_ = next_, next_ = node_->next)

/* Ends the larger writers, whose rows make the best extents. */
static void make_room(void)
{
    size_t average = held_bytes / (size_t)hash_get_num_entries(by_key);
    Pending *pending;

    FOR_EACH_PENDING (pending)
        if (pending->counted >= average)
            finish(pending);
}

static Pending *pending_for(Relation relation, CommandId command, int options)
{
    PendingKey key = {RelationGetRelid(relation), GetCurrentSubTransactionId(), command};

    if (latest && memcmp(&latest->key, &key, sizeof key) == 0)
        return latest;
    if (!by_key) {
        HASHCTL control = {.keysize = sizeof(PendingKey), .entrysize = sizeof(Pending)};

        by_key = hash_create("aisle pending rows", 16, &control, HASH_ELEM | HASH_BLOBS);
    }
    latest = hash_search(by_key, &key, HASH_FIND, NULL);
    if (latest)
        return latest;

    /* Logical replication applies each row as a command of its own, and no hook hears it end. */
    if (IsLogicalWorker())
        pending_finish_table(relation);

    Stamp stamp = insert_stamp(relation, command, options & TABLE_INSERT_FROZEN);

    bool writes_at_once = table_checks_uncommitted_values(relation);
    RowWriter *writer = row_writer_create(relation, stamp, TopTransactionContext);

    /* PostgreSQL skips the free space map when it fills a new table, and then returns no row. */
    writer->may_sort = (command == plain_insert || options & TABLE_INSERT_SKIP_FSM) &&
                       !relation->rd_rel->relhasindex && !relation->trigdesc;
    latest = hash_search(by_key, &key, HASH_ENTER, NULL);
    latest->locator = RELATION_LOCATOR(relation);
    latest->writer = writer;
    latest->counted = 0;
    latest->is_indexed = relation->rd_rel->relhasindex;
    latest->writes_at_once = writes_at_once;
    dlist_push_tail(&by_age, &latest->link);
    return latest;
}

Pending *pending_prepare(Relation relation, CommandId command, int options)
{
    if (held_bytes > PENDING_MOST_BYTES)
        make_room();

    Pending *pending = pending_for(relation, command_to_stamp(command), options);

    row_writer_next(pending->writer, relation);
    return pending;
}

void pending_note_plain_insert(CommandId command)
{
    plain_insert = command;
}

uint64 pending_next_row(const Pending *pending)
{
    pending->writer->may_sort = false;
    return pending->writer->first_row + pending->writer->rows.count;
}

void pending_add(Pending *pending, Relation relation, TupleTableSlot *slot, uint32 token)
{
    RowWriter *writer = pending->writer;

    if (token)
        row_writer_flush(writer, relation);
    slot_set_origin(slot, RelationGetRelid(relation), row_writer_add(writer, relation, slot), writer->stamp);
    writer->token = token;
    if (token || pending->writes_at_once)
        row_writer_flush(writer, relation);
    else if (pending->is_indexed)
        row_writer_announce(writer, relation);
    writer->token = 0;
    recount(pending);
}

static Pending *holder_of(Relation relation, uint64 row)
{
    Pending *pending;

    FOR_EACH_PENDING (pending)
        if (pending->key.table == RelationGetRelid(relation) &&
            row - pending->writer->first_row < pending->writer->rows.count)
            return pending;
    return NULL;
}

const RowWriter *pending_find(Relation relation, uint64 row)
{
    const Pending *pending = holder_of(relation, row);

    if (pending)
        pending->writer->may_sort = false;
    return pending ? pending->writer : NULL;
}

void pending_flush_row(Relation relation, uint64 row)
{
    Pending *pending = holder_of(relation, row);

    if (pending) {
        pending->writer->may_sort = false;
        row_writer_flush(pending->writer, relation);
        recount(pending);
    }
}

void pending_flush_visible(Relation relation, Snapshot snapshot)
{
    Pending *pending;

    FOR_EACH_PENDING (pending) {
        if (pending->key.table == RelationGetRelid(relation) &&
            stamp_is_visible(pending->writer->stamp, snapshot)) {
            row_writer_flush(pending->writer, relation);
            recount(pending);
        }
    }
}

void pending_finish_table(Relation relation)
{
    Pending *pending;

    FOR_EACH_PENDING (pending)
        if (pending->key.table == RelationGetRelid(relation))
            finish(pending);
}

void pending_finish_commands(CommandId first)
{
    Pending *pending;

    FOR_EACH_PENDING (pending)
        if (pending->key.command >= first || foreign_clock)
            finish(pending);
}

/* Subtransaction ids rise, so while one is open all higher ones are under it. */
void pending_finish_subtransaction(SubTransactionId subtransaction)
{
    Pending *pending;

    FOR_EACH_PENDING (pending)
        if (pending->key.subtransaction >= subtransaction)
            finish(pending);
}

void pending_discard(SubTransactionId subtransaction)
{
    Pending *pending;

    FOR_EACH_PENDING (pending)
        if (pending->key.subtransaction >= subtransaction)
            forget(pending);
}
