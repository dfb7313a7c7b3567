/*
 * sample.c
 *    Keeps only hashes of the values.  Rows are taken one by one and not by blocks, since a table's order
 *    would mislead a count of groups.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "advisor/sample.h"
#include "joinindex/measure.h"
#include "joinindex/run.h"
#include "plan/build.h"
#include "plan/remote.h"

#define SAMPLE_ROWS 65536
#define MOST_SAMPLE_ROWS (SAMPLE_ROWS * 8)

#define EMPTY_INDEX_BYTES 32768.0
#define SUM_BYTES 4.5
#define OVERHEAD 1.1 /* zone maps, headers and the ends of pages */

typedef struct Thinning {
    RowSource source;
    double chance;
    int64 *taken;
} Thinning;

static const uint64 *thinned(const Thinning *self, const uint64 *live, uint32 rows, pg_prng_state *random)
{
    uint64 *taken = palloc0(EXTENT_ROWS / BITS_PER_BYTE);

    for (int64 row = -1;;) {
        row += 1 + (self->chance < 1 ? (int64)(log1p(-pg_prng_double(random)) / log1p(-self->chance)) : 0);
        if (row >= rows)
            return taken;

        uint64 bit = (UINT64CONST(1) << (row % 64)) & (live ? live[row / 64] : PG_UINT64_MAX);

        taken[row / 64] |= bit;
        *self->taken += bit != 0;
    }
}

static TableView *open_thinned(const RowSource *source, Relation relation, const AttrNumber *attributes,
                               int count)
{
    TableView *view = table_view_open(relation, GetActiveSnapshot(), attributes, count);
    pg_prng_state random;

    pg_prng_seed(&random, view->extent_count);
    for (uint32 extent = 0; extent < view->extent_count; extent++)
        view->live[extent] =
            thinned((const Thinning *)source, view->live[extent], view->extent_rows[extent], &random);
    return view;
}

static void take_row(TupleTableSlot *row, void *argument)
{
    Sample *sample = argument;

    for (int i = 0; i < row->tts_tupleDescriptor->natts - 1; i++) {
        const FormData_pg_attribute *type = TupleDescAttr(row->tts_tupleDescriptor, i);
        SampleColumn *column = &sample->columns[i];
        bool is_null = row->tts_isnull[i];

        column->hashes[sample->count] =
            is_null ? 0 : datum_image_hash(row->tts_values[i], type->attbyval, type->attlen);
        column->width += is_null ? 0 : (double)datumGetSize(row->tts_values[i], type->attbyval, type->attlen);
        column->statistics.null_fraction += is_null;
    }
    sample->count++;
}

static Leaf *largest_leaf(const JoinBlock *block, bool inner_only)
{
    Leaf *largest = linitial(block->leaves);
    ListCell *cell;

    foreach (cell, block->leaves) {
        Leaf *leaf = lfirst(cell);

        if (leaf->rel->rows > largest->rel->rows && (!inner_only || leaf->type == JOIN_INNER))
            largest = leaf;
    }
    return largest;
}

/* Unknown unless it is a column. */
static ColumnStatistics statistics_of(const Definition *definition, Expr *expression)
{
    ListCell *cell;

    foreach (cell, definition->block.leaves) {
        const Rel *get = ((Leaf *)lfirst(cell))->rel;

        if (attribute_of_column(get, expression) > 0)
            return get_column_statistics(get, attribute_of_column(get, expression));
    }
    return (ColumnStatistics){0};
}

static SampleColumn column_for_key(const Definition *definition, Expr *key, bool is_biased)
{
    SampleColumn column = {palloc(sizeof(uint32) * MOST_SAMPLE_ROWS),
                           .statistics = statistics_of(definition, key)};

    column.least_distinct = is_biased ? column.statistics.distinct : 0;
    column.statistics.null_fraction = 0;
    return column;
}

Sample *sample_draw(const Definition *original)
{
    Algebra algebra = {algebra_root(NULL, NULL)};
    Definition *definition = definition_copy(original, &algebra);
    Estimator *estimator = estimator_create(&algebra);
    Sample *sample = palloc0(sizeof(Sample));
    int keys = list_length(definition->keys);
    int64 taken = 0;
    ListCell *cell;

    foreach (cell, definition->block.leaves)
        estimate_rows(estimator, ((Leaf *)lfirst(cell))->rel);

    Leaf *thin = largest_leaf(&definition->block, true), *largest = largest_leaf(&definition->block, false);
    double chance = Min(SAMPLE_ROWS / largest->rel->rows, 1), rows = thin->rel->rows;
    Thinning thinning = {{open_thinned, rows * chance}, chance, &taken};
    bool is_remote = tree_reads_remote(thin->rel);

    sample->columns = palloc(sizeof(SampleColumn) * keys);
    for (int i = 0; i < keys; i++)
        sample->columns[i] =
            column_for_key(definition, list_nth(definition->keys, i), is_remote || thin != largest);
    /* Nodes give their first rows. */
    if (is_remote)
        thin->rel = limit_make(thin->rel, (int)(taken = (int64)ceil(rows * chance)));
    else
        thin->rel->row_source = &thinning.source;
    read_rows(&(Backlog){&algebra, definition, .snapshot = GetActiveSnapshot()},
              (Select){limit_make(block_to_rel(&definition->block), MOST_SAMPLE_ROWS),
                       lappend(list_copy(definition->keys), build_int4(0))},
              take_row, sample);
    if (sample->count == MOST_SAMPLE_ROWS)
        return NULL;
    sample->rows = Max(sample->count, 1) / chance;
    sample->keeps_rows = sample->count >= taken;
    for (int i = 0; i < keys; i++) {
        SampleColumn *column = &sample->columns[i];

        column->width /= Max(sample->count, 1);
        column->statistics.null_fraction /= Max(sample->count, 1);
        column->statistics.distinct = sample_groups(sample, list_make1_int(i));
    }
    return sample;
}

/* The estimator of Haas and Stokes, which ANALYZE uses, or Chao's.  Each errs low, the first under skew. */
double sample_groups(const Sample *sample, const List *columns)
{
    uint32 mask = pg_nextpower2_32(2 * sample->count + 2) - 1;
    uint64 *slots = palloc0(sizeof(uint64) * (mask + 1));  /* a hash, whose two low bits count to three */
    double count = sample->count, least = 1, met[4] = {0}; /* the groups that were met so many times */
    ListCell *cell;

    for (int row = 0; row < sample->count; row++) {
        uint64 hash = 0;

        foreach (cell, columns)
            hash = (pg_rotate_left32((uint32)(hash >> 32), 5) ^ hash ^
                    sample->columns[lfirst_int(cell)].hashes[row]) *
                   UINT64CONST(0x9e3779b97f4a7c15);
        hash &= ~UINT64CONST(3);

        uint32 at = (hash >> 40) & mask;

        while (slots[at] && (slots[at] & ~UINT64CONST(3)) != hash)
            at = (at + 1) & mask;

        uint64 times = slots[at] & 3;

        met[times]--;
        met[Min(times + 1, 3)]++;
        slots[at] = hash | Min(times + 1, 3);
    }
    pfree(slots);
    foreach (cell, columns)
        least = Max(least, sample->columns[lfirst_int(cell)].least_distinct);

    double seen = met[1] + met[2] + met[3], once = met[1], chance = count / sample->rows;

    if (once == 0 || chance >= 1)
        return Max(seen, least);

    double haas = count * seen / (count - once + once * chance);
    double chao = seen + once * once / (2 * met[2] + once * chance / (1 - chance));

    return Min(Max(Max(haas, chao), least), sample->rows);
}

/* An extent packs a value's offset in its range, or a code into its own dictionary, or the value itself. */
static double key_bytes(const SampleColumn *column, double rows)
{
    const ColumnStatistics *statistics = &column->statistics;
    double extent = Min(rows, EXTENT_ROWS), entries = Min(statistics->distinct, extent);
    double bytes = Min(ceil(log2(entries + 1)) / 8 + column->width * entries / extent, column->width);

    return statistics->has_range && column->width <= sizeof(int32)
               ? Min(bytes, ceil(log2(statistics->high - statistics->low + 2)) / 8)
               : bytes;
}

static double measure_bytes(const Definition *definition, const Aggref *measure, double group_rows)
{
    Expr *argument = argument_of(measure);

    if (measure->aggfnoid == F_COUNT_ && measure->aggfilter)
        return 0; /* a count of NaNs */
    if (!argument || measure->aggfnoid == F_COUNT_ANY)
        return ceil(log2(4 * group_rows)) / 8;
    if (!measure_subtracts(measure))
        return sizeof(int64);

    ColumnStatistics values = statistics_of(definition, argument);
    double units = (fabs(values.low) + fabs(values.high) + 1) *
                   pow(10, measure->aggfnoid == F_SUM_NUMERIC ? fixed_scale(argument) : 0);

    return values.has_range ? Min(ceil(log2(2 * units * group_rows)) / 8, sizeof(int64)) : SUM_BYTES;
}

void sample_size_index(const Sample *sample, const List *columns, JoinIndex *index)
{
    const Definition *definition = index->definition;
    double rows = definition->measures ? sample_groups(sample, columns) : sample->rows, row_bytes = 0;
    ListCell *cell;

    index->statistics = palloc0(sizeof(ColumnStatistics) * list_length(definition->attributes));
    foreach (cell, columns) {
        index->statistics[foreach_current_index(cell)] = sample->columns[lfirst_int(cell)].statistics;
        row_bytes += key_bytes(&sample->columns[lfirst_int(cell)], rows);
    }
    foreach (cell, definition->measures)
        row_bytes += measure_bytes(definition, lfirst(cell), sample->rows / rows);
    index->source.rows = rows;
    index->bytes = EMPTY_INDEX_BYTES + rows * row_bytes * OVERHEAD;
    index->record.head.lossless = sample->keeps_rows ? definition->removable : 0;
}
