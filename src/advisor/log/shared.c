/*
 * shared.c
 *    A hash table of shapes and a ring of runs, both of fixed size.
 *
 * The lock is held exclusively to add, describe or remove an entry.  A run needs it only shared, and then
 * takes the spinlocks of its entry and of its place in the ring.
 */
#include "postgres.h"

#include <lz4.h>

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "advisor/log/shape.h"
#include "advisor/log/shared.h"

#define NAME "aisle query log"
#define DESCRIPTION_BYTES 8000 /* compressed */
#define DESCRIPTION_LIFE (10 * USECS_PER_MINUTE)

/* When the table is full, this share of it makes room, and the rest lose some weight. */
#define EVICTED_SHARE 0.05
#define WEIGHT_KEPT 0.95
#define RECENT_SHARE 0.25 /* is spared, having had no time to gain weight */

/* Saved as it is, up to the end of the description. */
typedef struct Entry {
    ShapeKey key;
    slock_t mutex; /* for the totals and the weight */
    ShapeTotals totals;
    double weight;         /* milliseconds, of which the older count for less */
    TimestampTz described; /* 0 if only its text is known */
    int packed_length;
    int length;
    char description[DESCRIPTION_BYTES];
} Entry;

typedef struct Place {
    slock_t mutex;
    LoggedRun run; /* of no database if the place is empty */
} Place;

typedef struct Shared {
    LWLock *lock;
    pg_atomic_uint64 runs;
    pg_atomic_uint64 resets;
    TimestampTz renamed;
    Place ring[FLEXIBLE_ARRAY_MEMBER];
} Shared;

static int most_shapes, ring_size;
static Shared *shared;
static HTAB *entries;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static uint32 hash_key(const void *bytes, Size size)
{
    const ShapeKey *key = bytes;

    return (uint32)key->id ^ key->role ^ key->database << 8;
}

static Size shared_size(void)
{
    return offsetof(Shared, ring) + ring_size * sizeof(Place);
}

static void request_memory(void)
{
    if (next_request_hook)
        next_request_hook();
    RequestAddinShmemSpace(shared_size() + hash_estimate_size(most_shapes, sizeof(Entry)));
    RequestNamedLWLockTranche(NAME, 1);
}

/* Only the postmaster gets here, or a server in single-user mode. */
static void create_memory(void)
{
    HASHCTL control = {.keysize = sizeof(ShapeKey), .entrysize = sizeof(Entry), .hash = hash_key};
    bool found;

    if (next_startup_hook)
        next_startup_hook();
    shared = ShmemInitStruct(NAME, shared_size(), &found);
    *shared = (Shared){&GetNamedLWLockTranche(NAME)->lock};
    pg_atomic_init_u64(&shared->runs, 0);
    pg_atomic_init_u64(&shared->resets, 0);
    for (int i = 0; i < ring_size; i++) {
        SpinLockInit(&shared->ring[i].mutex);
        shared->ring[i].run.key.database = InvalidOid;
    }
    entries = ShmemInitHash(NAME " shapes", most_shapes, most_shapes, &control, HASH_ELEM | HASH_FUNCTION);
    log_file_attach();
}

void shared_log_init(void)
{
    DefineCustomIntVariable("aisle.query_log_size", "The most query shapes that aisle.query_log keeps.", NULL,
                            &most_shapes, 2000, 20, 100000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.query_history_size", "The most queries that aisle.query_history keeps.",
                            NULL, &ring_size, 1000, 1, 100000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
    next_request_hook = shmem_request_hook;
    shmem_request_hook = request_memory;
    next_startup_hook = shmem_startup_hook;
    shmem_startup_hook = create_memory;
}

static List *all_entries(void)
{
    List *all = NIL;
    HASH_SEQ_STATUS scan;

    hash_seq_init(&scan, entries);
    for (Entry *entry; (entry = hash_seq_search(&scan));)
        all = lappend(all, entry);
    return all;
}

static int by_last_use(const ListCell *left, const ListCell *right)
{
    const Entry *one = lfirst(left), *other = lfirst(right);

    return timestamp_cmp_internal(one->totals.last_call, other->totals.last_call);
}

static int by_weight(const ListCell *left, const ListCell *right)
{
    const Entry *one = lfirst(left), *other = lfirst(right);

    return (one->weight > other->weight) - (one->weight < other->weight);
}

static void make_room(void)
{
    List *all = all_entries();
    ListCell *cell;

    foreach (cell, all)
        ((Entry *)lfirst(cell))->weight *= WEIGHT_KEPT;
    list_sort(all, by_last_use);
    all = list_truncate(all, (int)(most_shapes * (1 - RECENT_SHARE)));
    list_sort(all, by_weight);
    foreach (cell, list_truncate(all, (int)(most_shapes * EVICTED_SHARE)))
        hash_search(entries, lfirst(cell), HASH_REMOVE, NULL);
    list_free(all);
}

static Entry *add_entry(const ShapeKey *key)
{
    if (hash_get_num_entries(entries) >= most_shapes)
        make_room();

    Entry *entry = hash_search(entries, key, HASH_ENTER, NULL);

    memset(&entry->totals, 0, offsetof(Entry, description) - offsetof(Entry, totals));
    SpinLockInit(&entry->mutex);
    return entry;
}

bool shape_wants_description(const ShapeKey *key)
{
    LWLockAcquire(shared->lock, LW_SHARED);

    const Entry *entry = hash_search(entries, key, HASH_FIND, NULL);
    bool wants = !entry || entry->described <= shared->renamed ||
                 entry->described < GetCurrentStatementStartTimestamp() - DESCRIPTION_LIFE;

    LWLockRelease(shared->lock);
    return wants;
}

/* The length of the result, or 0 if it does not fit. */
static int compress(const ShapeDescription *description, char *result, int *packed_length)
{
    bytea *packed = description_pack(description);

    *packed_length = (int)VARSIZE(packed);
    return LZ4_compress_default((char *)packed, result, *packed_length, DESCRIPTION_BYTES);
}

void shape_describe(const ShapeKey *key, ShapeDescription description)
{
    char compressed[DESCRIPTION_BYTES];
    TimestampTz now = GetCurrentTimestamp();
    int packed_length, length = compress(&description, compressed, &packed_length);

    if (length == 0) {
        description.sample = description.search_path = NULL;
        length = compress(&description, compressed, &packed_length);
    }
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);

    Entry *entry = hash_search(entries, key, HASH_FIND, NULL);

    if (!entry) {
        entry = add_entry(key);
        entry->totals.last_call = now;
    }
    entry->described = description.tables ? now : 0;
    entry->packed_length = packed_length;
    entry->length = length;
    memcpy(entry->description, compressed, length);
    LWLockRelease(shared->lock);
}

void shapes_note_renaming(void)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    shared->renamed = GetCurrentTimestamp();
    LWLockRelease(shared->lock);
}

static void add_join_index(Oid *indexes, Oid index)
{
    for (int i = 0; i < LOGGED_JOIN_INDEXES; i++)
        if (indexes[i] == index)
            return;
    memmove(indexes + 1, indexes, (LOGGED_JOIN_INDEXES - 1) * sizeof(Oid));
    indexes[0] = index;
}

static void add_run(Entry *entry, const LoggedRun *run, bool fell_back)
{
    ShapeTotals *totals = &entry->totals;

    SpinLockAcquire(&entry->mutex);
    if (totals->calls++ == 0)
        totals->first_call = run->started;
    totals->last_call = run->started;
    totals->fallbacks += fell_back;
    totals->most_milliseconds = Max(totals->most_milliseconds, run->work.milliseconds);
    totals->work.milliseconds += run->work.milliseconds;
    totals->work.rows += run->work.rows;
    totals->work.blocks_read += run->work.blocks_read;
    totals->work.blocks_total += run->work.blocks_total;
    totals->work.spilled_bytes += run->work.spilled_bytes;
    totals->work.moved_bytes += run->work.moved_bytes;
    for (int i = 0; i < LOGGED_JOIN_INDEXES && OidIsValid(run->join_indexes[i]); i++)
        add_join_index(totals->join_indexes, run->join_indexes[i]);
    entry->weight += run->work.milliseconds;
    SpinLockRelease(&entry->mutex);
}

static Place *next_place(void)
{
    return &shared->ring[pg_atomic_fetch_add_u64(&shared->runs, 1) % ring_size];
}

static void copy_string(char *to, const char *from, size_t length)
{
    memcpy(to, from, length);
    to[length] = '\0';
}

bool log_run(const LoggedRun *run, const char *fell_back, const char *text, int text_length)
{
    size_t reason_length =
        fell_back ? pg_mbcliplen(fell_back, (int)strlen(fell_back), LOGGED_REASON_BYTES - 1) : 0;

    LWLockAcquire(shared->lock, LW_SHARED);

    Entry *entry = hash_search(entries, &run->key, HASH_FIND, NULL);

    if (entry) {
        Place *place = next_place();

        add_run(entry, run, fell_back != NULL);
        SpinLockAcquire(&place->mutex);
        memcpy(&place->run, run, offsetof(LoggedRun, fell_back));
        copy_string(place->run.fell_back, fell_back ? fell_back : "", reason_length);
        copy_string(place->run.text, text, text_length);
        SpinLockRelease(&place->mutex);
    }
    LWLockRelease(shared->lock);
    return entry != NULL;
}

static size_t entry_size(const Entry *entry)
{
    return offsetof(Entry, description) + entry->length;
}

/* The caller holds the lock. */
static Entry *copy_entry(Entry *entry)
{
    Entry *copy = palloc(entry_size(entry));

    SpinLockAcquire(&entry->mutex);
    memcpy(copy, entry, offsetof(Entry, description));
    SpinLockRelease(&entry->mutex);
    memcpy(copy->description, entry->description, entry->length);
    return copy;
}

static List *copy_runs(void)
{
    uint64 oldest = pg_atomic_read_u64(&shared->runs);
    List *runs = NIL;

    for (int i = 0; i < ring_size; i++) {
        Place *place = &shared->ring[(oldest + i) % ring_size];
        LoggedRun run;

        SpinLockAcquire(&place->mutex);
        run = place->run;
        SpinLockRelease(&place->mutex);
        if (OidIsValid(run.key.database))
            runs = lappend(runs, memcpy(palloc(sizeof run), &run, sizeof run));
    }
    return runs;
}

static bool sees_all_roles(void)
{
    return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

static bool is_visible(const ShapeKey *key, bool sees_all)
{
    return key->database == MyDatabaseId && (sees_all || key->role == GetUserId());
}

static LoggedShape *shape_of(const Entry *entry)
{
    LoggedShape *shape = palloc(sizeof *shape);
    bytea *packed = palloc(entry->packed_length);

    if (LZ4_decompress_safe(entry->description, (char *)packed, entry->length, entry->packed_length) !=
        entry->packed_length)
        elog(ERROR, "a description in the query log is damaged");
    *shape = (LoggedShape){entry->key, entry->totals, description_unpack(packed)};
    return shape;
}

List *logged_shapes(void)
{
    bool sees_all = sees_all_roles();
    List *copies = NIL, *shapes = NIL;
    ListCell *cell;

    LWLockAcquire(shared->lock, LW_SHARED);
    foreach (cell, all_entries())
        if (is_visible(lfirst(cell), sees_all))
            copies = lappend(copies, copy_entry(lfirst(cell)));
    LWLockRelease(shared->lock);
    foreach (cell, copies)
        if (((Entry *)lfirst(cell))->totals.calls > 0)
            shapes = lappend(shapes, shape_of(lfirst(cell)));
    list_free_deep(copies);
    return shapes;
}

List *logged_runs(void)
{
    bool sees_all = sees_all_roles();
    List *runs = NIL;
    ListCell *cell;

    foreach (cell, copy_runs())
        if (is_visible(&((LoggedRun *)lfirst(cell))->key, sees_all))
            runs = lappend(runs, lfirst(cell));
    return runs;
}

void query_log_reset(void)
{
    ListCell *cell;

    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    foreach (cell, all_entries())
        if (is_visible(lfirst(cell), true))
            hash_search(entries, lfirst(cell), HASH_REMOVE, NULL);
    for (int i = 0; i < ring_size; i++)
        if (is_visible(&shared->ring[i].run.key, true))
            shared->ring[i].run.key.database = InvalidOid;
    pg_atomic_fetch_add_u64(&shared->resets, 1);
    LWLockRelease(shared->lock);
}

uint64 shared_log_version(void)
{
    return pg_atomic_read_u64(&shared->runs) + pg_atomic_read_u64(&shared->resets);
}

static void export_record(StringInfo bytes, void *record, size_t size)
{
    pq_sendint32(bytes, size);
    pq_sendbytes(bytes, record, (int)size);
    pfree(record);
}

/* Entries and then runs, each after its length.  A length of 0 ends each kind. */
void shared_log_export(StringInfo bytes, bool is_alone)
{
    ListCell *cell;

    if (!is_alone)
        LWLockAcquire(shared->lock, LW_SHARED);
    foreach (cell, all_entries())
        export_record(bytes, copy_entry(lfirst(cell)), entry_size(lfirst(cell)));
    if (!is_alone)
        LWLockRelease(shared->lock);
    pq_sendint32(bytes, 0);
    foreach (cell, copy_runs())
        export_record(bytes, lfirst(cell),
                      offsetof(LoggedRun, text) + strlen(((LoggedRun *)lfirst(cell))->text) + 1);
    pq_sendint32(bytes, 0);
}

static bool import_record(StringInfo bytes, void *record, size_t most)
{
    size_t size = pq_getmsgint(bytes, sizeof(int32));

    pq_copymsgbytes(bytes, record, (int)Min(size, most));
    return size > 0;
}

/* The sizes may have been set lower since. */
void shared_log_import(StringInfo bytes)
{
    Entry entry;
    LoggedRun run = {0};

    while (import_record(bytes, &entry, sizeof entry)) {
        SpinLockInit(&entry.mutex);
        memcpy(add_entry(&entry.key), &entry, entry_size(&entry));
    }
    while (import_record(bytes, &run, sizeof run))
        next_place()->run = run;
}
