/*
 * spool.h
 *    Rows that a step has put in its file, as blocks of up to VECTOR_ROWS, and the way back.
 *
 * A spool keeps the list of its blocks in memory, and nothing else.  Any number of readers may share it.
 */
#pragma once

#include "engine/hash.h"
#include "engine/step/step.h"
#include "engine/step/table.h"

typedef struct SpoolBlock {
    uint64_t offset;
    uint64_t size;
    size_t bytes; /* that its rows take as vectors */
    uint32_t rows;
} SpoolBlock;

/* Blocks in the order that they were written. */
typedef struct Spool {
    SpoolBlock *blocks;
    int count, capacity;
    size_t rows;
    size_t bytes;
} Spool;

/* What the rows of some spools are, and where. */
typedef struct SpoolFormat {
    SpillFile *file;
    const ColumnList *columns;
    const Dictionary **dictionaries; /* for each column that is written as codes */
    Arena *arena;                    /* writers make children of it */
} SpoolFormat;

/*
 * With `keeps_codes`, a column that has a fixed dictionary must come coded by it, and is read back so.  The
 * format is allocated in the step's arena itself.
 */
SpoolFormat *spool_format(Step *step, const ColumnList *columns, bool keeps_codes);

/* Writes for one thread.  The spools' lists are in `lists`, which must be that thread's too. */
typedef struct SpoolWriter SpoolWriter;

SpoolWriter *spool_writer_create(const SpoolFormat *format, Arena *lists);
void spool_writer_destroy(SpoolWriter *writer);

/* Adds rows of a batch to the spool, at once: those listed, or with NULL the first `count`. */
void spool_write(SpoolWriter *writer, Spool *spool, const Vector *batch, const uint32_t *rows,
                 uint32_t count);

/* Adds all of a collector's rows, which must be of the format's columns. */
void spool_write_collected(SpoolWriter *writer, Spool *spool, const Collector *collector, int column_count);

/* Adds the blocks of another spool of the same format. */
void spool_append(Spool *spool, const Spool *other, Arena *lists);

/* Puts a block's rows in the batch, and returns how many.  They are allocated in the arena. */
uint32_t spool_read(const SpoolFormat *format, const SpoolBlock *block, Vector *batch, Arena *arena);

/*
 * A prepared source of the format's columns.  It may be started again whenever its streams are dry.  Any
 * `row_number` gets the block's index times VECTOR_ROWS, plus the row's place in the block.
 */
Step *spool_scan_create(Job *job, const SpoolFormat *format, Column *row_number);
void spool_scan_start(Step *step, Spool spool);

/* Deals rows from all workers into several spools.  One worker's rows for one spool keep their order. */
typedef struct Dealer Dealer;

#define MOST_HANDS 64

/* Its memory is a child of `parent`.  Its buffers take about `bytes`. */
Dealer *dealer_create(const SpoolFormat *format, Arena *parent, int threads, int hands, size_t bytes);

/* `hands` gives each row's spool.  A row with a number past the last spool is dropped. */
void dealer_add(Dealer *dealer, int worker, const Vector *batch, const uint8_t *hands, uint32_t count);

/* On the host.  Returns the array of spools, in `lists`, and frees the dealer. */
Spool *dealer_finish(Dealer *dealer, Arena *lists);

/* The hand for a hash.  Each `level` deals independently of the others, and of hash tables. */
static inline uint8_t hand_of(uint64_t hash, int level, int hands)
{
    return (uint8_t)((hash_int(hash + 0x51ed270b7f4a7c15U * (uint64_t)(level + 1)) >> 32) * (uint64_t)hands >>
                     32);
}
