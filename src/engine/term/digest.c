/*
 * digest.c
 *    MD5 comes from OpenSSL, as PostgreSQL's own does.
 */
#include <openssl/err.h>
#include <openssl/evp.h>

#include "engine/term/digest.h"
#include "engine/term/kernels.h"

#define DIGEST_BYTES 16
#define UUID_DASHES (1 << 4 | 1 << 6 | 1 << 8 | 1 << 10)
#define TEXT_ROOM ((size_t)2 * DIGEST_BYTES + 4)

/* A dash goes before each byte whose bit is set. */
static ALWAYS_INLINE Bytes in_hexadecimal(const uint8_t *bytes, uint32_t dashes, uint8_t *text)
{
    static const char digits[] = "0123456789abcdef";
    size_t length = 0;

#pragma GCC unroll 16
    for (int i = 0; i < DIGEST_BYTES; i++) {
        if (dashes >> i & 1)
            text[length++] = '-';
        text[length++] = (uint8_t)digits[bytes[i] >> 4];
        text[length++] = (uint8_t)digits[bytes[i] & 0xf];
    }
    return (Bytes){text, length};
}

/* Nothing may fail between making OpenSSL's objects and freeing them. */
static void md5(const KernelCall *call)
{
    uint8_t *room = arena_alloc(call->scratch, call->count * TEXT_ROOM), digest[DIGEST_BYTES];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool works = context && EVP_DigestInit_ex(context, EVP_md5(), NULL);

    for (uint32_t row = 0; row < call->count; row++) {
        Bytes value = call->args[0].bytes[row];

        if (call_skips(call, row))
            call->out->bytes[row] = EMPTY_BYTES;
        else if (works && EVP_DigestInit_ex2(context, NULL, NULL) &&
                 EVP_DigestUpdate(context, value.data, value.length) &&
                 EVP_DigestFinal_ex(context, digest, NULL))
            call->out->bytes[row] = in_hexadecimal(digest, 0, room + row * TEXT_ROOM);
        else
            call->out->bytes[row] = decline_bytes(call, row);
    }
    EVP_MD_CTX_free(context);
    if (!works)
        ERR_clear_error();
}

Term *term_md5(Job *job, Term *arg)
{
    return term_kernel(job, md5, any_shape(VALUE_BYTES), &arg, 1);
}

BYTES_KERNEL(uuid_to_text, in_hexadecimal(call->args[0].bytes[row].data, UUID_DASHES,
                                          arena_alloc(call->scratch, TEXT_ROOM)))

Term *term_uuid_to_text(Job *job, Term *arg)
{
    return term_kernel(job, uuid_to_text, any_shape(VALUE_BYTES), &arg, 1);
}
