/*
 * move_map.c
 *    A map is a stream: a head, the runs in order, the targets.  The last few that were used stay in memory.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/compare.h"
#include "store/meta.h"
#include "store/move_map.h"
#include "store/row_facts.h"
#include "store/tree.h"

#define KEPT_MAPS 8
#define TARGETS_PER_READ 8192

typedef struct MapHead {
    uint32 run_count;
    uint32 target_count;
} MapHead;

typedef struct Pair {
    uint64 copy;
    uint64 original;
} Pair;

typedef struct Map {
    MemoryContext context; /* NULL if unused */
    RelFileLocator locator;
    uint64 link; /* set last */
    StreamPlace place;
    MapHead head;
    MapRun *runs;
    uint32 **targets; /* for each TARGETS_PER_READ, once read */
    Pair *pairs;      /* by copy, once wanted */
    uint32 pair_count;
} Map;

static Map maps[KEPT_MAPS];
static uint32 maps_read;

void move_map_write(Relation relation, Stamp stamp, uint64 link, MapRun *runs, uint32 run_count,
                    const uint32 *targets, uint32 target_count)
{
    MapHead head = {run_count, target_count};
    Bytes parts[] = {{(const uint8 *)&head, sizeof head},
                     {(const uint8 *)runs, run_count * sizeof(MapRun)},
                     {(const uint8 *)targets, target_count * sizeof(uint32)}};

    qsort(runs, run_count, sizeof(MapRun), compare_first_words);
    tree_add_stream(relation, fact_make(FACT_MAP, stamp, link, 1, sizeof(StreamFact)), parts,
                    lengthof(parts));
}

static void forget_map(Map *map)
{
    if (map->context)
        MemoryContextDelete(map->context);
    *map = (Map){0};
}

void move_map_forget(void)
{
    for (uint32 i = 0; i < Min(maps_read, KEPT_MAPS); i++)
        forget_map(&maps[i]);
    maps_read = 0;
}

static const StreamFact *map_fact_in(Buffer leaf, uint64 link)
{
    FOR_EACH_FACT (fact, BufferGetPage(leaf))
        if (fact->kind == FACT_MAP && fact->first_row == link)
            return (const StreamFact *)fact;
    return NULL;
}

static Map *kept_map(Relation relation, uint64 link)
{
    for (Map *map = maps; map < maps + KEPT_MAPS; map++)
        if (map->link == link && RelFileLocatorEquals(map->locator, RELATION_LOCATOR(relation)))
            return map;
    return NULL;
}

static Map *read_map(Relation relation, const StreamFact *fact)
{
    Map *map = &maps[maps_read++ % KEPT_MAPS];

    forget_map(map);
    map->context = AllocSetContextCreate(TopTransactionContext, "aisle move map", ALLOCSET_DEFAULT_SIZES);

    MemoryContext outer = MemoryContextSwitchTo(map->context);

    map->place = fact->place;
    map->head = *(MapHead *)stream_copy(relation, &map->place, 0, sizeof(MapHead));
    map->runs = stream_copy(relation, &map->place, sizeof(MapHead), map->head.run_count * sizeof(MapRun));
    map->targets = palloc0((map->head.target_count / TARGETS_PER_READ + 1) * sizeof(uint32 *));
    MemoryContextSwitchTo(outer);
    map->locator = RELATION_LOCATOR(relation);
    map->link = fact->fact.first_row;
    return map;
}

/* For a caller whose snapshot keeps the map from being dropped. */
static Map *map_at(Relation relation, uint64 link)
{
    Map *map = kept_map(relation, link);

    if (map)
        return map;

    Buffer leaf = tree_lock_leaf(relation, link, BUFFER_LOCK_SHARE);
    const StreamFact *stored = map_fact_in(leaf, link);

    if (!stored)
        page_damaged(relation, BufferGetBlockNumber(leaf));

    StreamFact fact = *stored;

    UnlockReleaseBuffer(leaf);
    return read_map(relation, &fact);
}

static uint64 copy_in_run(Relation relation, Map *map, const MapRun *run, uint64 original)
{
    uint32 index = run->first_target + (uint32)(original - run->first_row);
    uint32 **targets = &map->targets[index / TARGETS_PER_READ];

    if (!*targets) {
        MemoryContext outer = MemoryContextSwitchTo(map->context);
        uint32 first = index - index % TARGETS_PER_READ;

        *targets =
            stream_copy(relation, &map->place,
                        sizeof(MapHead) + map->head.run_count * sizeof(MapRun) + first * sizeof(uint32),
                        Min(map->head.target_count - first, TARGETS_PER_READ) * sizeof(uint32));
        MemoryContextSwitchTo(outer);
    }

    uint32 target = (*targets)[index % TARGETS_PER_READ];

    return target != 0 ? map->link + target : NO_ROW;
}

static int compare_row_with_run(const void *row, const void *run)
{
    const MapRun *range = run;

    return (*(const uint64 *)row >= range->first_row + range->rows) -
           (*(const uint64 *)row < range->first_row);
}

uint64 move_map_forward(Relation relation, uint64 link, uint64 original)
{
    Map *map = map_at(relation, link);
    const MapRun *run =
        bsearch(&original, map->runs, map->head.run_count, sizeof(MapRun), compare_row_with_run);

    return run ? copy_in_run(relation, map, run, original) : NO_ROW;
}

static Pair *list_pairs(Relation relation, Map *map)
{
    Pair *pairs = MemoryContextAllocHuge(map->context, map->head.target_count * sizeof(Pair));

    map->pair_count = 0;
    for (const MapRun *run = map->runs; run < map->runs + map->head.run_count; run++)
        for (uint64 row = run->first_row; row < run->first_row + run->rows; row++)
            pairs[map->pair_count++] = (Pair){copy_in_run(relation, map, run, row), row};
    return pairs;
}

/*
 * NULL if the map was dropped, which may happen before its copies' leaves are tidied.  The caller may have no
 * snapshot that keeps it, so the leaf's lock does, until it is read.
 */
static Map *map_with_pairs(Relation relation, uint64 link)
{
    Map *map = kept_map(relation, link);

    if (map && map->pairs)
        return map;

    Buffer leaf = tree_lock_leaf(relation, link, BUFFER_LOCK_SHARE);
    const StreamFact *fact = map_fact_in(leaf, link);

    if (!fact) {
        UnlockReleaseBuffer(leaf);
        return NULL;
    }
    map = map ? map : read_map(relation, fact);

    Pair *pairs = list_pairs(relation, map);

    UnlockReleaseBuffer(leaf);
    qsort(pairs, map->pair_count, sizeof(Pair), compare_first_words);
    map->pairs = pairs;
    return map;
}

uint64 move_map_backward(Relation relation, uint64 link, uint64 copy)
{
    const Map *map = map_with_pairs(relation, link);
    const Pair *pair =
        map ? bsearch(&copy, map->pairs, map->pair_count, sizeof(Pair), compare_first_words) : NULL;

    return pair ? pair->original : NO_ROW;
}

bool move_map_is_sound(Relation relation, const StreamFact *fact)
{
    MapHead *head = stream_copy(relation, &fact->place, 0, Max(fact->bytes, sizeof(MapHead)));
    const MapRun *runs = (const MapRun *)(head + 1);
    uint64 numbers = meta_read(relation).next_row - fact->fact.first_row;
    bool is_sound = fact->bytes ==
                    sizeof(MapHead) + head->run_count * sizeof(MapRun) + head->target_count * sizeof(uint32);

    for (uint32 i = 0; is_sound && i < head->run_count; i++)
        is_sound = (uint64)runs[i].first_target + runs[i].rows <= head->target_count &&
                   (i == 0 || runs[i].first_row >= runs[i - 1].first_row + runs[i - 1].rows);
    for (uint32 i = 0; is_sound && i < head->target_count; i++)
        is_sound = ((const uint32 *)(runs + head->run_count))[i] < numbers;
    pfree(head);
    return is_sound;
}
