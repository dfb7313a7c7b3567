/*
 * input.c
 *    Reads a file or a pipe in chunks.  Memory follows the longest row, never the size of the input.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/encoding.h"
#include "cli/load/load.h"

#define LONGEST_CHARACTER 8
#define SPARE_BYTES                                                                                          \
    (LONGEST_CHARACTER + 1 + sizeof(uint64_t)) /* then a last newline, and a word to read past it */

/* PostgreSQL's limit for one row of COPY. */
static const size_t max_row_bytes = (size_t)1 << 30;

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
        input->buffer = xrealloc(input->buffer, wanted + SPARE_BYTES);
        input->capacity = wanted;
    }
    input->start = input->buffer;
    input->end = input->buffer + unread;
    while (!input->finished && input->end < input->buffer + wanted) {
        size_t got =
            source_read(input->source, input->end, input->buffer + wanted + LONGEST_CHARACTER - input->end);

        input->end += got;
        input->finished = got == 0;
    }
}

static void finish_last_line(Input *input)
{
    if (input->finished && input->end > input->start && input->end[-1] != input->newline)
        *input->end++ = input->newline;
}

Input input_open(File *file, const Rules *rules, Progress *progress)
{
    Input input = {.file = file,
                   .name = file_name(file),
                   .rules = rules,
                   .source = source_open(file, rules->encoding, progress),
                   .capacity = CHUNK_BYTES};

    input.start = input.end = input.buffer = xcalloc(CHUNK_BYTES + SPARE_BYTES, 1);
    fill(&input);
    if (strncmp(input.start, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        input.start += strlen(UTF8_MARK);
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

void input_skip(Input *input, size_t size)
{
    while ((size_t)(input->end - input->start) < size && input_read_more(input))
        continue;
    if ((size_t)(input->end - input->start) < size)
        fatal("%s changed while it was being read", input->name);
    input->start += size;
}

void input_keep(Input *input)
{
    if (source_is_repeatable(input->source))
        return;

    FILE *spool = open_temporary_file();

    for (;; fill(input)) {
        fwrite(input->start, 1, input->end - input->start, spool);
        input->start = input->end;
        if (input->finished || ferror(spool))
            break;
    }
    if (fflush(spool) != 0 || ferror(spool))
        fatal("could not keep %s in a temporary file: %m", input->name);
    input_close(input);
    input->file->spool = spool;
    *input = input_open(input->file, input->rules, NULL);
}

void input_close(Input *input)
{
    source_close(input->source);
    free(input->buffer);
}
