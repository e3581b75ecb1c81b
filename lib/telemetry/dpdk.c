/* SPDX-License-Identifier: BSD-3-Clause */

/* The /weft commands on DPDK's telemetry socket. */
#include <errno.h>

#include <rte_telemetry.h>

#include "dpdk/compat.h"
#include "telemetry/monitor.h"

/* It belongs to one of the threads that DPDK starts for its readers. */
struct dpdk_report {
	struct wf_report base;
	unsigned depth;
	/* A container that there was no memory for is NULL, and swallows its values. */
	struct rte_tel_data *containers[WF_REPORT_MAX_DEPTH + 1];
};

static struct dpdk_report *dpdk_of(struct wf_report *report)
{
	return WF_CONTAINER_OF(report, struct dpdk_report, base);
}

static struct rte_tel_data *innermost(struct wf_report *report)
{
	return dpdk_of(report)->containers[dpdk_of(report)->depth];
}

static void open_container(struct wf_report *report, const char *name, enum wf_container container)
{
	struct rte_tel_data *outer = innermost(report);
	struct rte_tel_data *inner = outer != NULL ? rte_tel_data_alloc() : NULL;

	if (inner != NULL) {
		if (container == WF_GROUP)
			rte_tel_data_start_dict(inner);
		else
			rte_tel_data_start_array(inner, container == WF_STRING_LIST
								? RTE_TEL_STRING_VAL
								: DPDK_TEL_UINT_VAL);
		if (rte_tel_data_add_dict_container(outer, name, inner, 0) != 0) {
			rte_tel_data_free(inner);
			inner = NULL;
		}
	}
	dpdk_of(report)->containers[++dpdk_of(report)->depth] = inner;
}

static void close_container(struct wf_report *report)
{
	dpdk_of(report)->depth--;
}

static void add_number(struct wf_report *report, const char *name, uint64_t value)
{
	struct rte_tel_data *data = innermost(report);

	if (data != NULL && name != NULL)
		dpdk_tel_add_dict_uint(data, name, value);
	else if (data != NULL)
		dpdk_tel_add_array_uint(data, value);
}

/* DPDK has no null. */
static void add_string(struct wf_report *report, const char *name, const char *value)
{
	struct rte_tel_data *data = innermost(report);

	if (data != NULL && name != NULL)
		rte_tel_data_add_dict_string(data, name, value ?: "unknown");
	else if (data != NULL)
		rte_tel_data_add_array_string(data, value ?: "unknown");
}

static int answer(const char *name, const char *parameters, struct rte_tel_data *data)
{
	const struct wf_command *command = wf_command_find(name);
	struct dpdk_report report = {
		.base = {open_container, close_container, add_number, add_string},
		.containers = {data},
	};

	if (command == NULL)
		return -EINVAL;
	rte_tel_data_start_dict(data);
	wf_command_run(command, parameters, &report.base);
	return 0;
}

/* DPDK takes commands whether or not its EAL runs, and never gives them back. */
void wf_dpdk_telemetry_register(void)
{
	const struct wf_command *command;

	for (size_t i = 0; (command = wf_command_at(i)) != NULL; i++)
		rte_telemetry_register_cmd(command->name, answer, command->help);
}
