/*
 * lossless.h
 *    Finds out which of a join index's tables match each row of the others exactly once.
 */
#pragma once

#include "joinindex/backlog.h"

/* Among some of the definition's removable leaves.  The backlog has been read, for those and their children.
 */
LeafSet lossless_leaves(const Backlog *backlog, LeafSet among);
