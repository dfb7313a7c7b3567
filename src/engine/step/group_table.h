/*
 * group_table.h
 *    A hash table of groups, for one thread.
 *
 * A group is a row of words: its hash, its key, then its states.  A key is some plain words, then some
 * Bytes.  Rows never move, and are kept apart by the top bits of their hash, so that the tables of
 * several threads can be merged one partition at a time.
 */
#pragma once

#include "engine/runtime/arena.h"

#define PARTITION_BITS 6
#define PARTITIONS (1 << PARTITION_BITS)

typedef uint64_t *Group;

typedef struct GroupLayout {
    int plain_words;
    int strings;
    int key_words; /* the hash included */
    int row_words;
    const uint64_t *new_states;
} GroupLayout;

typedef struct GroupRun {
    struct GroupRun *next;
    uint32_t count;
    uint32_t capacity;
    uint64_t rows[];
} GroupRun;

typedef struct GroupTable {
    GroupLayout layout;
    Arena *arena;
    Arena *slot_arena;
    uint64_t *slots; /* 16 bits of the hash, above the row's address */
    int shift;
    size_t count;
    bool merges; /* it holds one partition of other tables' rows, and has none of its own */
    GroupRun *partitions[PARTITIONS];
} GroupTable;

GroupTable *group_table_create(Arena *parent, GroupLayout layout);

/* A table with room for this many rows of one partition.  A new key's row becomes its group. */
GroupTable *group_table_create_merging(Arena *arena, GroupLayout layout, size_t rows);

/* Sets the hashes of keys whose other words are filled in. */
void group_hash_keys(const GroupLayout *layout, const Group *keys, uint32_t count);

/* Finds or makes the group of each of up to VECTOR_ROWS keys. */
void group_table_find(GroupTable *table, const Group *keys, uint32_t count, Group *groups);
