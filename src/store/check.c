/*
 * check.c
 *    Reads the table as a query of all its columns would, then each extent's whole stream, and then what
 *    no query reads: the maps of moves and of free pages.
 *
 * Every page is verified as it is read, so damage comes as an error.  Each part is read in a subtransaction,
 * so that its error becomes a finding and the other parts still get their turn.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "engine/codec/segment_verify.h"
#include "engine/runtime/pool.h"
#include "store/check.h"
#include "store/column_type.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/move_map.h"
#include "store/ordered_zones.h"
#include "store/reach.h"
#include "store/row_set.h"
#include "store/space.h"
#include "store/statistics.h"
#include "store/stream.h"
#include "store/table_view.h"

#define MOST_SPACE_TRIES 8
#define SPACE_REPEATS 2

typedef struct Check {
    Relation relation;
    Snapshot snapshot;
    ReportFinding report;
    void *argument;
    MemoryContext context; /* the caller's */
    MemoryContext view_context;
    AttrNumber *attributes;
    TableView *view;
    bool *has_stale_zones; /* for each column */
    bool is_damaged;

    BlockNumber blocks;
    uint64 *in_use; /* a bit for each of those */

    uint32 extent;
    Segment *segments; /* that extent's, in memory */
    const char **problems;
    Arena **scratches;
} Check;

static void report(const Check *check, bool is_error, const char *problem)
{
    MemoryContext outer = MemoryContextSwitchTo(check->context);

    check->report(check->argument, is_error, problem);
    MemoryContextSwitchTo(outer);
}

static bool is_damage(int code)
{
    return ERRCODE_TO_CATEGORY(code) == ERRCODE_INTERNAL_ERROR ||
           ERRCODE_TO_CATEGORY(code) == ERRCODE_SYSTEM_ERROR || code == ERRCODE_FEATURE_NOT_SUPPORTED ||
           code == ERRCODE_DATATYPE_MISMATCH;
}

/* Returns the message of the damage that the part came upon, or NULL. */
static const char *damage_in(Check *check, void (*part)(Check *check))
{
    const char *volatile damage = NULL;
    MemoryContext context = AllocSetContextCreate(check->context, "aisle check", ALLOCSET_DEFAULT_SIZES);
    ResourceOwner owner = CurrentResourceOwner;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        part(check);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(check->context);

        ErrorData *error = CopyErrorData();

        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
        CurrentResourceOwner = owner;
        if (!is_damage(error->sqlerrcode))
            ReThrowError(error);
        damage = error->message;
    }
    PG_END_TRY();
    MemoryContextSwitchTo(check->context);
    CurrentResourceOwner = owner;
    MemoryContextDelete(context);
    return damage;
}

static void attempt(Check *check, void (*part)(Check *check))
{
    const char *damage = damage_in(check, part);

    if (damage)
        report(check, true, damage);
    check->is_damaged |= damage != NULL;
}

static void note_in_use(void *argument, BlockNumber first, uint32 count)
{
    Check *check = argument;

    bits_fill(check->in_use, first, Min((uint64)first + count, check->blocks));
}

static void check_move_map(void *argument, const Fact *fact)
{
    const Check *check = argument;

    if (fact->kind == FACT_MAP && !move_map_is_sound(check->relation, (const StreamFact *)fact))
        page_damaged(check->relation, ((const StreamFact *)fact)->place.runs[0].first);
}

static void check_space(Check *check)
{
    Relation relation = check->relation;
    Meta meta = meta_read(relation);

    check->blocks = RelationGetNumberOfBlocks(relation);
    check->in_use = palloc0((check->blocks / 64 + 1) * sizeof(uint64));
    note_in_use(check, META_BLOCK, 1);
    note_in_use(check, meta.directory, 1);
    for (int i = 0; i < STATISTICS_PAGES; i++)
        note_in_use(check, meta.statistics[i], 1);
    for (uint64 row = 0; row < ROW_NUMBER_LIMIT;) {
        CHECK_FOR_INTERRUPTS();
        row = reach_from_leaf(relation, row, &(Reach){note_in_use, check, check_move_map, check});
    }

    const uint64 *is_free = space_read_map(relation, RelationGetNumberOfBlocks(relation), note_in_use, check);

    for (BlockNumber block = 0; block < check->blocks; block++)
        if (bits_have(check->in_use, block) && bits_have(is_free, block))
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("block %u is in use, but marked as free", block));
}

/* No snapshot keeps these pages from being freed as they are read, so only what is found again counts. */
static void attempt_space(Check *check)
{
    const char *earlier = "";

    for (int tries = 0, repeats = 0; tries < MOST_SPACE_TRIES; tries++) {
        const char *damage = damage_in(check, check_space);

        if (!damage)
            return;
        repeats = strcmp(damage, earlier) == 0 ? repeats + 1 : 0;
        if (repeats == SPACE_REPEATS) {
            report(check, true, damage);
            return;
        }
        earlier = damage;
    }
    report(check, false, "free pages and the maps of moves were not checked, because they kept changing");
}

static void open_view(Check *check)
{
    MemoryContextSwitchTo(check->view_context);

    int count = live_attributes(check->relation, &check->attributes);

    check->has_stale_zones = palloc0(count * sizeof(bool));
    check->view = table_view_of_files(check->relation, check->snapshot, check->attributes, count);
}

static void check_statistics(Check *check)
{
    AttrNumber *attributes;

    for (int i = live_attributes(check->relation, &attributes) - 1; i >= 0; i--)
        column_statistics(check->relation, attributes[i]);
}

static Form_pg_attribute attribute_of(const Check *check, uint32 column)
{
    return TupleDescAttr(RelationGetDescr(check->relation), check->attributes[column] - 1);
}

static void verify_segment(void *argument, size_t column, int worker)
{
    const Check *check = argument;
    Arena *scratch = arena_create_child(check->scratches[worker]);

    check->problems[column] = segment_verify(&check->segments[column], scratch);
    arena_destroy(scratch);
}

/* Ordered zones follow their segment.  They begin with their order's fingerprint, and depend on nothing else.
 */
static const char *verify_ordered_zones(Check *check, uint32 column, Bytes stream, Arena *arena)
{
    const Segment *segment = &check->segments[column];

    if (!segment->stream || !stream.data)
        return NULL;

    Bytes made = ordered_zones_build(attribute_of(check, column),
                                     &(EncodedSegment){segment->summary, segment->memory}, arena);
    size_t start = segment->offset + segment->summary.bytes;
    Bytes stored = {stream.data + start, Min(made.length, stream.length - start)};

    if (stored.length > 0 && memcmp(made.data, stored.data, sizeof(uint64)) == 0)
        return bytes_equal(made, stored) ? NULL
                                         : "the zone maps in the type's own order do not match the rows";
    check->has_stale_zones[column] |= made.length > 0;
    return NULL;
}

static void check_extent(Check *check)
{
    const TableView *view = check->view;
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    Bytes stream = {NULL};
    int workers = pool_thread_limit();

    check->segments = ARENA_ARRAY(arena, Segment, view->column_count);
    check->problems = ARENA_ARRAY(arena, const char *, view->column_count);
    check->scratches = arena_create_children(arena, workers);
    for (uint32 column = 0; column < view->column_count; column++) {
        Segment *segment = &check->segments[column];

        *segment = view->segments[(size_t)check->extent * view->column_count + column];
        if (segment->memory)
            continue;
        if (!stream.data)
            stream = stream_read_all(segment->stream, arena);
        if (segment->offset + segment->summary.bytes > stream.length)
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("extent %u is shorter than its columns", check->extent));
        segment->memory = stream.data + segment->offset;
    }
    pool_for(workers, view->column_count, verify_segment, check);
    for (uint32 column = 0; column < view->column_count; column++) {
        const char *problem = check->problems[column] ? check->problems[column]
                                                      : verify_ordered_zones(check, column, stream, arena);

        if (problem)
            report(check, true,
                   psprintf("extent %u, column \"%s\": %s", check->extent,
                            NameStr(attribute_of(check, column)->attname), problem));
    }
}

void check_table(Relation relation, Snapshot snapshot, ReportFinding report_finding, void *argument)
{
    Check check = {relation,
                   snapshot,
                   report_finding,
                   argument,
                   CurrentMemoryContext,
                   AllocSetContextCreate(CurrentMemoryContext, "aisle check's view", ALLOCSET_DEFAULT_SIZES)};

    attempt(&check, open_view);
    if (check.view) {
        attempt(&check, check_statistics);
        for (; check.extent < check.view->extent_count; check.extent++)
            attempt(&check, check_extent);
        for (uint32 column = 0; column < check.view->column_count; column++)
            if (check.has_stale_zones[column])
                report(&check, false,
                       psprintf("column \"%s\" has zone maps in another order, which are ignored; VACUUM "
                                "FULL renews them",
                                NameStr(attribute_of(&check, column)->attname)));
    }
    if (!check.is_damaged)
        attempt_space(&check);
    MemoryContextDelete(check.view_context);
}
