/*
 * caseless.h
 *    Cheap keys and comparisons under ICU's root collation without case, which is Teradata's default.
 */
#pragma once

#include "postgres.h"

#include "utils/pg_locale.h"

#include "engine/base.h"
#include "engine/runtime/arena.h"

typedef struct Caseless Caseless;

/* NULL unless the locale is such a collation. */
const Caseless *caseless_of(pg_locale_t locale);

/* The one string of printable ASCII without capitals that equals the text, if there is any.  For any thread.
 */
bool caseless_ascii(const Caseless *caseless, Bytes text, Arena *scratch, Bytes *ascii);

/* False unless printable ASCII settles the order.  For any thread. */
bool caseless_compare(Bytes a, Bytes b, int *order);
