/*
 * cutter.c
 *    Each piece read is searched while it is still in the cache.  A run keeps the buffer that it was read
 *    into, and only the few bytes past its end are copied to the next.
 */
#include "postgres.h"

#include "engine/runtime/pool.h"
#include "engine/text/scan.h"
#include "exec/copy/cutter.h"
#include "exec/copy/feed.h"
#include "store/extent_writer.h"

/* PostgreSQL takes over at a record that would make a run longer: most likely a quote is never closed. */
#define MAX_RUN_BYTES (3 * EXTENT_VALUE_BYTES)
#define LINE_ENDING_BYTES 2

/* Moves all but the first `taken` bytes to a new buffer.  Returns the old one's arena. */
static Arena *change_buffer(Cutter *cutter, size_t taken, size_t expected_length)
{
    Arena *old = cutter->arena;

    cutter->length -= taken;
    cutter->capacity = Max(expected_length, cutter->length) + 2 * SOURCE_READ_BYTES;
    cutter->arena = arena_create_child(cutter->parent);
    cutter->buffer = memcpy(arena_alloc(cutter->arena, cutter->capacity + LINE_ENDING_BYTES),
                            cutter->buffer + taken, cutter->length);
    return old;
}

static void read_more(Cutter *cutter)
{
    if (cutter->capacity - cutter->length < SOURCE_READ_BYTES)
        arena_destroy(change_buffer(cutter, 0, Min(cutter->length * 2, MAX_RUN_BYTES)));

    size_t length = source_read(cutter->source, cutter->buffer + cutter->length);

    cutter->length += length;
    cutter->ended = length == 0;
    pool_checkpoint();
}

static void end_last_line(Cutter *cutter)
{
    if (cutter->length == 0 || cutter->buffer[cutter->length - 1] == '\n' ||
        source_has_failed(cutter->source))
        return;
    cutter->padding = 1 + cutter->format->crlf;
    memcpy(cutter->buffer + cutter->length, &"\r\n"[LINE_ENDING_BYTES - cutter->padding], cutter -> padding);
    cutter->length += cutter->padding;
}

static bool find_cut(Cutter *cutter, size_t start, Cut *cut, bool pads)
{
    for (;;) {
        if (cutter->ended && pads)
            end_last_line(cutter);
        if (ISA_PICK(scan_kernels)
                ->cut(cutter->format, (Bytes){cutter->buffer + start, cutter->length - start}, cutter->ended,
                      cut))
            return true;
        if (cutter->ended || cutter->length >= MAX_RUN_BYTES)
            return false;
        read_more(cutter);
    }
}

/* Whether PostgreSQL will see one record in it, and look no further. */
static bool is_plain_header(const TextFormat *format, Bytes header)
{
    return !memchr(header.data, '\r', header.length - 1 - format->crlf) &&
           !memmem(header.data, header.length, "\\.", 2) &&
           (!format->check_utf8 || utf8_valid_length(header) == header.length);
}

bool cutter_begin(Cutter *cutter, Source *source, TextFormat *format, Arena *arena)
{
    CopyFromState state = source->state;
    Bytes first = EMPTY_BYTES;
    size_t end = 0;

    *cutter = (Cutter){.source = source, .format = format, .parent = arena, .buffer = (uint8 *)""};
    change_buffer(cutter, 0, 0);
    while (first.length == 0 || (format->skip_blank_lines && first.length == 1U + format->crlf)) {
        Cut cut = {.max_rows = 1};

        if (!find_cut(cutter, end, &cut, false))
            return false;
        first = (Bytes){cutter->buffer + end, cut.length};
        end += cut.length;
        format->crlf = first.length > 1 && first.data[first.length - 2] == '\r';
    }

    if (state->opts.header_line) {
        if (!is_plain_header(format, first))
            return false;
        feed_header(source, format, (Bytes){cutter->buffer, end});
        format->crlf = state->eol_type == EOL_CRNL;
        cutter->lines = (int64)state->cur_lineno;
        cutter->length -= end;
        memmove(cutter->buffer, cutter->buffer + end, cutter->length);
    } else if (format->csv && !format->crlf) {
        /* Until it knows the line ending, COPY counts the quoted carriage returns, not the line feeds. */
        TextFormat unknown = *format;

        unknown.crlf = true;
        cutter->lines = (int64)(1 + text_count_lines(&unknown, first) - text_count_lines(format, first));
    }
    return true;
}

bool cutter_next(Cutter *cutter, uint32 max_rows, TextRun *run)
{
    Cut cut = {.max_rows = max_rows, .min_length = EXTENT_VALUE_BYTES};
    bool is_last = !find_cut(cutter, 0, &cut, true);
    size_t length = is_last ? cutter->length : cut.length;

    if (is_last && is_tail_sized(cut.rows, length))
        return false;
    *run = (TextRun){.text = {cutter->buffer, length},
                     .rows = cut.rows,
                     .lines_before = cutter->lines,
                     .is_last = is_last};
    run->arena = change_buffer(cutter, length, cutter->ended ? 0 : length + length / 8);
    cutter->lines += (int64)cut.lines;
    return true;
}
