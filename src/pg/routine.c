/*
 * routine.c
 *    Converts arrays, rows and the positions of errors.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "pg/routine.h"

List *texts_of(Datum array)
{
    List *texts = NIL;
    Datum *items;
    int count;

    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
    for (int i = 0; i < count; i++)
        texts = lappend(texts, TextDatumGetCString(items[i]));
    return texts;
}

Datum text_datum(const char *text)
{
    return text ? CStringGetTextDatum(text) : 0;
}

void return_row(FunctionCallInfo call, Datum *values, bool *nulls)
{
    static bool none[MaxTupleAttributeNumber];
    const ReturnSetInfo *result = (ReturnSetInfo *)call->resultinfo;

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls ? nulls : none);
}

void point_error_into(void *text)
{
    int position = geterrposition();

    if (position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(text);
    }
}
