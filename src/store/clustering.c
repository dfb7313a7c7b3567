/*
 * clustering.c
 *    Counts the pairs that overlap among the zones of a few extents.  An organizing key is taken on trust.
 */
#include "postgres.h"

#include <math.h>

#include "utils/snapmgr.h"

#include "store/clustering.h"
#include "store/meta.h"
#include "store/options.h"
#include "store/statistics.h"
#include "store/walk.h"

#define SAMPLES 6

static bool is_below(const SegmentSummary *a, const SegmentSummary *b)
{
    if (a->kind != b->kind || a->scale != b->scale)
        return false;
    if (a->kind != STORED_BYTES)
        return a->high <= b->low && a->low < b->high;
    return memcmp(a->high_bytes.data, b->low_bytes.data, Min(a->high_bytes.length, b->low_bytes.length)) < 0;
}

static int sample_zones(Relation relation, AttrNumber attribute, SegmentSummary *zones)
{
    uint64 end = meta_read(relation).next_row, row = 0;
    int count = 0;

    for (int left = SAMPLES; left > 0 && row < end; left--) {
        Walk *walk = walk_begin(relation, SnapshotSelf, row, end);

        walk_skip_values(walk);

        const Found *found = walk_next(walk);
        Extent *extent = found && !found->tuple ? directory_read(relation, &found->extent, NULL, NULL) : NULL;

        if (extent && attribute <= (int)extent->column_count)
            zones[count++] = extent->columns[attribute - 1].summary;
        row = found ? found->first_row + Max(found->rows, (end - found->first_row) / left) : end;
        walk_end(walk);
    }
    return count;
}

double key_spread(double rows, int keys)
{
    return pow(Max(rows / BLOCK_ROWS, 2), -1.0 / keys);
}

double column_spread(Relation relation, AttrNumber attribute)
{
    List *keys = option_columns(RelationGetRelid(relation), &organize_on_option);
    double blocks = Max(table_row_estimate(relation) / BLOCK_ROWS, 2);
    SegmentSummary zones[SAMPLES];
    int overlaps = 0, pairs = 0;

    if (list_member_int(keys, attribute))
        return key_spread(table_row_estimate(relation), list_length(keys));

    int count = blocks > EXTENT_BLOCKS ? sample_zones(relation, attribute, zones) : 0;

    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++, pairs++)
            overlaps += !is_below(&zones[i], &zones[j]) && !is_below(&zones[j], &zones[i]);
    return pairs > 0 ? Max((double)overlaps / pairs, 1 / blocks) : 1;
}
