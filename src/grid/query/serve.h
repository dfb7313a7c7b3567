/*
 * serve.h
 *    A node's side of an exchange.
 */
#pragma once

#include "postgres.h"

#include "fmgr.h"

#include "plan/algebra.h"

/*
 * The body of aisle.run_fragment(message, sharers), which gives a message for each extent of its rows.
 * `sharers` is how many nodes on this host run the fragment.  A message with no fragment is kept for the
 * transaction's next one.
 */
Datum serve_fragment(FunctionCallInfo fcinfo);
void serve_fragments_init(void);

/* The parcels that came for an exchange of the fragment that is being lowered. */
List *parcels_received(const Rel *exchange);
