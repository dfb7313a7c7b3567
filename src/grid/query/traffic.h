/*
 * traffic.h
 *    Counts the nodes that a statement used and the bytes that it moved, by whatever path.
 */
#pragma once

#include "exec/last_query.h"

typedef struct TrafficMark {
    uint64 requests, bytes;
} TrafficMark;

TrafficMark traffic_mark(void);

/* Gives the statement all that has been sent and received since the mark. */
void traffic_charge(EState *statement, TrafficMark since);

Traffic traffic_of(const EState *statement);
