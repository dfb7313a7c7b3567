/*
 * external_rows.c
 *    The function behind Netezza's external tables.  It reads a file by the rules that "aisle nzload" has.
 */
#include "postgres.h"

#include <arpa/inet.h>

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "libpq/libpq-be.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "dialect/file/row.h"
#include "pg/routine.h"

#define READ_BYTES (256 * 1024)

PG_FUNCTION_INFO_V1(aisle_external_rows);

typedef struct External {
    const char *path;
    Rules rules;
    ReturnSetInfo *result;
    AttInMetadata *inputs;
    MemoryContext row_memory;
    int slot_count;
    Slot slots[MAX_FIELDS];
    int attributes[MAX_FIELDS]; /* for each slot; dropped columns have none */
    Field values[MAX_FIELDS];
    Record record;
    int64 records, bad_rows;
    int64 line;
    int field; /* that is being read, or -1 */
} External;

static bool client_is_on_this_machine(void)
{
    const struct sockaddr_storage *address = MyProcPort ? &MyProcPort->raddr.addr : NULL;

    return !address || address->ss_family == AF_UNIX ||
           (address->ss_family == AF_INET &&
            ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
                IN_LOOPBACKNET) ||
           (address->ss_family == AF_INET6 &&
            IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr));
}

static Rules read_options(Datum options)
{
    Rules rules = netezza_rules('|');
    const List *words = texts_of(options);

    if (list_length(words) % 2 != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the options must be pairs of a name and a value"));
    for (int i = 0; i < list_length(words); i += 2) {
        const char *name = list_nth(words, i), *problem = NULL;

        if (pg_strcasecmp(name, "remotesource") != 0)
            problem = netezza_set_option(&rules, name, list_nth(words, i + 1));
        else if (!client_is_on_this_machine())
            problem = "names a file on another machine; load it with \"aisle nzload\"";
        if (problem)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("the option %s %s", name, problem));
    }
    return rules;
}

static void describe_columns(External *external)
{
    TupleDesc columns = external->result->setDesc;

    for (int i = 0; i < columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(columns, i);
        int32 typmod = column->atttypmod;

        if (column->attisdropped)
            continue;

        HeapTuple tuple =
            SearchSysCache1(TYPEOID, ObjectIdGetDatum(getBaseTypeAndTypmod(column->atttypid, &typmod)));
        Form_pg_type type = (Form_pg_type)GETSTRUCT(tuple);
        Slot slot = slot_for_type(type->typcategory, NameStr(type->typname), typmod);

        ReleaseSysCache(tuple);
        slot.readings = allowed_readings(&external->rules, slot.kind);
        external->slots[external->slot_count] = slot;
        external->attributes[external->slot_count++] = i;
    }
    external->inputs = TupleDescGetAttInMetadata(CreateTupleDescCopy(columns));
}

static void name_place(void *argument)
{
    const External *external = argument;

    if (external->field >= 0 && external->field < external->slot_count)
        errcontext(
            "file \"%s\", line %lld, column %s", external->path, (long long)external->line,
            NameStr(
                TupleDescAttr(external->result->setDesc, external->attributes[external->field])->attname));
    else
        errcontext("file \"%s\", line %lld", external->path, (long long)external->line);
}

static void convert_row(External *external, Split split, Datum *datums, bool *nulls)
{
    const AttInMetadata *inputs = external->inputs;
    char *room = palloc_extended(row_room(&external->record, external->slot_count), MCXT_ALLOC_HUGE);
    Problem problem;

    if (!read_row(&external->rules, external->slots, external->slot_count, split, &external->record, room,
                  external->values, &problem)) {
        int length = pg_encoding_verifymbstr(PG_UTF8, problem.message, (int)strlen(problem.message));

        external->field = problem.field;
        ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
                errmsg("%s", pg_any_to_server(pnstrdup(problem.message, length), length, PG_UTF8)));
    }
    for (external->field = 0; external->field < external->slot_count; external->field++) {
        Field value = external->values[external->field];
        int at = external->attributes[external->field];
        char *text = value.text ? memcpy(palloc0(value.length + 1), value.text, value.length) : NULL;

        nulls[at] = !text;
        datums[at] = InputFunctionCall(&inputs->attinfuncs[at],
                                       text ? pg_any_to_server(text, (int)value.length, PG_UTF8) : NULL,
                                       inputs->attioparams[at], inputs->atttypmods[at]);
    }
}

/* False, with a warning, if the row is bad. */
static bool try_row(External *external, Split split, Datum *datums, bool *nulls)
{
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(external->row_memory);
    PG_TRY();
    {
        convert_row(external, split, datums, nulls);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(external->row_memory);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(external->row_memory);
    CurrentResourceOwner = owner;
    if (!error)
        return true;
    if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION &&
        ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
        ReThrowError(error);
    ereport(WARNING, errcode(error->sqlerrcode), errmsg("row rejected: %s", error->message));
    external->bad_rows++;
    return false;
}

static void take_row(External *external, Split split)
{
    MemoryContext outer = MemoryContextSwitchTo(external->row_memory);
    int count = external->result->setDesc->natts;
    Datum *datums = palloc0(count * sizeof *datums);
    bool *nulls = memset(palloc(count), true, count), is_good = true;

    if (external->bad_rows == external->rules.max_errors)
        convert_row(external, split, datums, nulls);
    else
        is_good = try_row(external, split, datums, nulls);
    external->field = -1;
    if (is_good)
        tuplestore_putvalues(external->result->setResult, external->result->setDesc, datums, nulls);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(external->row_memory);
}

/* Leaves the unfinished record in the text.  False once MAXROWS is reached. */
static bool take_rows(External *external, StringInfo text)
{
    const Rules *rules = &external->rules;
    Record *record = &external->record;
    const char *at = text->data, *end = at + text->len;

    for (Split split; (split = split_record(rules->syntax, at, end, record)) != SPLIT_INCOMPLETE;
         at += record->size) {
        CHECK_FOR_INTERRUPTS();
        if (external->records++ >= rules->skipped_rows && !row_is_empty(rules, external->slot_count, record))
            take_row(external, split);
        if (external->records == rules->max_rows)
            return false;
        external->line += (int64)record->lines;
    }
    text->len = (int)(end - at);
    memmove(text->data, at, text->len);
    return true;
}

/* Appends UTF-8.  It reads as much as is there already, so that a long record is not split again and again.
 */
static bool read_more(const External *external, FILE *file, StringInfo text)
{
    size_t wanted = Max(READ_BYTES, text->len);
    char *bytes = palloc0(wanted + 1), *converted = bytes;
    size_t length = fread(bytes, 1, wanted, file);

    if (ferror(file))
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", external->path));
    if (external->rules.encoding)
        converted = (char *)pg_do_encoding_conversion((unsigned char *)bytes, (int)length,
                                                      pg_char_to_encoding(external->rules.encoding), PG_UTF8);
    appendBinaryStringInfo(text, converted, (int)(converted == bytes ? length : strlen(converted)));
    if (converted != bytes)
        pfree(converted);
    pfree(bytes);
    return length > 0;
}

static void read_file(External *external, FILE *file)
{
    StringInfoData text;

    initStringInfo(&text);
    while (read_more(external, file, &text)) {
        if (!take_rows(external, &text))
            return;
    }
    if (text.len > 0)
        appendStringInfoChar(&text, '\n');
    if (take_rows(external, &text) && text.len > 0)
        ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
                errmsg("a quote is never closed, or the file ends with an escape character"));
}

Datum aisle_external_rows(PG_FUNCTION_ARGS)
{
    if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to read an external table"),
                errdetail("It needs the privileges of the role pg_read_server_files."),
                errhint("Anyone can load a file of their own with \"aisle nzload\"."));
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the path and the options cannot be null"));

    External *external = palloc0(sizeof *external);
    ErrorContextCallback place = {error_context_stack, name_place, external};

    external->path = text_to_cstring(PG_GETARG_TEXT_PP(1));
    if (!is_absolute_path(external->path))
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("an external table's file needs an absolute path, not \"%s\"", external->path));
    external->rules = read_options(PG_GETARG_DATUM(2));
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    external->result = (ReturnSetInfo *)fcinfo->resultinfo;
    external->row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "external row", ALLOCSET_DEFAULT_SIZES);
    external->line = 1;
    external->field = -1;
    describe_columns(external);

    FILE *file = AllocateFile(external->path, PG_BINARY_R);

    if (!file)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not open file \"%s\" for reading: %m", external->path));
    error_context_stack = &place;
    read_file(external, file);
    error_context_stack = place.previous;
    FreeFile(file);
    return (Datum)0;
}
