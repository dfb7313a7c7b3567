/*
 * strip.c
 *    Turns a strip's pages: the one least recently used goes.  In the file, a page of strings is their
 *    lengths and then their bytes.
 */
#include "engine/runtime/pool.h"
#include "engine/window/strip.h"

#define NO_PAGE UINT32_MAX

/* In place of a length: the very string before, as when many rows have one frame. */
#define REPEATED UINT32_MAX

typedef struct StoredPage {
    uint64_t offset;
    uint64_t size; /* 0 until it is first written */
} StoredPage;

typedef struct Slot {
    uint32_t page;
    bool is_changed;
    uint8_t *items;
    Arena *strings;
} Slot;

struct Pages {
    Paging paging;
    size_t item_size;
    Filling filling;
    Arena *arena;
    StoredPage *stored;
    Slot slots[PAGES_AT_HAND]; /* the latest used first */
};

static void *filled(void *items, size_t count, size_t item_size, Filling filling)
{
    for (size_t i = 0; filling == FILL_STRINGS && i < count; i++)
        ((Bytes *)items)[i] = EMPTY_BYTES;
    return filling == FILL_ZEROS || filling == FILL_ONES
               ? memset(items, filling == FILL_ONES, count * item_size)
               : items;
}

Strip strip_create(const Paging *paging, Arena *arena, size_t count, size_t item_size, Filling filling)
{
    if (!paging)
        return (Strip){filled(arena_alloc(arena, count * item_size), count, item_size, filling)};

    Pages *pages = ARENA_NEW(arena, Pages);
    *pages = (Pages){*paging, item_size, filling == FILL_ANYTHING ? FILL_ZEROS : filling, arena,
                     ARENA_ZEROS(arena, StoredPage, (count >> paging->page_bits) + 1)};
    for (int i = 0; i < PAGES_AT_HAND; i++)
        pages->slots[i].page = NO_PAGE;
    return (Strip){.pages = pages};
}

static bool repeats(const Bytes *strings, size_t i)
{
    return i > 0 && strings[i].data == strings[i - 1].data && strings[i].length == strings[i - 1].length;
}

static Bytes packed_strings(const Bytes *strings, size_t count, Arena *arena)
{
    size_t size = count * sizeof(uint32_t);

    for (size_t i = 0; i < count; i++)
        size += repeats(strings, i) ? 0 : strings[i].length;

    uint32_t *lengths = arena_alloc(arena, size);
    uint8_t *next = (uint8_t *)(lengths + count);
    for (size_t i = 0; i < count; i++) {
        lengths[i] = repeats(strings, i) ? REPEATED : (uint32_t)strings[i].length;
        if (lengths[i] != REPEATED)
            next = (uint8_t *)memcpy(next, strings[i].data, lengths[i]) + lengths[i];
    }
    return (Bytes){(const uint8_t *)lengths, size};
}

static void unpack_strings(const uint32_t *lengths, size_t count, Bytes *strings)
{
    const uint8_t *next = (const uint8_t *)(lengths + count);

    for (size_t i = 0; i < count; i++) {
        strings[i] = lengths[i] == REPEATED ? strings[i - 1] : (Bytes){next, lengths[i]};
        next = strings[i].data + strings[i].length;
    }
}

static void write_page(Pages *pages, const Slot *slot)
{
    size_t count = (size_t)1 << pages->paging.page_bits;
    StoredPage *stored = &pages->stored[slot->page];
    Bytes page = slot->strings ? packed_strings((const Bytes *)slot->items, count, slot->strings)
                               : (Bytes){slot->items, count * pages->item_size};

    if (stored->size != page.length)
        *stored = (StoredPage){spill_file_reserve(pages->paging.file, page.length), page.length};
    spill_file_write(pages->paging.file, stored->offset, page.data, page.length);
}

static void turn_to(Pages *pages, Slot *slot, uint32_t page)
{
    size_t count = (size_t)1 << pages->paging.page_bits;
    StoredPage stored = pages->stored[page];

    pool_checkpoint();
    if (slot->is_changed)
        write_page(pages, slot);
    if (!slot->items) {
        slot->items = arena_alloc(pages->arena, count * pages->item_size);
        slot->strings = pages->filling == FILL_STRINGS ? arena_create_child(pages->arena) : NULL;
    }
    if (slot->strings)
        arena_reset(slot->strings);
    if (stored.size == 0)
        filled(slot->items, count, pages->item_size, pages->filling);
    else if (slot->strings)
        unpack_strings(spill_file_read(pages->paging.file, stored.offset,
                                       arena_alloc(slot->strings, stored.size), stored.size),
                       count, (Bytes *)slot->items);
    else
        spill_file_read(pages->paging.file, stored.offset, slot->items, stored.size);
    slot->page = page;
    slot->is_changed = false;
}

static __attribute__((noinline)) void bring_to_front(Pages *pages, uint32_t page)
{
    Slot carried = pages->slots[0];

    for (int i = 1; i < PAGES_AT_HAND && carried.page != page; i++) {
        Slot next = pages->slots[i];

        pages->slots[i] = carried;
        carried = next;
    }
    pages->slots[0] = carried;
    if (carried.page != page)
        turn_to(pages, pages->slots, page);
}

void *pages_item(Pages *pages, uint32_t place, bool writes)
{
    uint32_t page = place >> pages->paging.page_bits;

    if (pages->slots->page != page)
        bring_to_front(pages, page);
    pages->slots->is_changed |= writes;
    return pages->slots->items + (place - (page << pages->paging.page_bits)) * pages->item_size;
}

Arena *strip_strings(Strip strip, uint32_t place, Arena *otherwise)
{
    if (!strip.pages || strip.pages->filling != FILL_STRINGS)
        return otherwise;
    pages_item(strip.pages, place, true);
    return strip.pages->slots->strings;
}
