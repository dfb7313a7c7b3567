/*
 * field_spec.c
 *    Says how each type is parsed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/lsyscache.h"

#include "engine/codec/decimal.h"
#include "exec/copy/field_spec.h"

#define UNIX_SECONDS_AT_2000 ((int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)
#define MAX_ZONE_SPANS 512

static FieldSpec describe_numeric(int32 typmod)
{
    FieldSpec spec = {.type = FIELD_DECIMAL, .limit = PG_INT64_MAX, .scale = -1};

    if (typmod < VARHDRSZ)
        return spec;

    int precision = (typmod - VARHDRSZ) >> 16;

    spec.scale = (typmod - VARHDRSZ) & 0x7ff; /* a negative scale comes out large */
    spec.precision = Min(precision, DECIMAL_MAX_DIGITS);
    if (spec.scale > DECIMAL_MAX_DIGITS)
        spec.type = FIELD_OTHER;
    if (precision <= DECIMAL_MAX_SCALE)
        spec.limit = (uint64)decimal_power(precision) - 1;
    return spec;
}

static FieldSpec describe_array(Oid type, int32 typmod)
{
    FieldSpec *element = palloc(sizeof(FieldSpec));
    Oid element_type = get_element_type(type);

    *element = field_spec_of(element_type, typmod);
    element->length = get_typlen(element_type);
    return (FieldSpec){.type = FIELD_ARRAY, .element = element, .element_type = element_type};
}

static FieldSpec describe_type(Oid type, int32 typmod)
{
    switch (type) {
    case INT2OID:
        return (FieldSpec){.type = FIELD_INTEGER, .limit = PG_INT16_MAX};
    case INT4OID:
        return (FieldSpec){.type = FIELD_INTEGER, .limit = PG_INT32_MAX};
    case INT8OID:
        return (FieldSpec){.type = FIELD_INTEGER, .limit = PG_INT64_MAX};
    case NUMERICOID:
        return describe_numeric(typmod);
    case FLOAT4OID:
        return (FieldSpec){.type = FIELD_FLOAT4};
    case FLOAT8OID:
        return (FieldSpec){.type = FIELD_FLOAT8};
    case BOOLOID:
        return (FieldSpec){.type = FIELD_BOOL};
    case DATEOID:
        return (FieldSpec){.type = FIELD_DATE};
    case TIMEOID:
        return (FieldSpec){.type = FIELD_TIME, .scale = typmod};
    case TIMESTAMPOID:
        return (FieldSpec){.type = FIELD_TIMESTAMP, .scale = typmod};
    case TIMESTAMPTZOID:
        return (FieldSpec){.type = FIELD_TIMESTAMPTZ, .scale = typmod};
    case UUIDOID:
        return (FieldSpec){.type = FIELD_UUID};
    case BYTEAOID:
        return (FieldSpec){.type = FIELD_BYTEA};
    case INTERVALOID:
        /* In the standard's style, a leading sign covers the later parts too. */
        return (FieldSpec){.type = typmod < 0 && IntervalStyle != INTSTYLE_SQL_STANDARD ? FIELD_INTERVAL
                                                                                        : FIELD_OTHER};
    case INETOID:
        return (FieldSpec){.type = FIELD_INET};
    case JSONOID:
        return (FieldSpec){.type = FIELD_JSON};
    case JSONBOID:
        return (FieldSpec){.type = FIELD_JSONB};
    case INT2ARRAYOID:
    case INT4ARRAYOID:
    case INT8ARRAYOID:
    case FLOAT4ARRAYOID:
    case FLOAT8ARRAYOID:
    case DATEARRAYOID:
    case TEXTARRAYOID:
    case VARCHARARRAYOID:
        return describe_array(type, typmod);
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
        if (typmod < VARHDRSZ)
            return (FieldSpec){.type = FIELD_TEXT, .limit = PG_UINT64_MAX};
        return (FieldSpec){.type = type == BPCHAROID ? FIELD_PADDED_TEXT : FIELD_TEXT,
                           .limit = (uint64)(typmod - VARHDRSZ)};
    default:
        return (FieldSpec){.type = FIELD_OTHER};
    }
}

FieldSpec field_spec_of(Oid type, int32 typmod)
{
    FieldSpec spec = describe_type(type, typmod);

    spec.utf8 = GetDatabaseEncoding() == PG_UTF8;
    spec.date_order = DateOrder == DATEORDER_DMY   ? ORDER_DAY_FIRST
                      : DateOrder == DATEORDER_MDY ? ORDER_MONTH_FIRST
                                                   : ORDER_YEAR_FIRST;
    return spec;
}

/*
 * Local times within a day of a change of offset are left out, since they may be skipped or repeated.  The
 * spans begin in the year 1, and with two changes a year reach well into the 22nd century.
 */
static uint32 find_zone_spans(ZoneSpan *spans)
{
    pg_time_t begin = INT64CONST(-62135596800), end;
    uint32 count = 0;

    for (int found = 1; found > 0 && count < MAX_ZONE_SPANS; begin = end) {
        long offset, next_offset;
        int is_summer;

        found = pg_next_dst_boundary(&begin, &offset, &is_summer, &end, &next_offset, &is_summer,
                                     session_timezone);
        if (found < 0 || labs(offset) >= SECS_PER_DAY || (found > 0 && labs(next_offset) >= SECS_PER_DAY))
            break;

        ZoneSpan span = {(begin + SECS_PER_DAY - UNIX_SECONDS_AT_2000) * USECS_PER_SEC,
                         found ? (end - SECS_PER_DAY - UNIX_SECONDS_AT_2000) * USECS_PER_SEC : PG_INT64_MAX,
                         offset * USECS_PER_SEC};

        spans[count++] = span;
        if (!found)
            break;
    }
    return count;
}

void field_spec_learn_time_zone(FieldSpec *spec)
{
    ZoneSpan *spans = palloc(sizeof(ZoneSpan) * MAX_ZONE_SPANS);

    spec->span_count = find_zone_spans(spans);
    spec->spans = spans;
}
