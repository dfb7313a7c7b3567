/*
 * file_rows.c
 *    How the loader and external tables read rows.  The first byte chooses the rules.
 */
#include <string.h>

#include "fuzz.h"

#include "dialect/file/row.h"

#define SLOTS 5

static Rules rules_for(uint8_t flags)
{
    Rules rules = flags & 1 ? netezza_rules(';') : default_rules();

    rules.syntax.delimiter = flags & 2 ? '|' : ';';
    rules.syntax.escape = flags & 4 ? '\\' : '\0';
    rules.syntax.spaced = flags & 8;
    rules.syntax.newline = flags & 128 ? '\r' : '\n';
    rules.fills_rows = rules.truncates = rules.drops_zero_bytes = flags & 16;
    rules.marks = flags & 32 ? MARK_COMMA : rules.marks;
    rules.orders = flags & 32 ? ORDER_DMY : rules.orders;
    return rules;
}

/* A number that is recognized comes out as the server spells it. */
static void require_plain_number(const Rules *rules, Field field)
{
    char first[RESPELLED_BYTES], second[RESPELLED_BYTES];
    Shape shape, again;

    respell_number(field, rules->marks, false, &shape, first);
    if (shape.fits) {
        respell_number((Field){first, shape.length}, MARK_POINT, false, &again, second);
        REQUIRE(again.native && again.length == shape.length && memcmp(first, second, shape.length) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Record record;

    if (size == 0)
        return 0;

    Rules rules = rules_for(data[0]);
    Slot slots[SLOTS] = {{KIND_INTEGER}, {KIND_TEXT, 3}, {KIND_NUMBER, 2}, {KIND_DATE}, {KIND_TIME}};
    const char *at = (const char *)data + 1, *end = (const char *)data + size;

    for (Split split; (split = split_record(rules.syntax, at, end, &record)) != SPLIT_INCOMPLETE;
         at += record.size) {
        char *room = malloc(row_room(&record, SLOTS));
        Field values[SLOTS];
        Problem problem;

        REQUIRE(room && record.size > 0 && record.size <= (size_t)(end - at) &&
                at[record.size - 1] == rules.syntax.newline);
        for (int i = 0; i < SLOTS; i++)
            slots[i].readings = allowed_readings(&rules, slots[i].kind);
        if (!row_is_empty(&rules, SLOTS, &record) &&
            read_row(&rules, slots, SLOTS, split, &record, room, values, &problem))
            require_plain_number(&rules, record.fields[0]);
        free(room);
    }
    return 0;
}
