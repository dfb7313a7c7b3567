/*
 * page_file.h
 *    A table's files, reached past shared buffers.
 */
#pragma once

#include "postgres.h"

#include "pg/compat.h"

/* What the server asks of a page's address when it uses direct I/O. */
#define PAGE_FILE_ALIGNMENT 4096

/* The path of the first of a fork's files, palloc'd. */
char *page_file_base(SMgrRelation storage, ForkNumber fork);

/* The path of the file that holds the block.  Any thread may call it. */
void page_file_path(const char *base, BlockNumber block, char path[MAXPGPATH]);

/*
 * Logs whole pages if asked, gives them their LSN and PostgreSQL's checksum, and writes them at `first`,
 * the end of the fork.  They survive any crash that a later WAL record survives.  Nobody else may be
 * extending the fork.
 */
void page_file_append(SMgrRelation storage, const RelFileLocator *locator, ForkNumber fork, BlockNumber first,
                      char *pages, uint32 count, bool logged);
