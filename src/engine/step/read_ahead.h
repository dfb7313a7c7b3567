/*
 * read_ahead.h
 *    When a scan finds its table on the disk, asks early for what the next extents will probably need.
 */
#pragma once

#include "engine/codec/segment_reader.h"
#include "engine/step/scan.h"

/* A scan's threads share one. */
typedef struct ReadAhead {
    const ScanSource *source;
    const uint32_t *extents; /* for each morsel */
    const Morsels *morsels;
    atomic_size_t next; /* the first morsel that nothing has been asked for */
} ReadAhead;

/* Whether this thread has had anything read from a disk since it last asked. */
bool thread_went_to_disk(void);

/* Asks for these parts, one for each column, of one morsel's segments. */
void read_ahead_one(const ReadAhead *ahead, size_t morsel, const SegmentPart *parts);

/* The same for as many morsels from this one on as keep a disk busy, unless they have been asked for. */
void read_ahead_from(ReadAhead *ahead, size_t morsel, const SegmentPart *parts);
