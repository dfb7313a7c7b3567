/*
 * refusals.h
 *    What aisle tables cannot do, refused by name.
 */
#pragma once

#include "postgres.h"

#include "nodes/nodes.h"
#include "utils/relcache.h"

/* GIN and BRIN give only bitmaps of heap pages. */
void refuse_bitmap_index(Relation relation, Oid method);

/* Before and after a utility statement runs. */
void refuse_concurrent_index(const Node *statement);
void refuse_publishing(const Node *statement);

/* Logical decoding cannot see these changes, so a subscriber would silently miss them. */
void refuse_if_published(Relation relation, CmdType command);
