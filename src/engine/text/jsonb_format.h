/*
 * jsonb_format.h
 *    PostgreSQL's jsonb.  A container is a header, an entry for each child, and the children.  An object's
 * keys come first, ordered by length and then by bytes.  A scalar on its own is an array of one, with a flag.
 *    Numbers and containers begin at a whole word.
 */
#pragma once

#include "engine/base.h"

#define COUNT_MASK 0x0fffffffU
#define IS_SCALAR 0x10000000U
#define IS_OBJECT 0x20000000U
#define IS_ARRAY 0x40000000U

/* An entry has its child's length, or with this flag its end.  One in END_STRIDE has the flag. */
#define HOLDS_END 0x80000000U
#define END_STRIDE 32
#define KIND_SHIFT 28

typedef enum JsonKind {
    JSON_STRING,
    JSON_NUMBER,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NULL,
    JSON_CONTAINER,
    JSON_ABSENT
} JsonKind;

static ALWAYS_INLINE int compare_json_keys(Bytes a, Bytes b)
{
    return a.length != b.length ? (a.length < b.length ? -1 : 1) : bytes_compare(a, b);
}
