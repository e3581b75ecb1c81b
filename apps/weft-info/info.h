/* SPDX-License-Identifier: BSD-3-Clause */

/* What the files of weft-info share. The program has one thread. */
#ifndef INFO_H
#define INFO_H

#include <stdbool.h>
#include <sys/types.h>

#include <jansson.h>
#include <weft.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
};

struct options {
	const char *device; /* NULL for all. */
	const char *key_file;
	bool json;
	bool verbose;
	pid_t pid; /* 0: the only process that there is to watch. */
	double interval_s;
	unsigned count; /* Of reports; 0 for no end. */
	unsigned top;
};

/* The modes. */
enum status show_devices(const struct options *options);
enum status show_atomics(const struct options *options);
enum status check_host(const struct options *options);
enum status watch_process(const struct options *options);

/* devices.c */

/* The devices that options choose, for weft_device_list_free(). */
enum status devices_find(const struct options *options, struct weft_device_info **list);

/* output.c */

/* Print one line on standard error, and return status. */
enum status complain(enum status status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Print a value on one line, and free it. */
void print_json(json_t *value);

/* A table is an array of rows, each a string with tabs between its cells. */
json_t *table_start(const char *heading);
void table_add(json_t *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Print it in columns, and free it. */
void table_print(json_t *table);

/* Text for one cell, which lasts to the end of the expression that made it. */
struct cell {
	char text[256];
};

/* A member that is a string, a number or a list of strings; "unknown" for anything else. */
struct cell cell_of(const json_t *object, const char *key);
/* Such as "1.25M". */
struct cell cell_scaled(double value);
struct cell cell_duration(double ns);

/* reader.c */

/* Connect to a process's telemetry. A pid of 0 is replaced by the only one that has any. */
enum status reader_open(pid_t *pid, int *fd);
/* The answer to "COMMAND,ID", or NULL if it is an error or the process has gone. */
json_t *reader_ask(int fd, const char *command, json_int_t id);
/* All pages of "COMMAND" or, unless it is negative, "COMMAND,ID"; or NULL likewise. */
json_t *reader_list(int fd, const char *command, json_int_t id);

#endif
