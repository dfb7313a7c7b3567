/*
 * parser.h
 *    Parses a run of records into columns.  Any thread may call it.
 *
 * It never reports bad input.  It stops before the first record that it cannot vouch for: one that COPY
 * would refuse whatever its values are, or that holds the end marker.
 */
#pragma once

#include "engine/codec/segment_writer.h"
#include "engine/runtime/isa.h"
#include "engine/text/field.h"
#include "engine/text/format.h"

typedef struct ParsedColumn {
    ColumnValues values; /* its bytes may point into the text */
    /* 1 for each value left to the host, whose text is in values.bytes; NULL if there is none. */
    uint8_t *pending;
} ParsedColumn;

typedef struct ParsedRun {
    uint32_t rows;
    size_t length;        /* of the text that they and the skipped lines take */
    uint32_t *row_starts; /* offsets in the text */
    ParsedColumn *columns;
} ParsedRun;

typedef struct RecordSpec {
    TextFormat format;    /* text_format_is_plain() */
    uint32_t field_count; /* at least 1 */
    const FieldSpec *fields;
} RecordSpec;

typedef struct ParseKernels {
    /* The text is under 4 GB.  The run goes in `output`; `scratch` may be reset afterwards. */
    void (*parse)(const RecordSpec *spec, Bytes text, uint32_t max_rows, Arena *output, Arena *scratch,
                  ParsedRun *run);
} ParseKernels;

ISA_DECLARE(ParseKernels, parse_kernels);

/* Room for values of this kind, none of them null. */
static inline ColumnValues column_values_create(StoredKind kind, uint32_t rows, Arena *arena)
{
    return (ColumnValues){
        .kind = kind,
        .rows = rows,
        .ints = kind != STORED_BYTES ? ARENA_ARRAY(arena, int64_t, rows) : NULL,
        .scales = kind == STORED_DECIMAL ? ARENA_ARRAY(arena, uint8_t, rows) : NULL,
        .bytes = kind == STORED_BYTES ? ARENA_ARRAY(arena, Bytes, rows) : NULL,
    };
}

static inline void column_values_set_null(ColumnValues *values, uint32_t row, Arena *arena)
{
    if (UNLIKELY(!values->nulls))
        values->nulls = ARENA_ZEROS(arena, uint8_t, values->rows);
    values->nulls[row] = 1;
}

static inline void column_values_set_bytes(ColumnValues *values, uint32_t row, Bytes value, Arena *arena)
{
    if (UNLIKELY(!values->bytes))
        values->bytes = ARENA_ARRAY(arena, Bytes, values->rows);
    values->bytes[row] = value;
}
