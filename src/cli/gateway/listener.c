/*
 * listener.c
 *    Accepts clients, and forks a process for each.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"
#include "cli/gateway/session.h"

/* Past this many connections, those over TCP wait: any user can make them, and each costs a process. */
#define MOST_CLIENTS 1000

enum {
    WATCH_UNIX,
    WATCH_TCP,
    WATCH_SIGNALS,
    WATCH_PROCESS,
    WATCH_COUNT
};

static int new_socket(int domain)
{
    int fd = socket(domain, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        fatal("could not make a socket: %m");
    return fd;
}

static int listen_at(int fd, const void *address, socklen_t size)
{
    if (bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    int error = errno;

    close(fd);
    errno = error;
    return -1;
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;

    int fd = new_socket(AF_UNIX);
    bool refused = connect(fd, address, sizeof *address) != 0 && errno == ECONNREFUSED;

    close(fd);
    return refused;
}

int listen_on_path(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    size_t length = strlen(path);

    if (length >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';
    else if (is_abandoned(&address))
        unlink(path);

    mode_t mask = umask(077);
    int fd = listen_at(new_socket(AF_UNIX), &address, offsetof(struct sockaddr_un, sun_path) + length);

    umask(mask);
    return fd;
}

int listen_on_loopback(int port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {inet_addr(GATEWAY_ADDRESS)}};
    int fd = new_socket(AF_INET);

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return listen_at(fd, &address, sizeof address);
}

/* Returns whether a process was started. */
static bool accept_client(const Gateway *gateway, const struct pollfd *watched, int which,
                          const sigset_t *blocked)
{
    int client = accept(watched[which].fd, NULL, NULL);

    if (client < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED) {
            note("the gateway could not accept a connection: %m");
            sleep(1);
        }
        return false;
    }

    pid_t child = fork();

    if (child == 0) {
        close(gateway->unix_socket);
        close(gateway->tcp_socket);
        sigprocmask(SIG_UNBLOCK, blocked, NULL);
        serve_client(client, which == WATCH_TCP,
                     which == WATCH_TCP ? gateway->server_tcp_url : gateway->server_url);
        _exit(0);
    }
    if (child < 0)
        note("the gateway could not serve a connection: %m");
    close(client);
    return child > 0;
}

static int reap_clients(void)
{
    int count = 0, status;

    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0; count++) {
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGALRM)
            note("gateway process %d ended on a signal: %s", child, strsignal(WTERMSIG(status)));
    }
    return count;
}

void gateway_serve(const Gateway *gateway)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    sigset_t blocked;
    int clients = 0;

    prctl(PR_SET_NAME, GATEWAY_PROCESS);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGQUIT, _exit); /* from "aisle stop", which wants no core file */
    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_LENGTH(handled); i++)
        sigaddset(&blocked, handled[i]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);

    struct pollfd watched[WATCH_COUNT] = {
        [WATCH_UNIX] = {gateway->unix_socket, POLLIN},
        [WATCH_TCP] = {gateway->tcp_socket, POLLIN},
        [WATCH_SIGNALS] = {signalfd(-1, &blocked, 0), POLLIN},
        [WATCH_PROCESS] = {gateway->lives_with ? (int)syscall(SYS_pidfd_open, gateway->lives_with, 0) : -1,
                           POLLIN},
    };

    if (gateway->lives_with && watched[WATCH_PROCESS].fd < 0 && errno == ESRCH)
        return;
    for (;;) {
        struct signalfd_siginfo received;

        watched[WATCH_TCP].fd = clients < MOST_CLIENTS ? gateway->tcp_socket : -1;
        if (poll(watched, WATCH_COUNT, -1) < 0 && errno != EINTR)
            fatal("the gateway could not wait for connections: %m");
        if (watched[WATCH_PROCESS].revents)
            return;
        if (watched[WATCH_SIGNALS].revents &&
            read(watched[WATCH_SIGNALS].fd, &received, sizeof received) > 0) {
            if (received.ssi_signo != SIGCHLD)
                return;
            clients -= reap_clients();
        }
        for (int which = WATCH_UNIX; which <= WATCH_TCP; which++) {
            if (watched[which].revents)
                clients += accept_client(gateway, watched, which, &blocked);
        }
    }
}
