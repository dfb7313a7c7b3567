/*
 * shared.c
 *    An array of shapes with a hash table to find them, and a ring of runs, all of fixed size.
 *
 * The lock guards the hash table and the descriptions, and is held exclusively to change an entry's key.  A
 * run of a shape that its process has seen lately takes only the spinlocks of its entry and of its place in
 * the ring.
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
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "advisor/log/shape.h"
#include "advisor/log/shared.h"
#include "pg/shared_memory.h"

#define NAME "aisle query log"
#define DESCRIPTION_BYTES 8000 /* compressed */
#define DESCRIPTION_LIFE (10 * USECS_PER_MINUTE)

/* When the table is full, this share of it makes room, and the rest lose some weight. */
#define EVICTED_SHARE 0.05
#define WEIGHT_KEPT 0.95
#define RECENT_SHARE 0.25 /* is spared, having had no time to gain weight */

#define HINTS 256

typedef struct Entry {
    slock_t mutex;
    ShapeKey key; /* of no database if the entry is free */
    ShapeTotals totals;
    double weight;         /* milliseconds, of which the older count for less */
    TimestampTz described; /* 0 if only its text is known */
    int packed_length;
    int length; /* of its description */
} Entry;

/* As it is saved, up to the end of the description. */
typedef struct EntryCopy {
    Entry entry;
    char description[DESCRIPTION_BYTES];
} EntryCopy;

typedef struct Link {
    ShapeKey key;
    Entry *entry;
} Link;

typedef struct Place {
    slock_t mutex;
    LoggedRun run; /* of no database if the place is empty */
} Place;

typedef struct Shared {
    LWLock *lock;
    pg_atomic_uint64 runs;
    pg_atomic_uint64 resets;
    pg_atomic_uint64 renamed; /* a time */
    int latest_entry;
    Place ring[FLEXIBLE_ARRAY_MEMBER];
} Shared;

static int most_shapes, ring_size;
static Shared *shared;
static Entry *entries;
static char (*descriptions)[DESCRIPTION_BYTES];
static HTAB *links;
static Entry *hints[HINTS]; /* by shape id; the entry may since have gone to another shape */

static uint32 hash_key(const void *bytes, Size size)
{
    const ShapeKey *key = bytes;

    return (uint32)key->id ^ key->role ^ key->database << 8;
}

static Size shared_size(void)
{
    return offsetof(Shared, ring) + ring_size * sizeof(Place);
}

static size_t request_memory(void)
{
    RequestNamedLWLockTranche(NAME, 1);
    return shared_size() + most_shapes * (sizeof(Entry) + DESCRIPTION_BYTES) +
           hash_estimate_size(most_shapes, sizeof(Link));
}

static void create_memory(void)
{
    HASHCTL control = {.keysize = sizeof(ShapeKey), .entrysize = sizeof(Link), .hash = hash_key};

    shared = shared_memory_take(NAME, shared_size());
    *shared = (Shared){&GetNamedLWLockTranche(NAME)->lock};
    pg_atomic_init_u64(&shared->runs, 0);
    pg_atomic_init_u64(&shared->resets, 0);
    pg_atomic_init_u64(&shared->renamed, 0);
    for (int i = 0; i < ring_size; i++) {
        SpinLockInit(&shared->ring[i].mutex);
        shared->ring[i].run.key.database = InvalidOid;
    }
    entries = shared_memory_take(NAME " entries", most_shapes * sizeof(Entry));
    for (int i = 0; i < most_shapes; i++) {
        SpinLockInit(&entries[i].mutex);
        entries[i].key.database = InvalidOid;
    }
    descriptions =
        ShmemInitStruct(NAME " descriptions", (Size)most_shapes * DESCRIPTION_BYTES, &(bool){false});
    links = ShmemInitHash(NAME " links", most_shapes, most_shapes, &control, HASH_ELEM | HASH_FUNCTION);
    log_file_attach();
}

void shared_log_init(void)
{
    DefineCustomIntVariable("aisle.query_log_size", "The most query shapes that aisle.query_log keeps.", NULL,
                            &most_shapes, 2000, 20, 100000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.query_history_size", "The most queries that aisle.query_history keeps.",
                            NULL, &ring_size, 1000, 1, 100000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
    shared_memory_register(request_memory, create_memory);
}

/* The caller holds the lock, as for the functions down to add_entry(). */
static List *copy_entries(void)
{
    List *copies = NIL;

    for (int i = 0; i < most_shapes; i++) {
        if (!OidIsValid(entries[i].key.database))
            continue;

        EntryCopy *copy = palloc(offsetof(EntryCopy, description) + entries[i].length);

        SpinLockAcquire(&entries[i].mutex);
        copy->entry = entries[i];
        SpinLockRelease(&entries[i].mutex);
        memcpy(copy->description, descriptions[i], copy->entry.length);
        copies = lappend(copies, copy);
    }
    return copies;
}

static Entry *find_entry(const ShapeKey *key)
{
    const Link *link = hash_search(links, key, HASH_FIND, NULL);

    return link ? link->entry : NULL;
}

static void remove_entry(Entry *entry)
{
    hash_search(links, &entry->key, HASH_REMOVE, NULL);
    SpinLockAcquire(&entry->mutex);
    entry->key.database = InvalidOid;
    SpinLockRelease(&entry->mutex);
}

typedef struct Candidate {
    Entry *entry;
    TimestampTz last_call;
    double weight;
} Candidate;

static int by_last_call(const void *one, const void *other)
{
    return timestamp_cmp_internal(((const Candidate *)one)->last_call, ((const Candidate *)other)->last_call);
}

static int by_weight(const void *one, const void *other)
{
    return float8_cmp_internal(((const Candidate *)one)->weight, ((const Candidate *)other)->weight);
}

static void make_room(void)
{
    Candidate *candidates = palloc(most_shapes * sizeof *candidates);

    for (int i = 0; i < most_shapes; i++) {
        Entry *entry = &entries[i];

        SpinLockAcquire(&entry->mutex);
        entry->weight *= WEIGHT_KEPT;
        candidates[i] = (Candidate){entry, entry->totals.last_call, entry->weight};
        SpinLockRelease(&entry->mutex);
    }
    qsort(candidates, most_shapes, sizeof *candidates, by_last_call);
    qsort(candidates, (size_t)(most_shapes * (1 - RECENT_SHARE)), sizeof *candidates, by_weight);
    for (int i = 0; i < most_shapes * EVICTED_SHARE; i++)
        remove_entry(candidates[i].entry);
    pfree(candidates);
}

static Entry *add_entry(const Entry *model)
{
    if (hash_get_num_entries(links) >= most_shapes)
        make_room();
    while (OidIsValid(entries[shared->latest_entry].key.database))
        shared->latest_entry = (shared->latest_entry + 1) % most_shapes;

    Entry *entry = &entries[shared->latest_entry];

    ((Link *)hash_search(links, &model->key, HASH_ENTER, NULL))->entry = entry;
    SpinLockAcquire(&entry->mutex);
    memcpy(&entry->key, &model->key, sizeof(Entry) - offsetof(Entry, key));
    SpinLockRelease(&entry->mutex);
    return entry;
}

/* Returns with the entry's spinlock held, or NULL. */
static inline Entry *seize_entry(const ShapeKey *key)
{
    Entry **hint = &hints[key->id % HINTS], *entry = *hint;

    if (entry) {
        SpinLockAcquire(&entry->mutex);
        if (memcmp(&entry->key, key, sizeof *key) == 0)
            return entry;
        SpinLockRelease(&entry->mutex);
    }
    LWLockAcquire(shared->lock, LW_SHARED);
    entry = *hint = find_entry(key);
    LWLockRelease(shared->lock);
    return entry ? seize_entry(key) : NULL;
}

bool shape_wants_description(const ShapeKey *key)
{
    Entry *entry = seize_entry(key);

    if (!entry)
        return true;

    TimestampTz described = entry->described;

    SpinLockRelease(&entry->mutex);
    return described <= (TimestampTz)pg_atomic_read_u64(&shared->renamed) ||
           described < GetCurrentStatementStartTimestamp() - DESCRIPTION_LIFE;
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

    Entry *entry = find_entry(key);

    if (!entry)
        entry = add_entry(&(Entry){.key = *key, .totals.last_call = now});
    SpinLockAcquire(&entry->mutex);
    entry->described = description.tables ? now : 0;
    entry->packed_length = packed_length;
    entry->length = length;
    SpinLockRelease(&entry->mutex);
    memcpy(descriptions[entry - entries], compressed, length);
    LWLockRelease(shared->lock);
}

void shapes_note_renaming(void)
{
    pg_atomic_write_u64(&shared->renamed, GetCurrentTimestamp());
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
    int reason_length = fell_back ? (int)strnlen(fell_back, LOGGED_REASON_BYTES) : 0;

    if (reason_length == LOGGED_REASON_BYTES)
        reason_length = pg_mbcliplen(fell_back, reason_length, LOGGED_REASON_BYTES - 1);

    Entry *entry = seize_entry(&run->key);

    if (!entry)
        return false;
    add_run(entry, run, fell_back != NULL);
    SpinLockRelease(&entry->mutex);

    Place *place = next_place();

    SpinLockAcquire(&place->mutex);
    memcpy(&place->run, run, offsetof(LoggedRun, fell_back));
    copy_string(place->run.fell_back, fell_back ? fell_back : "", reason_length);
    copy_string(place->run.text, text, text_length);
    SpinLockRelease(&place->mutex);
    return true;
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

static LoggedShape *shape_of(const EntryCopy *copy)
{
    const Entry *entry = &copy->entry;
    LoggedShape *shape = palloc(sizeof *shape);
    bytea *packed = palloc(entry->packed_length);

    if (LZ4_decompress_safe(copy->description, (char *)packed, entry->length, entry->packed_length) !=
        entry->packed_length)
        elog(ERROR, "a description in the query log is damaged");
    *shape = (LoggedShape){entry->key, entry->totals, description_unpack(packed)};
    return shape;
}

List *logged_shapes(void)
{
    bool sees_all = sees_all_roles();
    List *shapes = NIL;
    ListCell *cell;

    LWLockAcquire(shared->lock, LW_SHARED);

    List *copies = copy_entries();

    LWLockRelease(shared->lock);
    foreach (cell, copies) {
        const EntryCopy *copy = lfirst(cell);

        if (copy->entry.totals.calls > 0 && is_visible(&copy->entry.key, sees_all))
            shapes = lappend(shapes, shape_of(copy));
    }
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
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    for (int i = 0; i < most_shapes; i++)
        if (entries[i].key.database == MyDatabaseId)
            remove_entry(&entries[i]);
    LWLockRelease(shared->lock);
    for (Place *place = shared->ring; place < shared->ring + ring_size; place++) {
        SpinLockAcquire(&place->mutex);
        if (place->run.key.database == MyDatabaseId)
            place->run.key.database = InvalidOid;
        SpinLockRelease(&place->mutex);
    }
    pg_atomic_fetch_add_u64(&shared->resets, 1);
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

    List *copies = copy_entries();

    if (!is_alone)
        LWLockRelease(shared->lock);
    foreach (cell, copies)
        export_record(bytes, lfirst(cell),
                      offsetof(EntryCopy, description) + ((EntryCopy *)lfirst(cell))->entry.length);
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
    EntryCopy copy;
    LoggedRun run = {0};

    while (import_record(bytes, &copy, sizeof copy))
        memcpy(descriptions[add_entry(&copy.entry) - entries], copy.description, copy.entry.length);
    while (import_record(bytes, &run, sizeof run))
        next_place()->run = run;
}
