/*
 * relation_watch.c
 *    Passes each invalidation on to every watcher.
 */
#include "postgres.h"

#include "pg/relation_watch.h"

static RelcacheCallbackFunction watchers[16];
static size_t watcher_count;

static void tell_watchers(Datum unused, Oid relation)
{
    for (size_t i = 0; i < watcher_count; i++)
        watchers[i](0, relation);
}

void watch_relations(RelcacheCallbackFunction callback)
{
    if (watcher_count == lengthof(watchers))
        elog(FATAL, "too many watchers of relations");
    if (watcher_count == 0)
        CacheRegisterRelcacheCallback(tell_watchers, 0);
    watchers[watcher_count++] = callback;
}
