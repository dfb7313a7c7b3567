/*
 * lossless.h
 *    Finds out which of a join index's tables match each row of the others exactly once, as of a fold.
 */
#pragma once

#include "joinindex/backlog.h"

/* Those of the definition's removable leaves.  The backlog has been read, for all leaves. */
LeafSet lossless_leaves(const Backlog *backlog);
