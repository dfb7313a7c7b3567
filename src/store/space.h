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
 * Takes the first `pages` free pages that follow each other.  Failing that, and if `or_fewer`, takes the
 * longest such run.  The result may be empty.
 */
PageRun space_take(Relation relation, uint32 pages, bool or_fewer);

/* Writes these contents, with their number and checksum, to a free page or a new one. */
BlockNumber space_add_page(Relation relation, const char *contents);

typedef struct Sweep Sweep;

/* One at a time: the caller holds ShareUpdateExclusiveLock.  It must then reach every page of the tree. */
Sweep *sweep_begin(Relation relation);

/* A VisitPages. */
void sweep_reach(void *sweep, BlockNumber first, uint32 count);

/* Frees the other pages, and returns how many. */
uint32 sweep_finish(Sweep *sweep);
