/*
 * field.h
 *    What a field of a record must hold.
 *
 * The parsers are an allow-list.  Each takes only spellings whose value it knows to be the one that
 * PostgreSQL gives, and leaves the rest, right or wrong, to the host.
 */
#pragma once

#include "engine/codec/segment.h"

typedef enum FieldType {
    FIELD_OTHER, /* every value is left to the host */
    FIELD_INTEGER,
    FIELD_DECIMAL,
    FIELD_FLOAT4,
    FIELD_FLOAT8,
    FIELD_BOOL,
    FIELD_DATE,
    FIELD_TIME,
    FIELD_TIMESTAMP,
    FIELD_TIMESTAMPTZ,
    FIELD_UUID,
    FIELD_BYTEA,
    FIELD_INTERVAL,
    FIELD_INET,
    FIELD_ARRAY,
    FIELD_JSON,
    FIELD_JSONB,
    FIELD_TEXT,
    FIELD_PADDED_TEXT,
} FieldType;

/* A parsed value takes at most this many times the bytes of its text, and a constant. */
#define MOST_GROWTH 4

/* How to read a date such as 01/02/2030. */
typedef enum PartOrder {
    ORDER_YEAR_FIRST,
    ORDER_DAY_FIRST,
    ORDER_MONTH_FIRST
} PartOrder;

/* Local times, in microseconds from the year 2000, that have one offset from UTC. */
typedef struct ZoneSpan {
    int64_t first;
    int64_t last;
    int64_t offset; /* microseconds east */
} ZoneSpan;

typedef struct FieldSpec {
    FieldType type;
    StoredKind kind;
    /* INTEGER: the greatest value.  DECIMAL: the greatest digits.  Text: the most characters. */
    uint64_t limit;
    /* DECIMAL and times: the digits kept after the point, from 0 to 38, or -1 for all. */
    int scale;
    PartOrder date_order;
    const ZoneSpan *spans; /* TIMESTAMPTZ: in order, with gaps */
    uint32_t span_count;
    bool not_null;
    bool host_sees_nulls;
    bool force_null;
    bool force_not_null;
    bool utf8;
    int precision;                   /* DECIMAL with a scale: the most digits, up to 38 */
    const struct FieldSpec *element; /* ARRAY */
    uint32_t element_type;
    int length; /* of such an element, if that is fixed */
} FieldSpec;
