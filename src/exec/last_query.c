/*
 * last_query.c
 *    Adds up a statement's scans as it ends.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/last_query.h"
#include "exec/statement_note.h"

static LastQuery latest;
static bool any_finished;
static ScanCounts ending;
static uint64 ending_spill;
static List *ending_indexes;

const LastQuery *last_query(void)
{
    return any_finished ? &latest : NULL;
}

void last_query_add_blocks(ScanCounts blocks)
{
    ending.blocks_read += blocks.blocks_read;
    ending.blocks_total += blocks.blocks_total;
}

void last_query_add_spill(uint64 bytes)
{
    ending_spill += bytes;
}

void last_query_add_join_index(Oid index)
{
    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

    ending_indexes = list_append_unique_oid(ending_indexes, index);
    MemoryContextSwitchTo(outer);
}

void last_query_end_statement(QueryDesc *statement, Traffic traffic, ExecutorEnd_hook_type end)
{
    const char *fell_back = NULL;
    bool counts = !(statement->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) &&
                  statement_reads_aisle(statement->plannedstmt, &fell_back);

    ending = (ScanCounts){0};
    ending_spill = 0;
    list_free(ending_indexes);
    ending_indexes = NIL;
    end(statement);
    if (!counts)
        return;

    char *reason = fell_back ? MemoryContextStrdup(TopMemoryContext, fell_back) : NULL;
    if (latest.fell_back)
        pfree(latest.fell_back);
    list_free(latest.join_indexes);
    latest = (LastQuery){traffic, ending, reason, ending_indexes, ending_spill};
    ending_indexes = NIL;
    any_finished = true;
}
