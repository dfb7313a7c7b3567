/*
 * target.h
 *    The table that an archive goes to.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

/* Opens it for writing.  If it is missing, it is made like the source, as the user's own statements would. */
Relation archive_target_open(Relation source, text *name);
