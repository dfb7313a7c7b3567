/*
 * source.c
 *    Reads a file's bytes, decompresses them if they are gzip or zstd, and converts them to UTF-8.
 *
 * A stage that has nothing to do reads straight into its caller's buffer.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "cli/encoding.h"
#include "cli/load/load.h"

#define STAGE_BYTES (64 << 10)
#define MAGIC_BYTES 4
#define GZIP_WINDOW (16 + MAX_WBITS)
#define ZSTD_LARGEST_WINDOW 31

/* Bytes that one stage has made, and the next has yet to take. */
typedef struct Stage {
    char *at, *end;
    char bytes[STAGE_BYTES];
} Stage;

struct Source {
    const char *name;
    int fd;
    off_t offset; /* or -1 in a pipe */
    Progress *progress;
    Stage raw, plain;
    z_stream *gzip;
    ZSTD_DCtx *zstd;
    bool inside_frame;
    iconv_t conversion;
    size_t unit; /* the bytes to pass over at one that does not convert */
};

typedef size_t Producer(Source *source, char *out, size_t room);

const char *file_name(const File *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

static size_t read_raw(Source *source, char *out, size_t room)
{
    ssize_t got;

    do
        got = source->offset < 0 ? read(source->fd, out, room) : pread(source->fd, out, room, source->offset);
    while (got < 0 && errno == EINTR);
    if (got < 0)
        fatal("could not read %s: %m", source->name);
    source->offset += source->offset < 0 ? 0 : got;
    if (source->progress)
        progress_advance(source->progress, got);
    return got;
}

/* False if no more came. */
static bool top_up(Source *source, Stage *stage, Producer *produce)
{
    size_t kept = stage->end - stage->at;

    memmove(stage->bytes, stage->at, kept);

    size_t got = produce(source, stage->bytes + kept, STAGE_BYTES - kept);

    stage->at = stage->bytes;
    stage->end = stage->bytes + kept + got;
    return got > 0;
}

static size_t peek(Source *source, Stage *stage, Producer *produce)
{
    stage->at = stage->end = stage->bytes;
    while (stage->end - stage->at < MAGIC_BYTES && top_up(source, stage, produce))
        continue;
    return stage->end - stage->at;
}

static size_t pass_through(Source *source, Stage *stage, Producer *produce, char *out, size_t room)
{
    size_t size = (size_t)(stage->end - stage->at) < room ? (size_t)(stage->end - stage->at) : room;

    memcpy(out, stage->at, size);
    stage->at += size;
    return size > 0 ? size : produce(source, out, room);
}

static size_t inflate_some(Source *source, char *out, size_t room)
{
    z_stream *stream = source->gzip;

    if (!source->inside_frame)
        inflateReset(stream); /* a file may hold several members */
    stream->next_in = (Bytef *)source->raw.at;
    stream->avail_in = source->raw.end - source->raw.at;
    stream->next_out = (Bytef *)out;
    stream->avail_out = room < CHUNK_BYTES ? room : CHUNK_BYTES;

    int status = inflate(stream, Z_NO_FLUSH);

    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        fatal("%s is damaged: %s; nothing was loaded", source->name,
              stream->msg ? stream->msg : zError(status));
    source->inside_frame = status != Z_STREAM_END;
    source->raw.at = (char *)stream->next_in;
    return (char *)stream->next_out - out;
}

static size_t unzstd_some(Source *source, char *out, size_t room)
{
    ZSTD_inBuffer input = {source->raw.at, source->raw.end - source->raw.at};
    ZSTD_outBuffer output = {out, room};
    size_t status = ZSTD_decompressStream(source->zstd, &output, &input);

    if (ZSTD_isError(status))
        fatal("%s is damaged: %s; nothing was loaded", source->name, ZSTD_getErrorName(status));
    source->inside_frame = status != 0;
    source->raw.at += input.pos;
    return output.pos;
}

static size_t read_plain(Source *source, char *out, size_t room)
{
    if (!source->gzip && !source->zstd)
        return pass_through(source, &source->raw, read_raw, out, room);
    for (;;) {
        bool has_input = source->raw.at < source->raw.end || top_up(source, &source->raw, read_raw);

        if (!has_input && !source->inside_frame)
            return 0;

        size_t made = (source->gzip ? inflate_some : unzstd_some)(source, out, room);

        if (made > 0)
            return made;
        if (!has_input && source->inside_frame)
            fatal("%s is cut off: its compressed data has no end; nothing was loaded", source->name);
    }
}

size_t source_read(Source *source, char *out, size_t room)
{
    Stage *plain = &source->plain;

    if (!source->conversion)
        return pass_through(source, plain, read_plain, out, room);
    for (;;) {
        size_t left = plain->end - plain->at;
        char *end = out;
        bool is_invalid =
            iconv(source->conversion, &plain->at, &left, &end, &room) == (size_t)-1 && errno == EILSEQ;

        if (end > out)
            return end - out;
        if (!is_invalid && top_up(source, plain, read_plain))
            continue;
        if (left == 0)
            return 0;
        plain->at += left < source->unit ? left : source->unit;
        *out = '\xFF';
        return 1;
    }
}

static void choose_decompression(Source *source)
{
    static const char *const refused[][2] = {
        {"PK\x03\x04", "a zip archive or a workbook; save its rows as CSV"},
        {"\xD0\xCF\x11\xE0", "a workbook; save its rows as CSV"},
        {"\xFD"
         "7zX",
         "compressed with xz; pipe it in through xzcat"},
        {"BZh9", "compressed with bzip2; pipe it in through bzcat"},
    };
    size_t size = peek(source, &source->raw, read_raw);
    const char *magic = source->raw.at;

    for (size_t i = 0; i < ARRAY_LENGTH(refused) && size >= MAGIC_BYTES; i++) {
        if (memcmp(magic, refused[i][0], MAGIC_BYTES) == 0)
            fatal("%s is %s", source->name, refused[i][1]);
    }
    if (size >= 2 && memcmp(magic, "\x1F\x8B", 2) == 0) {
        source->gzip = xcalloc(1, sizeof *source->gzip);
        if (inflateInit2(source->gzip, GZIP_WINDOW) != Z_OK)
            fatal("out of memory");
    } else if (size >= 4 &&
               (memcmp(magic, "\x28\xB5\x2F\xFD", 4) == 0 || memcmp(magic, "\x50\x2A\x4D\x18", 4) == 0)) {
        if (!(source->zstd = ZSTD_createDCtx()))
            fatal("out of memory");
        ZSTD_DCtx_setParameter(source->zstd, ZSTD_d_windowLogMax, ZSTD_LARGEST_WINDOW);
    }
}

static void choose_conversion(Source *source, const char *encoding)
{
    size_t size = peek(source, &source->plain, read_plain);
    const char *marked = encoding_of_mark(source->plain.at, size);

    encoding = marked ? marked : encoding;
    if (encoding && strcasecmp(encoding, "UTF-8") != 0 && strcasecmp(encoding, "UTF8") != 0) {
        source->conversion = open_conversion(encoding, "UTF8");
        source->unit = strstr(encoding, "16") && strncasecmp(encoding, "UTF", 3) == 0 ? 2 : 1;
    }
}

Source *source_open(const File *file, const char *encoding, Progress *progress)
{
    Source *source = xcalloc(1, sizeof *source);
    struct stat status;

    source->name = file_name(file);
    source->progress = progress;
    source->fd = file->spool                    ? dup(fileno(file->spool))
                 : strcmp(file->path, "-") == 0 ? dup(STDIN_FILENO)
                                                : open(file->path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        fatal("could not open %s: %m", source->name);
    source->offset = file->spool ? 0 : S_ISREG(status.st_mode) ? lseek(source->fd, 0, SEEK_CUR) : -1;
    source->raw.at = source->raw.end = source->raw.bytes;
    source->plain.at = source->plain.end = source->plain.bytes;
    if (!file->spool) {
        choose_decompression(source);
        choose_conversion(source, encoding);
    }
    return source;
}

bool source_is_repeatable(const Source *source)
{
    return source->offset >= 0;
}

void source_close(Source *source)
{
    if (source->gzip)
        inflateEnd(source->gzip);
    if (source->conversion)
        iconv_close(source->conversion);
    free(source->gzip);
    ZSTD_freeDCtx(source->zstd);
    close(source->fd);
    free(source);
}
