/*
 * target.c
 *    The fast path's allow-list of tables, options and types.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/portal.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "exec/copy/field_spec.h"
#include "exec/copy/limits.h"
#include "exec/copy/target.h"
#include "store/index.h"
#include "store/shipping.h"

const char *target_refuse_table(Relation relation)
{
    const TriggerDesc *triggers = relation->trigdesc;

    if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        return "the table is partitioned";
    if (relation->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(relation))
        return "the table cannot be written";
    if (triggers && (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
                     triggers->trig_insert_before_statement || triggers->trig_insert_after_statement))
        return "the table has triggers or foreign keys";
    if (table_has_exclusion_constraint(relation))
        return "the table has an exclusion constraint";
    return rows_are_elsewhere(relation) ? shipping->refuse(relation) : NULL;
}

/* PostgreSQL would refuse it only when the fast path had finished. */
static bool may_freeze(Relation relation)
{
    SubTransactionId current = GetCurrentSubTransactionId();
#if PG_VERSION_NUM >= 160000
    SubTransactionId truncated = relation->rd_newRelfilelocatorSubid;
#else
    SubTransactionId truncated = relation->rd_newRelfilenodeSubid;
#endif

    InvalidateCatalogSnapshot();
    return ThereAreNoPriorRegisteredSnapshots() && ThereAreNoReadyPortals() &&
           (relation->rd_createSubid == current || truncated == current);
}

/* A built-in function without arguments, such as gen_random_uuid(), cannot. */
static bool may_read_table(Node *expression)
{
    if (IsA(expression, FuncExpr) && ((FuncExpr *)expression)->args == NIL &&
        ((FuncExpr *)expression)->funcid < FirstNormalObjectId)
        return false;
    return contain_volatile_functions_not_nextval(expression);
}

static const char *refuse_omitted_columns(CopyFromState state)
{
    TupleDesc columns = RelationGetDescr(state->rel);
    int next_default = 0;

    for (int index = 0; index < columns->natts; index++) {
        Form_pg_attribute column = TupleDescAttr(columns, index);

        if (next_default < state->num_defaults && state->defmap[next_default] == index) {
            if (may_read_table((Node *)target_default(state, next_default++)->expr))
                return "a default is volatile";
        } else if (column->attnotnull && !column->attgenerated &&
                   !list_member_int(state->attnumlist, index + 1)) {
            return "a NOT NULL column is left out";
        }
    }
    return NULL;
}

static bool is_plain_encoding(int encoding)
{
    return encoding == PG_UTF8 || pg_encoding_max_length(encoding) == 1;
}

const char *target_refuse_copy(CopyFromState state, const TextFormat *format)
{
    if (state->opts.binary)
        return "the format is binary";
#if PG_VERSION_NUM >= 160000
    if (state->opts.default_print)
        return "it has a DEFAULT marker";
#endif
#if PG_VERSION_NUM >= 170000
    if (state->opts.on_error != COPY_ON_ERROR_STOP)
        return "it has ON_ERROR";
#endif
    if (state->opts.convert_selectively || state->attnumlist == NIL)
        return "it reads no columns, or converts only some";
    if (state->opts.freeze && !may_freeze(state->rel))
        return "FREEZE is not allowed here";
    if (!is_plain_encoding(GetDatabaseEncoding()) ||
        (!state->need_transcoding && !is_plain_encoding(state->file_encoding)))
        return "the encoding is multibyte, and not UTF-8";
    if (!text_format_is_plain(format))
        return "the delimiter, quote, escape or null marker is unusual";
    return refuse_omitted_columns(state);
}

TextFormat target_text_format(CopyFromState state)
{
    const CopyFormatOptions *options = &state->opts;
    bool stores_utf8 = GetDatabaseEncoding() == PG_UTF8;

    return (TextFormat){
        .csv = options->csv_mode,
        .delimiter = (uint8)options->delim[0],
        .quote = options->csv_mode ? (uint8)options->quote[0] : '\\',
        .escape = options->csv_mode ? (uint8)options->escape[0] : '\\',
        .null_marker = {(const uint8 *)options->null_print, (size_t)options->null_print_len},
        .csv_end_marker = options->csv_mode && PG_VERSION_NUM < 180000,
        .check_utf8 = !state->need_transcoding && (stores_utf8 || state->file_encoding == PG_UTF8),
        .count_utf8 = stores_utf8,
    };
}

static FieldSpec describe_field(const Target *target, int index)
{
    CopyFromState state = target->state;
    Form_pg_attribute column = TupleDescAttr(RelationGetDescr(state->rel), index);
    Oid type = column->atttypid;
    int32 typmod = column->atttypmod;

    if (type != target->types[index].base_type && !DomainHasConstraints(type))
        type = getBaseTypeAndTypmod(type, &typmod);

    FieldSpec spec = field_spec_of(type, typmod);

    spec.kind = target->types[index].kind;
    spec.not_null = column->attnotnull;
    spec.host_sees_nulls = spec.type == FIELD_OTHER && !state->in_functions[index].fn_strict;
    spec.force_null = state->opts.force_null_flags[index];
    spec.force_not_null = state->opts.force_notnull_flags[index];
    return spec;
}

bool target_has_checks(Relation relation)
{
    List *limits = NIL;

    return !find_limits(relation, &limits) || limits != NIL;
}

void target_describe(Target *target, CopyFromState state, const TextFormat *format)
{
    TupleDesc columns = RelationGetDescr(state->rel);
    int field_count = list_length(state->attnumlist);
    FieldSpec *fields = palloc(sizeof(FieldSpec) * field_count);

    *target = (Target){
        .state = state,
        .record = {*format, (uint32)field_count, fields},
        .attribute_count = columns->natts,
        .types = palloc0(sizeof(ColumnType) * columns->natts),
        .attributes = palloc(sizeof(int) * field_count),
    };
    target->checks_rows = state->rel->rd_rel->relispartition || !find_limits(state->rel, &target->limits);
    for (int index = 0; index < columns->natts; index++) {
        Form_pg_attribute column = TupleDescAttr(columns, index);

        if (column->attisdropped)
            continue;
        target->types[index] = column_type_of(column->atttypid, column->attcollation);
        target->checks_rows |= column->attgenerated != '\0';
        target->row_bytes += target->types[index].kind == STORED_BYTES ? sizeof(Bytes) : sizeof(int64);
    }
    for (int field = 0; field < field_count; field++) {
        target->attributes[field] = list_nth_int(state->attnumlist, field) - 1;
        fields[field] = describe_field(target, target->attributes[field]);
        target->text_grows |= fields[field].type == FIELD_JSONB || fields[field].type == FIELD_ARRAY;
        if (fields[field].type == FIELD_PADDED_TEXT)
            target->row_bytes += fields[field].limit;
    }
}

void target_learn_time_zone(Target *target)
{
    const FieldSpec *first = NULL;

    for (uint32 field = 0; field < target->record.field_count; field++) {
        FieldSpec *spec = unconstify(FieldSpec *, &target->record.fields[field]);

        if (spec->type != FIELD_TIMESTAMPTZ)
            continue;
        if (!first) {
            field_spec_learn_time_zone(spec);
            first = spec;
        }
        spec->spans = first->spans;
        spec->span_count = first->span_count;
    }
}
