/*
 * link_watch.c
 *    A set of sockets takes a system call for each to make, and a query wakes once for each node.  So one set
 *    is kept, with every open link that has been waited for.
 *
 * PostgreSQL cannot take a socket out of a set.  The set is dropped when one that is not waited for has an
 * event.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "grid/link_watch.h"

#if PG_VERSION_NUM >= 170000
#define WAIT_SET_OWNER NULL
#else
#define WAIT_SET_OWNER TopMemoryContext
#endif

static struct {
    WaitEventSet *set;
    uint64 number; /* of sets made, counting this one */
    int room;
} kept;

static WaitEventSet *create_set(int sockets)
{
    WaitEventSet *set = CreateWaitEventSet(WAIT_SET_OWNER, sockets + 2);

    AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
    AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
    return set;
}

static uint32 events_wanted(const Link *link)
{
    bool wants_read = link->state == LINK_UP || !link->wants_write;

    return (wants_read ? WL_SOCKET_READABLE : 0) | (link->wants_write ? WL_SOCKET_WRITEABLE : 0);
}

static int wait_on(WaitEventSet *set, int count, TimestampTz until, WaitEvent *events)
{
    return WaitEventSetWait(set, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), until), events,
                            count + 2, PG_WAIT_EXTENSION);
}

static int watch_once(Link *const *links, int count, TimestampTz until, WaitEvent *events)
{
    WaitEventSet *set = create_set(count);

    for (int i = 0; i < count; i++)
        AddWaitEventToSet(set, events_wanted(links[i]), PQsocket(links[i]->conn), NULL, links[i]);

    int ready = wait_on(set, count, until, events);

    FreeWaitEventSet(set);
    return ready;
}

static void drop_kept(void)
{
    if (kept.set)
        FreeWaitEventSet(kept.set);
    kept.set = NULL;
}

static bool is_kept(const Link *link)
{
    return kept.set && link->watch.set == kept.number;
}

void link_unwatch(const Link *link)
{
    if (is_kept(link))
        drop_kept();
}

static void keep(Link *const *links, int count)
{
    int missing = 0;

    for (int i = 0; i < count; i++)
        missing += !is_kept(links[i]);
    if (!kept.set || missing > kept.room) {
        drop_kept();
        kept.room = 2 * count + 32;
        kept.set = create_set(kept.room);
        kept.number++;
    }
    for (int i = 0; i < count; i++) {
        Link *link = links[i];
        uint32 events = events_wanted(link);

        if (!is_kept(link)) {
            link->watch.position = AddWaitEventToSet(kept.set, events, PQsocket(link->conn), NULL, link);
            link->watch.set = kept.number;
            kept.room--;
        } else if (events != link->watch.events) {
            ModifyWaitEvent(kept.set, link->watch.position, events, NULL);
        }
        link->watch.events = events;
    }
}

static bool is_among(const Link *link, Link *const *links, int count)
{
    for (int i = 0; i < count; i++)
        if (links[i] == link)
            return true;
    return false;
}

/* A link's socket may change while it connects, and the latch as the process exits. */
int links_watch(Link *const *links, int count, TimestampTz until, WaitEvent *events)
{
    for (int i = 0; i < count; i++)
        if (links[i]->state != LINK_UP || proc_exit_inprogress)
            return watch_once(links, count, until, events);
    keep(links, count);

    int ready = wait_on(kept.set, count, until, events);

    for (WaitEvent *event = events; event < events + ready; event++) {
        if (event->user_data && !is_among(event->user_data, links, count)) {
            event->user_data = NULL;
            drop_kept();
        }
    }
    return ready;
}
