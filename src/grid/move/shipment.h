/*
 * shipment.h
 *    The controller's side of cargo.h: takes one stretch from each of a table's places to where its rows
 *    belong.
 */
#pragma once

#include "postgres.h"

#include "grid/move/guide.h"

/* A table on some nodes, or with no placement, its own file, which is place 0. */
typedef struct Site {
    Relation relation;
    const Placement *placement;
} Site;

/* How many places, from the first, hold all the rows between them. */
int site_places(Site site);

/* A request for each place, or NULL for none, in the active snapshot. */
Replies *site_ask(Site site, StringInfo const *requests);

StringInfo cargo_request(CargoRequest request);

typedef struct Shipment {
    Site source;
    Guide *guide;
    CargoRequest request;
    uint64 *cursors; /* for each place, where its stretch begins, or TABLE_END */

    /* Set by the survey. */
    uint64 *ends;
    StringInfo *dispatches;
    int64 rows;
    int64 rows_moving;
} Shipment;

bool shipment_is_over(const Shipment *shipment);

/* With `all_go`, the guide's places are not the source's. */
void shipment_survey(Shipment *shipment, bool all_go);

/* Returns the parcels. */
Replies *shipment_dispatch(const Shipment *shipment);

/* To the next stretches. */
void shipment_advance(const Shipment *shipment);

/* Adds a parcel to a place's CARGO_RECEIVE, which it begins if that is NULL.  `segments` are those to be
 * stored. */
void shipment_address(StringInfo *request, bool is_copy, const RemoteRow *parcel,
                      const StringInfoData *segments);
