/*
 * reread.h
 *    Archives by a plain DELETE, and then a plain INSERT that selects the same rows from just before it.
 */
#pragma once

#include "extension/archive/deletion.h"

/* As archive_by_extents().  `insertion` is the statement up to its FROM. */
const char *archive_by_rereading(Deletion *deletion, Relation target, const char *insertion);
