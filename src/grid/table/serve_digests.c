/*
 * serve_digests.c
 *    Hashes the keys in a node's index, without a look at the table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "engine/hash.h"
#include "grid/table/serve.h"
#include "pg/executor.h"
#include "store/meta.h"
#include "store/row_facts.h"

#define DIGESTS_A_REPLY 4096

typedef struct Digester {
    Relation index;
    FmgrInfo *functions[INDEX_MAX_KEYS]; /* NULL for a column that is left out of the hash */
    uint64 seed;
    RowRange *ranges;
    size_t range_count;
    Digest digests[DIGESTS_A_REPLY];
    int count;
} Digester;

/* A type's hash function agrees only with its usual equality. */
static FmgrInfo *hash_function_for(Relation index, int column)
{
    TypeCacheEntry *type = lookup_type_cache(TupleDescAttr(RelationGetDescr(index), column)->atttypid,
                                             TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_EXTENDED_PROC_FINFO);

    return type->btree_opf == index->rd_opfamily[column] && OidIsValid(type->hash_extended_proc)
               ? &type->hash_extended_proc_finfo
               : NULL;
}

static IndexScanDesc begin_scan(Relation table, Relation index, const DigestRequest *request)
{
    int count = request->has_range ? 2 : 0;
    Oid type = index->rd_opcintype[0];
    ScanKeyData keys[2];
    IndexScanDesc scan = index_scan_begin(table, index, SnapshotAny, count);

    for (int i = 0; i < count; i++) {
        int16 strategy = i == 0 ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber;

        ScanKeyInit(&keys[i], 1, strategy,
                    get_opcode(get_opfamily_member(index->rd_opfamily[0], type, type, strategy)),
                    Int64GetDatum(i == 0 ? request->low : request->high));
    }
    scan->xs_want_itup = true;
    index_rescan(scan, keys, count, NULL, 0);
    return scan;
}

/* False if the key has a null that equals no other. */
static bool hash_entry(const Digester *self, IndexTuple entry, uint64 *hash)
{
    *hash = 0;
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(self->index); i++) {
        bool is_null;
        Datum value = index_getattr(entry, i + 1, RelationGetDescr(self->index), &is_null);

        if (is_null && !self->index->rd_index->indnullsnotdistinct)
            return false;
        if (!is_null && self->functions[i])
            *hash = hash_combine(
                *hash, DatumGetUInt64(FunctionCall2Coll(self->functions[i], self->index->rd_indcollation[i],
                                                        value, UInt64GetDatum(self->seed))));
    }
    return true;
}

static int compare_row_with_range(const void *row, const void *range)
{
    return (*(const uint64 *)row >= ((const RowRange *)range)->end) -
           (*(const uint64 *)row < ((const RowRange *)range)->first);
}

static uint64 row_if_listed(const Digester *self, uint64 row)
{
    return bsearch(&row, self->ranges, self->range_count, sizeof(RowRange), compare_row_with_range) ? row
                                                                                                    : NO_ROW;
}

static void send_digests(Digester *self, Serving *serving)
{
    if (self->count > 0)
        serve_reply_bytes(serving, self->digests, self->count * sizeof(Digest));
    self->count = 0;
    MemoryContextReset(serving->row_context);
    CHECK_FOR_INTERRUPTS();
}

void serve_digests(Serving *serving)
{
    Digester *self = palloc0(sizeof *self);
    DigestRequest request;

    WIRE_GET(serving->request, request);
    self->seed = request.seed;
    self->index = serve_open_index(serving, &request.index);
    self->range_count = (serving->request->len - serving->request->cursor) / sizeof(RowRange);
    self->ranges = palloc(self->range_count * sizeof(RowRange));
    pq_copymsgbytes(serving->request, (char *)self->ranges, (int)(self->range_count * sizeof(RowRange)));
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(self->index); i++)
        self->functions[i] = hash_function_for(self->index, i);

    IndexScanDesc scan = begin_scan(serving->relation, self->index, &request);
    uint64 entries = 0;

    for (ItemPointer tid;
         entries++ < request.most_entries && (tid = index_getnext_tid(scan, ForwardScanDirection));) {
        Digest *digest = &self->digests[self->count];
        MemoryContext outer = MemoryContextSwitchTo(serving->row_context);

        digest->row = row_if_listed(self, tid_row(tid));
        self->count += hash_entry(self, scan->xs_itup, &digest->hash);
        MemoryContextSwitchTo(outer);
        if (self->count == DIGESTS_A_REPLY)
            send_digests(self, serving);
    }
    send_digests(self, serving);
    if (entries > request.most_entries)
        serve_reply(serving, (RowHead){.flags = ROW_IS_BUSY}, NULL, 0);
    index_endscan(scan);
    index_close(self->index, NoLock);
}
