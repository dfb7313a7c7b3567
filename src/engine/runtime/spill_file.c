/*
 * spill_file.c
 *    Reads and writes temporary files from any thread.
 */
#include <errno.h>
#include <unistd.h>

#include "engine/runtime/pool.h"
#include "engine/runtime/spill_file.h"

/* The host is asked for an eighth more than is needed, within these bounds. */
#define LEAST_GROWTH ((uint64_t)64 * 1024)
#define MOST_GROWTH ((uint64_t)64 * 1024 * 1024)

/* Nothing is written at or past `allowed`, so the host may put a byte there to set the file's size. */
static void grow_on_host(void *argument)
{
    SpillFile *file = argument;
    uint64_t used = file->used;

    if (!file->handle)
        file->descriptor = file->host->open(file->host, &file->handle);
    if (used > file->allowed) {
        used += LESSER(GREATER(used / 8, LEAST_GROWTH), MOST_GROWTH);
        file->host->extend(file->handle, used);
        file->allowed = used;
    }
}

uint64_t spill_file_reserve(SpillFile *file, size_t size)
{
    uint64_t offset = atomic_fetch_add(&file->used, size);

    if (offset + size > file->allowed)
        pool_call_host(grow_on_host, file);
    return offset;
}

static _Noreturn void fail(const char *action, int error)
{
    char text[128];

    engine_fail(error == ENOSPC || error == EDQUOT ? FAILURE_DISK_FULL : FAILURE_IO,
                "could not %s a temporary file: %s", action, strerror_r(error, text, sizeof text));
}

void spill_file_write(SpillFile *file, uint64_t offset, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(file->descriptor, (const uint8_t *)data + done, size - done, (off_t)(offset + done));

        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            fail("write to", written == 0 ? ENOSPC : errno);
    }
    pool_checkpoint();
}

void *spill_file_read(const SpillFile *file, uint64_t offset, void *data, size_t size)
{

    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->descriptor, (uint8_t *)data + done, size - done, (off_t)(offset + done));

        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            fail("read from", got == 0 ? ENODATA : errno);
    }
    pool_checkpoint();
    return data;
}

void spill_file_close(SpillFile *file)
{
    if (file->handle)
        pool_call_host(file->host->close, file->handle);
    file->handle = NULL;
}
