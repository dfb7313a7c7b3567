/*
 * extents.h
 *    Archives by a plain DELETE, and then a copy of what that has deleted.
 */
#pragma once

#include "extension/archive/deletion.h"

/* For a prepared deletion.  Returns NULL when it is done; or why it cannot be, having changed nothing. */
const char *archive_by_extents(Deletion *deletion, Relation target);
