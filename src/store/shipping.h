/*
 * shipping.h
 *    How loads reach a table whose rows are on other servers.  The grid supplies the routine.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/organize/row_order.h"

typedef struct Shipper {
    uint32 batch_rows; /* the most that a batch should have */

    /* Encodes a batch, with as many workers.  Any thread may call it.  The parcel needs only `output`. */
    void *(*pack)(struct Shipper *self, FetchColumn fetch, void *source, uint32 rows, int workers, Arena *output);

    /* Inserts it, and checks its keys.  Host thread only. */
    void (*send)(struct Shipper *self, const void *parcel);
} Shipper;

typedef struct ShippingRoutine {
    bool (*is_elsewhere)(Oid table);
    const char *(*refuse)(Relation relation); /* why its rows must come one by one, or NULL */
    Shipper *(*begin)(Relation relation, CommandId command);
} ShippingRoutine;

extern const ShippingRoutine *shipping;

/* If so, its own file has no rows. */
bool rows_are_elsewhere(Relation relation);

/* For code that reads or writes that file's rows. */
void require_rows_here(Relation relation);
