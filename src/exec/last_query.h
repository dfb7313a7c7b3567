/*
 * last_query.h
 *    What the connection's latest finished statement on Aisle tables did.
 */
#pragma once

#include "postgres.h"

#include "executor/executor.h"

#include "engine/step/scan.h"

/* Between this server and others. */
typedef struct Traffic {
    int nodes;
    uint64 bytes;
} Traffic;

typedef struct LastQuery {
    Traffic traffic;
    ScanCounts blocks;
    char *fell_back;
    List *join_indexes; /* Oids */
    uint64 spilled_bytes;
} LastQuery;

/* NULL before the first. */
const LastQuery *last_query(void);

/* Ends a statement by calling `end`, during which its scans report their blocks. */
void last_query_end_statement(QueryDesc *statement, Traffic traffic, ExecutorEnd_hook_type end);
void last_query_add_blocks(ScanCounts blocks);
void last_query_add_spill(uint64 bytes);
void last_query_add_join_index(Oid index);
