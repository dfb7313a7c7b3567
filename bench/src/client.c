/*
 * client.c
 *    Runs psql or DuckDB's shell as a child process.  Both are told to exit on an error.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#include "cli/progress.h"

#define END_MARKER "end_of_answer_7c1f09"

static void spawn(Client *client)
{
    posix_spawn_file_actions_t actions;
    int requests[2];
    int replies[2];

    if (pipe2(requests, O_CLOEXEC) != 0 || pipe2(replies, O_CLOEXEC) != 0)
        fatal("could not create a pipe: %m");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, replies[1], STDOUT_FILENO);
    if (posix_spawnp(&client->pid, client->command[0], &actions, NULL, client->command, environ) != 0)
        fatal("could not run %s", client->command[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(requests[0]);
    close(replies[1]);
    client->requests = fdopen(requests[1], "w");
    client->replies = fdopen(replies[0], "r");
    if (!client->requests || !client->replies)
        fatal("out of memory");
}

static char *read_answer(Client *client)
{
    char *answer;
    size_t answer_size;
    FILE *collected = open_memstream(&answer, &answer_size);
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length;

    if (!collected)
        fatal("out of memory");
    fprintf(client->requests, "%s " END_MARKER "\n", client->echo);
    fflush(client->requests);
    while ((length = getline(&line, &capacity, client->replies)) > 0 && strcmp(line, END_MARKER "\n") != 0)
        fwrite(line, 1, length, collected);
    free(line);
    if (fclose(collected) != 0)
        fatal("out of memory");
    if (length > 0)
        return answer;
    free(answer);
    client_close(client);
    return NULL;
}

char *client_query(Client *client, const char *sql, double *milliseconds)
{
    if (!client->pid) {
        spawn(client);
        free(read_answer(client));
        if (!client->pid)
            fatal("%s did not start", client->command[0]);
    }

    double start = monotonic_seconds();

    fprintf(client->requests, "%s;\n", sql);

    char *answer = read_answer(client);

    if (milliseconds)
        *milliseconds = 1000 * (monotonic_seconds() - start);
    return answer;
}

void client_close(Client *client)
{
    if (!client->pid)
        return;
    fclose(client->requests);
    fclose(client->replies);
    waitpid(client->pid, NULL, 0);
    client->pid = 0;
}
