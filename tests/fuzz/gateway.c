/*
 * gateway.c
 *    Feeds a relay from both sides, in pieces.  A piece is a byte of its length, plus 128 if the server sends
 * it, and then its bytes.  Whatever they are, the server must get only whole framing, and no query before it
 * has let the client in.
 */
#include "fuzz.h"

#include "cli/gateway/relay.h"

#define SMALL_BUFFER 16 /* so that short inputs make it grow and move */

/* Follows the framing of what the server receives. */
typedef struct Watcher {
    bool started;
    char header[MESSAGE_HEADER];
    size_t header_size, body_left;
} Watcher;

static void watch(Watcher *watcher, const Relay *relay, char byte)
{
    if (watcher->body_left > 0) {
        watcher->body_left--;
        return;
    }
    watcher->header[watcher->header_size++] = byte;
    if (watcher->header_size < 4U + watcher->started)
        return;

    uint32_t length = read_uint32(watcher->header + watcher->started);

    REQUIRE(length >= 4 && length < 1U << 30);
    REQUIRE(!watcher->started || relay->phase != PHASE_CANCEL);
    REQUIRE(!watcher->started || !relay->needs_password);
    REQUIRE(!watcher->started || relay->phase != PHASE_AUTHENTICATION || watcher->header[0] == 'p');
    *watcher = (Watcher){.started = true, .body_left = length - 4};
}

static void drain(Relay *relay, Watcher *watcher)
{
    Stream *streams[] = {&relay->to_server, &relay->to_client};

    relay_advance(relay);
    for (int i = 0; i < 2; i++)
        REQUIRE(streams[i]->sent <= streams[i]->cleared && streams[i]->cleared <= streams[i]->end &&
                streams[i]->end <= streams[i]->capacity);
    while (relay->to_server.sent < relay->to_server.cleared)
        watch(watcher, relay, relay->to_server.data[relay->to_server.sent++]);
    relay->to_client.sent = relay->to_client.cleared;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    Watcher watcher = {0};
    Relay relay;

    relay_init(&relay, SMALL_BUFFER);
    relay.needs_password = size % 2;
    while (data < end && relay.phase != PHASE_ENDED) {
        Stream *stream = *data & 128 ? &relay.to_client : &relay.to_server;
        size_t length = *data++ & 127;
        const uint8_t *piece_end = length < (size_t)(end - data) ? data + length : end;

        /* There is no server yet. */
        if (stream == &relay.to_client && relay.phase == PHASE_STARTUP)
            data = piece_end;
        while (data < piece_end && relay.phase != PHASE_ENDED) {
            size_t room = stream_room(stream),
                   taken = room < (size_t)(piece_end - data) ? room : (size_t)(piece_end - data);

            /* A full buffer must be waiting for something; here it grows instead. */
            if (room == 0) {
                REQUIRE(relay.holding || relay.phase == PHASE_CANCEL);
                stream->wanted = stream->capacity + 1;
                continue;
            }
            memcpy(stream->data + stream->end, data, taken);
            stream->end += taken;
            data += taken;
            drain(&relay, &watcher);
        }
    }
    relay_free(&relay);
    return 0;
}
