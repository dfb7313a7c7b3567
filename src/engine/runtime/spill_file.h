/*
 * spill_file.h
 *    A temporary file that any thread appends to and reads.  The host makes it, when it is first written,
 *    and is asked before it grows: so the host's rules on where such files go, how large they get and who
 *    removes them all hold.
 */
#pragma once

#include <stdatomic.h>

#include "engine/base.h"

/* Each is called on the host thread, and may raise an error.  Files that stay open are the host's to close.
 */
typedef struct FileHost {
    /* Returns the file's descriptor, and the host's own name for it. */
    int (*open)(struct FileHost *self, void **handle);
    void (*extend)(void *handle, uint64_t size);
    void (*close)(void *handle);
} FileHost;

typedef struct SpillFile {
    FileHost *host;
    void *handle; /* NULL while there is no file */
    int descriptor;
    _Atomic uint64_t used;
    _Atomic uint64_t allowed;
} SpillFile;

/* Sets aside this many bytes at the end, and returns their offset. */
uint64_t spill_file_reserve(SpillFile *file, size_t size);

void spill_file_write(SpillFile *file, uint64_t offset, const void *data, size_t size);

/* Returns `data`. */
void *spill_file_read(const SpillFile *file, uint64_t offset, void *data, size_t size);

/* `used` stays, as the count of what was written. */
void spill_file_close(SpillFile *file);

/* What is written takes whole words. */
static inline size_t spilled_size(size_t size)
{
    return (size + 7) & ~(size_t)7;
}
