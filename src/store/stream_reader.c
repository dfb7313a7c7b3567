/*
 * stream_reader.c
 *    Reads a stream's pages straight from the table's files, on any thread.
 *
 * Whatever goes wrong with a page, the host thread tries it again through shared buffers: on a standby the
 * file may not have it yet, and a real fault is then reported in PostgreSQL's words.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "storage/fd.h"

#include "engine/checksum.h"
#include "engine/runtime/pool.h"
#include "store/page_file.h"
#include "store/stream.h"

/* Few enough to be in the processor's cache still when they are checked, and to fit a bit each in a word. */
#define PAGES_PER_READ 16

/* A query over hundreds of partitions must leave the server its descriptors.  Past this, each read opens. */
#define MOST_KEPT_DESCRIPTORS 128

struct TableFiles {
    Oid table;
    char *base;
    uint32 count;
    int *descriptors; /* for each of the table's files; -1 if not kept open */
    MemoryContextCallback closer;
};

static int kept_descriptors;

static void close_files(void *argument)
{
    TableFiles *files = argument;

    for (uint32 i = 0; i < files->count; i++) {
        if (files->descriptors[i] >= 0) {
            close(files->descriptors[i]);
            ReleaseExternalFD();
            kept_descriptors--;
        }
    }
}

TableFiles *table_files_create(Relation relation)
{
    TableFiles *files = palloc0(sizeof *files);

    files->table = RelationGetRelid(relation);
    files->base = page_file_base(RelationGetSmgr(relation), MAIN_FORKNUM);
    files->descriptors = palloc(sizeof(int));
    files->closer = (MemoryContextCallback){.func = close_files, .arg = files};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &files->closer);
    return files;
}

static int open_file(const TableFiles *files, BlockNumber block)
{
    char path[MAXPGPATH];

    page_file_path(files->base, block, path);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void keep_open(TableFiles *files, uint32 file)
{
    if (file >= files->count) {
        files->descriptors = repalloc(files->descriptors, (file + 1) * sizeof(int));
        while (files->count <= file)
            files->descriptors[files->count++] = -1;
    }
    if (files->descriptors[file] >= 0 || kept_descriptors >= MOST_KEPT_DESCRIPTORS || !AcquireExternalFD())
        return;
    files->descriptors[file] = open_file(files, file * RELSEG_SIZE);
    if (files->descriptors[file] >= 0)
        kept_descriptors++;
    else
        ReleaseExternalFD();
}

PageStream stream_open(TableFiles *files, const StreamPlace *place)
{
    for (int run = 0; run < STREAM_RUNS && place->runs[run].pages > 0; run++) {
        BlockNumber last = place->runs[run].first + place->runs[run].pages - 1;

        for (uint32 file = place->runs[run].first / RELSEG_SIZE; file <= last / RELSEG_SIZE; file++)
            keep_open(files, file);
    }
    return (PageStream){files, *place};
}

/* Pages that follow each other in one file. */
typedef struct Read {
    const PageStream *stream;
    uint32 first_page;
    BlockNumber first_block;
    uint32 count;
    uint8 *dest;
    uint32 failed; /* a bit for each page */
} Read;

static uint8 *payload_of(const Read *read, uint32 i)
{
    return read->dest + (size_t)i * STREAM_PAGE_BYTES;
}

static bool page_is_sound(const Read *read, uint32 i, const PageHead *head)
{
    return head->stream_id == read->stream->place.id && head->number == read->first_page + i &&
           head->kind == PAGE_STREAM && head->version == FORMAT_VERSION &&
           head->checksum == checksum_of(payload_of(read, i), STREAM_PAGE_BYTES);
}

static void read_through_buffers(void *argument)
{
    const Read *read = argument;
    Relation relation = RelationIdGetRelation(read->stream->files->table);

    if (!RelationIsValid(relation))
        elog(ERROR, "could not open relation with OID %u", read->stream->files->table);
    for (uint32 i = 0; i < read->count; i++) {
        if (!(read->failed >> i & 1))
            continue;

        Buffer buffer = ReadBuffer(relation, read->first_block + i);

        LockBuffer(buffer, BUFFER_LOCK_SHARE);
        memcpy(payload_of(read, i), page_payload(BufferGetPage(buffer)), STREAM_PAGE_BYTES);
        if (!page_is_sound(read, i, page_head(BufferGetPage(buffer))))
            page_damaged(relation, read->first_block + i);
        UnlockReleaseBuffer(buffer);
    }
    RelationClose(relation);
}

static int file_for(const Read *read)
{
    int kept = read->stream->files->descriptors[read->first_block / RELSEG_SIZE];

    return kept >= 0 ? kept : open_file(read->stream->files, read->first_block);
}

static void release_file(const Read *read, int file)
{
    if (file != read->stream->files->descriptors[read->first_block / RELSEG_SIZE])
        close(file);
}

static off_t offset_in_file(const Read *read)
{
    return (off_t)(read->first_block % RELSEG_SIZE) * BLCKSZ;
}

static void read_from_file(Read *read)
{
    PageHead heads[PAGES_PER_READ];
    struct iovec pieces[PAGES_PER_READ][2];
    int file = file_for(read);
    ssize_t got = 0;

    for (uint32 i = 0; i < read->count; i++) {
        pieces[i][0] = (struct iovec){&heads[i], sizeof(PageHead)};
        pieces[i][1] = (struct iovec){payload_of(read, i), STREAM_PAGE_BYTES};
    }
    if (file >= 0)
        got = preadv(file, pieces[0], (int)read->count * 2, offset_in_file(read));
    release_file(read, file);
    for (uint32 i = 0; i < read->count; i++)
        if (got < (ssize_t)(i + 1) * BLCKSZ || !page_is_sound(read, i, &heads[i]))
            read->failed |= 1U << i;
}

/* Sets the block of the read's first page, and shortens the read to what follows it in the file. */
static void locate(Read *read)
{
    const StreamPlace *place = &read->stream->place;
    uint32 page = read->first_page;

    for (int run = 0; run < STREAM_RUNS; page -= place->runs[run++].pages) {
        if (page < place->runs[run].pages) {
            read->first_block = place->runs[run].first + page;
            read->count = Min(read->count, place->runs[run].pages - page);
            read->count = Min(read->count, RELSEG_SIZE - read->first_block % RELSEG_SIZE);
            return;
        }
    }
    engine_fail(FAILURE_DAMAGED_DATA, "an extent in file \"%s\" has no page %u", read->stream->files->base,
                read->first_page);
}

void stream_read_pages(const void *stream, uint32_t first_page, uint32_t count, uint8_t *dest)
{
    for (uint32 done = 0; done < count;) {
        Read read = {.stream = stream, .first_page = first_page + done};

        read.count = Min(count - done, PAGES_PER_READ);
        read.dest = dest + (size_t)done * STREAM_PAGE_BYTES;
        locate(&read);
        read_from_file(&read);
        if (UNLIKELY(read.failed))
            pool_call_host(read_through_buffers, &read);
        done += read.count;
    }
}

void stream_foresee_pages(const void *stream, uint32_t first_page, uint32_t count)
{
    for (uint32 done = 0; done < count;) {
        Read read = {
            .stream = stream, .first_page = first_page + done, .count = Min(count - done, PAGES_PER_READ)};

        locate(&read);

        int file = file_for(&read);
        posix_fadvise(file, offset_in_file(&read), (off_t)read.count * BLCKSZ, POSIX_FADV_WILLNEED);
        release_file(&read, file);
        done += read.count;
    }
}

const uint8 *stream_read(const PageStream *stream, uint64 offset, size_t length, Arena *arena)
{
    size_t lead = offset % STREAM_PAGE_BYTES;
    uint32 count = stream_page_count(lead + length);
    uint8 *pages = arena_alloc(arena, (size_t)count * STREAM_PAGE_BYTES);

    stream_read_pages(stream, (uint32)(offset / STREAM_PAGE_BYTES), count, pages);
    return pages + lead;
}

Bytes stream_read_all(const PageStream *stream, Arena *arena)
{
    size_t length = stream_bytes(&stream->place) / BLCKSZ * STREAM_PAGE_BYTES;

    return length == 0 ? EMPTY_BYTES : (Bytes){stream_read(stream, 0, length, arena), length};
}

void stream_copy_page(Relation relation, const StreamPlace *place, uint32 page, uint8 *payload)
{
    TableFiles files = {RelationGetRelid(relation), RelationGetRelationName(relation)};
    Read read = {&(PageStream){&files, *place}, page, 0, 1, payload, 1};

    locate(&read);
    read_through_buffers(&read);
}

void *stream_copy(Relation relation, const StreamPlace *place, uint64 offset, size_t length)
{
    uint8 *copy = MemoryContextAllocHuge(CurrentMemoryContext, TYPEALIGN(8, length));
    uint8 payload[STREAM_PAGE_BYTES];

    for (size_t done = 0, step; done < length; done += step) {
        size_t lead = (offset + done) % STREAM_PAGE_BYTES;

        step = Min(length - done, STREAM_PAGE_BYTES - lead);
        stream_copy_page(relation, place, (uint32)((offset + done) / STREAM_PAGE_BYTES), payload);
        memcpy(copy + done, payload + lead, step);
    }
    return copy;
}
