/*
 * hash.h
 *    The engine's hash functions.  Stored sketches and Bloom filters depend on them, so they are part of
 *    the format.
 */
#pragma once

#include <xxhash.h>

#include "engine/base.h"

/* Every bit of the result depends on every bit of the value. */
static inline uint64_t hash_int(uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)(value ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;

    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xd6e8feb86659fd93U;
}

static inline uint64_t hash_bytes(Bytes value)
{
    return XXH3_64bits(value.data, value.length);
}

static inline uint64_t hash_combine(uint64_t so_far, uint64_t next)
{
    return ((so_far << 27 | so_far >> 37) * 0x9e3779b97f4a7c15U) ^ next;
}

/* A Bloom filter is 2^(64 - shift) words.  A hash picks one word, and four bits in it. */
static inline uint64_t bloom_bits(uint64_t hash)
{
    return 1ULL << (hash >> 10 & 63) | 1ULL << (hash >> 16 & 63) | 1ULL << (hash >> 22 & 63) |
           1ULL << (hash >> 28 & 63);
}

/* 1 if the word has all of bloom_bits(), else 0.  A macro, so that it serves vectors of words too. */
#define BLOOM_WORD_HOLDS(word, hash)                                                                         \
    ((word) >> ((hash) >> 10 & 63) & (word) >> ((hash) >> 16 & 63) & (word) >> ((hash) >> 22 & 63) &         \
     (word) >> ((hash) >> 28 & 63) & 1)

static inline bool bloom_may_hold(const uint64_t *words, int shift, uint64_t hash)
{
    return BLOOM_WORD_HOLDS(words[hash >> shift], hash);
}
