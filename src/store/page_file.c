/*
 * page_file.c
 *    Appends runs of pages to a table's files in one write each.
 *
 * Without data checksums the WAL is not flushed first.  A page that reaches the disk ahead of its record then
 * does no harm, because the only way to it is through a fact that is logged later, and a sweep logs the
 * file's end before it frees that.  With them, base backups and SET TABLESPACE would fail on one that was
 * left torn.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "pgstat.h"
#include "storage/bufpage.h"
#include "storage/fd.h"
#include "storage/proc.h"

#include "store/fault.h"
#include "store/page_file.h"

char *page_file_base(SMgrRelation storage, ForkNumber fork)
{
#if PG_VERSION_NUM >= 180000
    return pstrdup(relpath(SMGR_LOCATOR(storage), fork).str);
#else
    return relpath(SMGR_LOCATOR(storage), fork);
#endif
}

/* The server's snprintf() keeps no state, so threads may use it. */
void page_file_path(const char *base, BlockNumber block, char path[MAXPGPATH])
{
    if (block < RELSEG_SIZE)
        snprintf(path, MAXPGPATH, "%s", base);
    else
        snprintf(path, MAXPGPATH, "%s.%u", base, block / RELSEG_SIZE);
}

static void log_pages(RelFileLocator locator, ForkNumber fork, BlockNumber first, char *pages, uint32 count)
{
    BlockNumber *blocks = palloc(count * sizeof *blocks);
    Page *images = palloc(count * sizeof *images);

    for (uint32 i = 0; i < count; i++) {
        blocks[i] = first + i;
        images[i] = pages + (size_t)i * BLCKSZ;
    }
    log_newpages(&locator, fork, (int)count, blocks, images, true);
    /* Nothing uses a file that a crash cuts off at its first pages. */
    if (first > 0 && DataChecksumsEnabled())
        XLogFlush(XactLastRecEnd);
    pfree(blocks);
    pfree(images);
}

static void write_in_one_file(SMgrRelation storage, ForkNumber fork, BlockNumber first, const char *pages,
                              uint32 count)
{
    char *base = page_file_base(storage, fork);
    char path[MAXPGPATH];

    page_file_path(base, first, path);
    pfree(base);

    int file = OpenTransientFile(path, O_RDWR | O_CREAT | PG_BINARY);
    size_t length = (size_t)count * BLCKSZ;
    off_t start = (off_t)(first % RELSEG_SIZE) * BLCKSZ;

    if (file < 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));
    pgstat_report_wait_start(WAIT_EVENT_DATA_FILE_EXTEND);
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(file, pages + done, length - done, start + (off_t)done);

        if (written < 0 && errno != EINTR)
            ereport(ERROR, errcode_for_file_access(), errmsg("could not extend file \"%s\": %m", path),
                    errhint("Check free disk space."));
        done += (size_t)Max(written, 0);
    }
    pgstat_report_wait_end();
    if (CloseTransientFile(file) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not close file \"%s\": %m", path));
}

static void write_pages(SMgrRelation storage, ForkNumber fork, BlockNumber first, char *pages, uint32 count)
{
    for (uint32 i = 0; i < count; i++)
        PageSetChecksumInplace(pages + (size_t)i * BLCKSZ, first + i);

    while (count > 0) {
        uint32 here = Min(count, RELSEG_SIZE - first % RELSEG_SIZE);

        if (here > 1)
            write_in_one_file(storage, fork, first, pages, here - 1);
        /* The last page goes through the storage manager, which asks the checkpointer to sync the file. */
        smgrextend(storage, fork, first + here - 1, pages + (size_t)(here - 1) * BLCKSZ, false);
        first += here;
        pages += (size_t)here * BLCKSZ;
        count -= here;
    }
}

void page_file_append(SMgrRelation storage, const RelFileLocator *locator, ForkNumber fork, BlockNumber first,
                      char *pages, uint32 count, bool logged)
{
    if ((uint64)first + count > MaxBlockNumber)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("cannot extend a table beyond %u blocks", MaxBlockNumber));
    if (!logged) {
        write_pages(storage, fork, first, pages, count);
        return;
    }

    /* Recovery from a checkpoint in between, or from a base backup, would have neither the records nor the
     * pages. */
    MyProc->delayChkptFlags |= DELAY_CHKPT_START;
    PG_TRY();
    {
        log_pages(*locator, fork, first, pages, count);
        fault_point("pages_logged");
        write_pages(storage, fork, first, pages, count);
    }
    PG_FINALLY();
    {
        MyProc->delayChkptFlags &= ~DELAY_CHKPT_START;
    }
    PG_END_TRY();
}
