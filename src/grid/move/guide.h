/*
 * guide.h
 *    Decides, from their keys, where a table's stored rows belong.
 */
#pragma once

#include "postgres.h"

#include "grid/move/cargo.h"
#include "grid/placement.h"
#include "grid/table/replies.h"

typedef struct Guide Guide;

/*
 * The placement is the one that the rows are to have, or one in transit; NULL for the controller.  For rows
 * that may be anywhere, `surplus` has how many each place is to give up, or to get if negative, and is kept
 * up.  It may be NULL.
 */
Guide *guide_create(Relation relation, const Placement *placement, int64 *surplus);

/* The items of a CARGO_SURVEY. */
void guide_put_columns(const Guide *guide, StringInfo request);

/*
 * Appends a place for each row of one of that survey's replies, and returns how many do not stay.  `place` is
 * where they are now, or ANY_PLACE if they all have to go.
 */
uint32 guide_rows(Guide *guide, const RemoteRow *reply, int place, StringInfo places);
