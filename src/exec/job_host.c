/*
 * job_host.c
 *    A job's files are PostgreSQL's temporary files.  Threads use a descriptor of their own for each, since
 *    PostgreSQL may close and reopen its descriptors at any time.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "commands/tablespace.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "utils/resowner.h"

#include "engine/runtime/pool.h"
#include "exec/job_host.h"
#include "exec/settings.h"
#include "store/budget.h"
#include "store/host.h"

/* What cannot spill may go past the limit by the server's total, or by this much, before the query fails. */
#define LEAST_OVERDRAFT ((size_t)1024 * 1024 * 1024)

int aisle_memory_limit_kb;
int aisle_spill_after_kb;
int aisle_batch_rows;

typedef struct TemporaryFile {
    struct TemporaryFile *next;
    File file;
    int descriptor; /* -1 once closed */
} TemporaryFile;

typedef struct HostedJob {
    Job job;
    FileHost file_host;
    MemoryContext context;
    ResourceOwner owner; /* of the files, which outlast any attempt that opens them */
    MemoryContextCallback on_reset;
    TemporaryFile *files;
} HostedJob;

static int open_file(FileHost *host, void **handle)
{
    HostedJob *self = (HostedJob *)((char *)host - offsetof(HostedJob, file_host));
    TemporaryFile *file = MemoryContextAlloc(self->context, sizeof *file);

    ResourceOwner before = CurrentResourceOwner;

    PrepareTempTablespaces();
    CurrentResourceOwner = self->owner;
    file->file = OpenTemporaryFile(false);
    CurrentResourceOwner = before;
    file->descriptor = BasicOpenFile(FilePathName(file->file), O_RDWR | O_CLOEXEC);
    if (file->descriptor < 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not open temporary file \"%s\": %m", FilePathName(file->file)));
    ReserveExternalFD();
    file->next = self->files;
    *handle = self->files = file;
    return file->descriptor;
}

/* Writing the last byte through PostgreSQL counts the whole size against temp_file_limit. */
static void extend_file(void *handle, uint64 size)
{
    File file = ((TemporaryFile *)handle)->file;
    char zero = 0;

    if (FileWrite(file, &zero, 1, (off_t)size - 1, WAIT_EVENT_BUFFILE_WRITE) != 1)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not write to temporary file \"%s\": %m", FilePathName(file)));
}

static bool close_descriptor(TemporaryFile *file)
{
    if (file->descriptor < 0)
        return false;
    close(file->descriptor);
    ReleaseExternalFD();
    file->descriptor = -1;
    return true;
}

static void close_file(void *handle)
{
    if (close_descriptor(handle))
        FileClose(((TemporaryFile *)handle)->file);
}

static void admit(void *argument)
{
    Job *job = argument;

    if (!job->admitted)
        budget_enter();
    job->admitted = true;
}

static void give_back(void *argument)
{
    HostedJob *self = argument;

    for (TemporaryFile *file = self->files; file; file = file->next)
        close_descriptor(file);
    if (self->job.admitted)
        budget_leave();
}

Job *job_begin(MemoryContext context, bool counts_rows)
{
    HostedJob *self = MemoryContextAlloc(context, sizeof *self);
    size_t total = (size_t)aisle_total_memory_kb * 1024, limit = (size_t)aisle_memory_limit_kb * 1024;

    *self = (HostedJob){.job = {.arena = arena_in_context(context, limit + Max(total, LEAST_OVERDRAFT)),
                                .threads = pool_thread_limit(),
                                .counts_rows = counts_rows,
                                .files = &self->file_host,
                                .admit = admit,
                                .forced_share = (size_t)aisle_spill_after_kb * 1024,
                                .batch_rows = (uint32)aisle_batch_rows},
                        .file_host = {open_file, extend_file, close_file},
                        .context = context,
                        .owner = CurrentResourceOwner,
                        .on_reset = {.func = give_back, .arg = self}};
    MemoryContextRegisterResetCallback(context, &self->on_reset);
    job_limit_memory(&self->job, aisle_memory_limit_kb);
    return &self->job;
}

void job_limit_memory(Job *job, int kilobytes)
{
    arena_set_budget(job->arena,
                     (size_t)Min(kilobytes, Min(aisle_memory_limit_kb, aisle_total_memory_kb)) * 1024);
}

void job_end(Job *job)
{
    for (TemporaryFile *file = ((HostedJob *)job)->files; file; file = file->next)
        close_file(file);
}
