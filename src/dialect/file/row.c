/*
 * row.c
 *    Checks a record's shape, and reads its nulls, text and respelled values.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "dialect/file/row.h"

#define SHOWN_BYTES 60
#define TYPMOD_OFFSET 4

Rules default_rules(void)
{
    return (Rules){.syntax = {.newline = '\n', .quote = '"', .letter_escapes = true},
                   .null_text = "",
                   .marks = EVERY_MARK,
                   .orders = EVERY_ORDER,
                   .max_rows = NO_LIMIT};
}

/* From pg_type's typcategory and typname. */
static ValueKind kind_of_type(char category, const char *name)
{
    if (strcmp(name, "uuid") == 0)
        return KIND_UUID;
    if (strcmp(name, "time") == 0 || strcmp(name, "timetz") == 0)
        return KIND_TIME;
    if (category == 'N' && strncmp(name, "reg", 3) != 0)
        return strncmp(name, "int", 3) == 0 ? KIND_INTEGER : KIND_NUMBER;
    return category == 'D'   ? KIND_DATE
           : category == 'T' ? KIND_INTERVAL
           : category == 'B' ? KIND_BOOLEAN
           : category == 'S' ? KIND_TEXT
                             : KIND_OTHER;
}

Slot slot_for_type(char category, const char *name, int typmod)
{
    Slot slot = {kind_of_type(category, name), NO_LIMIT};

    if (typmod >= TYPMOD_OFFSET && slot.kind == KIND_TEXT)
        slot.limit = typmod - TYPMOD_OFFSET;
    else if (typmod >= TYPMOD_OFFSET && slot.kind == KIND_NUMBER)
        slot.limit = (typmod - TYPMOD_OFFSET) & 0x7ff;
    else if (slot.kind == KIND_INTEGER)
        slot.limit = 0;
    return slot;
}

uint8_t allowed_readings(const Rules *rules, ValueKind kind)
{
    return kind == KIND_DATE ? rules->orders : is_number(kind) ? rules->marks : EVERY_ORDER;
}

const char *delimiter_name(char delimiter)
{
    static char names[128][8];
    char *name = names[delimiter & 127];

    snprintf(name, sizeof names[0], delimiter < ' ' ? "\"^%c\"" : "\"%c\"",
             delimiter < ' ' ? delimiter ^ '@' : delimiter);
    return delimiter == '\t' ? "tab" : name;
}

__attribute__((format(printf, 2, 3))) static bool complain(Problem *problem, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem->message, sizeof problem->message, format, arguments);
    va_end(arguments);
    return false;
}

static int shown_length(Field field)
{
    return field.length < SHOWN_BYTES ? (int)field.length : SHOWN_BYTES;
}

bool field_is_null(const Rules *rules, ValueKind kind, Field field)
{
    if (is_typed(kind) && without_blanks(field).length == 0)
        return true;
    if (field.quoted || (*rules->null_text ? strlen(rules->null_text) : 0) != field.length)
        return rules->is_netezza && kind == KIND_OTHER && field.length == 0;
    return (rules->is_netezza ? strncasecmp : strncmp)(field.text, rules->null_text, field.length) == 0;
}

void respell(const Rules *rules, const Slot *slot, Field field, Shape *shape, char *out)
{
    if (is_number(slot->kind))
        respell_number(field, slot->readings, slot->kind == KIND_INTEGER, shape, out);
    else if (slot->kind == KIND_DATE)
        respell_date(field, slot->readings, rules->first_year, shape, out);
    else if (slot->kind == KIND_TIME)
        respell_time(field, shape, out);
    else
        *shape = (Shape){0};
}

Shape shape_of(ValueKind kind, Field field)
{
    Rules rules = default_rules();
    char ignored[RESPELLED_BYTES];
    Shape shape;

    respell(&rules, &(Slot){kind, NO_LIMIT, allowed_readings(&rules, kind)}, field, &shape, ignored);
    return shape;
}

bool presumes_point(const Rules *rules, const Slot *slot, Shape shape)
{
    if (slot->kind == KIND_DATE || rules->syntax.delimiter == ';')
        return false;
    return shape.separator == ',' ? slot->limit >= 0 && slot->limit < 3 : slot->kind != KIND_INTEGER;
}

void describe_ambiguity(const Slot *slot, Field field, Problem *problem)
{
    problem->is_spelling = true;
    complain(problem, "\"%.*s\" can be read in more than one way; give %s", shown_length(field), field.text,
             slot->kind == KIND_DATE ? "--date-order dmy, mdy or ymd"
                                     : "--decimal-mark . or --decimal-mark ,");
}

static bool describe_misfit(const Slot *slot, Field field, Problem *problem)
{
    const char *expected =
        slot->readings & MARK_POINT ? "a number with a decimal point" : "a number with a decimal comma";

    if (slot->kind == KIND_DATE)
        expected = slot->readings & ORDER_DMY   ? "a date with the day first"
                   : slot->readings & ORDER_MDY ? "a date with the month first"
                                                : "a date with the year first";
    problem->is_spelling = true;
    return complain(problem, "\"%.*s\" is not %s", shown_length(field), field.text, expected);
}

static Field without_zero_bytes(Field field, char *room)
{
    size_t length = 0;

    for (size_t at = 0; at < field.length; at++) {
        room[length] = field.text[at];
        length += field.text[at] != '\0';
    }
    return (Field){room, length, field.quoted};
}

static Field truncated(Field field, int characters)
{
    for (size_t at = 0; at < field.length; at++) {
        if ((field.text[at] & 0xC0) != 0x80 && characters-- == 0)
            field.length = at;
    }
    return field;
}

static bool check_controls(const Rules *rules, Field field, Problem *problem)
{
    for (size_t at = 0; at < field.length; at++) {
        char byte = field.text[at];

        if (rules->syntax.escape && byte == rules->syntax.escape)
            at++;
        else if (byte == '\r' && rules->refuses_returns)
            return complain(problem, "the value holds a carriage return, which needs the option CRINSTRING");
        else if ((unsigned char)byte < ' ' && byte && byte != '\r' && byte != '\n' &&
                 byte != rules->syntax.delimiter && rules->refuses_controls)
            return complain(problem, "the value holds a control character, which needs the option CTRLCHARS");
    }
    return true;
}

static bool has_digits_past(Field time, int kept)
{
    const char *end = time.text + time.length, *at = memchr(time.text, '.', time.length);

    for (int place = 1; at && ++at < end && is_digit(*at); place++)
        if (place > kept && *at != '0')
            return true;
    return false;
}

bool read_value(const Rules *rules, Slot *slot, Field field, char **room, Field *value, Problem *problem)
{
    if (rules->drops_zero_bytes && memchr(field.text, '\0', field.length)) {
        field = without_zero_bytes(field, *room);
        *room += field.length;
    }
    if (field_is_null(rules, slot->kind, field)) {
        *value = (Field){0};
        return true;
    }
    if (rules->is_netezza && slot->kind == KIND_TEXT && !check_controls(rules, field, problem))
        return false;
    if (rules->requires_quotes && !field.quoted)
        return complain(problem, "the value lacks the quotes that REQUIREQUOTES asks for");
    *value = field.quoted || rules->syntax.escape ? decode_field(rules->syntax, field, *room) : field;
    *room += value->text == *room ? value->length : 0;
    if (!is_typed(slot->kind)) {
        if (rules->truncates && slot->kind == KIND_TEXT && slot->limit != NO_LIMIT)
            *value = truncated(*value, slot->limit);
        return true;
    }

    Shape shape;

    respell(rules, slot, *value, &shape, *room);
    if (!shape.fits)
        return true;
    if (!(shape.fits & slot->readings))
        return describe_misfit(slot, *value, problem);
    if (slot->kind == KIND_DATE && slot->limit > 0 &&
        has_digits_past((Field){*room, shape.length}, slot->limit))
        return complain(problem, "\"%.*s\" has more than %d digits after the point", shown_length(*value),
                        value->text, slot->limit);
    if (shape.ambiguous && !presumes_point(rules, slot, shape)) {
        describe_ambiguity(slot, *value, problem);
        return false;
    }
    if (shape.open_centuries)
        return complain(
            problem,
            "the year of \"%.*s\" can be in two centuries; give --first-year 1930 or --first-year 1970",
            shown_length(*value), value->text);
    slot->readings &= shape.ambiguous ? MARK_POINT : shape.fits;
    *value = (Field){*room, shape.length};
    *room += shape.length;
    return true;
}

bool row_is_empty(const Rules *rules, int slot_count, const Record *record)
{
    return record_is_empty(record, slot_count) && !(rules->keeps_empty_rows && record->count >= slot_count);
}

static bool check_field_count(const Rules *rules, int slot_count, const Record *record, Problem *problem)
{
    /* Otherwise a row may lack the trailing separator only if that cannot be a missing field. */
    bool may_lack_trailing = rules->is_netezza || record->last_value == slot_count;

    if (record->last_value <= slot_count && (record->count == slot_count + rules->trailing ||
                                             (record->count == slot_count && may_lack_trailing) ||
                                             (record->count <= slot_count && rules->fills_rows)))
        return true;

    int found = record->count - (rules->is_netezza ? 0 : rules->trailing);

    problem->field = found > record->last_value ? found : record->last_value;
    return complain(problem, "expected %d field%s, found %d, with %s as the separator%s", slot_count,
                    slot_count == 1 ? "" : "s", problem->field, delimiter_name(rules->syntax.delimiter),
                    rules->is_netezza ? "" : " (--delimiter sets another)");
}

static bool has_stray_break(const Rules *rules, Field field)
{
    return !field.quoted && !rules->syntax.escape && !rules->is_netezza &&
           memchr(field.text, rules->syntax.newline == '\n' ? '\r' : '\n', field.length);
}

bool read_row(const Rules *rules, Slot *slots, int slot_count, Split split, const Record *record, char *room,
              Field *values, Problem *problem)
{
    problem->is_spelling = false;
    problem->field = record->count - 1;
    if (split == SPLIT_TEXT_AFTER_QUOTE)
        return complain(problem, "text follows the closing quote%s",
                        rules->is_netezza ? "" : "; if quotes are part of the values, give --no-quotes");
    if (!check_field_count(rules, slot_count, record, problem))
        return false;
    for (int i = 0; i < slot_count; i++) {
        problem->field = i;
        if (i >= record->count)
            values[i] = (Field){0};
        else if (has_stray_break(rules, record->fields[i]))
            return complain(problem, "a line break of another kind than the file's stands outside quotes");
        else if (!read_value(rules, &slots[i], record->fields[i], &room, &values[i], problem))
            return false;
    }
    return true;
}
