/* SPDX-License-Identifier: BSD-3-Clause */

/* Complaints, JSON and tables. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "info.h"

enum {
	MAX_COLUMNS = 24
};

enum status complain(enum status status, const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fputs("weft-info: ", stderr);
	for (const char *c = line; *c != '\0'; c++)
		fputc(iscntrl((unsigned char)*c) ? '?' : *c, stderr);
	fputc('\n', stderr);
	return status;
}

void print_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(value);
}

json_t *table_start(const char *heading)
{
	return json_pack("[s]", heading);
}

void table_add(json_t *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	json_array_append_new(table, json_vsprintf(format, args));
	va_end(args);
}

void table_print(json_t *table)
{
	int widths[MAX_COLUMNS] = {0};

	for (int pass = 0; pass < 2; pass++)
		for (size_t row = 0; row < json_array_size(table); row++) {
			const char *cell = json_string_value(json_array_get(table, row));

			for (size_t column = 0; cell != NULL && column < MAX_COLUMNS; column++) {
				const int length = (int)strcspn(cell, "\t");
				const bool is_last = cell[length] == '\0';

				widths[column] = MAX(widths[column], length);
				if (pass == 1)
					printf("%-*.*s%s", is_last ? 0 : widths[column], length,
					       cell, is_last ? "\n" : "  ");
				cell = is_last ? NULL : cell + length + 1;
			}
		}
	json_decref(table);
}

struct cell cell_of(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	struct cell cell = {"unknown"};

	if (json_is_string(value))
		snprintf(cell.text, sizeof(cell.text), "%s", json_string_value(value));
	if (json_is_integer(value))
		snprintf(cell.text, sizeof(cell.text), "%" JSON_INTEGER_FORMAT,
			 json_integer_value(value));
	for (size_t i = 0, used = 0; i < json_array_size(value); i++, used = strlen(cell.text))
		snprintf(cell.text + used, sizeof(cell.text) - used, "%s%s", i == 0 ? "" : ",",
			 json_string_value(json_array_get(value, i)) ?: "unknown");
	/* It may have come from another user's process. */
	for (char *c = cell.text; *c != '\0'; c++)
		if (!isprint((unsigned char)*c))
			*c = '?';
	return cell;
}

/* Each unit is a thousand of the one before, and NULL follows the last. */
static struct cell in_units(double value, const char *const *units)
{
	struct cell cell;

	for (; value >= 999.5 && units[1] != NULL; units++)
		value /= 1000;
	snprintf(cell.text, sizeof(cell.text), value < 999.5 ? "%.3g%s" : "%.0f%s", value, *units);
	return cell;
}

struct cell cell_scaled(double value)
{
	return in_units(value, (const char *const[]){"", "k", "M", "G", "T", NULL});
}

struct cell cell_duration(double ns)
{
	return in_units(ns, (const char *const[]){"ns", "us", "ms", "s", NULL});
}
