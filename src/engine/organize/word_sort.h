/*
 * word_sort.h
 *    Sorts millions of words on all threads.
 */
#pragma once

#include "engine/runtime/arena.h"

/* Lists the words' indexes in ascending order of the words, and of the indexes among equal ones. */
void sort_words(const int64_t *words, uint32_t count, int workers, Arena *scratch, uint32_t *order);
