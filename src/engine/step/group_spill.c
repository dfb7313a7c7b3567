/*
 * group_spill.c
 *    A flush is rows in order of partition, each followed by the strings that it points to.  A partition that
 *    is too large to read is merged a piece at a time into the flushes of a deeper level, by another hash.
 */
#include "engine/runtime/pool.h"
#include "engine/step/group_spill.h"
#include "engine/step/spool.h"

#define BUFFER_BYTES ((size_t)128 * 1024)

/* For a row's place in the list, and in the table that merges it. */
#define MERGE_BYTES_A_ROW 40

#define DEEPEST_LEVEL 4

typedef struct Flush {
    struct Flush *next;
    uint64_t offsets[PARTITIONS + 1];
    uint32_t rows_before[PARTITIONS + 1];
} Flush;

typedef struct Level {
    struct Level *outer;
    const Flush *flushes;
    int depth;
    int next, end; /* partitions */
} Level;

typedef struct Output {
    const GroupSpill *spill;
    uint8_t *buffer; /* NULL to only measure */
    size_t filled;
    uint64_t offset; /* of the buffer's start */
} Output;

static void drain_output(Output *out)
{
    spill_file_write(out->spill->file, out->offset, out->buffer, out->filled);
    out->offset += out->filled;
    out->filled = 0;
}

static void put(Output *out, const void *data, size_t size)
{
    if (out->buffer && out->filled + size > BUFFER_BYTES)
        drain_output(out);
    if (out->buffer && size <= BUFFER_BYTES / 4) {
        memcpy(out->buffer + out->filled, data, size);
        out->filled += spilled_size(size);
        return;
    }
    if (out->buffer) {
        drain_output(out);
        spill_file_write(out->spill->file, out->offset, data, size);
    }
    out->offset += spilled_size(size);
}

static void put_rows(Output *out, Group rows, size_t count)
{
    const GroupSpill *spill = out->spill;
    const GroupLayout *layout = spill->layout;
    size_t row_bytes = (size_t)layout->row_words * sizeof(uint64_t);

    if (layout->strings + spill->string_count == 0) {
        put(out, rows, count * row_bytes);
        return;
    }
    for (Group row = rows; count-- > 0; row += layout->row_words) {
        put(out, row, row_bytes);
        for (int i = 0; i < layout->strings; i++)
            if (key_string_is_long(&group_strings(layout, row)[i]))
                put(out, group_strings(layout, row)[i].data,
                    key_string_bytes(&group_strings(layout, row)[i]).length);
        for (int i = 0; i < spill->string_count; i++) {
            const Bytes *state = (const Bytes *)(row + spill->string_words[i]);

            put(out, state->data, state->length);
        }
    }
}

/* Points the row at the strings that follow it, and returns the next row. */
static Group restore_row(const GroupSpill *spill, Group row)
{
    const GroupLayout *layout = spill->layout;
    uint8_t *next = (uint8_t *)(row + layout->row_words);

    for (int i = 0; i < layout->strings; i++) {
        KeyString *string = &group_strings(layout, row)[i];

        if (key_string_is_long(string)) {
            string->data = next;
            next += spilled_size(key_string_bytes(string).length);
        }
    }
    for (int i = 0; i < spill->string_count; i++) {
        Bytes *state = (Bytes *)(row + spill->string_words[i]);

        state->data = next;
        next += spilled_size(state->length);
    }
    return (Group)next;
}

/* Puts out one partition of something, and returns its rows. */
typedef uint32_t (*PutPartition)(Output *out, const void *source, int partition);

static Flush *write_flush(const GroupSpill *spill, PutPartition put_partition, const void *source,
                          Arena *lists)
{
    Flush *flush = ARENA_NEW(lists, Flush);
    Arena *scratch = arena_create_child(lists);
    Output out = {spill};

    for (int partition = 0; partition < PARTITIONS; partition++) {
        pool_checkpoint();
        flush->rows_before[partition + 1] =
            flush->rows_before[partition] + put_partition(&out, source, partition);
        flush->offsets[partition + 1] = out.offset;
    }
    out.buffer = arena_alloc_zero(scratch, LESSER(out.offset, BUFFER_BYTES));
    out.offset = spill_file_reserve(spill->file, out.offset);
    for (int partition = 0; partition <= PARTITIONS; partition++)
        flush->offsets[partition] += out.offset;
    for (int partition = 0; partition < PARTITIONS; partition++)
        put_partition(&out, source, partition);
    drain_output(&out);
    arena_destroy(scratch);
    return flush;
}

static uint32_t put_from_table(Output *out, const void *table, int partition)
{
    uint32_t rows = 0;

    for (GroupRun *run = ((const GroupTable *)table)->partitions[partition]; run; run = run->next) {
        put_rows(out, run->rows, run->count);
        rows += run->count;
    }
    return rows;
}

void group_spill_write(GroupSpill *spill, const GroupTable *table, Arena *lists)
{
    Flush *flush = write_flush(spill, put_from_table, table, lists);

    flush->next = spill->flushes;
    while (!atomic_compare_exchange_weak(&spill->flushes, &flush->next, flush))
        continue;
}

/* Some partitions of the flushes from `first` up to `last`, which is left out. */
typedef struct Piece {
    const Flush *first, *last;
    int from, to;
} Piece;

static size_t rows_in(const Flush *flush, int from, int to)
{
    return flush->rows_before[to] - flush->rows_before[from];
}

static size_t need_of(const Flush *flush, int from, int to)
{
    return flush->offsets[to] - flush->offsets[from] + rows_in(flush, from, to) * MERGE_BYTES_A_ROW;
}

static size_t piece_sum(Piece piece, size_t (*measure)(const Flush *, int, int))
{
    size_t sum = 0;

    for (const Flush *flush = piece.first; flush != piece.last; flush = flush->next)
        sum += measure(flush, piece.from, piece.to);
    return sum;
}

static size_t load_piece(const GroupSpill *spill, Piece piece, Arena *arena, Group **groups)
{
    size_t count = 0;

    arena_reset(arena);
    *groups = ARENA_ARRAY(arena, Group, piece_sum(piece, rows_in));
    for (const Flush *flush = piece.first; flush != piece.last; flush = flush->next) {
        size_t end = count + rows_in(flush, piece.from, piece.to);
        uint64_t offset = flush->offsets[piece.from];
        size_t size = flush->offsets[piece.to] - offset;

        if (size == 0)
            continue;

        Group row = spill_file_read(spill->file, offset, arena_alloc(arena, size), size);
        for (; count < end; row = restore_row(spill, row))
            (*groups)[count++] = row;
    }
    return count > 0 ? spill->merge(spill->context, *groups, count, arena) : 0;
}

typedef struct Buckets {
    Group *rows;
    size_t ends[PARTITIONS];
} Buckets;

static uint32_t put_from_buckets(Output *out, const void *source, int partition)
{
    const Buckets *buckets = source;
    size_t start = partition > 0 ? buckets->ends[partition - 1] : 0;

    for (size_t i = start; i < buckets->ends[partition]; i++)
        put_rows(out, buckets->rows[i], 1);
    return (uint32_t)(buckets->ends[partition] - start);
}

static Flush *flush_deeper(const GroupReader *reader, Piece piece, Arena *arena)
{
    Group *rows;
    size_t count = load_piece(reader->spill, piece, arena, &rows);
    Buckets buckets = {ARENA_ARRAY(arena, Group, count)};
    int depth = reader->level->depth;

    for (size_t i = 0; i < count; i++)
        buckets.ends[hand_of(rows[i][0], depth, PARTITIONS)]++;
    for (size_t partition = 0, start = 0; partition < PARTITIONS; partition++) {
        start += buckets.ends[partition];
        buckets.ends[partition] = start - buckets.ends[partition];
    }
    for (size_t i = 0; i < count; i++)
        buckets.rows[buckets.ends[hand_of(rows[i][0], depth, PARTITIONS)]++] = rows[i];
    return write_flush(reader->spill, put_from_buckets, &buckets, reader->levels);
}

static bool is_small(size_t need, size_t rows, size_t bytes)
{
    return need <= bytes || (rows <= VECTOR_ROWS && need <= BUFFER_BYTES);
}

static void descend(GroupReader *reader, Piece whole, size_t bytes, Arena *arena)
{
    Level *deeper = ARENA_NEW(reader->levels, Level);

    *deeper = (Level){reader->level, NULL, reader->level->depth + 1, 0, PARTITIONS};
    for (Piece piece = whole; piece.first; piece.first = piece.last) {
        size_t need = 0, rows = 0;

        for (piece.last = piece.first; piece.last && is_small(need, rows, bytes / 2);
             piece.last = piece.last->next) {
            need += need_of(piece.last, piece.from, piece.to);
            rows += rows_in(piece.last, piece.from, piece.to);
        }

        Flush *flush = flush_deeper(reader, piece, arena);
        flush->next = (Flush *)deeper->flushes;
        deeper->flushes = flush;
    }
    reader->level = deeper;
}

void group_reader_begin(GroupReader *reader, int partition)
{
    arena_reset(reader->levels);
    reader->level = ARENA_NEW(reader->levels, Level);
    *reader->level = (Level){NULL, reader->spill->flushes, 0, partition, partition + 1};
}

static bool piece_is_small(Piece piece, size_t bytes)
{
    return is_small(piece_sum(piece, need_of), piece_sum(piece, rows_in), bytes);
}

size_t group_reader_next(GroupReader *reader, size_t bytes, Arena *arena, Group **groups)
{
    size_t count = 0;

    while (count == 0 && reader->level) {
        Level *level = reader->level;
        Piece piece = {level->flushes, NULL, level->next, level->next + 1};

        if (level->next == level->end) {
            reader->level = level->outer;
            continue;
        }
        while (piece.to < level->end &&
               piece_is_small((Piece){piece.first, NULL, piece.from, piece.to + 1}, bytes))
            piece.to++;
        level->next = piece.to;
        if (level->depth < DEEPEST_LEVEL && piece_sum(piece, rows_in) > 1 && !piece_is_small(piece, bytes))
            descend(reader, piece, bytes, arena);
        else
            count = load_piece(reader->spill, piece, arena, groups);
    }
    return count;
}
