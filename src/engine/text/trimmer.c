/*
 * trimmer.c
 *    Follows the syntax a byte at a time, so it holds no record back, however long.  Unlike the scan, it
 *    also takes a lone carriage return as a line ending, and leaves it to the reader to refuse a mixture.
 */
#include "engine/text/trimmer.h"

static bool is_line_break(uint8_t byte)
{
    return byte == '\n' || byte == '\r';
}

/* Passes over a byte; true if it is neither shielded nor a quote or escape at work. */
static bool is_bare(Trimmer *trimmer, uint8_t byte)
{
    const TextFormat *format = trimmer->format;

    if (trimmer->escaped)
        trimmer->escaped = false;
    else if (format->csv && byte == format->quote)
        trimmer->quoted = !trimmer->quoted;
    else if (byte == format->escape && (trimmer->quoted || !format->csv))
        trimmer->escaped = true;
    else
        return !trimmer->quoted;
    return false;
}

size_t trimmer_copy(Trimmer *trimmer, Bytes *input, bool is_complete, uint8_t *output, size_t room)
{
    const TextFormat *format = trimmer->format;
    const size_t margin = is_complete ? 0 : TRIMMER_MARGIN;
    size_t taken = 0, written = 0;

    while (taken + margin < input->length && written + TRIMMER_MARGIN < room) {
        uint8_t byte = input->data[taken++];
        uint8_t next = taken < input->length ? input->data[taken] : '\n';
        bool bare = is_bare(trimmer, byte);

        if (bare && is_line_break(byte)) {
            size_t length = 1 + (byte == '\r' && next == '\n' && taken < input->length);

            taken += length - 1;
            if (trimmer->record_length == 0 && format->skip_blank_lines) {
                trimmer->skipped_lines++;
                continue;
            }
            memcpy(output + written, input->data + taken - length, length);
            written += length;
            trimmer->record_length = trimmer->delimiters = 0;
            break;
        }
        if (!bare || byte != format->delimiter || ++trimmer->delimiters != trimmer->field_count ||
            !format->trailing_delimiter || !is_line_break(next)) {
            output[written++] = byte;
        } else if (format->csv_end_marker && trimmer->record_length == 2 &&
                   trimmer->last_bytes == ('\\' << 8 | '.')) {
            /* Without its delimiter this value would end the data. */
            output[written++] = format->quote;
            output[written++] = format->quote;
        } else if (trimmer->record_length == 0 && taken == input->length) {
            /* And this last row, of one empty field, would vanish. */
            output[written++] = format->crlf ? '\r' : '\n';
            if (format->crlf)
                output[written++] = '\n';
        }
        trimmer->record_length++;
        trimmer->last_bytes = (uint16_t)(trimmer->last_bytes << 8 | byte);
    }
    *input = (Bytes){input->data + taken, input->length - taken};
    return written;
}
