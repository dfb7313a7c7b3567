/*
 * origin.h
 *    Ties the native text to the user's.
 */
#pragma once

#include "dialect/dialect.h"

/* The native text from this offset on came from the user's at that one. */
typedef struct Origin {
    size_t native;
    size_t source;
} Origin;

/* As place_at(), going on from an earlier place. */
Place place_after(Place place, const char *text, size_t offset);
