/*
 * relation_watch.h
 *    A backend has only ten places for relcache callbacks, and Citus and PostgreSQL can take nine.  So all of
 *    Aisle's share one.
 */
#pragma once

#include "postgres.h"

#include "utils/inval.h"

/* In place of CacheRegisterRelcacheCallback().  The callback's first argument is 0. */
void watch_relations(RelcacheCallbackFunction callback);
