/*
 * requests.c
 *    Follows the server through the client's messages, as PostgresMain() takes them.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/gateway/requests.h"

#define COPY_END 'c'

/* The server's messages that finish a request; NULL if the client's message gets no answer. */
static const char *final_answers(char type)
{
    switch (type) {
    case 'Q':
    case 'F':
    case 'S':
        return "Z";
    case 'P':
        return "1";
    case 'B':
        return "2";
    case 'C':
        return "3";
    case 'D':
        return "Tn";
    case 'E':
        return "CIs";
    default:
        return NULL;
    }
}

static bool ends_round(char type)
{
    return type == 'Q' || type == 'F' || type == 'S';
}

static void forget(Requests *requests, Request *request)
{
    requests->rounds -= ends_round(request->type);
    rewrite_release(request->rewrite);
    *request = (Request){0};
}

/* Returns the first request that gets an answer, or NULL. */
static Request *skip_to_current(Requests *requests)
{
    while (requests->first < requests->end && !final_answers(requests->list[requests->first].type))
        requests->first++;
    return requests->first < requests->end ? &requests->list[requests->first] : NULL;
}

static void append(Requests *requests, Request request)
{
    if (requests->end == requests->capacity) {
        size_t count = requests->end - requests->first;

        if (count > 0)
            memmove(requests->list, requests->list + requests->first, count * sizeof request);
        requests->first = 0;
        requests->end = count;
        requests->capacity = 2 * count + 64;
        requests->list = xrealloc(requests->list, requests->capacity * sizeof request);
    }
    requests->list[requests->end++] = request;
    requests->rounds += ends_round(request.type);
}

void requests_sent(Requests *requests, char type, Rewrite *rewrite)
{
    bool ends_copy = type == 'c' || type == 'f';

    if (requests->copying) {
        requests->copying = !ends_copy;
        return;
    }
    requests->skipping &= type != 'S';
    if (!requests->skipping && (ends_copy || final_answers(type)))
        append(requests, (Request){ends_copy ? COPY_END : type, rewrite_retain(rewrite)});
    skip_to_current(requests);
}

static void begin_copy(Requests *requests)
{
    requests->copying = true;
    for (size_t at = requests->first + 1; at < requests->end && requests->copying; at++) {
        requests->copying = requests->list[at].type != COPY_END;
        forget(requests, &requests->list[at]);
    }
}

static void skip_to_sync(Requests *requests)
{
    Request *request;

    while ((request = skip_to_current(requests)) && request->type != 'S')
        forget(requests, request);
    requests->skipping = !request;
}

void requests_answered(Requests *requests, char type)
{
    Request *current = skip_to_current(requests);

    if (!current)
        return;
    current->completed += type == 'C';
    if (type == 'G') {
        begin_copy(requests);
    } else if (type == 'E') {
        requests->copying = false;
        if (!ends_round(current->type))
            skip_to_sync(requests);
    } else if (type && strchr(final_answers(current->type), type)) {
        forget(requests, current);
        skip_to_current(requests);
    }
}

const Request *requests_current(const Requests *requests)
{
    return requests->first < requests->end ? &requests->list[requests->first] : NULL;
}

void requests_free(Requests *requests)
{
    for (size_t at = requests->first; at < requests->end; at++)
        rewrite_release(requests->list[at].rewrite);
    free(requests->list);
}
