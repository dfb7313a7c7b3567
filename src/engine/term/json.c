/*
 * json.c
 *    A container is a header, an entry for each child, and the children.  An object's keys come first,
 *    ordered by length and then by bytes.  A scalar on its own is an array of one, with a flag.
 */
#include "engine/term/big.h"
#include "engine/term/json.h"
#include "engine/term/kernels.h"

#define COUNT_MASK 0x0fffffffU
#define IS_SCALAR 0x10000000U
#define IS_OBJECT 0x20000000U
#define IS_ARRAY 0x40000000U

/* An entry has its child's length, or with this flag its end. */
#define HOLDS_END 0x80000000U
#define KIND_SHIFT 28

typedef uint32_t Word __attribute__((aligned(1), may_alias));

typedef enum JsonKind {
    JSON_STRING,
    JSON_NUMBER,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NULL,
    JSON_CONTAINER,
    JSON_ABSENT
} JsonKind;

typedef struct Child {
    JsonKind kind;
    Bytes bytes;
} Child;

typedef struct Container {
    uint32_t flags;
    uint32_t count; /* of elements, or of pairs */
    const Word *entries;
    const uint8_t *children;
} Container;

#define NO_CHILD ((Child){JSON_ABSENT, EMPTY_BYTES})

static ALWAYS_INLINE Container container_of(Bytes stored)
{
    const Word *words = (const Word *)stored.data;
    uint32_t header = stored.length > 0 ? words[0] : 0, count = header & COUNT_MASK;

    return (Container){header, count, words + 1,
                       (const uint8_t *)(words + 1 + (header & IS_OBJECT ? 2 * count : count))};
}

static ALWAYS_INLINE Child child_at(Container container, uint32_t index)
{
    uint32_t entry = container.entries[index], start = 0, before = 0;

    while (index > 0 && !(before & HOLDS_END))
        start += (before = container.entries[--index]) & COUNT_MASK;

    uint32_t end = (entry & COUNT_MASK) + (entry & HOLDS_END ? 0 : start);
    JsonKind kind = (JsonKind)((entry & ~HOLDS_END) >> KIND_SHIFT);

    if (kind == JSON_NUMBER || kind == JSON_CONTAINER)
        start += -start % sizeof(Word);
    return (Child){kind, {container.children + start, end - start}};
}

static Child value_for(Container object, Bytes key)
{
    for (uint32_t low = 0, high = object.flags & IS_OBJECT ? object.count : 0; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        Bytes found = child_at(object, middle).bytes;
        int order =
            found.length != key.length ? (found.length < key.length ? -1 : 1) : bytes_compare(found, key);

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

static Bytes on_its_own(Child child, Arena *arena)
{
    if (child.kind >= JSON_CONTAINER)
        return child.bytes;

    Word *words = arena_alloc(arena, 2 * sizeof(Word) + child.bytes.length);
    words[0] = IS_SCALAR | IS_ARRAY | 1;
    words[1] = HOLDS_END | (uint32_t)child.kind << KIND_SHIFT | (uint32_t)child.bytes.length;
    memcpy(words + 2, child.bytes.data, child.bytes.length);
    return (Bytes){(const uint8_t *)words, 2 * sizeof(Word) + child.bytes.length};
}

static Container document_at(const KernelCall *call, int arg, uint32_t row)
{
    return container_of(call->args[arg].bytes[row]);
}

BYTES_KERNEL(field, on_its_own(value_for(document_at(call, 0, row), call->args[1].bytes[row]), call->scratch))
BYTES_KERNEL(element,
             on_its_own(element_at(document_at(call, 0, row), call->args[1].ints[row]), call->scratch))

Term *term_json_member(Job *job, Term *document, Term *key)
{
    return term_kernel(job, key->shape.type == VALUE_BYTES ? field : element, any_shape(VALUE_BYTES),
                       (Term *[]){document, key}, 2);
}

static bool has_text(Container member)
{
    return member.flags & IS_SCALAR ? child_at(member, 0).kind != JSON_NULL : member.flags != 0;
}

INT_KERNEL(is_there, call->args[0].bytes[row].length > 0)
INT_KERNEL(is_there_as_text, has_text(document_at(call, 0, row)))

Term *term_json_is_present(Job *job, Term *member, bool as_text)
{
    return term_kernel(job, as_text ? is_there_as_text : is_there, int_shape(0, 1, false), &member, 1);
}

/* A number keeps its length header, which is one byte if its first bit is set. */
static Big number_in(Child child)
{
    size_t header = child.bytes.data[0] & 1 ? 1 : sizeof(Word);

    return big_read((Bytes){child.bytes.data + header, child.bytes.length - header});
}

static Bytes text_at(const KernelCall *call, uint32_t row)
{
    static const uint8_t truths[32] = "falsetrue";
    Container member = document_at(call, 0, row);
    Child scalar = member.flags & IS_SCALAR ? child_at(member, 0) : NO_CHILD;

    switch (scalar.kind) {
    case JSON_STRING:
        return scalar.bytes;
    case JSON_NUMBER:
        return big_text(call->scratch, number_in(scalar));
    case JSON_FALSE:
        return (Bytes){truths, strlen("false")};
    case JSON_TRUE:
        return (Bytes){truths + strlen("false"), strlen("true")};
    default:
        return decline_bytes(call, row);
    }
}

BYTES_KERNEL(text, text_at(call, row))

Term *term_json_text(Job *job, Term *member)
{
    return term_kernel(job, text, any_shape(VALUE_BYTES), &member, 1);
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
