/*
 * survey.c
 *    Finds out from a file's own values which decimal mark and order of dates it has.
 *
 * A column goes by its own values, and if those leave a choice, by the other columns'.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

/* One reading is believed over another only if this many times fewer values contradict it. */
#define CLEAR_MAJORITY 3

typedef struct Survey {
    const char *file_name;
    const LoadOptions *options;
    Layout *layout;
    Census censuses[MAX_FIELDS];
} Survey;

Shape census_add(Census *census, const Rules *rules, const Slot *slot, Field field, int64_t line)
{
    char out[RESPELLED_BYTES];
    Shape shape;

    respell(rules, slot, field, &shape, out);
    if (!shape.fits)
        return shape;
    census->recognized++;
    for (int i = 0; i < MOST_READINGS; i++)
        census->votes[i] += shape.fits >> i & 1;
    census->foreign |= !shape.native;
    census->grouped |= slot->kind != KIND_DATE && shape.separator && !shape.ambiguous;
    census->year_last |= shape.year_last;
    census->undotted |= shape.ambiguous && shape.separator != '.';
    if (shape.ambiguous && !census->ambiguous_line && !presumes_point(rules, slot, shape)) {
        census->ambiguous_line = line;
        snprintf(census->ambiguous_text, sizeof census->ambiguous_text, "%.*s", (int)field.length,
                 field.text);
    }
    return shape;
}

uint8_t census_readings(const Census *census, uint8_t allowed)
{
    int64_t most = 0;
    uint8_t readings = 0;

    for (int i = 0; i < MOST_READINGS; i++)
        most = allowed >> i & 1 && census->votes[i] > most ? census->votes[i] : most;
    for (int i = 0; i < MOST_READINGS; i++)
        readings |= (census->votes[i] == most) << i;
    return readings & allowed;
}

void visit_rows(Input *input, const Layout *layout, bool whole, RowVisitor *visit, void *context)
{
    Record *record = xcalloc(1, sizeof *record);
    Syntax syntax = layout->rules.syntax;
    int64_t line = 1 + (int64_t)layout->skipped_lines;
    Buffer room = {0};
    Input view = *input;

    if (!whole) {
        input = &view;
        input->finished = true;
    }
    input_skip(input, layout->skipped_size);
    do {
        for (Split split;
             (split = split_record(syntax, input->start, input->end, record)) != SPLIT_INCOMPLETE;) {
            if (split == SPLIT_DONE && record->count >= layout->column_count &&
                record->last_value <= layout->column_count) {
                char *at = buffer_reserve(&room, record->size);

                for (Field *field = record->fields; field < record->fields + layout->column_count; field++) {
                    if (field_is_null(&layout->rules, KIND_TEXT, *field))
                        *field = (Field){0};
                    else if (field->quoted || syntax.escape)
                        at += (*field = decode_field(syntax, *field, at)).length;
                }
                visit(context, record->fields, line);
            }
            line += (int64_t)record->lines;
            input->start += record->size;
        }
    } while (input_read_more(input));
    free(room.bytes);
    free(record);
}

static void survey_row(void *context, const Field *fields, int64_t line)
{
    Survey *survey = context;
    Layout *layout = survey->layout;

    for (int i = 0; i < layout->column_count; i++) {
        Field field = fields[i];

        if (!field.text)
            continue;
        if (!survey->options->names_null_text && !field.quoted && field.length == 2 &&
            memcmp(field.text, "\\N", 2) == 0)
            fatal("%s, line %lld, column %s: \"\\N\" may stand for NULL; give --null '\\N' if it does, or "
                  "--null '' if not",
                  survey->file_name, (long long)line, layout->columns[i]->name);
        if (!is_typed(layout->slots[i].kind))
            continue;
        layout->quotes_typed_values |= field.quoted;
        if (without_blanks(field).length > 0)
            census_add(&survey->censuses[i], &layout->rules, &layout->slots[i], field, line);
        else
            survey->censuses[i].foreign |= field.length > 0 || *layout->rules.null_text;
    }
}

static bool is_contested(const Census *census, uint8_t readings, uint8_t allowed)
{
    int64_t misfits = census->recognized - census->votes[__builtin_ctz(readings)];

    for (int i = 0; i < MOST_READINGS; i++) {
        if (allowed >> i & 1 && 1 << i != (readings & -readings) &&
            census->recognized - census->votes[i] < CLEAR_MAJORITY * misfits)
            return true;
    }
    return false;
}

/* Returns the first column that is left in doubt, or -1. */
static int settle_readings(Survey *survey)
{
    Layout *layout = survey->layout;
    uint8_t marks = EVERY_MARK, orders = EVERY_ORDER;

    for (int i = 0; i < layout->column_count; i++) {
        Slot *slot = &layout->slots[i];

        slot->readings = census_readings(&survey->censuses[i], slot->readings);
        marks &= is_number(slot->kind) ? slot->readings : EVERY_MARK;
        orders &= slot->kind == KIND_DATE ? slot->readings : EVERY_ORDER;
    }
    for (int i = 0; i < layout->column_count; i++) {
        const Census *census = &survey->censuses[i];
        Slot *slot = &layout->slots[i];
        uint8_t shared = slot->kind == KIND_DATE ? orders : marks;

        if (slot->kind != KIND_DATE && !is_number(slot->kind))
            continue;
        if (census->ambiguous_line &&
            is_contested(census, slot->readings, allowed_readings(&layout->rules, slot->kind)))
            return i;
        slot->readings = shared ? shared : slot->readings;
        if (slot->kind == KIND_DATE && census->ambiguous_line && !census->undotted &&
            (slot->readings & ORDER_DMY))
            slot->readings = ORDER_DMY; /* those who write dates with dots put the day first */
        if (census->ambiguous_line && !is_single(slot->readings))
            return i;
    }
    return -1;
}

static void choose_respelled(Survey *survey)
{
    Layout *layout = survey->layout;
    bool grouped = false;

    layout->server_order = ORDER_YMD;
    for (int i = 0; i < layout->column_count; i++) {
        grouped |= survey->censuses[i].grouped;
        if (survey->censuses[i].year_last && is_single(layout->slots[i].readings))
            layout->server_order = layout->slots[i].readings;
    }
    for (int i = 0; i < layout->column_count; i++) {
        const Census *census = &survey->censuses[i];
        const Slot *slot = &layout->slots[i];
        bool is_open = !is_single(slot->readings), needed = census->foreign || layout->columns[i]->is_money;

        needed |= slot->kind == KIND_DATE && (slot->limit != NO_LIMIT || layout->rules.first_year);
        if (is_number(slot->kind))
            needed |= grouped || (slot->kind == KIND_INTEGER ? census->ambiguous_line > 0
                                  : is_open                  ? layout->rules.syntax.delimiter == ';'
                                                             : slot->readings == MARK_COMMA);
        else if (slot->kind == KIND_DATE && is_open)
            needed |= census->recognized == 0 || census->year_last || layout->server_order != ORDER_YMD;
        else if (slot->kind == KIND_DATE)
            needed |= slot->readings != layout->server_order;
        layout->respelled[i] = needed;
    }
}

static int take_survey(Survey *survey, Input *input, bool whole)
{
    Layout *layout = survey->layout;

    memset(survey->censuses, 0, sizeof survey->censuses);
    for (int i = 0; i < layout->column_count; i++) {
        layout->slots[i] = layout->columns[i]->slot;
        layout->slots[i].readings = allowed_readings(&layout->rules, layout->slots[i].kind);
    }
    if (layout->rules.is_netezza)
        return -1;
    if (whole && !input->finished) {
        input_keep(input);

        Input again = input_open(input->file, input->rules, NULL);

        visit_rows(&again, layout, true, survey_row, survey);
        input_close(&again);
    } else {
        visit_rows(input, layout, false, survey_row, survey);
    }
    return settle_readings(survey);
}

void survey_spellings(Input *input, const LoadOptions *options, bool whole, Layout *layout)
{
    Survey *survey = xcalloc(1, sizeof *survey);

    survey->file_name = input->name;
    survey->options = options;
    survey->layout = layout;

    int doubtful = take_survey(survey, input, whole);

    if (doubtful >= 0 && !whole)
        doubtful = take_survey(survey, input, true);
    if (doubtful >= 0) {
        const Census *census = &survey->censuses[doubtful];
        Problem problem = {.field = doubtful};

        describe_ambiguity(&layout->slots[doubtful],
                           (Field){census->ambiguous_text, strlen(census->ambiguous_text)}, &problem);
        fail_load(failure_from_problem(input->name, census->ambiguous_line, layout, &problem));
    }
    choose_respelled(survey);
    free(survey);
}
