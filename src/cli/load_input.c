/*
 * load_input.c
 *    Reads a file or a pipe in chunks.  Memory follows the longest row, never the size of the input.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/load.h"

/* PostgreSQL's limit for one row of COPY. */
static const size_t max_row_bytes = (size_t)1 << 30;

static bool starts_with(const Input *input, const char *bytes)
{
    size_t length = strlen(bytes);

    return (size_t)(input->end - input->start) >= length && memcmp(input->start, bytes, length) == 0;
}

static void refuse_other_formats(const Input *input)
{
    static const char *const formats[][2] = {
        {"\xFF\xFE", "is in UTF-16; convert it first: iconv -f UTF-16 -t UTF-8"},
        {"\xFE\xFF", "is in UTF-16; convert it first: iconv -f UTF-16 -t UTF-8"},
        {"\x1F\x8B", "is compressed; pipe it in: zcat FILE | aisle load TABLE -"},
        {"\x28\xB5\x2F\xFD", "is compressed; pipe it in: zstdcat FILE | aisle load TABLE -"},
        {"PK\x03\x04", "is a zip archive or a workbook; save its rows as CSV"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (starts_with(input, formats[i][0]))
            fatal("%s %s", input->name, formats[i][1]);
}

/* Lines end in a lone carriage return if the first does, and most others. */
static char detect_newline(const Input *input)
{
    size_t length = input->end - input->start;
    const char *carriage = memchr(input->start, '\r', length);
    const char *feed = memchr(input->start, '\n', length);

    if (!carriage || (feed && feed <= carriage + 2))
        return '\n';
    return count_byte(input->start, length, '\r') > 2 * count_byte(input->start, length, '\n') ? '\r' : '\n';
}

static void fill(Input *input)
{
    size_t unread = input->end - input->start;
    size_t wanted = unread > CHUNK_BYTES / 2 ? 2 * unread : CHUNK_BYTES;

    wanted = wanted < max_row_bytes ? wanted : max_row_bytes;
    memmove(input->buffer, input->start, unread);
    if (wanted > input->capacity) {
        input->buffer = xrealloc(input->buffer, wanted + 1);
        input->capacity = wanted;
    }
    input->start = input->buffer;
    input->end = input->buffer + unread;
    while (!input->finished && input->end < input->buffer + wanted) {
        ssize_t got = read(input->fd, input->end, input->buffer + wanted - input->end);

        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            fatal("could not read %s: %m", input->name);
        input->end += got;
        input->finished = got == 0;
        progress_advance(input->progress, got);
    }
}

static void finish_last_line(Input *input)
{
    if (input->finished && input->end > input->start && input->end[-1] != input->newline)
        *input->end++ = input->newline;
}

Input input_open(const char *path, Progress *progress)
{
    bool is_stdin = strcmp(path, "-") == 0;
    Input input = {.name = is_stdin ? "standard input" : path,
                   .fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC),
                   .capacity = CHUNK_BYTES,
                   .progress = progress};

    if (input.fd < 0)
        fatal("could not open %s: %m", path);
    input.start = input.end = input.buffer = xcalloc(CHUNK_BYTES + 1, 1);
    fill(&input);
    refuse_other_formats(&input);
    if (starts_with(&input, "\xEF\xBB\xBF"))
        input.start += 3;
    input.newline = detect_newline(&input);
    finish_last_line(&input);
    return input;
}

bool input_read_more(Input *input)
{
    if (input->finished || (size_t)(input->end - input->start) >= max_row_bytes)
        return false;
    fill(input);
    finish_last_line(input);
    return true;
}

void input_close(Input *input)
{
    if (input->fd != STDIN_FILENO)
        close(input->fd);
    free(input->buffer);
}
