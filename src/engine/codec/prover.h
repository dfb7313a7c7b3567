/*
 * prover.h
 *    Judges a zone by a set, for segments and for blocks.  A verdict of NONE or ALL is never wrong.
 */
#pragma once

#include "engine/codec/value_set.h"

/* A truncated `high` stands for every value that begins with it. */
typedef struct ByteZone {
    Bytes low;
    Bytes high;
    bool high_truncated;
} ByteZone;

/* A view's value is a decimal segment's digits * factor + addend. */
typedef struct Rescaling {
    int64_t factor;
    int64_t addend;
} Rescaling;

Rescaling decimal_rescaling(const SegmentSummary *summary, ColumnView view);

/* The same set without the ranges that miss the zone. */
ValueSet value_set_within(const ValueSet *set, IntRange zone);
ValueSet value_set_within_bytes(const ValueSet *set, ByteZone zone);

/* These two judge the values that are not null.  Work on a bitmap is in proportion to `rows`. */
Verdict judge_ints(const ValueSet *set, IntRange zone, uint32_t rows);
Verdict judge_bytes(const ValueSet *set, ByteZone zone);

bool value_set_holds_bytes(const ValueSet *set, Bytes value);

static inline ByteZone summary_zone(const SegmentSummary *summary)
{
    return (ByteZone){{summary->low_bytes.data, summary->low_bytes.length},
                      {summary->high_bytes.data, summary->high_bytes.length},
                      summary->high_bytes.truncated};
}

/* From the verdict on a zone's values to that on its rows. */
static inline Verdict judge_with_nulls(Verdict values, const ValueSet *set, uint32_t nulls, uint32_t rows)
{
    Verdict of_nulls = set->nulls_pass ? VERDICT_ALL : VERDICT_NONE;

    if (nulls == rows)
        return of_nulls;
    return nulls == 0 || values == of_nulls ? values : VERDICT_SOME;
}
