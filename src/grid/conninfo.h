/*
 * conninfo.h
 *    Reads and writes libpq's connection strings.
 */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/parsenodes.h"

/* The options that it gives, as DefElems of Strings. */
List *conninfo_parse(const char *conninfo);

/* "" if it is not among them. */
const char *conninfo_value(const List *options, const char *keyword);

/* Ends with a space. */
void conninfo_append(StringInfo conninfo, const char *keyword, const char *value);

/* Whether only superusers may see the option. */
bool conninfo_is_secret(const char *keyword);

/* A name, an address or a socket's directory. */
const char *conninfo_host(const List *options);
