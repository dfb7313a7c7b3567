/*
 * shortcut.c
 *    Peeks at the messages' headers alone.  Whatever else it finds is left in the socket, for the relay to
 *    judge.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/gateway/shortcut.h"

#define PIPE_BYTES (1 << 20)

/* Some clients send a message for each row, and a peek costs more than copying this much. */
#define LEAST_MESSAGE_BYTES 4096

/* 0 unless a long CopyData message starts there. */
static size_t copy_data_at(int socket, size_t offset)
{
    char header[MESSAGE_HEADER];

    if (setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &(int){(int)offset}, sizeof(int)) != 0 ||
        recv(socket, header, sizeof header, MSG_PEEK | MSG_DONTWAIT) != sizeof header)
        return 0;

    uint32_t length = read_uint32(header + 1);

    return header[0] == 'd' && length >= LEAST_MESSAGE_BYTES && length <= MAX_MESSAGE_BYTES
               ? (size_t)length + 1
               : 0;
}

static bool open_pipe(Shortcut *shortcut)
{
    if (!shortcut->is_open && pipe2(shortcut->pipe, O_NONBLOCK | O_CLOEXEC) == 0) {
        shortcut->is_open = true;
        fcntl(shortcut->pipe[0], F_SETPIPE_SZ, PIPE_BYTES);
    }
    return shortcut->is_open;
}

void shortcut_rest(Shortcut *shortcut)
{
    if (shortcut->is_open && shortcut->held == 0) {
        close(shortcut->pipe[0]);
        close(shortcut->pipe[1]);
        shortcut->is_open = false;
    }
}

size_t shortcut_fill(Shortcut *shortcut, int socket, Stream *stream)
{
    size_t known = stream->passing;
    int waiting;

    if (shortcut->held > 0 || stream->sent < stream->end || !open_pipe(shortcut) ||
        ioctl(socket, FIONREAD, &waiting) != 0)
        return 0;
    for (size_t size; known < (size_t)waiting && (size = copy_data_at(socket, known)) > 0;)
        known += size;

    size_t wanted = known < (size_t)waiting ? known : (size_t)waiting;
    ssize_t got = wanted > 0 ? splice(socket, NULL, shortcut->pipe[1], NULL, wanted, SPLICE_F_NONBLOCK) : 0;

    if (got <= 0)
        return 0;
    stream->passing = known - (size_t)got;
    return shortcut->held = (size_t)got;
}

bool shortcut_flush(Shortcut *shortcut, int socket)
{
    while (shortcut->held > 0) {
        ssize_t written = splice(shortcut->pipe[0], NULL, socket, NULL, shortcut->held, SPLICE_F_NONBLOCK);

        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        if (written <= 0) {
            shortcut->held = 0;
            return false;
        }
        shortcut->held -= (size_t)written;
    }
    return true;
}
