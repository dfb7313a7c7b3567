/*
 * shipping.h
 *    How loads reach a table whose rows are on other servers.  The grid supplies the routine.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/organize/row_order.h"

typedef struct Shipper {
    uint32 run_rows; /* the most that one parcel may have */

    /* Copies a run of rows, with as many workers, and encodes earlier ones.  Any thread may call it. */
    void *(*pack)(struct Shipper *self, FetchColumn fetch, void *source, uint32 rows, int workers);

    /* For the host.  The rows are inserted, and their keys checked, by the time that the second returns. */
    void (*send)(struct Shipper *self, void *parcel);
    void (*finish)(struct Shipper *self); /* outside any run of the pool */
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
