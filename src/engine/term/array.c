/*
 * array.c
 *    An array is a head, each dimension's length, each one's first index, perhaps a bitmap of the elements
 * that are not null, and those elements.  They begin at a multiple of 8 from the length header that a vector
 * drops.
 */
#include "engine/term/array.h"
#include "engine/term/builder.h"
#include "engine/term/kernels.h"
#include "engine/term/search.h"
#include "engine/term/string_function.h"
#include "engine/text/varlena.h"

typedef struct Elements {
    int64_t count;
    const uint8_t *bitmap; /* NULL if none is null */
    const uint8_t *next;   /* of those that are not */
} Elements;

static ALWAYS_INLINE const ArrayHead *head_at(const KernelCall *call, uint32_t row)
{
    return (const ArrayHead *)call->args[0].bytes[row].data;
}

static ALWAYS_INLINE Elements elements_of(const ArrayHead *head)
{
    const Word *lengths = (const Word *)((const uint8_t *)head + offsetof(ArrayHead, count));
    const uint8_t *after = (const uint8_t *)(lengths + 2 * (size_t)head->dimensions);
    int64_t count = head->dimensions > 0;

    for (int i = 0; i < head->dimensions; i++)
        count *= lengths[i];
    return head->data_offset
               ? (Elements){count, after, (const uint8_t *)head + head->data_offset - sizeof(Word)}
               : (Elements){count, NULL, after};
}

static ALWAYS_INLINE bool is_null(const Elements *elements, int64_t index)
{
    return elements->bitmap && !(elements->bitmap[index / 8] >> index % 8 & 1);
}

static ALWAYS_INLINE Bytes take(Elements *elements, int length)
{
    Bytes value = length > 0 ? (Bytes){elements->next, (size_t)length} : varlena_read(elements->next);

    elements->next +=
        length > 0 ? (size_t)length : whole_words((size_t)(value.data + value.length - elements->next));
    return value;
}

static ALWAYS_INLINE int64_t integer_in(Bytes stored)
{
    int unused = 64 - 8 * (int)stored.length;

    return (int64_t)(load_word(stored.data) << unused) >> unused;
}

static int64_t float_in(Bytes stored)
{
    union {
        uint64_t word;
        float single;
        double wide;
    } value = {load_word(stored.data)};

    return float_to_key(stored.length == sizeof(float) ? value.single : value.wide);
}

INT_KERNEL(cardinality, elements_of(head_at(call, row)).count)
INT_KERNEL(first_length,
           head_at(call, row)->dimensions > 0 ? head_at(call, row)->count : give_null(call, row))

Term *term_array_cardinality(Job *job, Term *array)
{
    return term_kernel(job, cardinality, int_shape(0, INT32_MAX, false), &array, 1);
}

Term *term_array_length(Job *job, Term *array)
{
    return with_nulls(term_kernel(job, first_length, int_shape(0, INT32_MAX, false), &array, 1));
}

static Term *with_form(Job *job, Term *term, ElementForm form)
{
    return with_data(term, memcpy(ARENA_NEW(job->arena, ElementForm), &form, sizeof form));
}

static ALWAYS_INLINE Bytes element_at(const KernelCall *call, uint32_t row)
{
    const ArrayHead *head = head_at(call, row);
    const int length = ((const ElementForm *)call->term->data)->length;
    Elements elements = elements_of(head);
    int64_t wanted = head->dimensions == 1 ? call->args[1].ints[row] - head->first_index : -1;

    if (wanted < 0 || wanted >= elements.count || is_null(&elements, wanted))
        return give_null_bytes(call, row);
    if (length > 0 && !elements.bitmap)
        return (Bytes){elements.next + wanted * length, (size_t)length};
    for (int64_t index = 0; index < wanted; index++)
        if (!is_null(&elements, index))
            take(&elements, length);
    return take(&elements, length);
}

static int64_t number_at(const KernelCall *call, uint32_t row)
{
    Bytes stored = element_at(call, row);

    if (stored.length == 0)
        return 0;
    return ((const ElementForm *)call->term->data)->is_float ? float_in(stored) : integer_in(stored);
}

BYTES_KERNEL(string_element, element_at(call, row))
INT_KERNEL(number_element, number_at(call, row))

Term *term_array_element(Job *job, Term *array, Term *index, ElementForm form, Shape result)
{
    Kernel kernel = form.type == VALUE_BYTES ? string_element : number_element;

    return with_form(job, with_nulls(term_kernel(job, kernel, result, (Term *[]){array, index}, 2)), form);
}

static ALWAYS_INLINE int64_t has_at(const KernelCall *call, uint32_t row, ValueType type)
{
    const int length = ((const ElementForm *)call->term->data)->length;
    Elements elements = elements_of(head_at(call, row));
    bool has_null = false;

    for (int64_t index = 0; index < elements.count; index++) {
        if (is_null(&elements, index))
            has_null = true;
        else if (type == VALUE_INT ? integer_in(take(&elements, length)) == call->args[1].ints[row]
                                   : bytes_equal(take(&elements, length), call->args[1].bytes[row]))
            return true;
    }
    return has_null && call->term->gives_nulls ? give_null(call, row) : false;
}

INT_KERNEL(has_integer, has_at(call, row, VALUE_INT))
INT_KERNEL(has_string, has_at(call, row, VALUE_BYTES))

Term *term_array_has(Job *job, Term *array, Term *value, ElementForm form, bool heeds_nulls)
{
    Term *term = term_kernel(job, form.type == VALUE_INT ? has_integer : has_string, int_shape(0, 1, false),
                             (Term *[]){array, value}, 2);

    return with_form(job, heeds_nulls ? with_nulls(term) : term, form);
}

static Bytes joined_at(const KernelCall *call, uint32_t row)
{
    Elements elements = elements_of(head_at(call, row));
    Builder result = builder_begin(call->scratch, LONGEST_STRING_RESULT);
    Bytes separator = EMPTY_BYTES;

    for (int64_t index = 0; index < elements.count; index++) {
        if (is_null(&elements, index))
            continue;
        builder_append(&result, separator);
        builder_append(&result, take(&elements, -1));
        separator = call->args[1].bytes[row];
    }
    return builder_is_full(&result) ? decline_bytes(call, row) : result.text;
}

BYTES_KERNEL(join, joined_at(call, row))

Term *term_array_join(Job *job, Term *const *array_and_separator)
{
    return term_kernel(job, join, any_shape(VALUE_BYTES), array_and_separator, 2);
}

static Bytes parts_at(const KernelCall *call, uint32_t row)
{
    Bytes text = call->args[0].bytes[row], separator = call->args[1].bytes[row];
    const uint8_t *at = text.data, *end = at + text.length;

    if (text.length > LONGEST_STRING_RESULT || separator.length == 0)
        return decline_bytes(call, row);

    size_t count = text.length > 0 ? count_occurrences(text, separator) + 1 : 0;
    ArrayHead *head = arena_alloc(call->scratch, sizeof *head + text.length + 2 * sizeof(Word) * count);
    uint8_t *next = (uint8_t *)(head + 1);

    for (size_t part = 1; part <= count; part++) {
        size_t length =
            (size_t)((part < count ? ISA_PICK(search_kernels)->find(at, end, separator) : end) - at);

        memcpy(next + sizeof(Word), at, length);
        next = array_end_text(next, length);
        at += length + separator.length;
    }
    return array_finish(head, (uint32_t)call->term->integer, (int32_t)count, next);
}

BYTES_KERNEL(split, parts_at(call, row))

Term *term_array_of_parts(Job *job, Term *const *text_and_separator, uint32_t text_type)
{
    return with_integer(term_kernel(job, split, any_shape(VALUE_BYTES), text_and_separator, 2), text_type);
}
