/*
 * ranges.h
 *    Builds and combines sets of ranges.  None of these sets has a bitmap or a Bloom filter.
 */
#pragma once

#include "engine/codec/value_set.h"
#include "engine/runtime/arena.h"

/* The range of one string, and of all strings that begin with a prefix. */
ByteRange byte_range_of(Arena *arena, Bytes value);
ByteRange byte_range_with_prefix(Arena *arena, Bytes prefix);

/* The values in any of the ranges, which may be empty, overlap and come in any order.  Takes the array. */
ValueSet *ranges_of_ints(Arena *arena, IntRange *ranges, uint32_t count);
ValueSet *ranges_of_bytes(Arena *arena, ByteRange *ranges, uint32_t count);

ValueSet *ranges_union(Arena *arena, ValueType type, ValueSet *const *sets, int count);
ValueSet *ranges_intersect(Arena *arena, ValueType type, ValueSet *a, ValueSet *b);

/* Everything else, null included if it was not. */
ValueSet *ranges_complement(Arena *arena, ValueType type, const ValueSet *set);
