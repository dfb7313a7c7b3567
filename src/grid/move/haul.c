/*
 * haul.c
 *    Passes over the table until one snapshot shows no stray: a groom or an update may take a row behind a
 *    pass.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "grid/commit/horizon.h"
#include "grid/move/haul.h"
#include "grid/move/shipment.h"
#include "grid/move/step.h"
#include "grid/table/call.h"
#include "grid/table/inspect.h"
#include "store/fault.h"
#include "store/hold.h"

/* How long a batch should keep writers out.  Its stretches grow and shrink to fit. */
#define BATCH_MILLISECONDS 250
#define FIRST_STRETCH_ROWS 16384
#define LEAST_STRETCH_ROWS 256
#define MOST_STRETCH_ROWS (8 * EXTENT_ROWS)

/* The most rows that all places' stretches have together. */
#define MOST_BATCH_ROWS (64 * EXTENT_ROWS)

/* A table spread at random is left alone within this share of the mean, and this many rows. */
#define EVEN_SHARE 0.01
#define EVEN_ROWS 16

typedef struct Haul {
    Oid table;
    int64 version;
    bool is_begun;
    bool is_abandoned;
    bool is_pass_over;
    bool has_no_strays;
    uint32 stretch_rows;
    int64 most_moving; /* in a batch */
    int64 rows_moved;  /* by the last */
    uint64 cursors[MOST_TABLE_NODES];
    int64 surplus[MOST_TABLE_NODES];
    int64 rows_done;
    int64 rows_total;
    TimestampTz locked; /* when the last batch got its lock; 0 if it took none */
    bool held_up_others;
} Haul;

/* Returns the table's rows. */
static int64 find_surplus(const Placement *placement, int64 *surplus)
{
    const TableSummary *summaries = placed_summaries(placement);
    int staying = placement_rule(placement)->node_count;
    int64 rows = 0;

    for (int place = 0; place < placement->node_count; place++)
        rows += summaries[place].rows;
    for (int place = 0; place < placement->node_count; place++)
        surplus[place] = summaries[place].rows - (place < staying ? (rows + place) / staying : 0);
    return rows;
}

bool haul_would_even_out(const Placement *placement)
{
    if (placement->node_unique != NIL)
        return false;

    int64 surplus[MOST_TABLE_NODES];
    double mean = (double)find_surplus(placement, surplus) / placement->node_count;

    for (int place = 0; place < placement->node_count; place++)
        if ((double)Max(surplus[place], -surplus[place]) > Max(mean * EVEN_SHARE, EVEN_ROWS))
            return true;
    return false;
}

/* Without a relation if the haul is to be abandoned.  A new version of the home starts it afresh. */
static Site open_site(Haul *haul)
{
    Relation relation = step_open(haul->table);
    const Placement *placement = relation ? placement_of(haul->table) : NULL;

    if (!placement || !placement->is_moving) {
        if (relation)
            relation_close(relation, NoLock);
        haul->is_abandoned = true;
        return (Site){0};
    }
    step_keep_grooms_out(placement);
    step_renew_snapshot();
    if (!haul->is_begun || haul->version != placement->version) {
        memset(haul->cursors, 0, sizeof haul->cursors);
        haul->rows_total = find_surplus(placement, haul->surplus);
        haul->rows_done = 0;
        haul->version = placement->version;
        haul->is_begun = true;
    }
    return (Site){relation, placement};
}

static uint32 longest_stretch(Site site)
{
    return Min(MOST_STRETCH_ROWS, MOST_BATCH_ROWS / site_places(site));
}

static void deliver(Site site, Replies *parcels)
{
    StringInfo requests[MOST_TABLE_NODES] = {0};

    for (int64 i = 0; i < replies_count(parcels); i++) {
        const RemoteRow *parcel = replies_at(parcels, i);

        shipment_address(&requests[parcel->head.probe], false, parcel, &parcel->values);
    }
    replies_free(parcels);
    replies_free(site_ask(site, requests));
}

static Shipment survey(Haul *haul, Site site, int64 *surplus)
{
    bool evens_out = placement_rule(site.placement)->kind == PLACED_AT_RANDOM;
    Shipment shipment = {site,
                         guide_create(site.relation, site.placement, evens_out ? surplus : NULL),
                         {.most_rows = Min(haul->stretch_rows, longest_stretch(site)),
                          .first_writer = (int64)widened_xid(oldest_snapshot_in(MyDatabaseId), xid_next())},
                         haul->cursors};

    memcpy(surplus, haul->surplus, sizeof haul->surplus);
    shipment_survey(&shipment, false);
    return shipment;
}

/* Stretches grow long where few rows move, and the next may be full of them. */
static Shipment survey_a_batch(Haul *haul, Site site, int64 *surplus)
{
    Shipment shipment = survey(haul, site, surplus);

    while (shipment.rows_moving > haul->most_moving && haul->stretch_rows > LEAST_STRETCH_ROWS) {
        haul->stretch_rows =
            Max((uint32)(haul->stretch_rows * haul->most_moving / shipment.rows_moving * 3 / 4),
                LEAST_STRETCH_ROWS);
        shipment = survey(haul, site, surplus);
    }
    return shipment;
}

/* A writer that went on to DDL would deadlock with one that held a lock on the table while it waited for
 * another. */
static Site reopen_without_writers(Haul *haul, Site site)
{
    relation_close(site.relation, ShareUpdateExclusiveLock);
    step_keep_writers_out(haul->table);
    haul->locked = GetCurrentTimestamp();
    return open_site(haul);
}

/* After a stretch with no strays, it looks at the next before it keeps anyone out. */
static void move_batch(void *argument)
{
    Haul *haul = argument;
    Site site = open_site(haul);
    int64 surplus[MOST_TABLE_NODES];
    Shipment shipment = {0};

    haul->locked = 0;
    if (!site.relation)
        return;
    steps_report(haul->table, haul->rows_done, haul->rows_total);
    if (haul->rows_moved == 0)
        shipment = survey_a_batch(haul, site, surplus);
    if (haul->rows_moved > 0 || shipment.rows_moving > 0) {
        site = reopen_without_writers(haul, site);
        if (!site.relation)
            return;
        shipment = survey_a_batch(haul, site, surplus);
        deliver(site, shipment_dispatch(&shipment));
        fault_point("batch_moved");
        haul->held_up_others = LockHasWaitersRelation(site.relation, ExclusiveLock);
    }
    shipment_advance(&shipment);
    memcpy(haul->surplus, surplus, sizeof surplus);
    haul->rows_moved = shipment.rows_moving;
    haul->rows_done += shipment.rows;
    haul->is_pass_over = shipment_is_over(&shipment);
    relation_close(site.relation, NoLock);
}

/* Writers get as long as they have been kept out. */
static void pace(Haul *haul)
{
    int held = haul->locked ? milliseconds_since(haul->locked) : 0;

    if (held > BATCH_MILLISECONDS) {
        haul->stretch_rows = Max(haul->stretch_rows / 2, LEAST_STRETCH_ROWS);
        haul->most_moving = Max(haul->rows_moved, FIRST_STRETCH_ROWS);
    } else if (held < BATCH_MILLISECONDS / 2) {
        haul->stretch_rows = Min(haul->stretch_rows * 2, MOST_STRETCH_ROWS);
        haul->most_moving = Max(haul->most_moving, haul->rows_moved * 5 / 2);
    }
    if (haul->locked && haul->held_up_others)
        steps_pause(held);
}

/* Leaves the cursors at the first stretches that have any. */
static bool find_strays(Site site, Guide *guide, uint64 *cursors, bool all_go)
{
    Shipment shipment = {site, guide, {.most_rows = longest_stretch(site)}, cursors};

    while (!shipment_is_over(&shipment)) {
        MemoryContext outer = scratch_begin();

        shipment_survey(&shipment, all_go);
        if (all_go || shipment.rows_moving == 0)
            shipment_advance(&shipment);
        scratch_end(outer);
        if (!all_go && shipment.rows_moving > 0)
            return true;
    }
    return false;
}

static void verify(void *argument)
{
    Haul *haul = argument;
    Site site = open_site(haul);

    if (!site.relation)
        return;
    memset(haul->cursors, 0, sizeof haul->cursors);
    memset(haul->surplus, 0, sizeof haul->surplus);
    haul->has_no_strays =
        !find_strays(site, guide_create(site.relation, site.placement, NULL), haul->cursors, false);
    relation_close(site.relation, NoLock);
}

bool haul_table(Oid table, int64 *version)
{
    Haul haul = {table, .stretch_rows = FIRST_STRETCH_ROWS, .most_moving = FIRST_STRETCH_ROWS};

    while (!haul.is_abandoned && !haul.has_no_strays) {
        for (haul.is_pass_over = false; !haul.is_abandoned && !haul.is_pass_over;) {
            step_run(move_batch, &haul);
            pace(&haul);
        }
        step_run(verify, &haul);
    }
    *version = haul.version;
    return !haul.is_abandoned;
}

void haul_rehearse(Relation relation, const Placement *wanted)
{
    Site site = {relation, placement_of(RelationGetRelid(relation))};
    uint64 cursors[MOST_TABLE_NODES] = {0};

    step_keep_grooms_out(site.placement);
    find_strays(site, guide_create(relation, wanted, NULL), cursors, true);
}
