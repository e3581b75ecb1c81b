/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of atomics. */
#include <stdio.h>
#include <string.h>

#include "info.h"

static bool look_up(unsigned op, unsigned type, struct weft_atomic_info *info)
{
	*info = (struct weft_atomic_info){.struct_bytes = sizeof(*info)};
	return weft_atomic_query(op, type, info) == 0;
}

static json_t *to_json(void)
{
	json_t *entries = json_array();
	struct weft_atomic_info info;

	for (unsigned op = 0; op < WEFT_ATOMIC_OP_COUNT; op++)
		for (unsigned type = 0; type < WEFT_ATOMIC_TYPE_COUNT; type++)
			if (look_up(op, type, &info))
				json_array_append_new(
					entries, json_pack("{ss ss si si si sb sb}", "op",
							   info.op_name, "type", info.type_name,
							   "element_bytes", info.element_bytes,
							   "align_bytes", info.align_bytes,
							   "max_count", info.max_count, "software",
							   info.software, "native", info.native));
	return entries;
}

static void append_cell(struct cell *row, const char *text)
{
	const size_t used = strlen(row->text);

	snprintf(row->text + used, sizeof(row->text) - used, "\t%s", text);
}

static void print_table(void)
{
	struct cell heading = {"TYPE\tBYTES\tALIGN"};
	struct weft_atomic_info info;

	for (unsigned op = 0; op < WEFT_ATOMIC_OP_COUNT; op++) {
		look_up(op, 0, &info);
		append_cell(&heading, info.op_name);
	}

	json_t *table = table_start(heading.text);

	for (unsigned type = 0; type < WEFT_ATOMIC_TYPE_COUNT; type++) {
		struct cell row = {""};

		for (unsigned op = 0; op < WEFT_ATOMIC_OP_COUNT; op++)
			append_cell(&row, !look_up(op, type, &info) ? "-"
					  : info.native             ? "N"
								    : "E");
		look_up(WEFT_ATOMIC_SWAP, type, &info);
		table_add(table, "%s\t%u\t%u%s", info.type_name, info.element_bytes,
			  info.align_bytes, row.text);
	}
	table_print(table);
	puts("\nSoftware executes them all, on the target's CPU.\n"
	     "N  native: lock-free, and coherent with the application's own C11 atomics\n"
	     "E  emulated under process-wide locks: atomic only among Weft's requests\n"
	     "-  has no meaning for the type");
}

enum status show_atomics(const struct options *options)
{
	if (options->json)
		print_json(to_json());
	else
		print_table();
	return STATUS_OK;
}
