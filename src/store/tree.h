/*
 * tree.h
 *    A table's facts, in a B-tree by row number.  One leaf has every fact about a row, in the order added.
 *
 * The pages of a level divide the row numbers among them, and each states its range.  Readers hold one lock
 * at a time and start again if a page is not what they expected, so a page may be reused as soon as it is
 * unlinked.  Splits and merges are single WAL records, made under the extension lock.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"
#include "store/tidy.h"

#define ROOT_BLOCK 1

void tree_init_root(Page page);

/* The leaf whose range has the row. */
Buffer tree_lock_leaf(Relation relation, uint64 row, int mode);

/* The same, telling `visit` of each page on the way. */
Buffer tree_descend(Relation relation, uint64 row, int mode, VisitPages visit, void *argument);

static inline uint32 leaf_room(Buffer leaf)
{
    return BLCKSZ - page_end(BufferGetPage(leaf));
}

static inline uint64 leaf_end_row(Buffer leaf)
{
    return page_head(BufferGetPage(leaf))->high;
}

/* The leaf is locked exclusively, has the room, and has all the fact's rows in its range. */
void leaf_append(Relation relation, Buffer leaf, const Fact *fact);

/* Changes a fact in place. */
void leaf_set_head(Relation relation, Buffer leaf, const Fact *fact, const Fact *head);

/* Copies the facts, or their parts, about rows from `low` up to `high`, and makes that the copy's range. */
void leaf_clip(Page leaf, uint64 low, uint64 high, Page copy);

/*
 * For a locked leaf that lacks room for `bytes` about the row: tidies or splits it, and releases it.  The
 * caller starts again.  False if the row has the leaf to itself, and running transactions have filled it.
 */
bool tree_make_room(Relation relation, Buffer leaf, uint64 row, uint32 bytes);

/* Locked exclusively, with the room. */
Buffer tree_lock_room(Relation relation, uint64 row, uint32 bytes);

/* Adds a fact to the leaves of its rows, one by one, with no check for conflicts. */
void tree_add(Relation relation, const Fact *fact);

/* Writes a stream, and a StreamFact about one row. */
void tree_add_stream(Relation relation, Fact head, const Bytes *parts, int count);

/* Tidies the row's leaf, and joins it to a neighbour if they are small.  Returns the first row after it. */
uint64 tree_tidy(Relation relation, uint64 row, const Tidying *tidying);

/* Moves the pages on the way to the row's leaf to free ones before the goal.  Returns the first row after it.
 */
uint64 tree_lower_pages(Relation relation, uint64 row, BlockNumber goal);
