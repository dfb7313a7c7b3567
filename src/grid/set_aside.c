/*
 * set_aside.c
 *    A row is its size, and then each value's length, -1 for null, and bytes.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "storage/fd.h"
#include "utils/wait_event.h"

#include "grid/set_aside.h"

struct SetAside {
    PGresult *shape;
    File file;
    off_t written;
    off_t read;
};

static PGresult *empty_copy(const PGresult *result)
{
    PGresult *copy = PQcopyResult(result, PG_COPYRES_ATTRS);

    if (!copy)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    return copy;
}

SetAside *set_aside_create(const PGresult *row, MemoryContext context)
{
    SetAside *rows = MemoryContextAllocZero(context, sizeof *rows);

    rows->file = OpenTemporaryFile(true);
    rows->shape = empty_copy(row);
    return rows;
}

void set_aside_free(SetAside *rows)
{
    PQclear(rows->shape);
    FileClose(rows->file);
    pfree(rows);
}

void set_aside_put(SetAside *rows, const PGresult *row)
{
    StringInfoData bytes;

    initStringInfo(&bytes);
    pq_sendint32(&bytes, 0);
    for (int i = 0; i < PQnfields(row); i++) {
        pq_sendint32(&bytes, PQgetisnull(row, 0, i) ? -1 : PQgetlength(row, 0, i));
        pq_sendbytes(&bytes, PQgetvalue(row, 0, i), PQgetlength(row, 0, i));
    }
    memcpy(bytes.data, &bytes.len, sizeof bytes.len);
    if (FileWrite(rows->file, bytes.data, bytes.len, rows->written, WAIT_EVENT_BUFFILE_WRITE) != bytes.len)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not write to a temporary file: %m"));
    rows->written += bytes.len;
    pfree(bytes.data);
}

bool set_aside_is_empty(const SetAside *rows)
{
    return rows->read == rows->written;
}

static void read_bytes(const SetAside *rows, char *bytes, int length)
{
    if (FileRead(rows->file, bytes, length, rows->read, WAIT_EVENT_BUFFILE_READ) != length)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read from a temporary file: %m"));
}

PGresult *set_aside_take(SetAside *rows)
{
    StringInfoData bytes = {.cursor = sizeof bytes.len};

    read_bytes(rows, (char *)&bytes.len, sizeof bytes.len);
    bytes.data = palloc(bytes.len);
    read_bytes(rows, bytes.data, bytes.len);
    rows->read += bytes.len;

    PGresult *row = empty_copy(rows->shape);

    for (int i = 0; i < PQnfields(row); i++) {
        int length = (int)pq_getmsgint(&bytes, 4);

        if (!PQsetvalue(row, 0, i, unconstify(char *, pq_getmsgbytes(&bytes, Max(length, 0))), length)) {
            PQclear(row);
            ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
        }
    }
    pfree(bytes.data);
    return row;
}
