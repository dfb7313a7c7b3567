/*
 * group_table.h
 *    A hash table of groups, for one thread.
 *
 * A group is a row of words: its hash, its key, then its states.  A key is some plain words, then some
 * strings.  Rows never move, and are kept apart by the top bits of their hash, so that the tables of
 * several threads can be merged one partition at a time.  Since that merge must happen anyway, a table may
 * hold several rows for one key where that is quicker than finding the first.
 */
#pragma once

#include "engine/codec/sketch.h"
#include "engine/runtime/arena.h"

#define PARTITION_BITS 8
#define PARTITIONS (1 << PARTITION_BITS)

typedef uint64_t *Group;

/*
 * A string of up to 15 bytes is padded with zeros, and its length is the last byte.  One of 16, such as a
 * UUID, stands as it is if its last byte looks like no length or mark.  Others point.
 */
typedef struct KeyString {
    union {
        uint64_t head;
        const uint8_t *data;
    };
    uint64_t tail;
} KeyString;

#define SHORT_STRING_BYTES 15
#define LONG_STRING_MARK (0xffULL << 56)

static inline KeyString key_string_of(Bytes value)
{
    uint64_t words[2];

    if (value.length == sizeof words && value.data[SHORT_STRING_BYTES] > SHORT_STRING_BYTES &&
        value.data[SHORT_STRING_BYTES] < 0xff)
        return (KeyString){.head = load_word(value.data), .tail = load_word(value.data + 8)};
    if (value.length > SHORT_STRING_BYTES)
        return (KeyString){.data = value.data, .tail = value.length | LONG_STRING_MARK};
    memcpy(words, value.data, sizeof words);

    unsigned __int128 mask = ((unsigned __int128)1 << 8 * value.length) - 1;
    return (KeyString){.head = words[0] & (uint64_t)mask,
                       .tail = (words[1] & (uint64_t)(mask >> 64)) | value.length << 56};
}

static inline bool key_string_is_long(const KeyString *string)
{
    return string->tail >= LONG_STRING_MARK;
}

static inline Bytes key_string_bytes(const KeyString *string)
{
    return key_string_is_long(string)
               ? (Bytes){string->data, string->tail & ~LONG_STRING_MARK}
               : (Bytes){(const uint8_t *)string, LESSER(string->tail >> 56, sizeof *string)};
}

typedef struct GroupLayout {
    int plain_words;
    int strings;
    int key_words; /* the hash included */
    int row_words;
    const uint64_t *new_states;
    bool can_merge; /* else each key must have just one row */
    uint64_t salt;  /* of the hash */
} GroupLayout;

static inline KeyString *group_strings(const GroupLayout *layout, Group group)
{
    return (KeyString *)(group + 1 + layout->plain_words);
}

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
    size_t indexed; /* rows that the slots lead to */
    size_t rows;
    bool has_repeats;
    int same_bits;  /* at the top of every hash */
    bool merges;    /* it holds one partition of other tables' rows, and has none of its own */
    Group stranger; /* if set, the table is full, and this is what it finds for any new key */

    bool forgets;     /* it empties its slots when they outgrow the cache */
    size_t looked_up; /* since it last did */
    size_t unprobed;  /* keys still to be added without a look, because looking found too few */
    Sketch keys_seen;

    GroupRun *partitions[PARTITIONS];
} GroupTable;

GroupTable *group_table_create(Arena *parent, GroupLayout layout);

/* A table with room for this many rows of one partition.  A new key's row becomes its group. */
GroupTable *group_table_create_merging(Arena *arena, GroupLayout layout, size_t rows, bool of_one_partition);

/* Sets the hashes of keys whose other words are filled in. */
void group_hash_keys(const GroupLayout *layout, const Group *keys, uint32_t count);

/* Finds or makes a group for each of up to VECTOR_ROWS keys. */
void group_table_find(GroupTable *table, const Group *keys, uint32_t count, Group *groups);

/* Makes a new row for each key.  Only if the layout can merge. */
void group_table_append(GroupTable *table, const Group *keys, uint32_t count, Group *groups);
