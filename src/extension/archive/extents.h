/*
 * extents.h
 *    Archives by a plain DELETE, and then a copy of what that has deleted.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

/*
 * Returns NULL when it is done.  If anything needs to see the rows one by one it changes nothing, and returns
 * the reason.
 */
const char *archive_by_extents(Relation source, Relation target, const char *deletion);
