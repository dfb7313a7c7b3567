/*
 * directory.h
 *    The descriptions of extents: where their columns are, and their zone maps.  They never change.
 *    Who sees an extent is for its facts to say.
 */
#pragma once

#include "postgres.h"

#include "pg/constraints.h"
#include "store/stream.h"

/* Stored in facts. */
typedef struct ExtentLink {
    uint64 first_row; /* the others are numbered on from it */
    uint32 rows;
    uint32 length; /* of the description, which begins here: */
    BlockNumber block;
    uint32 offset;
} ExtentLink;

typedef struct ExtentColumn {
    SegmentSummary summary; /* zero for a column that was already dropped */
    uint32 offset_words;    /* of the segment in the stream, in units of 8 bytes */
    uint32 zone_bytes;      /* of the ordered zones that follow the segment; 0 if there are none */
} ExtentColumn;

typedef struct Extent {
    uint64 first_row;
    uint32 level;
    uint32 column_count; /* that the table had then */
    StreamPlace place;
    ExtentColumn columns[FLEXIBLE_ARRAY_MEMBER];
} Extent;

StaticAssertDecl(sizeof(ExtentColumn) == 80, "a new layout needs a new FORMAT_VERSION");

static inline size_t extent_length(int columns)
{
    return offsetof(Extent, columns) + columns * sizeof(ExtentColumn);
}

/* A virtual column's nulls are not read, since its type can change with no rewrite. */
static inline bool extent_has_column(const Extent *extent, const FormData_pg_attribute *attribute)
{
    return attribute->attnum <= (int)extent->column_count && !attribute_is_virtual(attribute);
}

static inline Segment extent_segment(const ExtentColumn *column, const PageStream *stream)
{
    return (Segment){column->summary,     NULL, stream_read_pages, stream, (uint64)column->offset_words * 8,
                     stream_foresee_pages};
}

/* The caller of these two holds the extension lock. */
ExtentLink directory_add(Relation relation, const Extent *extent, uint32 rows);

/* If the page that takes the next description is at or past this block, a new one will. */
void directory_close_past(Relation relation, BlockNumber block);

/* palloc'd.  If `visit` is given, it is told of each page read. */
Extent *directory_read(Relation relation, const ExtentLink *link, VisitPages visit, void *argument);

/* A copy of the page last read, since neighbouring extents share one.  Zero when new. */
typedef struct DirectoryCursor {
    BlockNumber block;
    PGAlignedBlock page;
    Extent *long_one;
} DirectoryCursor;

/* For extents that one snapshot sees.  The result lasts until the next call. */
const Extent *directory_next(DirectoryCursor *cursor, Relation relation, const ExtentLink *link);
