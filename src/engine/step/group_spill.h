/*
 * group_spill.h
 *    Writes out full tables of groups whose states can be merged, and reads them back a partition at a time.
 */
#pragma once

#include "engine/runtime/spill_file.h"
#include "engine/step/group_table.h"

typedef struct GroupSpill {
    SpillFile *file;
    const GroupLayout *layout;
    int *string_words; /* the states that are Bytes */
    int string_count;

    /* Leaves one row for each key at the front, and returns how many. */
    size_t (*merge)(const void *context, Group *rows, size_t count, Arena *arena);
    const void *context;

    _Atomic(struct Flush *) flushes; /* NULL until a table is written */
} GroupSpill;

/* From any thread.  A small record of what was written goes in `lists`. */
void group_spill_write(GroupSpill *spill, const GroupTable *table, Arena *lists);

/* One thread's place in a partition. */
typedef struct GroupReader {
    const GroupSpill *spill;
    Arena *levels;
    struct Level *level;
} GroupReader;

void group_reader_begin(GroupReader *reader, int partition);

/*
 * More of the partition's groups, each complete, in about `bytes` of the arena, which is reset first.
 * Returns how many: 0 at the end.
 */
size_t group_reader_next(GroupReader *reader, size_t bytes, Arena *arena, Group **groups);
