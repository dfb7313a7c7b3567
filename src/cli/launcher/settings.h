/*
 * settings.h
 *    The server's configuration files.  Later ones win:
 *
 *      aisle.conf             sized for the machine, rewritten by each start
 *      fallback.conf          of a node that has a standby
 *      postgresql.conf        the user's edits
 *      postgresql.auto.conf   ALTER SYSTEM and "aisle start --set"
 *
 * data is the open data directory; call these as the server's account.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define USER_SETTINGS_FILE "postgresql.auto.conf"
#define FALLBACK_SETTINGS_FILE "fallback.conf"

typedef struct Setting {
    const char *name;
    const char *value;
} Setting;

/* Splits "name=value" in place. */
Setting parse_setting(char *text);

/* Once, after initdb. */
void write_first_settings(int data);

/* The controller and its local nodes, `servers` in all, share the machine's memory. */
void write_machine_settings(int data, int servers, bool is_node);

/* The text of a configuration file with these settings in it; a copy, if it has them already. */
char *with_settings(const char *text, const Setting *settings, size_t count);
