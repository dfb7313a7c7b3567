/*
 * parse.c
 *    Gives each common type a loop of its own.
 */
#include "engine/term/kernels.h"
#include "engine/term/parse.h"
#include "engine/text/value.h"

#define LONGEST_FORMAT 32

static ALWAYS_INLINE int64_t word_at(const KernelCall *call, uint32_t row, FieldType type)
{
    int64_t value;

    return parse_word(type, call->term->data, call->args[0].bytes[row], &value) ? value : decline(call, row);
}

static Bytes stored_at(const KernelCall *call, uint32_t row)
{
    Bytes value;

    return parse_stored_form(call->term->data, call->args[0].bytes[row], call->scratch, &value)
               ? value
               : decline_bytes(call, row);
}

INT_KERNEL(parse_integers, word_at(call, row, FIELD_INTEGER))
INT_KERNEL(parse_doubles, word_at(call, row, FIELD_FLOAT8))
INT_KERNEL(parse_dates, word_at(call, row, FIELD_DATE))
INT_KERNEL(parse_words, word_at(call, row, ((const FieldSpec *)call->term->data)->type))
BYTES_KERNEL(parse_stored_forms, stored_at(call, row))

/* Those that fit 64 bits are first all read and then all written, which lets the processor overlap rows. */
static void parse_numerics(const KernelCall *call)
{
    const FieldSpec spec = *(const FieldSpec *)call->term->data;
    const Bytes *texts = call->args[0].bytes;
    int64_t *restrict digits = ARENA_ARRAY(call->scratch, int64_t, call->count);
    uint8_t *restrict scales = ARENA_ARRAY(call->scratch, uint8_t, call->count);
    uint8_t *room = arena_alloc(call->scratch, (size_t)call->count * DECIMAL_NUMERIC_BYTES);
    Bytes *out = call->out->bytes;

    for (uint32_t row = 0, count = call->count; row < count; row++)
        if (!parse_decimal(texts[row], &spec, &digits[row], &scales[row]))
            scales[row] = UINT8_MAX;
    for (uint32_t row = 0, count = call->count; row < count; row++, room += DECIMAL_NUMERIC_BYTES)
        out[row] = scales[row] != UINT8_MAX
                       ? (Bytes){room, decimal_to_numeric(digits[row], scales[row], room)}
                   : call_skips(call, row) ? EMPTY_BYTES
                                           : stored_at(call, row);
}

Term *term_parse(Job *job, Term *text, const FieldSpec *spec, Shape result)
{
    Kernel kernel = spec->type == FIELD_DECIMAL   ? parse_numerics
                    : result.type == VALUE_BYTES  ? parse_stored_forms
                    : spec->type == FIELD_INTEGER ? parse_integers
                    : spec->type == FIELD_FLOAT8  ? parse_doubles
                    : spec->type == FIELD_DATE    ? parse_dates
                                                  : parse_words;

    return with_data(term_kernel(job, kernel, result, &text, 1), spec);
}

enum {
    YEAR,
    MONTH,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    PARTS
};

typedef struct Template {
    const FieldSpec *spec;
    size_t length;
    int starts[PARTS];                  /* -1 for a part that it lacks */
    uint8_t literals[LONGEST_FORMAT];   /* 0 at a digit's place */
    uint8_t is_literal[LONGEST_FORMAT]; /* all ones, or 0 */
} Template;

static bool compile_format(Bytes format, Template *template)
{
    static const char *const names[PARTS] = {"YYYY", "MM", "DD", "HH24", "MI", "SS"};

    memset(template->starts, -1, sizeof template->starts);
    for (const char *at = (const char *)format.data, *end = at + format.length; at < end;) {
        int part = 0;

        while (part < PARTS && ((size_t)(end - at) < strlen(names[part]) ||
                                memcmp(at, names[part], strlen(names[part])) != 0))
            part++;
        if (template->length + strlen("YYYY") > LONGEST_FORMAT ||
            (part < PARTS ? template->starts[part] >= 0 : !strchr("-/.: ", *at)))
            return false;
        if (part == PARTS) {
            /* PostgreSQL may take one of a run of separators, or one at the start, for a minus sign. */
            if (template->length == 0 || template->is_literal[template->length - 1])
                return false;
            template->is_literal[template->length] = UINT8_MAX;
            template->literals[template->length++] = (uint8_t)*at++;
        } else {
            template->starts[part] = (int)template->length;
            template->length += part == YEAR ? 4 : 2;
            at += strlen(names[part]);
        }
    }
    return template->starts[YEAR] >= 0;
}

static int64_t formatted_at(const KernelCall *call, uint32_t row)
{
    const Template *template = call->term->data;
    Bytes text = call->args[0].bytes[row];
    uint32_t parts[PARTS] = {0, 1, 1};
    uint64_t flaws = 0;
    int64_t days, offset;

    if (text.length != template->length)
        return decline(call, row);
    for (size_t at = 0; at < text.length; at += sizeof flaws)
        flaws |= (load_word(text.data + at) & load_word(template->is_literal + at)) ^
                 load_word(template->literals + at);
    for (int part = 0; part < PARTS; part++)
        if (template->starts[part] >= 0)
            parts[part] = two_digits(text.data + template->starts[part]);

    uint32_t in_century = two_digits(text.data + template->starts[YEAR] + 2);
    if (flaws || in_century > 99 || parts[HOUR] > 23 || parts[MINUTE] > 59 || parts[SECOND] > 59 ||
        !count_days(parts[YEAR] * 100 + in_century, parts[MONTH], parts[DAY], &days))
        return decline(call, row);
    if (template->spec->type == FIELD_DATE)
        return days;

    int64_t local =
        days * DAY_MICROSECONDS + (parts[HOUR] * 3600 + parts[MINUTE] * 60 + parts[SECOND]) * MICROSECONDS;
    return find_local_offset(template->spec, local, &offset) ? local - offset : decline(call, row);
}

INT_KERNEL(parse_formatted, formatted_at(call, row))

Term *term_parse_by_format(Job *job, Term *const *args, const FieldSpec *spec, Shape result)
{
    Template *template = ARENA_NEW(job->arena, Template);

    template->spec = spec;
    if (!term_is_constant(args[1]) || !compile_format(args[1]->bytes, template))
        return NULL;
    return with_data(term_kernel(job, parse_formatted, result, args, 2), template);
}
