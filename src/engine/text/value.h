/*
 * value.h
 *    Parses one value, for COPY and for casts.  False leaves it to the host.
 */
#pragma once

#include "engine/runtime/arena.h"
#include "engine/text/times.h"

/* For the types that are stored as INT or FLOAT. */
static ALWAYS_INLINE bool parse_word(FieldType type, const FieldSpec *spec, Bytes text, int64_t *value)
{
    switch (type) {
    case FIELD_INTEGER:
        return parse_integer(text, spec, value);
    case FIELD_FLOAT4:
    case FIELD_FLOAT8:
        return parse_float(text, type == FIELD_FLOAT4, value);
    case FIELD_BOOL:
        return parse_bool(text, value);
    case FIELD_DATE:
        return parse_date(text, spec, value);
    case FIELD_TIME:
        return parse_time(text, spec, value);
    case FIELD_TIMESTAMP:
    case FIELD_TIMESTAMPTZ:
        return parse_timestamp(text, spec, type == FIELD_TIMESTAMPTZ, value);
    default:
        return false;
    }
}

/* Gives PostgreSQL's stored form, for NUMERIC and the types from FIELD_UUID to FIELD_JSONB. */
bool parse_stored_form(const FieldSpec *spec, Bytes text, Arena *arena, Bytes *value);

/* A number that fits DECIMAL_MAX_DIGITS at its own display scale.  Returns where it ends, or NULL. */
const uint8_t *read_wide_decimal(const uint8_t *at, const uint8_t *end, Wide *digits, int *scale);

/* json_parser.c */
bool parse_json(const FieldSpec *spec, Bytes text, Arena *arena, Bytes *value);
