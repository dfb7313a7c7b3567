/*
 * relay.c
 *    Frames both directions of PostgreSQL's protocol, and picks out the few messages that the gateway
 *    changes.
 *
 * A message that is framed well but malformed inside is passed on, for the other side to refuse.
 */
#include <search.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/gateway/relay.h"

/* The server's own limits. */
#define MAX_STARTUP_BYTES 10000
#define MAX_PASSWORD_BYTES 65535
#define MAX_SMALL_MESSAGE_BYTES 10000
#define MAX_NAME_BYTES 63

#define CANCEL_REQUEST 80877102
#define TLS_REQUEST 80877103
#define GSS_REQUEST 80877104

#define PROTOCOL_VIOLATION "08P01"

enum {
    AUTHENTICATION_OK = 0,
    AUTHENTICATION_PASSWORD = 3,
    AUTHENTICATION_MD5 = 5,
    AUTHENTICATION_SASL = 10,
    AUTHENTICATION_SASL_FINAL = 12
};

typedef struct Prepared {
    char name[MAX_NAME_BYTES + 1];
    Rewrite *rewrite;
} Prepared;

void relay_fail(Relay *relay, const char *sqlstate, const char *text)
{
    Stream *stream = &relay->to_client;

    stream->end = stream->cleared;
    if (stream->passing == 0)
        send_report(stream, 'E', "FATAL", sqlstate, text);
    relay->phase = PHASE_ENDED;
}

static int compare_names(const void *a, const void *b)
{
    return strncmp(a, b, MAX_NAME_BYTES);
}

static void free_prepared(void *prepared)
{
    rewrite_release(((Prepared *)prepared)->rewrite);
    free(prepared);
}

static Prepared *find_prepared(const Relay *relay, const char *name)
{
    Prepared **found = name ? tfind(name, &relay->statements, compare_names) : NULL;

    return found ? *found : NULL;
}

/* With a NULL rewrite, forgets the name. */
static void remember_prepared(Relay *relay, const char *name, Rewrite *rewrite)
{
    Prepared *prepared = find_prepared(relay, name);

    if (prepared) {
        tdelete(name, &relay->statements, compare_names);
        free_prepared(prepared);
    }
    if (rewrite) {
        prepared = xcalloc(1, sizeof *prepared);
        memcpy(prepared->name, name, strnlen(name, MAX_NAME_BYTES));
        prepared->rewrite = rewrite_retain(rewrite);
        if (!tsearch(prepared, &relay->statements, compare_names))
            fatal("out of memory");
    }
}

/* From the client.  Each function returns whether it has dealt with a message. */

static bool asks_for_replication(Cursor parameters)
{
    for (const char *name, *value; (name = next_string(&parameters)) && (value = next_string(&parameters));) {
        if (strcmp(name, "replication") == 0)
            return !strchr("0fFnN", *value) && strncasecmp(value, "of", 2) != 0;
    }
    return false;
}

static bool take_startup_packet(Relay *relay)
{
    Stream *stream = &relay->to_server;
    const char *packet = stream_peek(stream, 4);

    if (!packet)
        return false;

    uint32_t size = read_uint32(packet);

    if (size < 8 || size > MAX_STARTUP_BYTES + 4) {
        relay_fail(relay, PROTOCOL_VIOLATION, "invalid length of startup packet");
        return false;
    }
    if (!stream_peek(stream, size))
        return false;

    uint32_t code = read_uint32(packet + 4);

    if ((code == TLS_REQUEST || code == GSS_REQUEST) && relay->encryption_requests++ < 2) {
        stream_replace(stream, size, "", 0);
        stream_replace(&relay->to_client, 0, "N", 1);
        return true;
    }
    if (code != CANCEL_REQUEST && code >> 16 != 3) {
        relay_fail(relay, "0A000", "unsupported frontend protocol: the gateway speaks version 3");
        return false;
    }
    relay->phase = code == CANCEL_REQUEST ? PHASE_CANCEL : PHASE_AUTHENTICATION;
    relay->verbatim = asks_for_replication((Cursor){packet + 8, packet + size});
    requests_sent(&relay->requests, 'Q', NULL); /* like a query, it ends in ReadyForQuery */
    stream_pass(stream, size);
    return true;
}

static bool take_statement(Relay *relay, char type, size_t size)
{
    Stream *stream = &relay->to_server;
    const char *bytes = stream_peek(stream, size);

    if (!bytes)
        return false;

    /* What was sent before may change how text is read, and the server says so only with ReadyForQuery. */
    relay->holding = relay->requests.rounds > 0 && !relay->requests.copying;
    if (relay->holding)
        return false;

    Cursor body = body_of(bytes, size);
    const char *name = type == 'P' ? next_string(&body) : "";
    const char *text = next_string(&body);
    Rewrite *rewrite = text ? rewrite_statements(text, body.at - 1 - text, &relay->reading) : NULL;

    if (text && !relay->requests.skipping)
        remember_prepared(relay, name, type == 'P' ? rewrite : NULL);
    requests_sent(&relay->requests, type, rewrite);
    if (!rewrite) {
        stream_pass(stream, size);
        return true;
    }

    Message message = message_start(type);

    if (type == 'P')
        message_add_string(&message, name);
    message_add_string(&message, rewrite_text(rewrite));
    message_add(&message, body.at, body.end - body.at);
    message_send(&message, stream, size);
    rewrite_release(rewrite);
    return true;
}

/* Bind, Describe and Close name their statement in their first bytes. */
static bool take_reference(Relay *relay, char type, size_t size)
{
    size_t head = size < MAX_SMALL_MESSAGE_BYTES ? size : MAX_SMALL_MESSAGE_BYTES;
    const char *bytes = stream_peek(&relay->to_server, head);

    if (!bytes)
        return false;

    Cursor body = body_of(bytes, head);
    bool names_statement = type == 'B' ? next_string(&body) != NULL : body.at < body.end && *body.at++ == 'S';
    const Prepared *prepared = names_statement ? find_prepared(relay, next_string(&body)) : NULL;
    Rewrite *rewrite = prepared ? prepared->rewrite : NULL;

    requests_sent(&relay->requests, type, rewrite);
    if (type == 'B') {
        rewrite_release(relay->bound);
        relay->bound = rewrite_retain(rewrite);
    } else if (type == 'C' && prepared) {
        remember_prepared(relay, prepared->name, NULL);
    }
    stream_pass(&relay->to_server, size);
    return true;
}

static uint32_t length_limit(const Relay *relay, char type)
{
    if (relay->phase == PHASE_AUTHENTICATION && type == 'p')
        return MAX_PASSWORD_BYTES;
    return type && strchr("QPBFd", type) ? MAX_MESSAGE_BYTES : MAX_SMALL_MESSAGE_BYTES;
}

static bool take_client_message(Relay *relay)
{
    const char *header = stream_peek(&relay->to_server, MESSAGE_HEADER);

    relay->holding = false;
    if (!header)
        return false;

    char type = header[0];
    uint32_t length = read_uint32(header + 1);
    size_t size = (size_t)length + 1;

    if (length < 4 || length > length_limit(relay, type)) {
        char *text = format_text("invalid message length: %u bytes, where the limit is %u", length,
                                 length_limit(relay, type));

        relay_fail(relay, PROTOCOL_VIOLATION, text);
        free(text);
        return false;
    }
    if (relay->phase == PHASE_AUTHENTICATION) {
        relay->holding = !relay->challenged;
        if (relay->holding)
            return false;
        if (type != 'p') {
            relay_fail(relay, PROTOCOL_VIOLATION, "expected a password message");
            return false;
        }
        relay->challenged = false;
    } else if (!relay->verbatim) {
        if (type == 'Q' || type == 'P')
            return take_statement(relay, type, size);
        if (type == 'B' || type == 'D' || type == 'C')
            return take_reference(relay, type, size);
        requests_sent(&relay->requests, type, type == 'E' ? relay->bound : NULL);
    }
    stream_pass(&relay->to_server, size);
    return true;
}

/* From the server.  These functions have the whole message, and clear it. */

/* A TLS channel ends here, so the client cannot bind to it, and would refuse the offer as an attack. */
static void drop_channel_binding(Relay *relay, const char *bytes, size_t size)
{
    Cursor body = body_of(bytes, size);
    Message message = message_start('R');

    message_add(&message, body.at, 4);
    body.at += 4;
    for (const char *mechanism; (mechanism = next_string(&body));) {
        if (!strstr(mechanism, "-PLUS"))
            message_add_string(&message, mechanism);
    }
    message_send(&message, &relay->to_client, size);
}

static void take_authentication(Relay *relay, const char *bytes, size_t size)
{
    if (size < MESSAGE_HEADER + 4) {
        relay_fail(relay, PROTOCOL_VIOLATION, "the server sent an invalid authentication request");
        return;
    }

    uint32_t code = read_uint32(bytes + MESSAGE_HEADER);

    if (relay->needs_password && code != AUTHENTICATION_PASSWORD && code != AUTHENTICATION_MD5 &&
        code != AUTHENTICATION_SASL) {
        relay_fail(relay, "28000",
                   "the gateway serves TCP only with a password, and the server asks this role for none");
        return;
    }
    relay->needs_password = false;
    relay->challenged = code != AUTHENTICATION_OK && code != AUTHENTICATION_SASL_FINAL;
    if (code == AUTHENTICATION_OK)
        relay->phase = PHASE_SERVING;
    if (code == AUTHENTICATION_SASL)
        drop_channel_binding(relay, bytes, size);
    else
        stream_pass(&relay->to_client, size);
}

static void take_parameter(Relay *relay, const char *bytes, size_t size)
{
    Cursor body = body_of(bytes, size);
    const char *name = next_string(&body), *value = next_string(&body);

    if (value) {
        relay->verbatim |= strcmp(name, GATEWAY_PARAMETER) == 0;
        reading_set(&relay->reported, name, value);
    }
    stream_pass(&relay->to_client, size);
}

/* Lets a second gateway, or "aisle run", know that its text is translated here. */
static void announce(Relay *relay)
{
    Message message = message_start('S');

    message_add_string(&message, GATEWAY_PARAMETER);
    message_add_string(&message, "on");
    message_send(&message, &relay->to_client, 0);
}

static bool take_server_message(Relay *relay)
{
    Stream *stream = &relay->to_client;
    const char *bytes = stream_peek(stream, MESSAGE_HEADER);

    if (!bytes)
        return false;

    char type = bytes[0];
    uint32_t length = read_uint32(bytes + 1);
    size_t size = (size_t)length + 1;
    bool authenticating = relay->phase == PHASE_AUTHENTICATION;
    const Request *request =
        type == 'E' || type == 'N' || type == 'C' ? requests_current(&relay->requests) : NULL;
    const Rewrite *rewrite = request ? request->rewrite : NULL;

    /* A postmaster that cannot fork says so in the old protocol, which has no length. */
    if (length < 4 || length > (authenticating ? MAX_PASSWORD_BYTES : INT32_MAX)) {
        relay_fail(relay, PROTOCOL_VIOLATION, "the server sent a message of an invalid length");
        return false;
    }
    if ((rewrite || type == 'R' || type == 'S') && !stream_peek(stream, size))
        return false;

    if (rewrite && type == 'C')
        rewrite_tag(rewrite, request->completed, stream, size);
    else if (rewrite)
        rewrite_report(rewrite, stream, size);
    else if (type == 'R' && authenticating)
        take_authentication(relay, bytes, size);
    else if (type == 'S')
        take_parameter(relay, bytes, size);
    else
        stream_pass(stream, size);
    if (authenticating && relay->phase == PHASE_SERVING)
        announce(relay);
    if (type == 'Z')
        relay->reading = relay->reported;
    if (type != 'D' && type != 'd')
        requests_answered(&relay->requests, type);
    return true;
}

static bool in_session(const Relay *relay)
{
    return relay->phase == PHASE_AUTHENTICATION || relay->phase == PHASE_SERVING;
}

void relay_advance(Relay *relay)
{
    while (relay->phase == PHASE_STARTUP && take_startup_packet(relay))
        continue;
    while (in_session(relay) && take_server_message(relay))
        continue;
    while (in_session(relay) && take_client_message(relay))
        continue;
}

void relay_init(Relay *relay, size_t buffer_size)
{
    *relay = (Relay){0};
    stream_init(&relay->to_server, buffer_size);
    stream_init(&relay->to_client, buffer_size);
}

void relay_free(Relay *relay)
{
    stream_free(&relay->to_server);
    stream_free(&relay->to_client);
    requests_free(&relay->requests);
    tdestroy(relay->statements, free_prepared);
    rewrite_release(relay->bound);
}
