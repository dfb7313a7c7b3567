/*
 * group_table.c
 *    Linear probing over tagged pointers.  A batch is looked up in passes, so that cache misses overlap.
 */
#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "engine/step/group_table.h"
#include "engine/vector.h"

#define ADDRESS_MASK ((1ULL << 48) - 1)
#define FIRST_SLOT_BITS 8
#define CACHED_SLOT_BITS 14
#define FIRST_RUN_ROWS 2
#define LONGEST_RUN_ROWS 2048

static uint64_t tag_of(uint64_t hash)
{
    return hash << 32 & ~ADDRESS_MASK;
}

static Group group_in(uint64_t slot)
{
    return (Group)(uintptr_t)(slot & ADDRESS_MASK); // NOLINT(performance-no-int-to-ptr)
}

static size_t first_slot(const GroupTable *table, uint64_t hash)
{
    return (table->merges ? hash << PARTITION_BITS : hash) >> table->shift;
}

static void make_slots(GroupTable *table, int bits)
{
    table->slots = ARENA_ZEROS(table->slot_arena, uint64_t, (size_t)1 << bits);
    table->shift = 64 - bits;
}

GroupTable *group_table_create(Arena *parent, GroupLayout layout)
{
    Arena *arena = arena_create_child(parent);
    GroupTable *table = ARENA_NEW(arena, GroupTable);

    table->layout = layout;
    table->arena = arena;
    table->slot_arena = arena_create_child(arena);
    make_slots(table, FIRST_SLOT_BITS);
    return table;
}

GroupTable *group_table_create_merging(Arena *arena, GroupLayout layout, size_t rows)
{
    GroupTable *table = ARENA_NEW(arena, GroupTable);

    table->layout = layout;
    table->slot_arena = arena;
    table->merges = true;
    make_slots(table, bit_width(rows) + 1);
    return table;
}

/* A partition's rows all land in one stretch of the slots, which keeps this within the cache. */
static void grow(GroupTable *table, size_t groups)
{
    arena_reset(table->slot_arena);
    make_slots(table, bit_width(groups) + 1 + (groups < 1 << 20));

    size_t mask = UINT64_MAX >> table->shift;
    for (int partition = 0; partition < PARTITIONS; partition++) {
        for (GroupRun *run = table->partitions[partition]; run; run = run->next) {
            pool_checkpoint();
            for (uint32_t i = 0; i < run->count; i++) {
                Group group = run->rows + (size_t)i * (size_t)table->layout.row_words;
                size_t slot = first_slot(table, group[0]);

                while (table->slots[slot])
                    slot = (slot + 1) & mask;
                table->slots[slot] = tag_of(group[0]) | (uintptr_t)group;
            }
        }
    }
}

static Bytes *strings_of(const GroupLayout *layout, Group group)
{
    return (Bytes *)(group + 1 + layout->plain_words);
}

static Group add_group(GroupTable *table, Group key)
{
    const GroupLayout *layout = &table->layout;
    GroupRun **head = &table->partitions[key[0] >> (64 - PARTITION_BITS)];

    if (UNLIKELY(!*head || (*head)->count == (*head)->capacity)) {
        uint32_t capacity = *head ? LESSER((*head)->capacity * 2, LONGEST_RUN_ROWS) : FIRST_RUN_ROWS;
        GroupRun *run = arena_alloc(table->arena, sizeof(GroupRun) + sizeof(uint64_t) * capacity *
                                                                         (size_t)layout->row_words);

        *run = (GroupRun){*head, 0, capacity};
        *head = run;
    }

    Group group = (*head)->rows + (size_t)(*head)->count++ * (size_t)layout->row_words;
    __builtin_prefetch(group + 16, 1);
    for (int word = 0; word < layout->row_words; word++)
        group[word] = (word < layout->key_words ? key : layout->new_states)[word];
    for (int i = 0; i < layout->strings; i++)
        strings_of(layout, group)[i] = arena_copy_bytes(table->arena, strings_of(layout, key)[i]);
    return group;
}

void group_hash_keys(const GroupLayout *layout, const Group *keys, uint32_t count)
{
    int plain_words = layout->plain_words;

    for (uint32_t i = 0; i < count; i++) {
        uint64_t hash = plain_words > 0 ? hash_int(keys[i][1]) : 0;

        for (int word = 2; word <= plain_words; word++)
            hash = hash_int(hash ^ keys[i][word]);
        keys[i][0] = hash;
    }
    for (int string = 0; string < layout->strings; string++)
        for (uint32_t i = 0; i < count; i++)
            keys[i][0] = hash_combine(keys[i][0], hash_bytes(strings_of(layout, keys[i])[string]));
}

static ALWAYS_INLINE bool same_key(const GroupLayout *layout, int plain_words, int strings, Group a, Group b)
{
    uint64_t difference = 0;

    for (int word = 1; word <= plain_words; word++)
        difference |= a[word] ^ b[word];
    for (int i = 0; i < strings && difference == 0; i++)
        difference = !bytes_equal(strings_of(layout, a)[i], strings_of(layout, b)[i]);
    return difference == 0;
}

static ALWAYS_INLINE void find_each(GroupTable *table, const Group *keys, uint32_t count, Group *groups,
                                    int plain_words, int strings)
{
    enum {
        SLOT_LEAD = 32,
        ROW_LEAD = 16
    };
    const GroupTable fixed = {.merges = table->merges, .shift = table->shift};
    uint64_t *slots = table->slots;
    size_t mask = UINT64_MAX >> fixed.shift;
    bool prefetches = 64 - fixed.shift > CACHED_SLOT_BITS;

    for (uint32_t i = 0; prefetches && i < LESSER(SLOT_LEAD, count); i++)
        __builtin_prefetch(&slots[first_slot(&fixed, keys[i][0])]);
    for (uint32_t i = 0; i < count; i++) {
        Group key = keys[i];
        uint64_t tag = tag_of(key[0]);

        if (prefetches) {
            __builtin_prefetch(&slots[first_slot(&fixed, keys[LESSER(i + SLOT_LEAD, count - 1)][0])]);

            uint64_t ahead = keys[LESSER(i + ROW_LEAD, count - 1)][0];
            uint64_t slot = slots[first_slot(&fixed, ahead)];
            __builtin_prefetch((slot & ~ADDRESS_MASK) == tag_of(ahead) ? group_in(slot) + 1 : key);
        }
        for (size_t at = first_slot(&fixed, key[0]);; at = (at + 1) & mask) {
            uint64_t slot = slots[at];

            if (slot == 0) {
                groups[i] = fixed.merges ? key : add_group(table, key);
                slots[at] = tag | (uintptr_t)groups[i];
                table->count++;
                break;
            }
            if ((slot & ~ADDRESS_MASK) == tag &&
                same_key(&table->layout, plain_words, strings, group_in(slot), key)) {
                groups[i] = group_in(slot);
                break;
            }
        }
    }
}

void group_table_find(GroupTable *table, const Group *keys, uint32_t count, Group *groups)
{
    const GroupLayout *layout = &table->layout;

    if (!table->merges && (table->count + count) * 2 > UINT64_MAX >> table->shift)
        grow(table, table->count + count);
    if (layout->strings == 0 && layout->plain_words == 1)
        find_each(table, keys, count, groups, 1, 0);
    else if (layout->strings == 0 && layout->plain_words == 2)
        find_each(table, keys, count, groups, 2, 0);
    else
        find_each(table, keys, count, groups, layout->plain_words, layout->strings);
}
