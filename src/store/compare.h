/*
 * compare.h
 *    The order of row numbers and transaction ids, for qsort() and bsearch().
 */
#pragma once

#include "postgres.h"

/* For a uint64, or a struct that begins with one. */
static inline int compare_first_words(const void *a, const void *b)
{
    return (*(const uint64 *)a > *(const uint64 *)b) - (*(const uint64 *)a < *(const uint64 *)b);
}
