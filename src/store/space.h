/*
 * space.h
 *    Hands out pages, and finds those that nothing uses any more.
 *
 * A writer holds the extension lock from taking a page until that page can be reached.  So a page that was
 * taken when a sweep began, and that the sweep never reaches, is garbage, whatever left it behind.
 */
#pragma once

#include "postgres.h"

#include "store/page.h"

/*
 * Takes the first `pages` free pages that follow each other, all before block `below`.  Failing that, and if
 * `or_fewer`, takes the longest such run.  The result may be empty.
 */
PageRun space_take(Relation relation, uint32 pages, bool or_fewer, BlockNumber below);

void space_give_back(Relation relation, PageRun run);

/* Writes these contents, with their number and checksum, to a free page or a new one. */
BlockNumber space_add_page(Relation relation, const char *contents);

/* Where a page's block number is stored. */
typedef struct PageLink {
    BlockNumber block;
    PageKind kind;
    uint32 offset;
} PageLink;

/*
 * If the linked page is at or past the goal, moves it to a free one before that.  Whoever follows such a link
 * without the extension lock must check what it finds.  Returns the page's block.
 */
BlockNumber space_lower_page(Relation relation, PageKind kind, PageLink link, BlockNumber goal);
void space_lower_map(Relation relation, BlockNumber goal);

/* The free pages that end the file.  The second takes them, under the table's exclusive lock. */
PageRun space_free_at_end(Relation relation);
PageRun space_take_end(Relation relation);

/* A bit for each of the first `blocks` pages, set if it is free; palloc'd.  A bit past those is damage. */
uint64 *space_read_map(Relation relation, BlockNumber blocks, VisitPages visit, void *argument);

typedef struct Sweep Sweep;

/* One at a time: the caller holds ShareUpdateExclusiveLock.  It must then reach every page of the tree. */
Sweep *sweep_begin(Relation relation);

/* A VisitPages. */
void sweep_reach(void *sweep, BlockNumber first, uint32 count);

/* Frees the other pages, and returns how many. */
uint32 sweep_finish(Sweep *sweep);
