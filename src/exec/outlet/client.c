/*
 * client.c
 *    The outlet to the client, for a query's rows and for COPY (query) TO STDOUT.  The engine's
 *    threads print the rows, and the host only sends them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/copy.h"
#include "libpq/libpq.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"

#include "engine/codec/decimal.h"
#include "engine/step/print.h"
#include "engine/step/result.h"
#include "engine/step/rowwise.h"
#include "exec/lower/host.h"
#include "exec/outlet/outlet.h"
#include "pg/types.h"

#define DATA_ROW_MESSAGE 'D'
#define COPY_DATA_MESSAGE 'd'

OutletCopy *outlet_copy;

typedef struct ClientOutlet {
    Outlet base;
    PrintFormat format;
    const int16 *codes; /* of each column's format, 0 for text and 1 for binary; or NULL */
} ClientOutlet;

static bool is_within_days(Shape shape, int64 units_a_day)
{
    return DateStyle == USE_ISO_DATES && shape.low >= (Wide)PRINT_FIRST_DAY * units_a_day &&
           shape.high <= (Wide)PRINT_LAST_DAY * units_a_day;
}

/* False if only the type's output function can print it. */
static bool lower_field(Lowering *lowering, Step *top, Expr *expression, PrintField *field)
{
    Oid type = exprType((Node *)expression);
    bool is_text = is_text_type(type);
    bool is_number = is_integer_type(type) || type == NUMERICOID;

    if (!is_text && !is_number && type != BOOLOID && type != DATEOID && type != TIMESTAMPOID)
        return false;

    Value value = lower_expression(lowering, expression);
    Shape shape = value.term->shape;

    *field = (PrintField){compute_add(top, value.term), PRINT_BYTES, value.view};
    if (is_text)
        return true;
    field->kind = is_number         ? PRINT_NUMBER
                  : type == BOOLOID ? PRINT_BOOLEAN
                  : type == DATEOID ? PRINT_DATE
                                    : PRINT_TIMESTAMP;
    if (field->kind >= PRINT_DATE)
        return is_within_days(shape, type == DATEOID ? 1 : PRINT_DAY_MICROSECONDS);
    return shape.type == VALUE_INT && value.view.scale <= DECIMAL_MAX_SCALE;
}

bool is_sent_as_stored(Oid type)
{
    return is_text_type(type) || is_integer_type(type) || type == BYTEAOID || type == UUIDOID ||
           type == BOOLOID || type == DATEOID || type == TIMEOID || type == TIMESTAMPOID ||
           type == TIMESTAMPTZOID || type == FLOAT4OID || type == FLOAT8OID;
}

/* False if only the type's send function can do it. */
static bool lower_binary_field(Lowering *lowering, Step *top, Expr *expression, PrintField *field)
{
    Oid type = exprType((Node *)expression);

    if (type == NUMERICOID) {
        bool is_lowered = lower_field(lowering, top, expression, field);

        field->kind = SEND_NUMERIC;
        return is_lowered;
    }
    if (!is_sent_as_stored(type))
        return false;

    Value value = lower_expression(lowering, expression);
    ColumnType stored = datum_reader(lowering, type, &value).type;

    *field = (PrintField){compute_add(top, value.term),
                          stored.kind == STORED_BYTES   ? PRINT_BYTES
                          : stored.kind == STORED_FLOAT ? SEND_FLOAT
                                                        : SEND_INTEGER,
                          .width = stored.length};
    return value.term->shape.type != VALUE_WIDE;
}

static PrintField printed_by_host(Lowering *lowering, Step *top, Expr *expression)
{
    CoerceViaIO *cast = makeNode(CoerceViaIO);

    cast->arg = expression;
    cast->resulttype = TEXTOID;
    cast->location = -1;
    return (PrintField){compute_add(top, lower_expression(lowering, (Expr *)cast).term), PRINT_BYTES};
}

Step *client_print(const Outlet *outlet, Lowering *lowering, Step *top)
{
    const int16 *codes = ((const ClientOutlet *)outlet)->codes;
    int count = list_length(outlet->expressions), by_host = 0;
    PrintField *fields = palloc(sizeof(PrintField) * count);
    for (int i = 0; i < count; i++) {
        Expr *expression = list_nth(outlet->expressions, i);

        if (codes && codes[i]) {
            if (codes[i] != 1 || !lower_binary_field(lowering, top, expression, &fields[i]))
                return NULL;
        } else if (!lower_field(lowering, top, expression, &fields[i])) {
            fields[i] = printed_by_host(lowering, top, expression);
            by_host++;
        }
    }
    if (2 * by_host >= count)
        return NULL;
    return print_create(lowering->job, top, fields, count, ((const ClientOutlet *)outlet)->format);
}

static bool copies(const Outlet *outlet)
{
    return ((const ClientOutlet *)outlet)->format.framing != FRAMING_DATA_ROW;
}

void client_send(const Outlet *outlet, const Bytes *rows, uint32 count)
{
    CHECK_FOR_INTERRUPTS();
    for (const Bytes *row = rows; row < rows + count; row++)
        (void)pq_putmessage(copies(outlet) ? COPY_DATA_MESSAGE : DATA_ROW_MESSAGE, (const char *)row->data,
                            row->length);
}

static int64 send_rows(Outlet *outlet, Lowering *lowering, Step *top)
{
    Step *print = client_print(outlet, lowering, top);
    ColumnList columns = {0};
    int64 rows = 0;

    if (!print)
        return -1;
    column_list_append(lowering->job, &columns, printed_column(print));

    Result *result = result_open(print, columns);

    for (const Chunk *chunk; (chunk = result_next(result)); rows += chunk->count)
        client_send(outlet, chunk->vectors->bytes, chunk->count);
    ereport(DEBUG1, errmsg_internal("the engine printed " INT64_FORMAT " rows", rows));
    if (copies(outlet))
        outlet_copy->rows += (uint64)rows;
    return rows;
}

static bool wants_copy_lines(const CopyStmt *copy, PrintFormat *format)
{
    CopyFormatOptions options = {0};

    if (copy->is_from || copy->filename || whereToSendOutput != DestRemote)
        return false;
    ProcessCopyOptions(NULL, &options, false, copy->options);
    *format = (PrintFormat){options.csv_mode ? FRAMING_CSV : FRAMING_TEXT,
                            options.delim[0],
                            options.csv_mode ? options.quote[0] : 0,
                            options.csv_mode ? options.escape[0] : 0,
                            {(const uint8 *)options.null_print, options.null_print_len},
                            options.force_quote_all};
    return !options.binary && !options.force_quote && options.file_encoding < 0;
}

bool copy_can_be_printed(const CopyStmt *copy)
{
    return wants_copy_lines(copy, &(PrintFormat){0});
}

Outlet *client_outlet(QueryDesc *statement)
{
    CommandDest destination = statement->dest->mydest;
    PrintFormat format = {FRAMING_DATA_ROW, .null = EMPTY_BYTES};

    if (statement->operation != CMD_SELECT || statement->planstate->plan->plan_rows < LEAST_PRINTED_ROWS ||
        pg_get_client_encoding() != GetDatabaseEncoding())
        return NULL;

    bool sends_rows = destination == DestRemote || destination == DestRemoteExecute;

    if (sends_rows ? !ActivePortal || ActivePortal->queryDesc != statement
                   : destination != DestCopyOut || !outlet_copy ||
                         !wants_copy_lines(outlet_copy->statement, &format))
        return NULL;

    ClientOutlet *self = palloc(sizeof(ClientOutlet));
    *self = (ClientOutlet){{send_rows}, format, sends_rows ? ActivePortal->formats : NULL};
    return &self->base;
}
