/*
 * relay.h
 *    What the gateway does to one connection's messages.  It does no input or output.
 *
 * Invariant: the server authenticates the client itself, and nothing but the startup packet and the answers
 * to the server's challenges reaches it before it has.  The gateway holds no credentials to lend.
 */
#pragma once

#include "cli/gateway/requests.h"
#include "cli/gateway/stream.h"

typedef enum Phase {
    PHASE_STARTUP,
    PHASE_CANCEL, /* a cancel request was passed on, and nothing may follow it */
    PHASE_AUTHENTICATION,
    PHASE_SERVING,
    PHASE_ENDED /* only to_client is still to be written */
} Phase;

typedef struct Relay {
    Stream to_server, to_client;
    bool needs_password; /* set by the caller: the client's account is unknown */

    Phase phase;
    int encryption_requests;
    bool challenged; /* the server awaits the client's answer */
    bool holding;    /* a message of the client's waits for the server */
    bool verbatim;   /* a replication connection, or one to another gateway */
    Reading reported, reading;
    Requests requests;
    void *statements; /* a tsearch() tree of the prepared statements that were rewritten */
    Rewrite *bound;   /* that of the last Bind */
} Relay;

void relay_init(Relay *relay, size_t buffer_size);
void relay_free(Relay *relay);

/* Examines what was read into either stream, and clears what it can. */
void relay_advance(Relay *relay);

/* Tells the client, if it is between messages, and ends the connection. */
void relay_fail(Relay *relay, const char *sqlstate, const char *text);
