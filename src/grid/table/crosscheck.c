/*
 * crosscheck.c
 *    Nodes send a hash of each entry that their indexes have within the load's range.  Only a new row whose
 *    hash came from two nodes is a suspect, and is fetched and looked for on them all.
 *
 * Where the indexes have far more entries in that range than the load has rows, all its rows are suspects.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/crosscheck.h"
#include "grid/table/intervals.h"
#include "grid/table/keys.h"
#include "grid/table/node_sql.h"
#include "grid/table/node_unique.h"
#include "store/row_facts.h"

/* A node hashes about this many entries in the time that it takes to look for one key. */
#define ENTRIES_FOR_A_PROBE 10

#define SUSPECTS_A_BATCH 16384
#define DIGESTS_A_PASS (4 * 1024 * 1024)

/* A Sighting is a hash, whose lowest bits give way to one more than the place that sent it, or to
 * MANY_PLACES. */
typedef uint64 Sighting;
#define PLACE_BITS 0x1ff
#define MANY_PLACES PLACE_BITS

/* A key, or a node-unique column. */
typedef struct Subject {
    Oid index;        /* InvalidOid for the latter */
    AttrNumber first; /* its first column; 0 for an expression */
    DigestRequest request;
} Subject;

struct Crosscheck {
    Relation relation;
    Writing *writing;
    List *subjects;
    StringInfoData *ranges; /* for each place, its RowRanges */
    uint64 rows;

    Call *fetching; /* the suspects so far */
    uint32 suspects;
};

/* Those of one pass, whose hashes have this remainder. */
typedef struct Sightings {
    Sighting *slots;
    uint64 mask;
    uint64 pass, passes;
    bool has_shared;
} Sightings;

static Subject *subject_create(Relation relation, Oid index, const char *name, AttrNumber first,
                               bool counts_nulls)
{
    Subject *subject = palloc0(sizeof *subject);

    subject->index = index;
    subject->first = first;
    namestrcpy(&subject->request.index, name);
    subject->request.has_range =
        first > 0 && !counts_nulls &&
        type_is_stored_as_is(getBaseType(TupleDescAttr(RelationGetDescr(relation), first - 1)->atttypid));
    subject->request.low = PG_INT64_MAX;
    subject->request.high = PG_INT64_MIN;
    return subject;
}

static List *list_subjects(Relation relation, const Placement *placement)
{
    List *subjects = NIL;
    ListCell *cell;

    foreach (cell, keys_on_many_nodes(router_create(relation, placement), relation)) {
        Relation index = index_open(lfirst_oid(cell), NoLock);

        subjects =
            lappend(subjects,
                    subject_create(relation, lfirst_oid(cell), index_name_on_nodes(lfirst_oid(cell), true),
                                   index->rd_index->indkey.values[0], index->rd_index->indnullsnotdistinct));
        index_close(index, NoLock);
    }
    foreach (cell, node_unique_checked_columns(placement)) {
        AttrNumber column = (AttrNumber)lfirst_int(cell);

        subjects = lappend(subjects,
                           subject_create(relation, InvalidOid,
                                          node_unique_index_name(placement->table, column), column, false));
    }
    return subjects;
}

Crosscheck *crosscheck_begin(Relation relation, CommandId command)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    List *subjects = list_subjects(relation, placement);

    if (subjects == NIL)
        return NULL;

    Crosscheck *check = palloc(sizeof *check);

    *check = (Crosscheck){relation, writing_for(relation, command), subjects,
                          palloc(placement->node_count * sizeof(StringInfoData))};
    for (int place = 0; place < placement->node_count; place++)
        initStringInfo(&check->ranges[place]);
    return check;
}

void crosscheck_note(Crosscheck *check, int place, RowRange rows, const EncodedSegment *segments)
{
    ListCell *cell;

    WIRE_PUT(&check->ranges[place], rows);
    check->rows += rows.end - rows.first;
    foreach (cell, check->subjects) {
        Subject *subject = lfirst(cell);
        const SegmentSummary *summary =
            subject->request.has_range ? &segments[subject->first - 1].summary : NULL;

        if (summary && summary->nulls < summary->rows) {
            subject->request.low = Min(subject->request.low, summary->low);
            subject->request.high = Max(subject->request.high, summary->high);
        }
    }
}

static void try_suspects(Crosscheck *check, const Subject *subject)
{
    if (check->suspects == 0)
        return;

    MemoryContext outer = scratch_begin();
    Replies *replies = call_run(check->fetching);
    TupleTableSlot *slot = table_slot_create(check->relation, NULL);
    NewRows rows = new_rows_create(CurrentMemoryContext);

    for (int64 i = 0; i < replies_count(replies); i++) {
        remote_row_store(replies_at(replies, i), RelationGetRelid(check->relation), slot);
        if (OidIsValid(subject->index))
            new_rows_add(&rows, slot, (NewRow){ANY_PLACE, .last_copy = slot->tts_tid});
        else
            node_unique_note(check->writing, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    replies_free(replies);
    if (OidIsValid(subject->index))
        keys_recheck_rows(check->writing, check->relation, subject->index, &rows);
    else
        node_unique_check_if_many(check->writing, check->relation);
    scratch_end(outer);
    for (int place = 0; place < check->writing->placement->node_count; place++)
        call_request(check->fetching, place)->len = check->fetching->start.len;
    check->suspects = 0;
}

static void suspect(Crosscheck *check, const Subject *subject, int place, uint64 row)
{
    WIRE_PUT(call_request(check->fetching, place), row);
    if (++check->suspects == SUSPECTS_A_BATCH)
        try_suspects(check, subject);
}

static void suspect_all(Crosscheck *check, const Subject *subject)
{
    for (int place = 0; place < check->writing->placement->node_count; place++) {
        const StringInfoData *ranges = &check->ranges[place];

        for (const RowRange *range = (RowRange *)ranges->data; (char *)range < ranges->data + ranges->len;
             range++)
            for (uint64 row = range->first; row < range->end; row++)
                suspect(check, subject, place, row);
    }
}

/* NULL if the hash is another pass's. */
static Sighting *slot_for(const Sightings *seen, uint64 hash)
{
    if (seen->passes > 1 && (hash >> 32) % seen->passes != seen->pass)
        return NULL;

    uint64 at = hash / (PLACE_BITS + 1) & seen->mask;

    while (seen->slots[at] != 0 && (seen->slots[at] ^ hash) > PLACE_BITS)
        at = (at + 1) & seen->mask;
    return &seen->slots[at];
}

static void make_slots(Sightings *seen, uint64 count)
{
    seen->mask = pg_nextpower2_64(2 * count + 2) - 1;
    seen->slots = palloc_extended((seen->mask + 1) * sizeof(Sighting), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

static void note_sighting(Sightings *seen, uint64 hash, int place)
{
    Sighting *slot = slot_for(seen, hash), own = (hash & ~(uint64)PLACE_BITS) | (place + 1);

    if (!slot || *slot == own)
        return;
    seen->has_shared |= *slot != 0;
    *slot = *slot == 0 ? own : own | MANY_PLACES;
}

static void run_pass(Crosscheck *check, const Subject *subject, Replies *replies, Sightings *seen)
{
    Digest digest;

    for (int64 i = 0; i < replies_count(replies); i++) {
        RemoteRow *reply = replies_at(replies, i);

        CHECK_FOR_INTERRUPTS();
        for (int at = 0; at < reply->values.len; at += sizeof digest) {
            memcpy(&digest, reply->values.data + at, sizeof digest);
            note_sighting(seen, digest.hash, reply->place);
        }
    }
    for (int64 i = 0; seen->has_shared && i < replies_count(replies); i++) {
        for (RemoteRow *reply = replies_at(replies, i); wire_has_more(&reply->values);) {
            WIRE_GET(&reply->values, digest);

            const Sighting *slot = digest.row == NO_ROW ? NULL : slot_for(seen, digest.hash);

            if (slot && (*slot & PLACE_BITS) == MANY_PLACES)
                suspect(check, subject, reply->place, digest.row);
        }
    }
}

static Replies *ask_for_digests(const Crosscheck *check, Subject *subject)
{
    const Placement *placement = check->writing->placement;

    subject->request.seed = pg_prng_uint64(&pg_global_prng_state);
    subject->request.most_entries = check->rows * ENTRIES_FOR_A_PROBE;

    Call *call = call_to_read(placement, NULL, OP_DIGESTS, &subject->request, sizeof subject->request);

    for (int place = 0; place < placement->node_count; place++)
        appendBinaryStringInfo(call_request(call, place), check->ranges[place].data,
                               check->ranges[place].len);
    return call_run(call);
}

static void check_subject(Crosscheck *check, Subject *subject)
{
    Replies *replies = ask_for_digests(check, subject);
    uint64 digests = 0;

    /* In transit, equal values that are on one node may be going to two. */
    bool is_whole = OidIsValid(subject->index) || !check->writing->placement->is_moving;

    for (int64 i = 0; i < replies_count(replies); i++) {
        digests += replies_at(replies, i)->head.length / sizeof(Digest);
        is_whole &= !(replies_at(replies, i)->head.flags & ROW_IS_BUSY);
    }
    if (!is_whole)
        suspect_all(check, subject);
    for (uint64 pass = 0, passes = digests / DIGESTS_A_PASS + 1; is_whole && pass < passes; pass++) {
        Sightings seen = {.pass = pass, .passes = passes};

        make_slots(&seen, digests / passes);
        run_pass(check, subject, replies, &seen);
        pfree(seen.slots);
    }
    replies_free(replies);
    try_suspects(check, subject);
}

void crosscheck_finish(Crosscheck *check)
{
    MemoryContext outer = scratch_begin();
    ListCell *cell;

    check->fetching =
        call_to_read(check->writing->placement, NULL, OP_FETCH, &(FetchMode){FETCH_ANY}, sizeof(FetchMode));
    foreach (cell, check->rows > 0 ? check->subjects : NIL) {
        Subject *subject = lfirst(cell);

        if (!subject->request.has_range || subject->request.low <= subject->request.high)
            check_subject(check, subject);
    }
    scratch_end(outer);
}
