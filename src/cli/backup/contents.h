/*
 * contents.h
 *    A backup's directory, and the file that says what is in it.
 *
 *      controller/, node1/, ...   a plain base backup of each server, with its log up to the restore point
 *      aisle_backup               written last, so a backup without it is unfinished
 */
#pragma once

#include <libpq-fe.h>

#define CONTENTS_FILE "aisle_backup"

typedef struct CopiedServer {
    char *name; /* of its directory */
    int number; /* of the local node that it is restored as; 0 for the controller */
    char *user; /* a superuser there */
    char *database;
    char *timeline;
    char *start; /* of the log that recovery needs */
    char *end;   /* of the restore point */
} CopiedServer;

/* A node of one of the controller's databases. */
typedef struct CopiedNode {
    unsigned database;
    int id;
    int number; /* its server's */
} CopiedNode;

typedef struct Contents {
    char *point; /* the restore point's name */
    int server_count;
    CopiedServer *servers; /* the controller first */
    int node_count;
    CopiedNode *nodes;
} Contents;

void contents_write(int dir, const Contents *contents);

/* Exits if the backup is unfinished, or if this program cannot restore it. */
Contents contents_read(const char *path);

/* Checks every file against its checksum, and the log up to the restore point.  Exits at the first damage. */
void contents_verify(const char *path, const Contents *contents);

/*
 * Runs one of PostgreSQL's programs, which ends with this one.  With `conn`, the service "aisle" has its
 * options, so that no password is among the arguments.  Returns NULL, or what the program printed.
 */
char *run_tool(const char *const *argv, PGconn *conn);
