/*
 * exchange.h
 *    What execution asks of the grid about a REL_EXCHANGE.
 */
#pragma once

#include "exec/engine_scan.h"
#include "exec/lower/lower.h"

typedef struct Exchanging {
    /* Gets all the rows that the exchange brings to this server, as run_feed() does for a feed. */
    List *(*run)(Lowering *lowering, const Rel *exchange, Step *owner);
    void (*explain)(const Rel *exchange, const OperatorCounts *counts, ExplainState *explain);
} Exchanging;

extern const Exchanging *exchanging;

Step *lower_exchange(Lowering *lowering, const Rel *exchange);
