/*
 * requests.h
 *    The client's messages that the server has yet to answer, so that an error can be traced to its
 *    statement.
 *
 * The protocol leaves one thing unknown: whether a failed COPY swallowed a Sync.  We assume that it did.  So
 * a request may be forgotten early, but none is awaited that will get no answer.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cli/gateway/rewrite.h"

typedef struct Request {
    char type;        /* of the client's message */
    Rewrite *rewrite; /* of the statement that it concerns, or NULL */
    size_t completed; /* how many of its statements are */
} Request;

typedef struct Requests {
    Request *list;
    size_t first, end, capacity;
    size_t rounds; /* how many of them end in ReadyForQuery */
    bool skipping; /* after an error, the server ignores all up to a Sync */
    bool copying;  /* the server reads COPY data, and ignores Syncs */
} Requests;

/* Takes a reference of its own to the rewrite. */
void requests_sent(Requests *requests, char type, Rewrite *rewrite);

/* Call for every message from the server. */
void requests_answered(Requests *requests, char type);

/* The one that the server is working on, or NULL. */
const Request *requests_current(const Requests *requests);

void requests_free(Requests *requests);
