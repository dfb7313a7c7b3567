/*
 * steps.h
 *    The steps of starting one server, for those who start nodes, standbys and restored copies.
 */
#pragma once

#include "cli/launcher/server.h"
#include "cli/launcher/settings.h"

/* In a warehouse that "aisle restore" has begun and not finished, which no other command may start. */
#define RESTORING_FILE "restoring"

typedef struct Launch {
    Warehouse warehouse;
    const Warehouse *controller;  /* of a node */
    int servers;                  /* the controller and its local nodes */
    bool skips_sync;              /* the user has given fsync=off */
    const char *const *overrides; /* options of postgres for this start alone, up to a NULL */
    int log;
    off_t log_start;
    int annex;         /* -1 if none is needed */
    char *home;        /* the server's name for the warehouse's directory */
    char *socket_home; /* the directory that holds socket/ */
    char *prefix_home; /* the directory that holds server/ */
    int prefix_dir;    /* the same, open */
} Launch;

/* Before anything is created.  Returns the user's umask. */
mode_t prepare_environment(void);

/* First, with the warehouse locked.  It stops whatever still runs there. */
void prepare_directory(Launch *launch);

/* Last. */
void release_directory(Launch *launch);

/* Runs a program as the server's account.  Returns NULL, or the end of what it printed. */
char *run_logged(Launch *launch, const char *const *argv);

/* Each makes data/, which is never half a cluster: the last renames a data.new/ that the caller has filled.
 */
void create_cluster(Launch *launch);
void copy_cluster(const Warehouse *original, const Launch *launch);
void publish_cluster(const Warehouse *warehouse);

/*
 * Returns NULL once the server takes connections, or else why it does not, without the new settings.  With
 * overrides, a controller gets no gateway and no change to its databases.
 */
char *start_server(Launch *launch, const Setting *settings, size_t setting_count, Server *server);
