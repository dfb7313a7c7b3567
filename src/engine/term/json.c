/*
 * json.c
 *    The operators and casts of jsonb.  A string or a container that is part of its argument points into it.
 */
#include "engine/codec/decimal.h"
#include "engine/term/json.h"
#include "engine/term/json_reader.h"
#include "engine/term/kernels.h"
#include "engine/term/numeric.h"

static ALWAYS_INLINE Child value_for(Container object, Bytes key)
{
    for (uint32_t low = 0, high = object.flags & IS_OBJECT ? object.count : 0; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        int order = compare_json_keys(child_at(object, middle).bytes, key);

        if (order == 0)
            return child_at(object, object.count + middle);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_CHILD;
}

static Child element_at(Container array, int64_t index)
{
    index += index < 0 ? array.count : 0;
    return array.flags & IS_ARRAY && index >= 0 && index < array.count ? child_at(array, (uint32_t)index)
                                                                       : NO_CHILD;
}

static ALWAYS_INLINE Bytes on_its_own(const KernelCall *call, uint32_t row, Child child)
{
    if (child.kind >= JSON_CONTAINER)
        return child.kind == JSON_ABSENT ? give_null_bytes(call, row) : child.bytes;

    Word *words = arena_alloc(call->scratch, 2 * sizeof(Word) + child.bytes.length);
    words[0] = IS_SCALAR | IS_ARRAY | 1;
    words[1] = HOLDS_END | (uint32_t)child.kind << KIND_SHIFT | (uint32_t)child.bytes.length;
    memcpy(words + 2, child.bytes.data, child.bytes.length);
    return (Bytes){(const uint8_t *)words, 2 * sizeof(Word) + child.bytes.length};
}

static Bytes printed(const KernelCall *call, uint32_t row, Child child)
{
    Bytes text;

    return json_print(child, call->scratch, &text) ? text : decline_bytes(call, row);
}

static ALWAYS_INLINE Bytes bare_text(const KernelCall *call, uint32_t row, Child child)
{
    if (child.kind == JSON_STRING)
        return child.bytes;
    if (child.kind == JSON_NUMBER)
        return big_text(call->scratch, number_in(child));
    return child.kind == JSON_NULL || child.kind == JSON_ABSENT ? give_null_bytes(call, row)
                                                                : printed(call, row, child);
}

static ALWAYS_INLINE Container document_at(const KernelCall *call, int arg, uint32_t row)
{
    return container_of(call->args[arg].bytes[row]);
}

static ALWAYS_INLINE Child field_at(const KernelCall *call, uint32_t row)
{
    return value_for(document_at(call, 0, row), call->args[1].bytes[row]);
}

static Child step_at(const KernelCall *call, uint32_t row)
{
    Container document = document_at(call, 0, row);

    return document.flags & (IS_OBJECT | IS_SCALAR) ? field_at(call, row)
                                                    : element_at(document, (int64_t)call->term->integer);
}

BYTES_KERNEL(field, on_its_own(call, row, field_at(call, row)))
BYTES_KERNEL(field_text, bare_text(call, row, field_at(call, row)))
BYTES_KERNEL(element, on_its_own(call, row, element_at(document_at(call, 0, row), call->args[1].ints[row])))
BYTES_KERNEL(element_text,
             bare_text(call, row, element_at(document_at(call, 0, row), call->args[1].ints[row])))
BYTES_KERNEL(step, on_its_own(call, row, step_at(call, row)))

Term *term_json_member(Job *job, Term *const *document_and_key, bool as_text)
{
    Kernel kernel = document_and_key[1]->shape.type == VALUE_BYTES ? (as_text ? field_text : field)
                                                                   : (as_text ? element_text : element);

    return with_nulls(term_kernel(job, kernel, any_shape(VALUE_BYTES), document_and_key, 2));
}

Term *term_json_step(Job *job, Term *const *document_and_key, int32_t index)
{
    return with_integer(with_nulls(term_kernel(job, step, any_shape(VALUE_BYTES), document_and_key, 2)),
                        index);
}

static ALWAYS_INLINE Child root_at(const KernelCall *call, uint32_t row)
{
    return root_of(call->args[0].bytes[row]);
}

BYTES_KERNEL(whole_text, printed(call, row, root_at(call, row)))
BYTES_KERNEL(root_text, bare_text(call, row, root_at(call, row)))

Term *term_json_text(Job *job, Term *document, bool bare)
{
    Term *term = term_kernel(job, bare ? root_text : whole_text, any_shape(VALUE_BYTES), &document, 1);

    return bare ? with_nulls(term) : term;
}

static Bytes numeric_at(const KernelCall *call, uint32_t row)
{
    Child root = root_at(call, row);

    return root.kind == JSON_NUMBER ? varlena_read(root.bytes.data) : decline_bytes(call, row);
}

static int64_t integer_at(const KernelCall *call, uint32_t row)
{
    Wide digits;
    int scale;

    if (!decimal_from_numeric(numeric_at(call, row), &digits, &scale))
        return decline(call, row);
    if (scale > 0)
        digits =
            (digits + (digits < 0 ? -decimal_power(scale) : decimal_power(scale)) / 2) / decimal_power(scale);
    return digits >= call->term->shape.low && digits <= call->term->shape.high ? (int64_t)digits
                                                                               : decline(call, row);
}

static int64_t double_at(const KernelCall *call, uint32_t row)
{
    double value;

    return numeric_to_double(numeric_at(call, row), &value) ? float_to_key(value) : decline(call, row);
}

static int64_t boolean_at(const KernelCall *call, uint32_t row)
{
    JsonKind kind = root_at(call, row).kind;

    return kind == JSON_TRUE || kind == JSON_FALSE ? kind == JSON_TRUE : decline(call, row);
}

static int64_t length_at(const KernelCall *call, uint32_t row)
{
    Container document = document_at(call, 0, row);

    return document.flags & (IS_OBJECT | IS_SCALAR) ? decline(call, row) : document.count;
}

BYTES_KERNEL(to_numeric, numeric_at(call, row))
INT_KERNEL(to_integer, integer_at(call, row))
INT_KERNEL(to_double, double_at(call, row))
INT_KERNEL(to_boolean, boolean_at(call, row))
INT_KERNEL(to_length, length_at(call, row))

/* From PostgreSQL 18 on, the fallback gives null for JSON's null. */
Term *term_json_cast(Job *job, Term *document, JsonCast cast, Shape result)
{
    static const Kernel kernels[] = {[JSON_TO_NUMERIC] = to_numeric,
                                     [JSON_TO_INTEGER] = to_integer,
                                     [JSON_TO_DOUBLE] = to_double,
                                     [JSON_TO_BOOLEAN] = to_boolean,
                                     [JSON_TO_LENGTH] = to_length};

    return with_nulls(term_kernel(job, kernels[cast], result, &document, 1));
}

const char *const json_type_names[] = {"string", "number", "boolean", "boolean", "null", "array", "object"};

INT_KERNEL(type, root_at(call, row).kind + !!(document_at(call, 0, row).flags & IS_OBJECT))
BYTES_KERNEL(key, json_key(call->args[0].bytes[row], call->scratch))

Term *term_json_type(Job *job, Term *document)
{
    return term_kernel(job, type, int_shape(0, COUNT_OF(json_type_names) - 1, false), &document, 1);
}

Term *term_json_key(Job *job, Term *document)
{
    if (term_is_constant(document))
        return term_bytes(job, json_key(document->bytes, job->arena));
    return term_kernel(job, key, any_shape(VALUE_BYTES), &document, 1);
}

static bool contains(Container whole, Container part);

static bool matches(Child whole, Child part)
{
    if (whole.kind != part.kind)
        return false;
    if (part.kind == JSON_CONTAINER)
        return contains(container_of(whole.bytes), container_of(part.bytes));
    return part.kind == JSON_NUMBER ? big_compare(number_in(whole), number_in(part)) == 0
                                    : bytes_equal(whole.bytes, part.bytes);
}

static bool has_element(Container array, Child part)
{
    for (uint32_t i = 0; i < array.count; i++)
        if (matches(child_at(array, i), part))
            return true;
    return false;
}

/* An array contains a scalar that is on its own, but such a scalar contains no array. */
static bool contains(Container whole, Container part)
{
    if ((whole.flags ^ part.flags) & IS_OBJECT || whole.flags & ~part.flags & IS_SCALAR)
        return false;
    for (uint32_t i = 0; i < part.count; i++) {
        Child child = child_at(part, i);

        if (part.flags & IS_OBJECT ? !matches(value_for(whole, child.bytes), child_at(part, part.count + i))
                                   : !has_element(whole, child))
            return false;
    }
    return true;
}

static bool has_key(Container document, Bytes key)
{
    return document.flags & IS_OBJECT ? value_for(document, key).kind != JSON_ABSENT
                                      : has_element(document, (Child){JSON_STRING, key});
}

INT_KERNEL(key_test, has_key(document_at(call, 0, row), call->args[1].bytes[row]))
INT_KERNEL(containment, contains(document_at(call, 0, row), document_at(call, 1, row)))

Term *term_json_has_key(Job *job, Term *document, Term *key)
{
    return term_kernel(job, key_test, int_shape(0, 1, false), (Term *[]){document, key}, 2);
}

Term *term_json_contains(Job *job, Term *document, Term *pattern)
{
    return term_kernel(job, containment, int_shape(0, 1, false), (Term *[]){document, pattern}, 2);
}
