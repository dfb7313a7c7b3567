/*
 * settings.c
 *    Sizes the server for the machine, and writes its configuration files.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launcher/files.h"
#include "cli/launcher/settings.h"

#define MEGABYTE (1024LL * 1024)

static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";

Setting parse_setting(char *text)
{
    size_t length = strspn(text, name_characters);

    if (length == 0 || text[length] != '=')
        usage_error("--set takes NAME=VALUE, not \"%s\"", text);
    if (strpbrk(text, "\r\n"))
        usage_error("the value of %.*s cannot hold a line break", (int)length, text);
    text[length] = '\0';
    return (Setting){text, text + length + 1};
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');

    return *end ? end + 1 : end;
}

static bool line_sets(const char *line, const char *name)
{
    line += strspn(line, " \t");
    return strspn(line, name_characters) == strlen(name) && strncasecmp(line, name, strlen(name)) == 0;
}

static void copy_line(FILE *out, const char *line)
{
    fprintf(out, "%.*s\n", (int)strcspn(line, "\n"), line);
}

static void print_setting(FILE *out, Setting setting)
{
    fprintf(out, "%s = '", setting.name);
    for (const char *at = setting.value; *at; at++) {
        if (*at == '\'' || *at == '\\')
            fputc(*at, out);
        fputc(*at, out);
    }
    fputs("'\n", out);
}

static char *with_setting(const char *text, Setting setting)
{
    char *result;
    size_t length;
    FILE *out = open_text(&result, &length);
    bool found = false;

    for (const char *line = text; *line; line = next_line(line)) {
        if (line_sets(line, setting.name)) {
            print_setting(out, setting);
            found = true;
        } else {
            copy_line(out, line);
        }
    }
    if (!found)
        print_setting(out, setting);
    close_text(out);
    return result;
}

char *with_settings(const char *text, const Setting *settings, size_t count)
{
    char *result = format_text("%s", text);

    for (size_t i = 0; i < count; i++) {
        char *before = result;

        result = with_setting(before, settings[i]);
        free(before);
    }
    return result;
}

void write_first_settings(int data)
{
    /* What initdb learnt about the system.  Its sizes are dropped, or they would override ours. */
    static const char *const kept[] = {"dynamic_shared_memory_type", "timezone", "log_timezone", "datestyle",
                                       "default_text_search_config"};
    char *original = read_text_file(data, "postgresql.conf");
    char *text;
    size_t length;

    if (!original)
        fatal("could not open the new postgresql.conf: %m");

    FILE *out = open_text(&text, &length);

    fputs("include 'aisle.conf'\n\n# Settings below this line override aisle.conf, and are yours to edit.\n",
          out);
    for (const char *line = original; *line; line = next_line(line)) {
        for (size_t i = 0; i < ARRAY_LENGTH(kept); i++) {
            if (line_sets(line, kept[i]))
                copy_line(out, line);
        }
    }
    close_text(out);
    write_text_file(data, "postgresql.conf", text);
    free(text);
    free(original);
}

static long long clamp(long long value, long long min, long long max)
{
    return value < min ? min : value > max ? max : value;
}

static long long memory_megabytes(void)
{
    /* A container's limit, under either version of control groups. */
    static const char *const limit_files[] = {"/sys/fs/cgroup/memory.max",
                                              "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    long long bytes = (long long)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

    for (size_t i = 0; i < ARRAY_LENGTH(limit_files); i++) {
        char *text = read_text_file(AT_FDCWD, limit_files[i]);
        long long limit = text ? strtoll(text, NULL, 10) : 0;

        if (limit > 0 && limit < bytes)
            bytes = limit;
        free(text);
    }
    return bytes / MEGABYTE;
}

static int core_count(void)
{
    cpu_set_t allowed;

    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

static long long free_disk_megabytes(int data)
{
    struct statvfs disk;

    if (fstatvfs(data, &disk) != 0)
        fatal("could not measure the free disk space: %m");
    return (long long)(disk.f_bavail * disk.f_frsize / MEGABYTE);
}

static void write_grid_settings(FILE *out, long long memory, int servers, bool is_node)
{
    if (servers > 1) {
        fprintf(out, "\n# %d servers share this machine.\n", servers);
        fprintf(out, "aisle.memory_limit = %lldMB\n", clamp(memory * 2 / 5, 64, 1 << 20));
        fprintf(out, "aisle.total_memory = %lldMB\n", clamp(memory / 2, 64, 1 << 20));
    }
    if (is_node)
        fputs(
            "\n# A node serves each of the controller's sessions, and has a slot for each of its databases.\n"
            "max_connections = 200\n"
            "max_prepared_transactions = 200\n"
            "max_replication_slots = 100\n",
            out);
}

void write_machine_settings(int data, int servers, bool is_node)
{
    long long memory = memory_megabytes() / servers;
    int cores = core_count();
    char *text;
    size_t length;
    FILE *out = open_text(&text, &length);

    fprintf(
        out,
        "# Written by every \"aisle start\", here for %d cores and %lld MB.  Override in postgresql.conf.\n",
        cores, memory);
    fputs("shared_preload_libraries = 'aisle'\n"
          "default_table_access_method = 'aisle'\n"
          "listen_addresses = ''\n"
          "unix_socket_permissions = 0700\n"
          "jit = off\n"
          "random_page_cost = 1.1\n"
          "max_locks_per_transaction = 256\n",
          out);

    fputs("\n# The engine reads through the kernel's cache, so most memory is left to that.\n", out);
    fprintf(out, "shared_buffers = %lldMB\n", clamp(memory / 16, 32, 8192));
    fprintf(out, "effective_cache_size = %lldMB\n", memory * 3 / 4);
    fprintf(out, "work_mem = %lldMB\n", clamp(memory / 256, 4, 256));
    fprintf(out, "maintenance_work_mem = %lldMB\n", clamp(memory / 32, 16, 2048));

    fprintf(out, "\nmax_worker_processes = %d\n", cores + 10);
    fprintf(out, "max_parallel_workers = %d\n", cores);
    fprintf(out, "max_parallel_workers_per_gather = %lld\n", clamp(cores / 2, 2, 16));

    fputs("\n# A bulk load should not wait for checkpoints, nor write each log file twice.\n", out);
    fprintf(out, "max_wal_size = %lldMB\n", clamp(free_disk_megabytes(data) / 8 / servers, 256, 16384));
    fprintf(out, "wal_buffers = %lldMB\n", clamp(memory / 256, 4, 64));
    fputs("checkpoint_timeout = 15min\n"
          "wal_init_zero = off\n",
          out);
    write_grid_settings(out, memory, servers, is_node);
    if (is_node) {
        fputs("\n# A standby that is away must not fill the disk.\n", out);
        fprintf(out, "max_slot_wal_keep_size = %lldMB\n",
                clamp(free_disk_megabytes(data) / 4 / servers, 512, 1 << 20));
        fputs("include_if_exists '" FALLBACK_SETTINGS_FILE "'\n", out);
    }
    close_text(out);
    write_text_file(data, "aisle.conf", text);
    free(text);
}
