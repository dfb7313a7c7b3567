/*
 * files.h
 *    File operations relative to an open directory.  None follows a final symbolic link when it writes,
 *    and each exits with a message when it fails.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

/* The whole file, or NULL if it cannot be opened. */
char *read_text_file(int dir, const char *name);

/* Replaces the file atomically and durably.  Only its owner can read it. */
void write_text_file(int dir, const char *name, const char *text);

void copy_file(const char *from, int dir, const char *name);
/* Copies the files and directories in one open directory to another, for their owner only. */
void copy_tree(int from, int to);

/* Changes the owner of what copy_tree() has made. */
void give_tree(int dir, uid_t user, gid_t group);

bool file_exists(int dir, const char *name);
/* The path from dir of a mount point at or under the name, to be freed; or NULL. */
char *find_mount_point(int dir, const char *name);
void remove_tree(int dir, const char *name);
/* The same, but leaves the mount points in it, with their lost+found and the directories that lead to them.
 */
void remove_tree_but_mounts(int dir, const char *name);
int open_directory(int dir, const char *name);

/* Like mkdir -p. */
void make_directories(int dir, const char *path, mode_t mode);

/* next_entry() skips "." and "..", and returns NULL at the end.  Finish with closedir(). */
DIR *list_directory(int dir, const char *name);
const char *next_entry(DIR *listing);
