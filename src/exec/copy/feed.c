/*
 * feed.c
 *    COPY's data source callback.
 *
 * When blank lines are skipped, each call gives at most one record.  PostgreSQL asks for the next only
 * after it has dealt with the last, so the skipped lines can be added to its count at just the right time.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/text/trimmer.h"
#include "exec/copy/feed.h"

typedef struct Feed {
    Source *source;
    bool reads_source;
    Bytes *held;
    int held_count;
    TextFormat format;
    Trimmer trimmer;
    uint8 *buffer;
    Bytes unread; /* in the buffer */
    bool ended;   /* nothing follows that */
} Feed;

/* The callback takes no argument.  A trigger may run a COPY inside another. */
static Feed *current;

static void refill(Feed *feed)
{
    uint8 *dest =
        (uint8 *)memmove(feed->buffer, feed->unread.data, feed->unread.length) + feed->unread.length;
    size_t length = 0;

    for (; feed->held_count > 0 && feed->held->length == 0; feed->held_count--)
        feed->held++;
    if (feed->held_count > 0) {
        length = Min(feed->held->length, SOURCE_READ_BYTES);
        memcpy(dest, feed->held->data, length);
        *feed->held = (Bytes){feed->held->data + length, feed->held->length - length};
    } else if (feed->reads_source) {
        length = source_read(feed->source, dest);
    }
    feed->unread = (Bytes){feed->buffer, feed->unread.length + length};
    feed->ended = length == 0;
}

static size_t take_unread(Feed *feed, uint8 *dest, size_t room)
{
    CopyFromState state = feed->source->state;
    size_t length = Min(room, feed->unread.length);

    if (!feed->format.trailing_delimiter && !feed->format.skip_blank_lines) {
        memcpy(dest, feed->unread.data, length);
        feed->unread = (Bytes){feed->unread.data + length, feed->unread.length - length};
        return length;
    }
    feed->format.crlf = state->eol_type == EOL_CRNL;
    length = trimmer_copy(&feed->trimmer, &feed->unread, feed->ended, dest, room);
    /* Unless it is reading ahead to report a broken character. */
    if (state->input_buf_len == state->raw_buf_len) {
        state->cur_lineno += feed->trimmer.skipped_lines;
        feed->trimmer.skipped_lines = 0;
    }
    return length;
}

static int give_text(void *dest, int least, int room)
{
    Feed *feed = current;
    size_t length;

    while ((length = take_unread(feed, dest, (size_t)room)) == 0 && !feed->ended) {
        CHECK_FOR_INTERRUPTS();
        refill(feed);
    }
    if (length == 0 && feed->reads_source)
        source_raise_failure(feed->source);
    /* PostgreSQL adds the length, and reports the sum as progress. */
    feed->source->state->bytes_processed = feed->source->bytes_read - length;
    return (int)length;
}

static uint64 run_fed(Feed *feed, uint64 (*reader)(CopyFromState))
{
    CopyFromState state = feed->source->state;
    Feed *outer = current;
    uint64 rows;

    feed->trimmer = (Trimmer){.format = &feed->format, .field_count = (uint32)list_length(state->attnumlist)};
    feed->buffer = MemoryContextAlloc(state->copycontext, TRIMMER_MARGIN + SOURCE_READ_BYTES);
    feed->unread = EMPTY_BYTES;
    state->data_source_cb = give_text;
    current = feed;
    PG_TRY();
    {
        rows = reader(state);
    }
    PG_FINALLY();
    {
        current = outer;
    }
    PG_END_TRY();
    return rows;
}

static uint64 read_header(CopyFromState state)
{
    ErrorContextCallback context = {error_context_stack, CopyFromErrorCallback, state};
    char **fields;
    int field_count;

    error_context_stack = &context;
    if (NextCopyFromRawFields(state, &fields, &field_count))
        elog(ERROR, "the header is more than one record");
    error_context_stack = context.previous;

    /* Undo its attempt at the first row. */
    state->cur_lineno--;
    state->raw_reached_eof = state->input_reached_eof = state->line_buf_valid = false;
    return 0;
}

void feed_header(Source *source, const TextFormat *format, Bytes text)
{
    run_fed(&(Feed){.source = source, .held = &text, .held_count = 1, .format = *format}, read_header);
}

uint64 feed_rest(Source *source, const TextFormat *format, Bytes *held, int held_count)
{
    Feed feed = {
        .source = source, .reads_source = true, .held = held, .held_count = held_count, .format = *format};
    uint64 rows = run_fed(&feed, CopyFrom);

    source_finish(source);
    return rows;
}
