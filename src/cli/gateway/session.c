/*
 * session.c
 *    Pumps bytes between a client and the server, through a relay.
 *
 * Neither direction ever waits for the other, so a client may write as much ahead as it could to the server.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/link.h"
#include "cli/gateway/relay.h"
#include "cli/gateway/session.h"
#include "cli/gateway/shortcut.h"

#define BUFFER_BYTES (256 << 10)
#define LOGIN_SECONDS 60 /* the server's default authentication_timeout */

/* libpq sends COPY's rows 8 kB at a time.  Waking for each costs the client more than the copy does. */
#define SMALL_WRITE_BYTES 8000
#define GATHERED_BYTES (128 << 10)
#define GATHERING_MICROSECONDS 150

typedef struct Side {
    Link link;
    Stream *in, *out;
    bool read_ended, write_ended;
    size_t last_read;  /* bytes */
    Shortcut shortcut; /* of bytes on their way to this side */
} Side;

static bool has_output(const Side *side)
{
    return !side->write_ended && (side->shortcut.held > 0 || side->out->sent < side->out->cleared);
}

static void flush(Side *side)
{
    Stream *out = side->out;

    side->write_ended |= !shortcut_flush(&side->shortcut, side->link.socket);
    if (side->shortcut.held > 0)
        return;
    while (has_output(side)) {
        ssize_t written = link_write(&side->link, out->data + out->sent, out->cleared - out->sent);

        if (written == 0)
            return;
        side->write_ended = written < 0;
        out->sent += written > 0 ? written : 0;
    }
    out->sent = out->cleared; /* what a closed side cannot take is dropped */
}

static void fill(Side *side, Shortcut *shortcut)
{
    Stream *in = side->in;

    if (shortcut && (side->last_read = shortcut_fill(shortcut, side->link.socket, in)) > 0)
        return;
    size_t room = stream_room(in);
    ssize_t got = link_read(&side->link, in->data + in->end, room);

    side->read_ended = got < 0;
    side->last_read = got > 0 ? got : 0;
    in->end += side->last_read;
}

static void wait_and_fill(Side sides[2], bool takes_shortcut)
{
    struct pollfd polled[2];
    bool reads[2], buffered = false;

    for (int i = 0; i < 2; i++) {
        Side *side = &sides[i];

        reads[i] = !side->read_ended && stream_room(side->in) > 0;
        buffered |= reads[i] && link_has_buffered(&side->link);

        short events = (reads[i] ? POLLIN : 0) |
                       (has_output(side) || (reads[i] && side->link.tls_must_write) ? POLLOUT : 0);

        polled[i] = (struct pollfd){events ? side->link.socket : -1, events};
    }
    if (poll(polled, 2, buffered ? 0 : -1) < 0 && errno != EINTR)
        fatal("could not wait for a connection: %m");
    for (int i = 0; i < 2; i++) {
        if (reads[i] && (polled[i].revents || link_has_buffered(&sides[i].link)))
            fill(&sides[i], i == 0 && takes_shortcut ? &sides[1].shortcut : NULL);
    }
}

/* The server's socket admits its own account and root, and no looser a rule may stand in front of it. */
static bool is_own_account(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static void reach_server(Relay *relay, Side *server, const char *url, bool over_tcp, int client)
{
    if (!over_tcp && !is_own_account(client)) {
        relay_fail(relay, "28000", "this gateway's socket serves only the account that runs it");
        return;
    }

    char *error = link_to_server(&server->link, url, over_tcp);

    if (error) {
        size_t length = strlen(error);

        error[length - (length > 0 && error[length - 1] == '\n')] = '\0';
        relay_fail(relay, "57P03",
                   error); /* cannot_connect_now, so that pg_isready does not say "accepting" */
        free(error);
    }
}

void serve_client(int socket, bool over_tcp, const char *server_url)
{
    Relay relay;
    Side sides[2] = {{.link = {socket}, .in = &relay.to_server, .out = &relay.to_client},
                     {.link = {-1}, .in = &relay.to_client, .out = &relay.to_server}};
    Side *client = &sides[0], *server = &sides[1];
    bool logged_in = false;

    relay_init(&relay, BUFFER_BYTES);
    relay.needs_password = over_tcp;
    if (over_tcp)
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    alarm(LOGIN_SECONDS);
    for (;;) {
        relay_advance(&relay);
        if (!server->link.conn && relay.phase != PHASE_STARTUP && relay.phase != PHASE_ENDED)
            reach_server(&relay, server, server_url, over_tcp, socket);
        if (!logged_in && relay.phase == PHASE_SERVING) {
            logged_in = true;
            alarm(0);
        }
        if (relay.phase == PHASE_ENDED)
            server->read_ended = server->write_ended = true;
        flush(server);
        if (!relay.requests.copying)
            shortcut_rest(&server->shortcut);
        flush(client);
        if (client->write_ended || (server->read_ended && !has_output(client)) ||
            (client->read_ended && !server->link.conn))
            break;
        /* The server learns that the client has gone only after all that the client sent. */
        if (client->read_ended && !relay.holding && !has_output(server) && !server->write_ended) {
            shutdown(server->link.socket, SHUT_WR);
            server->write_ended = true;
        }
        if (relay.requests.copying && client->last_read >= SMALL_WRITE_BYTES &&
            client->last_read < GATHERED_BYTES)
            usleep(GATHERING_MICROSECONDS);
        client->last_read = 0;
        wait_and_fill(sides,
                      relay.requests.copying && !over_tcp && !server->link.tls && !server->write_ended);
    }
    relay_free(&relay);
}
