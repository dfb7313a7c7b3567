/*
 * host_rows.c
 *    A row's line number and text are worked out only when a message needs them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "engine/codec/decimal.h"
#include "engine/text/scan.h"
#include "engine/text/trimmer.h"
#include "exec/copy/host_rows.h"
#include "exec/copy/limits.h"
#include "store/extent_writer.h"
#include "store/index.h"
#include "store/shipping.h"

#define MAX_HOST_BYTES (4 * EXTENT_VALUE_BYTES)

struct HostRows {
    const Target *target;
    EState *executor;
    ResultRelInfo *table;
    TupleTableSlot *slot;
    uint32 *pending_fields;
    IndexWriter *indexes; /* may be NULL */

    const TextRun *run;
    Rows *rows;
    uint32 row;
    bool shows_text;
    size_t counted_length; /* how much of the run's text has had its lines counted */
    int64 counted_lines;
};

HostRows *host_rows_begin(const Target *target)
{
    HostRows *host = palloc0(sizeof *host);
    CopyFromState state = target->state;

    host->target = target;
    host->executor = CreateExecutorState();
#if PG_VERSION_NUM >= 180000
    ExecInitRangeTable(host->executor, state->range_table, state->rteperminfos, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
    ExecInitRangeTable(host->executor, state->range_table, state->rteperminfos);
#else
    ExecInitRangeTable(host->executor, state->range_table);
#endif
    host->table = makeNode(ResultRelInfo);
    ExecInitResultRelation(host->executor, host->table, 1);
    host->slot = ExecInitExtraTupleSlot(host->executor, RelationGetDescr(state->rel), &TTSOpsVirtual);
    host->pending_fields = palloc(sizeof(uint32) * target->record.field_count);
    host->indexes = rows_are_elsewhere(state->rel) ? NULL : index_writer_begin(state->rel);
    return host;
}

void host_rows_end(HostRows *host)
{
    if (host->indexes)
        index_writer_end(host->indexes);
    ExecResetTupleTable(host->executor->es_tupleTable, false);
    ExecCloseResultRelations(host->executor);
    ExecCloseRangeTableRelations(host->executor);
    FreeExecutorState(host->executor);
}

/* A value that the host has yet to parse or compute is in doubt. */
static bool keeps_limits(const Target *target, const Rows *rows)
{
    ListCell *cell;

    foreach (cell, target->limits) {
        const ColumnLimit *limit = lfirst(cell);
        const ParsedColumn *column = NULL;

        for (uint32 field = 0; field < target->record.field_count; field++)
            if (target->attributes[field] == limit->attribute)
                column = &rows->parsed.columns[field];
        if (!column || column->pending || !limit_holds(limit, &column->values))
            return false;
    }
    return true;
}

bool rows_arrange(const Target *target, Rows *rows)
{
    uint32 count = rows->parsed.rows;

    rows->needs_checks = target->checks_rows || !keeps_limits(target, rows);

    bool needs_host = rows->needs_checks || target->state->num_defaults > 0;

    rows->columns = ARENA_ZEROS(rows->arena, ColumnValues, target->attribute_count);
    for (uint32 field = 0; field < target->record.field_count; field++) {
        rows->columns[target->attributes[field]] = rows->parsed.columns[field].values;
        needs_host |= rows->parsed.columns[field].pending != NULL;
    }
    for (int index = 0; index < target->attribute_count; index++) {
        ColumnValues *column = &rows->columns[index];

        if (column->rows == 0 && OidIsValid(target->types[index].base_type)) {
            *column = column_values_create(target->types[index].kind, count, rows->arena);
            column->nulls = memset(arena_alloc(rows->arena, count), 1, count);
        }
    }
    return needs_host;
}

static void describe_row(void *argument)
{
    HostRows *host = argument;
    CopyFromState state = host->target->state;
    const RecordSpec *spec = &host->target->record;
    Bytes text = host->run->text;
    size_t start = host->rows->parsed.row_starts[host->row];
    Bytes record = {text.data + start, text.length - start};
    Cut cut = {.max_rows = 1};
    Trimmer trimmer = {.format = &spec->format, .field_count = spec->field_count};
    StringInfo line = &state->line_buf;

    host->counted_lines += (int64)text_count_lines(
        &spec->format, (Bytes){text.data + host->counted_length, start - host->counted_length});
    host->counted_length = start;
    ISA_PICK(scan_kernels)->cut(&spec->format, record, true, &cut);
    state->cur_lineno = (uint64)(host->run->lines_before + host->counted_lines) + cut.lines;

    size_t room = cut.length + 2 * TRIMMER_MARGIN;

    resetStringInfo(line);
    enlargeStringInfo(line, (int)room);
    line->len = (int)trimmer_copy(&trimmer, &record, true, (uint8 *)line->data, room) - 1 - spec->format.crlf;
    line->data[line->len] = '\0';
    state->line_buf_valid = host->shows_text;
    CopyFromErrorCallback(state);
    state->line_buf_valid = false;
}

static void store_datum(HostRows *host, int index, Datum datum, bool is_null)
{
    const ColumnType *type = &host->target->types[index];
    ColumnValues *column = &host->rows->columns[index];
    uint32 row = host->row;

    if (column->nulls)
        column->nulls[row] = is_null;
    if (is_null)
        return;
    if (type->kind == STORED_INT || type->kind == STORED_FLOAT) {
        column->ints[row] = column_int_from_datum(type, datum);
        return;
    }

    Bytes value = column_bytes_from_datum(type, datum);

    if (type->kind == STORED_DECIMAL) {
        Wide digits;
        int scale;

        if (decimal_from_numeric(value, &digits, &scale) && digits == (int64)digits &&
            scale <= DECIMAL_MAX_SCALE) {
            column->ints[row] = (int64)digits;
            column->scales[row] = (uint8)scale;
            return;
        }
        column->scales[row] = SCALE_UNFIT;
    }
    column_values_set_bytes(column, row, arena_copy_bytes(host->rows->arena, value), host->rows->arena);
    host->rows->host_bytes += value.length;
}

static Datum load_datum(const ColumnType *type, const ColumnValues *column, uint32 row)
{
    if (type->kind == STORED_INT || type->kind == STORED_FLOAT)
        return column_datum_from_int(type, column->ints[row]);
    if (type->kind == STORED_DECIMAL && column->scales[row] != SCALE_UNFIT)
        return column_datum_from_decimal(type, column->ints[row], column->scales[row]);
    return column_datum_from_bytes(type, column->bytes[row]);
}

static void call_input_function(HostRows *host, int index)
{
    CopyFromState state = host->target->state;
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(state->rel), index);
    const ColumnValues *column = &host->rows->columns[index];
    Bytes text = column->bytes[host->row];
    bool is_null = column->nulls && column->nulls[host->row];
    char *string = is_null ? NULL : pnstrdup((const char *)text.data, text.length);

    state->cur_attname = NameStr(attribute->attname);
    state->cur_attval = string;

    Datum datum = InputFunctionCall(&state->in_functions[index], string, state->typioparams[index],
                                    attribute->atttypmod);

    state->cur_attname = state->cur_attval = NULL;
    store_datum(host, index, datum, is_null);
}

/* Returns whether one of them is null in a NOT NULL column. */
static bool compute_defaults(HostRows *host)
{
    CopyFromState state = host->target->state;
    bool violates = false;

    for (int i = 0; i < state->num_defaults; i++) {
        bool is_null;
        Datum datum =
            ExecEvalExpr(target_default(state, i), GetPerTupleExprContext(host->executor), &is_null);

        store_datum(host, state->defmap[i], datum, is_null);
        violates |= is_null && TupleDescAttr(RelationGetDescr(state->rel), state->defmap[i])->attnotnull;
    }
    return violates;
}

/* The columns that are not wanted are null. */
static TupleTableSlot *form_row(HostRows *host, const bool *wanted)
{
    TupleTableSlot *slot = ExecClearTuple(host->slot);

    for (int index = 0; index < host->target->attribute_count; index++) {
        const ColumnValues *column = &host->rows->columns[index];
        bool is_null =
            (wanted && !wanted[index]) || column->rows == 0 || (column->nulls && column->nulls[host->row]);

        slot->tts_isnull[index] = is_null;
        slot->tts_values[index] = is_null ? 0 : load_datum(&host->target->types[index], column, host->row);
    }
    slot->tts_tableOid = RelationGetRelid(host->target->state->rel);
    return ExecStoreVirtualTuple(slot);
}

static void check_row(HostRows *host)
{
    Relation relation = host->target->state->rel;
    TupleDesc attributes = RelationGetDescr(relation);
    TupleTableSlot *slot = form_row(host, NULL);

    if (attributes->constr && attributes->constr->has_generated_stored) {
        ExecComputeStoredGenerated(host->table, host->executor, slot, CMD_INSERT);
        for (int index = 0; index < attributes->natts; index++)
            if (TupleDescAttr(attributes, index)->attgenerated == ATTRIBUTE_GENERATED_STORED)
                store_datum(host, index, slot->tts_values[index], slot->tts_isnull[index]);
    }
    if (attributes->constr)
        ExecConstraints(host->table, slot, host->executor);
    if (relation->rd_rel->relispartition)
        ExecPartitionCheck(host->table, slot, host->executor, true);
}

static void keep_first_rows(const Target *target, Rows *rows, uint32 count)
{
    rows->parsed.rows = count;
    rows->parsed.length = rows->parsed.row_starts[count];
    for (int index = 0; index < target->attribute_count; index++)
        rows->columns[index].rows = Min(rows->columns[index].rows, count);
}

static void turn_to_run(HostRows *host, const TextRun *run, Rows *rows, bool shows_text)
{
    host->run = run;
    host->rows = rows;
    host->shows_text = shows_text;
    host->counted_length = 0;
    host->counted_lines = 0;
}

void host_rows_finish(HostRows *host, const TextRun *run, Rows *rows)
{
    const Target *target = host->target;
    const ParsedColumn *fields = rows->parsed.columns;
    ErrorContextCallback context = {error_context_stack, describe_row, host};
    MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(host->executor));
    uint32 pending_count = 0;

    for (uint32 field = 0; field < target->record.field_count; field++)
        if (fields[field].pending)
            host->pending_fields[pending_count++] = field;
    turn_to_run(host, run, rows, true);

    error_context_stack = &context;
    for (host->row = 0; host->row < rows->parsed.rows && rows->host_bytes < MAX_HOST_BYTES; host->row++) {
        CHECK_FOR_INTERRUPTS();
        ResetPerTupleExprContext(host->executor);
        for (uint32 i = 0; i < pending_count; i++)
            if (fields[host->pending_fields[i]].pending[host->row])
                call_input_function(host, target->attributes[host->pending_fields[i]]);
        if (compute_defaults(host) || rows->needs_checks)
            check_row(host);
    }
    error_context_stack = context.previous;
    MemoryContextSwitchTo(outer);

    if (host->row < rows->parsed.rows)
        keep_first_rows(target, rows, host->row);
}

bool host_rows_are_indexed(const HostRows *host)
{
    return host->indexes != NULL;
}

/* PostgreSQL indexes a batch of rows after reading it, and so names only the line. */
void host_rows_index(HostRows *host, const TextRun *run, Rows *rows, uint64 first_row)
{
    ErrorContextCallback context = {error_context_stack, describe_row, host};
    uint32 *positions = ARENA_ARRAY(rows->arena, uint32, rows->parsed.rows);
    MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(host->executor));

    for (uint32 i = 0; i < rows->parsed.rows; i++)
        positions[rows->order ? rows->order[i] : i] = i;
    turn_to_run(host, run, rows, false);
    error_context_stack = &context;
    for (host->row = 0; host->row < rows->parsed.rows; host->row++) {
        ResetPerTupleExprContext(host->executor);
        index_writer_add(host->indexes, form_row(host, index_writer_columns(host->indexes)),
                         first_row + positions[host->row], UNIQUE_CHECK_YES);
    }
    error_context_stack = context.previous;
    MemoryContextSwitchTo(outer);
}
