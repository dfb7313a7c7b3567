/*
 * portal.h
 *    Sends printed rows to a client that fetches some at a time, as a driver with a fetch size does.
 *
 * The scan keeps each row's values beside its printed form.  So the plan can take over at any fetch, as it
 * must under SQL's FETCH, or once a setting that shapes the text has changed.
 */
#pragma once

#include "postgres.h"

#include "exec/outlet/outlet.h"

typedef struct OutputStyle {
    int encoding, date_style, date_order, interval_style, float_digits, bytea_output;
    const struct pg_tz *zone;
} OutputStyle;

typedef struct PortalOutlet {
    const Outlet *client;
    OutputStyle style;
    bool is_restyled;
    uint64 wanted; /* rows that this fetch has yet to send; 0 leaves them to the plan */
} PortalOutlet;

/* NULL if the rows may not be printed ahead of their fetch. */
PortalOutlet *portal_outlet(const Outlet *client, uint64 count);

/* A count of 0 is all the rest. */
void portal_begin_fetch(PortalOutlet *self, uint64 count);

/* Returns how many of the rows it sent. */
uint32 portal_send(PortalOutlet *self, const Bytes *rows, uint32 count);
