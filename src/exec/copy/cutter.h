/*
 * cutter.h
 *    Reads the source and cuts it into runs of whole records, each of which will be one extent.
 */
#pragma once

#include "postgres.h"

#include "engine/runtime/arena.h"
#include "engine/text/format.h"
#include "exec/copy/source.h"

typedef struct TextRun {
    Arena *arena; /* holds the text; the caller may destroy it */
    Bytes text;
    uint32 rows;
    int64 lines_before; /* as COPY counts them */
    bool is_last;       /* the last run may end in the middle of a record */
} TextRun;

typedef struct Cutter {
    Source *source;
    TextFormat *format;
    Arena *parent;
    Arena *arena;
    uint8 *buffer; /* what has been read and is in no run yet */
    size_t length;
    size_t capacity;
    size_t padding; /* the line ending added to a last line that had none */
    int64 lines;
    bool ended;
} Cutter;

/*
 * Learns the line ending from the first record, which it passes to PostgreSQL if it is a header.  False if
 * that record is one that only PostgreSQL can read.
 */
bool cutter_begin(Cutter *cutter, Source *source, TextFormat *format, Arena *arena);

/* False if what is left is too little for an extent.  That stays in the buffer. */
bool cutter_next(Cutter *cutter, uint32 max_rows, TextRun *run);
