/*
 * types.h
 *    Families of built-in types, and their modifiers.
 */
#pragma once

#include "postgres.h"

#include "catalog/pg_type.h"

static inline bool is_integer_type(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

static inline bool is_text_type(Oid type)
{
    return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
}

/* Of a NUMERIC that has a modifier.  It is eleven signed bits. */
static inline int typmod_scale(int32 typmod)
{
    return (((typmod - VARHDRSZ) & 0x7ff) ^ 0x400) - 0x400;
}
