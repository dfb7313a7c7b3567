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
#define SLOT_LEAD 32
#define STRING_LEAD 16
#define FIRST_RUN_ROWS 2
#define LONGEST_RUN_ROWS 1024

/* With this many slots to a key, nearly every key is in its first. */
#define SPARSE_SLOTS 16

/* A table that may forget does so at this many groups, until it has this many rows for each distinct key. */
#define CACHED_GROUPS (1 << 15)
#define ROWS_A_KEY 3

/* If a table fills while finding fewer than one key in eight, it stops looking for this many keys. */
#define UNPROBED_KEYS (16 * CACHED_GROUPS)

static uint64_t tag_of(uint64_t hash)
{
    return hash << 32 & ~ADDRESS_MASK;
}

static Group group_in(uint64_t slot)
{
    return (Group)(uintptr_t)(slot & ADDRESS_MASK); // NOLINT(performance-no-int-to-ptr)
}

/* What a search needs of the table.  As a local, it stays in registers while groups are written. */
typedef struct Slots {
    uint64_t *at;
    int shift;
    size_t mask;
} Slots;

static Slots slots_of(const GroupTable *table)
{
    return (Slots){table->slots, table->shift - table->same_bits, UINT64_MAX >> table->shift};
}

static size_t first_slot(Slots slots, Group key)
{
    return key[0] >> slots.shift & slots.mask;
}

static bool is_cached(const GroupTable *table)
{
    return 64 - table->shift <= CACHED_SLOT_BITS;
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
    table->forgets = layout.can_merge;
    make_slots(table, FIRST_SLOT_BITS);
    return table;
}

GroupTable *group_table_create_merging(Arena *arena, GroupLayout layout, size_t rows, bool of_one_partition)
{
    GroupTable *table = ARENA_NEW(arena, GroupTable);

    table->layout = layout;
    table->slot_arena = arena;
    table->merges = true;
    table->same_bits = of_one_partition ? PARTITION_BITS : 0;
    make_slots(table, bit_width(rows) + 1);
    return table;
}

/* A frequent key's many rows would make one long run of slots.  To leave out another key's only repeats it.
 */
static ALWAYS_INLINE void index_group(GroupTable *table, Group group)
{
    const Slots slots = slots_of(table);
    size_t at = first_slot(slots, group);
    uint64_t tag = tag_of(group[0]);

    for (; slots.at[at]; at = (at + 1) & slots.mask)
        if (table->has_repeats && (slots.at[at] & ~ADDRESS_MASK) == tag)
            return;
    slots.at[at] = tag | (uintptr_t)group;
    table->indexed++;
}

static bool has_room(const GroupTable *table, uint32_t count)
{
    return (table->indexed + count) * 2 <= slots_of(table).mask;
}

/*
 * Stops early if there are far more keys than `groups`.  A partition's rows all land in one stretch of the
 * slots, which keeps this within the cache.
 */
static bool index_anew(GroupTable *table, size_t groups)
{
    table->indexed = 0;
    arena_reset(table->slot_arena);
    make_slots(table, bit_width(groups) + 1 + (groups < 1 << 20));
    for (int partition = 0; partition < PARTITIONS; partition++) {
        for (GroupRun *run = table->partitions[partition]; run; run = run->next) {
            if (!has_room(table, run->count))
                return false;
            pool_checkpoint();
            for (uint32_t i = 0; i < run->count; i++)
                __builtin_prefetch(
                    &table->slots[first_slot(slots_of(table),
                                             run->rows + (size_t)i * (size_t)table->layout.row_words)],
                    1);
            for (uint32_t i = 0; i < run->count; i++)
                index_group(table, run->rows + (size_t)i * (size_t)table->layout.row_words);
        }
    }
    return true;
}

/* Only keys take slots, and there may be many rows to a key. */
static void grow(GroupTable *table, uint32_t count)
{
    size_t keys = table->has_repeats ? (size_t)sketch_estimate(&table->keys_seen) : table->rows;
    size_t groups = GREATER(LESSER(keys, table->rows), table->indexed) + count;

    while (!index_anew(table, groups) || !has_room(table, count))
        groups *= 2;
}

/* A small table that is emptied when full stays in the cache, and still finds runs and frequent keys. */
static void make_room(GroupTable *table, uint32_t count)
{
    if (table->forgets && table->indexed + count > CACHED_GROUPS) {
        table->forgets = (double)table->rows < ROWS_A_KEY * sketch_estimate(&table->keys_seen);
        if (table->forgets) {
            memset(table->slots, 0, sizeof(uint64_t) << (64 - table->shift));
            table->unprobed = table->looked_up < table->indexed + table->indexed / 7 ? UNPROBED_KEYS : 0;
            table->has_repeats = true;
            table->indexed = table->looked_up = 0;
        }
    }
    if (!has_room(table, count))
        grow(table, count);
}

static __attribute__((noinline)) GroupRun *add_run(GroupTable *table, GroupRun **head)
{
    uint32_t capacity = *head ? LESSER((*head)->capacity * 2, LONGEST_RUN_ROWS) : FIRST_RUN_ROWS;
    GroupRun *run = arena_alloc(table->arena, sizeof(GroupRun) + sizeof(uint64_t) * capacity *
                                                                     (size_t)table->layout.row_words);

    *run = (GroupRun){*head, 0, capacity};
    return *head = run;
}

static ALWAYS_INLINE Group add_group(GroupTable *table, const GroupLayout *layout, Group key)
{
    GroupRun **head = &table->partitions[key[0] >> (64 - PARTITION_BITS)];
    GroupRun *run = LIKELY(*head && (*head)->count < (*head)->capacity) ? *head : add_run(table, head);
    Group group = run->rows + (size_t)run->count++ * (size_t)layout->row_words;

    __builtin_prefetch(group + 16, 1);
    sketch_add(&table->keys_seen, key[0]);

    /* The barriers keep these short loops from becoming calls to memcpy. */
    for (int word = 0; word < layout->key_words; word++) {
        group[word] = key[word];
        __asm__("");
    }
    for (int word = layout->key_words; word < layout->row_words; word++) {
        group[word] = layout->new_states[word];
        __asm__("");
    }
    for (KeyString *string = group_strings(layout, group);
         string < group_strings(layout, group) + layout->strings; string++)
        if (key_string_is_long(string))
            string->data = arena_copy_bytes(table->arena, key_string_bytes(string)).data;
    return group;
}

/* Calls `body` with a layout whose key is of a constant size, if that size is a common one. */
#define WITH_KNOWN_KEY(layout, body, ...)                                                                    \
    do {                                                                                                     \
        GroupLayout known = *(layout);                                                                       \
                                                                                                             \
        if (known.strings == 0 && known.plain_words == 1)                                                    \
            body(&(GroupLayout){1, 0, 2, known.row_words, known.new_states}, __VA_ARGS__);                   \
        else if (known.strings == 0 && known.plain_words == 2)                                               \
            body(&(GroupLayout){2, 0, 3, known.row_words, known.new_states}, __VA_ARGS__);                   \
        else if (known.strings == 1 && known.plain_words == 0)                                               \
            body(&(GroupLayout){0, 1, 3, known.row_words, known.new_states}, __VA_ARGS__);                   \
        else                                                                                                 \
            body(&known, __VA_ARGS__);                                                                       \
    } while (0)

static ALWAYS_INLINE void hash_each(const GroupLayout *layout, const Group *keys, uint32_t count,
                                    uint64_t salt)
{
    for (uint32_t i = 0; i < count; i++) {
        const KeyString *strings = group_strings(layout, keys[i]);
        uint64_t hash = salt;

        for (int word = 1; word <= layout->plain_words; word++)
            hash = hash_int(hash ^ keys[i][word]);
        for (const KeyString *string = strings; string < strings + layout->strings; string++)
            hash = hash_int(hash ^ (key_string_is_long(string) ? hash_bytes(key_string_bytes(string))
                                                               : hash_int(string->head) ^ string->tail));
        keys[i][0] = hash;
    }
}

void group_hash_keys(const GroupLayout *layout, const Group *keys, uint32_t count)
{
    WITH_KNOWN_KEY(layout, hash_each, keys, count, layout->salt);
}

static ALWAYS_INLINE bool same_key(const GroupLayout *layout, Group a, Group b)
{
    uint64_t difference = 0;

    for (int word = 1; word <= layout->plain_words; word++)
        difference |= a[word] ^ b[word];
    for (int i = 0; i < layout->strings && difference == 0; i++) {
        const KeyString *left = &group_strings(layout, a)[i], *right = &group_strings(layout, b)[i];

        difference = left->tail ^ right->tail;
        if (difference == 0 && left->head != right->head)
            difference =
                !key_string_is_long(left) || !bytes_equal(key_string_bytes(left), key_string_bytes(right));
    }
    return difference == 0;
}

static ALWAYS_INLINE void prefetch_strings(const GroupLayout *layout, Group key)
{
    for (const KeyString *string = group_strings(layout, key);
         string < group_strings(layout, key) + layout->strings; string++) {
        Bytes bytes = key_string_bytes(string);

        __builtin_prefetch(bytes.data);
        __builtin_prefetch(bytes.data + bytes.length / 2);
        __builtin_prefetch(bytes.data + bytes.length);
    }
}

/* Most keys are in their first slot or the next.  For any other, this is the key itself. */
static ALWAYS_INLINE Group likely_group(Slots slots, Group key)
{
    size_t at = first_slot(slots, key);

    /* Only a full slot with the key's tag gives a small number, which is one less than its address. */
    uint64_t tag = tag_of(key[0]), first = (slots.at[at] ^ tag) - 1,
             second = (slots.at[(at + 1) & slots.mask] ^ tag) - 1;
    uint64_t least = LESSER(first, second), is_found = -(uint64_t)(least < ADDRESS_MASK);

    return group_in(((least + 1) & is_found) | ((uintptr_t)key & ~is_found));
}

/* A row may straddle two cache lines. */
static ALWAYS_INLINE void prefetch_group(const GroupLayout *layout, Group group)
{
    __builtin_prefetch(group + 1);
    __builtin_prefetch(group + layout->row_words - 1);
}

/* Gives each key its likely group, and lists those whose group that is not.  No branch is in doubt. */
static ALWAYS_INLINE uint32_t guess_each(const GroupLayout *layout, const GroupTable *table,
                                         const Group *keys, uint32_t count, Group *restrict groups,
                                         uint16_t *restrict missed)
{
    const Slots slots = slots_of(table);
    const uint32_t prefetched = is_cached(table) ? 0 : count;
    const uint32_t far_strings = table->forgets || table->merges || layout->strings == 0 ? 0 : prefetched;
    uint32_t misses = 0;

    for (uint32_t i = 0; i < LESSER(SLOT_LEAD, prefetched); i++)
        __builtin_prefetch(&slots.at[first_slot(slots, keys[i])]);
    for (uint32_t i = 0; i < count; i++) {
        if (i + SLOT_LEAD < prefetched)
            __builtin_prefetch(&slots.at[first_slot(slots, keys[i + SLOT_LEAD])]);
        groups[i] = likely_group(slots, keys[i]);
        prefetch_group(layout, groups[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (i + STRING_LEAD < far_strings)
            prefetch_strings(layout, groups[i + STRING_LEAD]);
        missed[misses] = (uint16_t)i;
        misses += (groups[i] == keys[i]) | !same_key(layout, groups[i], keys[i]);
    }
    return misses;
}

static ALWAYS_INLINE void find_each(const GroupLayout *layout, GroupTable *table, const Group *keys,
                                    uint32_t count, Group *groups)
{
    const Slots slots = slots_of(table);
    Group stranger = table->stranger;
    const bool merges = table->merges,
               guesses = !is_cached(table) || table->indexed > slots.mask / SPARSE_SLOTS;
    uint16_t missed[VECTOR_ROWS];
    uint32_t misses = guesses ? guess_each(layout, table, keys, count, groups, missed) : count;
    size_t added = 0;

    for (uint32_t miss = 0; miss < misses; miss++) {
        uint32_t i = guesses ? missed[miss] : miss;
        Group key = keys[i];
        uint64_t tag = tag_of(key[0]);

        if (merges && layout->strings > 0 && i + STRING_LEAD < count)
            prefetch_strings(layout, keys[i + STRING_LEAD]);
        for (size_t at = first_slot(slots, key);; at = (at + 1) & slots.mask) {
            uint64_t slot = slots.at[at];

            if (slot == 0 && UNLIKELY(stranger)) {
                groups[i] = stranger;
                break;
            }
            if (slot == 0) {
                groups[i] = merges ? key : add_group(table, layout, key);
                slots.at[at] = tag | (uintptr_t)groups[i];
                added++;
                break;
            }
            if ((slot & ~ADDRESS_MASK) == tag && same_key(layout, group_in(slot), key)) {
                groups[i] = group_in(slot);
                break;
            }
        }
    }
    table->looked_up += count;
    table->indexed += added;
    table->rows += added;
}

static ALWAYS_INLINE void append_each(const GroupLayout *layout, GroupTable *table, const Group *keys,
                                      uint32_t count, Group *groups)
{
    for (uint32_t i = 0; i < count; i++)
        groups[i] = add_group(table, layout, keys[i]);
}

void group_table_append(GroupTable *table, const Group *keys, uint32_t count, Group *groups)
{
    WITH_KNOWN_KEY(&table->layout, append_each, table, keys, count, groups);
    table->rows += count;
    table->has_repeats = true;
}

void group_table_find(GroupTable *table, const Group *keys, uint32_t count, Group *groups)
{
    if (table->unprobed >= count) {
        table->unprobed -= count;
        group_table_append(table, keys, count, groups);
        return;
    }
    if (!table->merges && !table->stranger)
        make_room(table, count);
    WITH_KNOWN_KEY(&table->layout, find_each, table, keys, count, groups);
}
