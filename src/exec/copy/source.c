/*
 * source.c
 *    The bottom of COPY's input, which PostgreSQL does not export.  Its errors are PostgreSQL's own.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "exec/copy/source.h"

void source_take_over(Source *source, CopyFromState state)
{
    *source = (Source){.state = state, .is_client = state->copy_src == COPY_FRONTEND};
    if (state->need_transcoding) {
        source->encoding = state->file_encoding;
        source->raw = MemoryContextAlloc(state->copycontext, SOURCE_READ_BYTES);
        state->need_transcoding = false;
        state->file_encoding = GetDatabaseEncoding();
        state->input_buf = state->raw_buf;
    }
    state->copy_src = COPY_CALLBACK;
}

static void receive_message(Source *source)
{
    StringInfo message = source->state->fe_msgbuf;

    /* A cancel in the middle of a message would leave the connection out of step. */
    HOLD_CANCEL_INTERRUPTS();
    pq_startmsgread();

    int type = pq_getbyte();

    if (type != EOF && (type == 0 || !strchr("dcfHS", type)))
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
                errmsg("unexpected message type 0x%02X during COPY from stdin", type));
    if (type == EOF || pq_getmessage(message, type == 'd' ? PQ_LARGE_MESSAGE_LIMIT : PQ_SMALL_MESSAGE_LIMIT))
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("unexpected EOF on client connection with an open transaction"));
    RESUME_CANCEL_INTERRUPTS();

    if (type == 'f')
        source->client_failure = MemoryContextStrdup(source->state->copycontext, pq_getmsgstring(message));
    if (type != 'd')
        message->cursor = message->len;
    source->ended = type == 'c' || type == 'f';
}

static size_t read_client(Source *source, uint8 *dest, size_t room)
{
    StringInfo message = source->state->fe_msgbuf;

    while (message->cursor == message->len && !source->ended) {
        CHECK_FOR_INTERRUPTS();
        receive_message(source);
    }

    size_t length = Min(room, (size_t)(message->len - message->cursor));

    pq_copymsgbytes(message, (char *)dest, (int)length);
    return length;
}

static size_t read_file(Source *source, uint8 *dest, size_t room)
{
    size_t length = fread(dest, 1, room, source->state->copy_file);

    if (ferror(source->state->copy_file)) {
        source->read_errno = errno;
        length = 0;
    }
    source->ended = length == 0;
    return length;
}

static size_t read_raw(Source *source, uint8 *dest, size_t room)
{
    if (source->ended)
        return 0;

    size_t length = source->is_client ? read_client(source, dest, room) : read_file(source, dest, room);

    source->bytes_read += length;
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, (int64)source->bytes_read);
    return length;
}

/* Returns how many raw bytes it took.  It ends what it writes with a zero. */
static size_t convert(const Source *source, uint8 *dest, bool quietly)
{
    return (size_t)pg_do_encoding_conversion_buf(source->state->conversion_proc, source->encoding,
                                                 GetDatabaseEncoding(), source->raw + source->raw_start,
                                                 (int)(source->raw_end - source->raw_start), dest,
                                                 SOURCE_READ_BYTES, quietly);
}

size_t source_read(Source *source, uint8 *dest)
{
    if (!source->raw)
        return read_raw(source, dest, SOURCE_READ_BYTES);
    while (!source->unconvertible) {
        size_t left = source->raw_end - source->raw_start;
        size_t taken = left > 0 ? convert(source, dest, true) : 0;

        if (taken > 0) {
            source->raw_start += taken;
            return strlen((char *)dest);
        }
        if (source->ended || left >= MAX_CONVERSION_INPUT_LENGTH) {
            source->unconvertible =
                left >= MAX_CONVERSION_INPUT_LENGTH || (left > 0 && !source_has_failed(source));
            break;
        }
        memmove(source->raw, source->raw + source->raw_start, left);
        source->raw_start = 0;
        source->raw_end = left + read_raw(source, source->raw + left, SOURCE_READ_BYTES - left);
    }
    return 0;
}

bool source_has_failed(const Source *source)
{
    return source->unconvertible || source->read_errno != 0 || source->client_failure;
}

void source_raise_failure(const Source *source)
{
    if (source->unconvertible) {
        convert(source, palloc(SOURCE_READ_BYTES), false);
        elog(ERROR, "encoding conversion failed without error");
    }
    if (source->read_errno != 0) {
        errno = source->read_errno;
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read from COPY file: %m"));
    }
    if (source->client_failure)
        ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
                errmsg("COPY from stdin failed: %s", source->client_failure));
}

void source_finish(Source *source)
{
    if (!source->is_client)
        return;
    while (!source->ended) {
        CHECK_FOR_INTERRUPTS();
        receive_message(source);
    }
    source->unconvertible = false;
    source_raise_failure(source);
}
