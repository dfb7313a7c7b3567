/*
 * reach.c
 *    Follows facts whatever their stamps, since a page is in use until its fact is tidied away.
 */
#include "postgres.h"

#include "store/reach.h"
#include "store/tree.h"

static void reach_stream(const Reach *reach, const StreamPlace *place)
{
    for (int run = 0; run < STREAM_RUNS; run++)
        reach->visit(reach->argument, place->runs[run].first, place->runs[run].pages);
}

uint64 reach_from_leaf(Relation relation, uint64 row, const Reach *reach)
{
    Buffer leaf = tree_descend(relation, row, BUFFER_LOCK_SHARE, reach->visit, reach->argument);
    PGAlignedBlock page;

    memcpy(page.data, BufferGetPage(leaf), page_end(BufferGetPage(leaf)));
    UnlockReleaseBuffer(leaf);
    FOR_EACH_FACT (fact, page.data) {
        reach->note(reach->context, fact);
        if (fact->kind == FACT_WIDE_ROW || fact->kind == FACT_MAP) {
            reach_stream(reach, &((const StreamFact *)fact)->place);
        } else if (fact->kind == FACT_EXTENT || fact->kind == FACT_VACATED) {
            Extent *extent =
                directory_read(relation, &((const ExtentFact *)fact)->extent, reach->visit, reach->argument);

            reach_stream(reach, &extent->place);
            pfree(extent);
        }
    }
    return page_head(page.data)->high;
}
