/*
 * segment.c
 *    Names a segment's encodings.
 */
#include <stdio.h>

#include "engine/codec/format.h"

void segment_encoding_name(const SegmentSummary *summary, char *text, size_t size)
{
    bool holds_bytes = summary->kind == STORED_BYTES && !(summary->encodings & USES_DICTIONARY);
    const char *names[] = {"dictionary", "scaled",      holds_bytes ? "plain" : "bit packing",
                           "run length", "delta",       "symbol table",
                           "LZ4",        "Bloom filter"};
    size_t length = 0;

    (void)snprintf(text, size, "%s", summary->nulls == summary->rows ? "all null" : "constant");
    for (size_t bit = 0; bit < COUNT_OF(names) && length < size; bit++) {
        if (summary->encodings >> bit & 1)
            length += snprintf(text + length, size - length, "%s%s", length > 0 ? ", " : "", names[bit]);
    }
}
