/*
 * collation.c
 *    Calls the libraries with the locale objects that PostgreSQL keeps for the life of the process.  The
 *    kernels here run on threads, and call nothing of PostgreSQL's.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"
#include "utils/pg_locale.h"

#include "engine/term/kernels.h"
#include "exec/lower/caseless.h"
#include "exec/lower/collation.h"

#ifdef USE_ICU
/* ICU's names carry its version, so these are NULL if the server's ICU is not that of our headers. */
extern __typeof__(ucol_strcollUTF8) ucol_strcollUTF8 __attribute__((weak));
extern __typeof__(ucol_nextSortKeyPart) ucol_nextSortKeyPart __attribute__((weak));
extern __typeof__(uiter_setUTF8) uiter_setUTF8 __attribute__((weak));
#endif

#define SHORT_TEXT_BYTES 1024
#define GUESSED_BYTES 32

struct TextOrder {
    Fold fold;
    HostOrder comparer;
    int sign;                 /* of the fold: 1 for the greatest */
    bool padded;              /* trailing spaces do not count */
    char provider;            /* 0 for the order of the bytes */
    bool deterministic;       /* the bytes break ties */
    pg_locale_t locale;       /* NULL for the process's own */
    const Caseless *caseless; /* may be NULL */
};

static int compare_for_sort(const HostOrder *comparer, Bytes a, Bytes b);
static uint64_t guess_by_libc(const HostOrder *comparer, Bytes text);

const TextOrder *text_order_of(Oid type, Oid collation)
{
    if ((type != TEXTOID && type != BPCHAROID) || !OidIsValid(collation))
        return NULL;

    TextOrder *order = palloc(sizeof(TextOrder));
    *order =
        (TextOrder){.comparer = {compare_for_sort, true}, .padded = type == BPCHAROID, .deterministic = true};
    if (collation_is_bytewise(collation))
        return order;
    order->locale = pg_newlocale_from_collation(collation);
    order->provider = order->locale ? order->locale->provider : COLLPROVIDER_LIBC;
    order->deterministic = !order->locale || order->locale->deterministic;
    order->comparer.guess = order->provider == COLLPROVIDER_LIBC ? guess_by_libc : NULL;
#ifdef USE_ICU
    if (order->provider == COLLPROVIDER_ICU && GetDatabaseEncoding() == PG_UTF8 && ucol_strcollUTF8) {
        order->caseless = order->deterministic ? NULL : caseless_of(order->locale);
        return order;
    }
#endif
    return order->provider == COLLPROVIDER_LIBC ? order : NULL;
}

static Bytes significant(const TextOrder *order, Bytes text)
{
    return order->padded ? without_trailing_spaces(text) : text;
}

static const char *terminated(Bytes text, char *copy)
{
    memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    return copy;
}

static int collate_by_libc(const TextOrder *order, Bytes a, Bytes b)
{
    char short_texts[SHORT_TEXT_BYTES];
    size_t size = a.length + b.length + 2;
    char *room = size <= sizeof short_texts ? short_texts : malloc(size);

    if (!room)
        engine_fail(FAILURE_OUT_OF_MEMORY, "out of memory");

    const char *left = terminated(a, room), *right = terminated(b, room + a.length + 1);
    int result = order->locale ? strcoll_l(left, right, order->locale->info.lt) : strcoll(left, right);
    if (room != short_texts)
        free(room);
    return result;
}

#ifdef USE_ICU
static void check_status(UErrorCode status)
{
    if (U_FAILURE(status))
        engine_fail(FAILURE_OUT_OF_MEMORY, "collation failed with ICU's error %d", (int)status);
}
#endif

static int collate(const TextOrder *order, Bytes a, Bytes b)
{
#ifdef USE_ICU
    if (order->provider == COLLPROVIDER_ICU) {
        UErrorCode status = U_ZERO_ERROR;
        int result = ucol_strcollUTF8(order->locale->info.icu.ucol, (const char *)a.data, (int32)a.length,
                                      (const char *)b.data, (int32)b.length, &status);
        check_status(status);
        return result;
    }
#endif
    return collate_by_libc(order, a, b);
}

static int compare(const TextOrder *order, Bytes a, Bytes b)
{
    a = significant(order, a);
    b = significant(order, b);

    int result;
#ifdef USE_ICU
    if (order->caseless && caseless_compare(a, b, &result))
        return (result > 0) - (result < 0);
#endif

    int by_bytes = bytes_compare(a, b);
    result = by_bytes != 0 && order->provider ? collate(order, a, b) : 0;
    if (result == 0 && order->deterministic)
        result = by_bytes;
    return (result > 0) - (result < 0);
}

static const TextOrder *order_of(const HostOrder *comparer)
{
    return (const TextOrder *)((const char *)comparer - offsetof(TextOrder, comparer));
}

static int compare_for_sort(const HostOrder *comparer, Bytes a, Bytes b)
{
    return compare(order_of(comparer), a, b);
}

/* strxfrm() does not always agree with strcoll(), so the start of its key is no more than a guess. */
static uint64_t guess_by_libc(const HostOrder *comparer, Bytes text)
{
    const TextOrder *order = order_of(comparer);
    char start[GUESSED_BYTES + 1], key[SHORT_TEXT_BYTES];
    size_t length = LESSER(significant(order, text).length, GUESSED_BYTES);
    uint64_t word = 0;

    while (length > 0 && length < text.length && (text.data[length] & 0xc0) == 0x80)
        length--;
    terminated((Bytes){text.data, length}, start);
    length = order->locale ? strxfrm_l(key, start, sizeof key, order->locale->info.lt)
                           : strxfrm(key, start, sizeof key);
    for (size_t i = 0; i < sizeof word; i++)
        word = word << 8 | (i < length && length < sizeof key ? (uint8)key[i] : 0);
    return word;
}

const HostOrder *text_order_comparer(const TextOrder *order)
{
    return &order->comparer;
}

INT_KERNEL(compare_rows, compare(call->term->data, call->args[0].bytes[row], call->args[1].bytes[row]))

Term *text_order_compare(Job *job, const TextOrder *order, Term *left, Term *right)
{
    return with_data(term_kernel(job, compare_rows, int_shape(-1, 1, false), (Term *[]){left, right}, 2),
                     order);
}

#ifdef USE_ICU
/* ICU's key has no zero byte, so one can part it from the bytes that break ties. */
static Bytes sort_key(const TextOrder *order, Bytes text, Arena *scratch)
{
    size_t tie_bytes = order->deterministic ? text.length : 0;

    for (size_t room = 2 * text.length + 16; room <= PG_INT32_MAX; room *= 4) {
        uint8 *key = arena_alloc(scratch, room + tie_bytes);
        UErrorCode status = U_ZERO_ERROR;
        uint32 state[2] = {0, 0};
        UCharIterator characters;

        uiter_setUTF8(&characters, (const char *)text.data, (int32)text.length);

        size_t length =
            ucol_nextSortKeyPart(order->locale->info.icu.ucol, &characters, state, key, (int32)room, &status);
        check_status(status);
        if (length < room) {
            key[length] = 0;
            memcpy(key + length + 1, text.data, tie_bytes);
            return (Bytes){key, length + 1 + tie_bytes};
        }
    }
    engine_fail(FAILURE_PROGRAM_LIMIT, "text is too long to sort in an ICU collation");
}

BYTES_KERNEL(sort_keys, sort_key(call->term->data, significant(call->term->data, call->args[0].bytes[row]),
                                 call->scratch))

/* A sort key ends in a zero byte, so it differs from all printable ASCII. */
static Bytes equality_key(const TextOrder *order, Bytes text, Arena *scratch)
{
    Bytes ascii;

    return caseless_ascii(order->caseless, text, scratch, &ascii) ? ascii : sort_key(order, text, scratch);
}

BYTES_KERNEL(equality_keys,
             equality_key(call->term->data, significant(call->term->data, call->args[0].bytes[row]),
                          call->scratch))
#endif

Term *text_equality_key(Job *job, const TextOrder *order, Term *text)
{
#ifdef USE_ICU
    if (order->caseless)
        return with_data(term_kernel(job, equality_keys, any_shape(VALUE_BYTES), &text, 1), order);
#endif
    return text_order_key(job, order, text);
}

Term *text_order_key(Job *job, const TextOrder *order, Term *text)
{
#ifdef USE_ICU
    if (order->provider == COLLPROVIDER_ICU)
        return with_data(term_kernel(job, sort_keys, any_shape(VALUE_BYTES), &text, 1), order);
#endif
    return NULL;
}

/* Of equal values, PostgreSQL keeps the earlier char(n) and the later text. */
static Bytes fold_extreme(const Fold *fold, Bytes state, Bytes value, Arena *scratch)
{
    const TextOrder *order = (const TextOrder *)fold;

    return compare(order, state, value) * order->sign + order->padded > 0 ? state : value;
}

const Fold *text_order_extreme(const TextOrder *order, bool greatest)
{
    TextOrder *copy = palloc(sizeof(TextOrder));

    *copy = *order;
    copy->fold.combine = fold_extreme;
    copy->sign = greatest ? 1 : -1;
    return &copy->fold;
}

bool letters_are_ascii(Oid collation)
{
#if PG_VERSION_NUM >= 180000
    return pg_newlocale_from_collation(collation)->ctype_is_c;
#else
    return lc_ctype_is_c(collation);
#endif
}

bool ascii_case_is_plain(Oid collation)
{
    static const char small[] = "abcdefghijklmnopqrstuvwxyz", capital[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    return OidIsValid(collation) && strcmp(str_toupper(small, strlen(small), collation), capital) == 0 &&
           strcmp(str_tolower(capital, strlen(capital), collation), small) == 0;
}
