/*
 * column_type.h
 *    How each PostgreSQL type is held in a segment or a vector, and the way to and from a Datum.
 */
#pragma once

#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "utils/relcache.h"

#include "engine/codec/value_set.h"

typedef struct ColumnType {
    Oid base_type; /* under any domain */
    StoredKind kind;
    int16 length; /* typlen */
    bool is_unsigned;
    /* The order of the stored integers or bytes is the type's default B-tree order in this collation. */
    bool natively_ordered;
} ColumnType;

ColumnType column_type_of(Oid type, Oid collation);

/* True if text in this collation sorts as its bytes do. */
bool collation_is_bytewise(Oid collation);

/* For STORED_INT and STORED_FLOAT. */
int64 column_int_from_datum(const ColumnType *type, Datum datum);

/* For the other kinds.  Detoasts into the current memory context if it must; else points into the datum. */
Bytes column_bytes_from_datum(const ColumnType *type, Datum datum);

/* A row that is not null, of a vector in this view.  By-reference values are palloc'd. */
Datum column_datum(const ColumnType *type, ColumnView view, const Vector *vector, uint32 row);

/* The same for one stored value. */
Datum column_datum_from_int(const ColumnType *type, int64 value);
Datum column_datum_from_bytes(const ColumnType *type, Bytes value);
Datum column_datum_from_decimal(const ColumnType *type, Wide digits, int scale);

/* A hidden column has values, though PostgreSQL takes it for a dropped one.  It has kept its type. */
static inline bool attribute_is_gone(const FormData_pg_attribute *attribute)
{
    return !OidIsValid(attribute->atttypid);
}

/* Lists the attributes that are not dropped, and returns how many. */
int live_attributes(Relation relation, AttrNumber **attributes);

_Noreturn void column_kind_mismatch(Form_pg_attribute attribute);

/* A user's cast WITHOUT FUNCTION lets ALTER TABLE change a column's kind and leave its segments as they are.
 */
static inline void column_check_kind(const ColumnType *type, const SegmentSummary *summary,
                                     Form_pg_attribute attribute)
{
    if (UNLIKELY(summary->kind != type->kind) &&
        !(type->kind == STORED_DECIMAL && summary->kind == STORED_BYTES))
        column_kind_mismatch(attribute);
}
