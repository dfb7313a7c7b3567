/*
 * organizing_keys.c
 *    Finds the keys, and sorts for the engine the values that only PostgreSQL can compare.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "pg/constraints.h"
#include "store/column_type.h"
#include "store/options.h"
#include "store/organizing_keys.h"

typedef struct KeyType {
    ColumnType type;
    Oid less_than;
    Oid collation;
} KeyType;

typedef struct Item {
    Datum value;
    uint32 row;
} Item;

static Oid less_than_of(Form_pg_attribute attribute)
{
    return lookup_type_cache(attribute->atttypid, TYPECACHE_LT_OPR)->lt_opr;
}

void organizing_key_check(Relation relation, AttrNumber number)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);

    if (attribute_is_virtual(attribute))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot organize on virtual generated column \"%s\"", NameStr(attribute->attname)),
                errhint("Make it STORED."));
    if (!OidIsValid(less_than_of(attribute)))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("cannot organize on column \"%s\"", NameStr(attribute->attname)),
                errdetail("Type %s has no default B-tree order.", format_type_be(attribute->atttypid)));
}

#define ST_SORT sort_items
#define ST_ELEMENT_TYPE Item
#define ST_COMPARE(a, b, order) ApplySortComparator((a)->value, false, (b)->value, false, order)
#define ST_COMPARE_ARG_TYPE SortSupportData
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void sort_by_comparator(const void *argument, const ColumnValues *values, uint32_t *rows,
                               uint32_t count)
{
    const KeyType *key = argument;
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "aisle keys", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    Item *items = MemoryContextAllocHuge(context, count * sizeof(Item));
    SortSupportData order = {.ssup_cxt = context, .ssup_collation = key->collation};

    PrepareSortSupportFromOrderingOp(key->less_than, &order);
    for (uint32 i = 0; i < count; i++)
        items[i] =
            (Item){values->kind == STORED_BYTES ? column_datum_from_bytes(&key->type, values->bytes[rows[i]])
                                                : column_datum_from_int(&key->type, values->ints[rows[i]]),
                   rows[i]};
    sort_items(items, count, &order);
    for (uint32 i = 0; i < count; i++)
        rows[i] = items[i].row;
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
}

OrderKeys organizing_keys(Relation relation)
{
    Oid rewritten = relation->rd_rel->relrewrite;
    List *attributes =
        option_columns(OidIsValid(rewritten) ? rewritten : RelationGetRelid(relation), &organize_on_option);
    OrderKeys keys = {0};
    ListCell *cell;

    foreach (cell, attributes) {
        int column = lfirst_int(cell) - 1;

        /* A detached partition, or a rewrite's copy, may not have caught up with the labels. */
        if (column < 0 || column >= RelationGetNumberOfAttributes(relation))
            continue;

        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), column);

        if (attribute->attisdropped || !OidIsValid(less_than_of(attribute)))
            continue;

        KeyType *key = palloc(sizeof *key);

        *key = (KeyType){column_type_of(attribute->atttypid, attribute->attcollation),
                         less_than_of(attribute), attribute->attcollation};
        keys.keys[keys.count++] = (OrderKey){column, key->type.natively_ordered, sort_by_comparator, key};
    }
    return keys;
}

uint32 organizing_keys_fingerprint(const OrderKeys *keys)
{
    uint32 fingerprint = 0;

    /* No type or collation, whose ids pg_upgrade may change. */
    for (int i = 0; i < keys->count; i++)
        fingerprint = hash_combine(fingerprint, murmurhash32((uint32)keys->keys[i].column + 1));
    return fingerprint;
}
