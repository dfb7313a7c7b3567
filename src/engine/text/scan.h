/*
 * scan.h
 *    Finds where records and fields end, 64 bytes at a time.
 */
#pragma once

#include "engine/runtime/isa.h"
#include "engine/text/format.h"

#define SCAN_BLOCK 64

/* What one block passes to the next. */
typedef struct Shield {
    uint64_t quoted;  /* all ones inside quotes */
    uint64_t escaped; /* 1 if the next byte follows an escape */
} Shield;

/* A search for the end of a run of records.  Set the two limits and zero the rest. */
typedef struct Cut {
    uint32_t max_rows;
    size_t min_length; /* the first record that ends here or later ends the run too */

    size_t length;  /* of the run once it is found; until then, of the text searched */
    uint32_t rows;  /* records, without the blank lines that are skipped */
    uint64_t lines; /* as COPY counts them once it knows the line ending */
    Shield shield;
    uint64_t last_ends;
} Cut;

/* Where the fields of some whole records end.  The caller supplies the arrays. */
typedef struct FieldIndex {
    size_t window; /* how much text to index, if a record ends within it */
    /*
     * The offsets of the delimiters, carriage returns and line feeds that are not shielded, after a first
     * entry of -1.  This and record_ends have room for window + 2 * SCAN_BLOCK entries.
     */
    uint32_t *separators;
    uint32_t *record_ends; /* for each record, the index of its line feed in separators */
    uint64_t *specials;    /* a bit for each quote or escape in the text, and a word to spare */
    uint32_t records;
    bool has_specials;
    bool is_ascii;
} FieldIndex;

typedef struct ScanKernels {
    /*
     * Goes on searching text that may have grown since the last call; true once the run is found.  A last
     * partial block is searched only if the text `is_complete`.
     */
    bool (*cut)(const TextFormat *format, Bytes text, bool is_complete, Cut *cut);
    /* Stops before a record that is unfinished, or has a zero byte or a line ending of the wrong kind. */
    void (*index)(const TextFormat *format, Bytes text, FieldIndex *index);
} ScanKernels;

ISA_DECLARE(ScanKernels, scan_kernels);

/* The lines that whole records take. */
static inline uint64_t text_count_lines(const TextFormat *format, Bytes records)
{
    Cut cut = {.max_rows = UINT32_MAX, .min_length = records.length};

    ISA_PICK(scan_kernels)->cut(format, records, true, &cut);
    return cut.lines;
}
