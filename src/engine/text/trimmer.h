/*
 * trimmer.h
 *    Takes trailing delimiters and blank lines out of a stream, for a reader that knows neither.
 */
#pragma once

#include "engine/text/format.h"

/* How many bytes the trimmer must see beyond one that it takes, and may write beyond those that it took. */
#define TRIMMER_MARGIN 1

/* Set the first two fields and zero the rest. */
typedef struct Trimmer {
    const TextFormat *format;
    uint32_t field_count;

    uint64_t skipped_lines; /* the caller may reset it */
    size_t record_length;
    uint32_t delimiters;
    uint16_t last_bytes;
    bool quoted;
    bool escaped;
} Trimmer;

/*
 * Moves bytes from the front of `input` to `output`, and returns how many it wrote.  It stops after a
 * record, so that the lines skipped in one call all come before what that call writes.  It leaves the
 * margin unless the input `is_complete`.  `room` must exceed the margin.
 */
size_t trimmer_copy(Trimmer *trimmer, Bytes *input, bool is_complete, uint8_t *output, size_t room);
