/* SPDX-License-Identifier: BSD-3-Clause */

/* What stands between this host and full speed. It only reads. */
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <numa.h>

#include "info.h"

enum {
	WANTED_HUGE_MIB = 256,
	WANTED_SOCKET_BYTES = 8 << 20, /* What the udp driver asks for. */
	WANTED_DESCRIPTORS = 1024,     /* Every engine with a channel. */
	JUMBO_MTU = 9000,
};

#define TEXT(...) format_cell(__VA_ARGS__).text

__attribute__((format(printf, 1, 2))) static struct cell format_cell(const char *format, ...)
{
	struct cell cell;
	va_list args;

	va_start(args, format);
	vsnprintf(cell.text, sizeof(cell.text), format, args);
	va_end(args);
	return cell;
}

/* A file's first line; empty if there is none. */
static struct cell read_line(const char *path)
{
	struct cell line = {""};
	FILE *file = fopen(path, "re");

	if (file != NULL) {
		if (fgets(line.text, sizeof(line.text), file) != NULL)
			line.text[strcspn(line.text, "\n")] = '\0';
		fclose(file);
	}
	return line;
}

/* -1 if it can't be read. */
static long read_number(const char *path)
{
	const struct cell line = read_line(path);

	return line.text[0] != '\0' ? strtol(line.text, NULL, 0) : -1;
}

/* The last part of where a link leads; empty if there is none. */
static struct cell read_link(const char *path)
{
	char target[PATH_MAX] = "";

	return format_cell("%s",
			   readlink(path, target, sizeof(target) - 1) > 0 ? basename(target) : "");
}

static void note(json_t *findings, const char *check, const char *subject, bool ok,
		 const char *found, const char *remedy)
{
	json_array_append_new(findings,
			      json_pack("{ss ss sb ss ss?}", "check", check, "subject", subject,
					"ok", ok, "found", found, "remedy", ok ? NULL : remedy));
}

/* Over the page sizes under a directory of sysfs. */
static long free_huge_mib(const char *directory)
{
	long total_kib = 0;
	glob_t sizes;

	if (glob(TEXT("%s/hugepages/hugepages-*/free_hugepages", directory), 0, NULL, &sizes) != 0)
		return 0;
	for (size_t i = 0; i < sizes.gl_pathc; i++)
		total_kib += strtol(strrchr(sizes.gl_pathv[i], '-') + 1, NULL, 10) *
			     read_number(sizes.gl_pathv[i]);
	globfree(&sizes);
	return total_kib / 1024;
}

static void check_hugepages(json_t *findings)
{
	const long free_mib = free_huge_mib("/sys/kernel/mm");

	note(findings, "hugepages", "dpdk", free_mib >= WANTED_HUGE_MIB,
	     TEXT("%ld MiB are free; a NIC under DPDK wants %d", free_mib, WANTED_HUGE_MIB),
	     "sudo dpdk-hugepages.py --setup 1G");
}

static void check_limits(json_t *findings)
{
	static const char *const buffers[] = {"rmem_max", "wmem_max"};
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	note(findings, "memlock", "dpdk,verbs", limit.rlim_cur == RLIM_INFINITY || geteuid() == 0,
	     limit.rlim_cur == RLIM_INFINITY
		     ? "unlimited"
		     : TEXT("%llu KiB may be locked for a device to reach%s",
			    (unsigned long long)limit.rlim_cur / 1024,
			    geteuid() == 0 ? ", but root may lock more" : ""),
	     "ulimit -l unlimited; to allow that, set memlock in /etc/security/limits.conf, or "
	     "LimitMEMLOCK=infinity for a service");
	getrlimit(RLIMIT_NOFILE, &limit);
	note(findings, "descriptors", "all", limit.rlim_cur >= WANTED_DESCRIPTORS,
	     TEXT("%llu may be open; an engine with its channel takes four",
		  (unsigned long long)limit.rlim_cur),
	     TEXT("ulimit -n %d", WANTED_DESCRIPTORS));
	for (size_t i = 0; i < COUNT_OF(buffers); i++) {
		const long bytes = read_number(TEXT("/proc/sys/net/core/%s", buffers[i]));

		note(findings, buffers[i], "udp", bytes >= WANTED_SOCKET_BYTES,
		     bytes < 0 ? "unknown: this network namespace doesn't show it"
			       : TEXT("%ld bytes, which bounds a socket's buffer and so the window",
				      bytes),
		     TEXT("sudo sysctl -w net.core.%s=%d", buffers[i], WANTED_SOCKET_BYTES));
	}
}

static void check_cpus(json_t *findings)
{
	const struct cell governor =
		read_line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");

	if (governor.text[0] != '\0')
		note(findings, "governor", "all", strcmp(governor.text, "performance") == 0,
		     governor.text, "sudo cpupower frequency-set -g performance");
	if (numa_available() < 0 || numa_num_configured_nodes() < 2)
		note(findings, "numa", "all", true, "one node, so every CPU is near every device",
		     NULL);
	else
		note(findings, "numa", "all", read_number("/proc/sys/kernel/numa_balancing") <= 0,
		     TEXT("%d nodes; automatic balancing, which stalls pollers, is %s",
			  numa_num_configured_nodes(),
			  read_number("/proc/sys/kernel/numa_balancing") > 0 ? "on" : "off"),
		     "sudo sysctl -w kernel.numa_balancing=0");
}

static void check_node(json_t *findings, const struct weft_device_info *device)
{
	const int node = device->bus.numa_node;
	unsigned near = 0;
	cpu_set_t allowed;

	if (node == WEFT_UNKNOWN || numa_available() < 0 ||
	    sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		near += CPU_ISSET(cpu, &allowed) && numa_node_of_cpu(cpu) == node;
	note(findings, "numa", device->name, near != 0,
	     TEXT("%u of this process's %d CPUs are on its node, %d", near, CPU_COUNT(&allowed),
		  node),
	     TEXT("run under taskset -c %s, and give the EAL those CPUs with -l",
		  device->bus.nearby_cpus));
	if (strcmp(device->driver, "dpdk") != 0)
		return;

	const long free_mib = free_huge_mib(TEXT("/sys/devices/system/node/node%d", node));

	note(findings, "hugepages", device->name, free_mib >= WANTED_HUGE_MIB,
	     TEXT("%ld MiB are free on its node, %d", free_mib, node),
	     TEXT("sudo dpdk-hugepages.py --node %d --reserve 1G", node));
}

static void check_bound(json_t *findings, const struct weft_device_info *device,
			const char *address)
{
	const bool is_vfio = strcmp(device->hardware.os_driver, "vfio-pci") == 0;
	const struct cell group = read_link(TEXT("/sys/bus/pci/devices/%s/iommu_group", address));
	const struct cell node = format_cell("/dev/vfio/%s", group.text);

	if (is_vfio && access(node.text, F_OK) == 0)
		note(findings, "binding", device->name, access(node.text, R_OK | W_OK) == 0,
		     TEXT("vfio-pci, through %s", node.text),
		     TEXT("sudo chown \"$USER\" %s", node.text));
	else
		note(findings, "binding", device->name, geteuid() == 0,
		     TEXT("%s without an IOMMU, which only root can use",
			  device->hardware.os_driver),
		     TEXT("run as root, or turn the IOMMU on and: sudo dpdk-devbind.py -b vfio-pci "
			  "%s",
			  address));
}

static void check_binding(json_t *findings, const struct weft_device_info *device)
{
	const struct weft_pci_address *pci = &device->bus.pci;
	const struct cell address =
		format_cell("%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->device, pci->function);
	/* DPDK works beside these kernel drivers. */
	const bool is_shared = strncmp(device->hardware.os_driver, "mlx", 3) == 0;

	if (device->bus.type != WEFT_BUS_PCI)
		return;
	if (strcmp(device->driver, "dpdk") == 0)
		check_bound(findings, device, address.text);
	else if (strcmp(device->driver, "udp") == 0)
		note(findings, "binding", device->name, is_shared,
		     TEXT("the kernel's %s has it, so DPDK %s", device->hardware.os_driver,
			  is_shared ? "can share it" : "can't use it"),
		     TEXT("if the host can do without this interface: sudo modprobe vfio-pci; sudo "
			  "dpdk-devbind.py -b vfio-pci %s",
			  address.text));
}

/* The name is quoted for a shell, whatever it holds. */
static struct cell ip_link_command(const struct weft_device_info *device, const char *setting)
{
	const char *name = device->hardware.os_name;

	if (strcmp(device->driver, "udp") != 0 || strchr(name, '\'') != NULL)
		return format_cell("set its interface (see rdma link, or ip link) %s", setting);
	return format_cell("sudo ip link set dev '%s' %s", name, setting);
}

static void check_link(json_t *findings, const struct weft_device_info *device)
{
	const struct weft_link_info *link = &device->link;

	if (link->state != WEFT_LINK_STATE_UNKNOWN)
		note(findings, "link", device->name, link->state == WEFT_LINK_UP,
		     link->state == WEFT_LINK_UP ? "up" : "down",
		     TEXT("check the cable, and: %s", ip_link_command(device, "up").text));
	if (link->mtu != WEFT_UNKNOWN && link->type == WEFT_LINK_ETHERNET)
		note(findings, "mtu", device->name, link->mtu >= JUMBO_MTU,
		     TEXT("%d; large transfers are fastest at %d", link->mtu, JUMBO_MTU),
		     TEXT("if the network carries jumbo frames: %s",
			  ip_link_command(device, TEXT("mtu %d", JUMBO_MTU)).text));
}

static void print_findings(json_t *findings)
{
	json_t *table = table_start("RESULT\tCHECK\tFOR\tFOUND");
	size_t problems = 0;

	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);
		const bool ok = json_is_true(json_object_get(finding, "ok"));

		table_add(table, "%s\t%s\t%s\t%s", ok ? "ok" : "MEND",
			  cell_of(finding, "check").text, cell_of(finding, "subject").text,
			  cell_of(finding, "found").text);
		if (!ok)
			table_add(table, "\t\t\t-> %s", cell_of(finding, "remedy").text);
		problems += !ok;
	}
	table_print(table);
	printf("\n%zu of %zu to mend. Each matters only to what its FOR column names.\n", problems,
	       json_array_size(findings));
	json_decref(findings);
}

enum status check_host(const struct options *options)
{
	struct weft_device_info *list;
	const enum status status = devices_find(options, &list);

	if (status != STATUS_OK)
		return status;

	json_t *findings = json_array();

	check_hugepages(findings);
	check_limits(findings);
	check_cpus(findings);
	for (const struct weft_device_info *device = list; device != NULL; device = device->next) {
		const bool is_unused = device->bus.type == WEFT_BUS_VIRTUAL &&
				       device->link.state == WEFT_LINK_DOWN;

		if ((is_unused || device->link.type == WEFT_LINK_LOOPBACK) &&
		    options->device == NULL)
			continue;
		check_link(findings, device);
		check_binding(findings, device);
		check_node(findings, device);
	}
	weft_device_list_free(list);
	(options->json ? print_json : print_findings)(findings);
	return STATUS_OK;
}
