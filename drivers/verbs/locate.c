/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding a device and its address, and saying what to do when either is missing. */
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/ip_address.h"
#include "verbs.h"

/* From best to worst. A link-local address is only ever used by name. */
enum address_rank {
	RANK_IPV4,
	RANK_IPV6,
	RANK_NEVER,
};

int weft_verbs_fail(const char *action)
{
	int cause = errno;
	struct rlimit limit;

	/* A limit of 0 gives EPERM. */
	if ((cause == ENOMEM || cause == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	    limit.rlim_cur != RLIM_INFINITY)
		return weft_fail(
			-ENOMEM,
			"verbs: can't %s within the memory-lock limit of %llu KiB: raise it "
			"with \"ulimit -l unlimited\", memlock in /etc/security/limits.conf, "
			"or LimitMEMLOCK=infinity for a service",
			action, (unsigned long long)limit.rlim_cur / 1024);
	return weft_fail(cause == ENOMEM || cause == EMFILE || cause == ENFILE ? -ENOMEM : -EIO,
			 "verbs: can't %s: %s", action, strerror(cause));
}

/* The libraries try further paths after this one, and so lose the reason. */
static int check_node(const char *node, const char *module)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/dev/infiniband/%s", node);
	if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) == 0)
		return 0;
	if (errno == ENOENT)
		return weft_fail(
			-ENODEV,
			"verbs: %s is missing: run \"modprobe %s\", or pass it into the container",
			path, module);
	return weft_fail(-EACCES,
			 "verbs: no permission for %s: let this user read and write it, "
			 "as rdma-core's udev rules do",
			 path);
}

static int check_listed(struct ibv_device **devices, const char *name)
{
	char known[256] = "";
	size_t used = 0;
	int error = 0;

	for (struct ibv_device **device = devices; *device != NULL; device++) {
		const char *own_name = ibv_get_device_name(*device);

		if (name == NULL || strcmp(name, own_name) == 0) {
			error = check_node((*device)->dev_name, "ib_uverbs");
			if (error == 0)
				return check_node("rdma_cm", "rdma_ucm");
		}
		if (used < sizeof(known))
			used += (size_t)snprintf(known + used, sizeof(known) - used, "%s%s",
						 used == 0 ? "" : ", ", own_name);
	}
	if (error != 0)
		return error;
	return weft_fail(-ENODEV, "verbs: no RDMA device is named \"%s\" (there are: %s)", name,
			 known);
}

int weft_verbs_check_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int error;

	if (devices != NULL && devices[0] != NULL)
		error = check_listed(devices, name);
	else
		error = weft_fail(
			-ENODEV,
			"verbs: found no RDMA device: if \"rdma link\" shows one, install "
			"ibverbs-providers and load ib_uverbs; otherwise use the udp driver");
	if (devices != NULL)
		ibv_free_device_list(devices);
	return error;
}

static int explain_bind(int cause, const struct weft_address *address)
{
	char text[WEFT_HOST_TEXT_BYTES + sizeof("[]:65535")];

	weft_ip_format(address, text, sizeof(text));
	if (cause == EADDRINUSE)
		return weft_fail(-EADDRINUSE,
				 "verbs: %s is in use: choose another port, or 0 for any free one",
				 text);
	if (cause == EACCES)
		return weft_fail(-EACCES, "verbs: no permission for %s: choose a port from 1024 up",
				 text);
	if (cause == EADDRNOTAVAIL || cause == ENODEV)
		return weft_fail(-EADDRNOTAVAIL,
				 "verbs: no RDMA device has the address of %s: \"rdma link\" shows "
				 "which interfaces to choose from",
				 text);
	errno = cause;
	return weft_verbs_fail("take a port");
}

static int bind_to(struct rdma_cm_id *id, const char *name, struct weft_address *address)
{
	union weft_sockaddr local;

	weft_ip_to_sockaddr(address, weft_ip_family(address->host), &local);
	if (rdma_bind_addr(id, &local.any) != 0)
		return explain_bind(errno, address);
	if (id->verbs == NULL)
		return explain_bind(ENODEV, address);

	const char *owner = ibv_get_device_name(id->verbs->device);

	if (name != NULL && strcmp(owner, name) != 0)
		return weft_fail(-EADDRNOTAVAIL, "verbs: that address belongs to %s, not to %s",
				 owner, name);
	address->port = ntohs(rdma_get_src_port(id));
	return 0;
}

static int bind_new(struct rdma_event_channel *events, enum rdma_port_space space, const char *name,
		    struct weft_address *address, struct rdma_cm_id **id)
{
	if (rdma_create_id(events, id, NULL, space) != 0)
		return weft_verbs_fail("create an id");

	int error = bind_to(*id, name, address);

	if (error != 0) {
		rdma_destroy_id(*id);
		*id = NULL;
	}
	return error;
}

static enum address_rank rank(const struct ifaddrs *interface, struct weft_address *address)
{
	const struct sockaddr *own = interface->ifa_addr;

	if (own == NULL || (own->sa_family != AF_INET && own->sa_family != AF_INET6) ||
	    (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
		return RANK_NEVER;
	weft_ip_from_sockaddr(own, address);
	if (weft_ip_is_link_local(address->host))
		return RANK_NEVER;
	return own->sa_family == AF_INET ? RANK_IPV4 : RANK_IPV6;
}

/* Only librdmacm knows for every kind of device which addresses are its own, so try each. */
static int bind_best(struct rdma_event_channel *events, enum rdma_port_space space,
		     const char *name, struct weft_address *address, struct rdma_cm_id **id)
{
	struct ifaddrs *interfaces;
	int error = -EADDRNOTAVAIL;

	if (getifaddrs(&interfaces) != 0)
		return weft_verbs_fail("list this host's addresses");
	for (enum address_rank wanted = 0; wanted < RANK_NEVER; wanted++) {
		for (const struct ifaddrs *interface = interfaces;
		     interface != NULL && error == -EADDRNOTAVAIL;
		     interface = interface->ifa_next) {
			struct weft_address candidate;

			if (rank(interface, &candidate) != wanted)
				continue;
			candidate.port = address->port;
			error = bind_new(events, space, name, &candidate, id);
			if (error == 0)
				*address = candidate;
		}
	}
	freeifaddrs(interfaces);
	if (error != -EADDRNOTAVAIL)
		return error;
	return weft_fail(error,
			 "verbs: %s has no IP address: give one to its interface (on InfiniBand, "
			 "to IPoIB's) and set that up",
			 name != NULL ? name : "the RDMA device");
}

int weft_verbs_bind(struct rdma_event_channel *events, enum rdma_port_space space, const char *name,
		    struct weft_address *address, struct rdma_cm_id **id)
{
	if (weft_ip_is_wildcard(address->host))
		return bind_best(events, space, name, address, id);
	return bind_new(events, space, name, address, id);
}

int weft_verbs_listen(struct rdma_cm_id *id, const struct weft_address *address)
{
	/* iWARP shares its ports with the kernel's TCP, which has its say only now. */
	return rdma_listen(id, SOMAXCONN) == 0 ? 0 : explain_bind(errno, address);
}
