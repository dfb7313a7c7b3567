/*
 * link_watch.h
 *    Waits for the sockets of links, for link.c alone.
 */
#pragma once

#include "postgres.h"

#include "storage/latch.h"

#include "grid/link.h"

/*
 * Fills up to count + 2 events, and returns their number.  An event's user_data is one of these links, or
 * NULL if the wait was cut short and says nothing of their sockets.
 */
int links_watch(Link *const *links, int count, TimestampTz until, WaitEvent *events);

/* Before the link's socket is closed. */
void link_unwatch(const Link *link);
