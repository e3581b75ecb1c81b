/* SPDX-License-Identifier: BSD-3-Clause */

/* fi_getinfo(): an offer of each type of endpoint at each address that suits. It opens nothing. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "provider.h"

#define FABRIC_NAME "weft"
/* libfabric's own flag, with which ofi_rxm and its like look for something to lie on top of. */
#define FOR_A_LAYER (UINT64_C(1) << 59)

/* One call's. An address that is not known has no family. */
struct search {
	const struct fi_info *hints;
	const char *device;
	sa_family_t family;
	union wfi_address source;
	union wfi_address destination;
	struct weft_device_info *devices;
	struct fi_info **tail;
};

static int read_hints(struct search *search)
{
	const struct fi_info *hints = search->hints;
	const char *fabric = hints->fabric_attr != NULL ? hints->fabric_attr->name : NULL;

	if (hints->addr_format == FI_SOCKADDR_IN)
		search->family = AF_INET;
	else if (hints->addr_format == FI_SOCKADDR_IN6)
		search->family = AF_INET6;
	else if (hints->addr_format != FI_FORMAT_UNSPEC && hints->addr_format != FI_SOCKADDR)
		return -FI_ENODATA;
	if ((fabric != NULL && strcmp(fabric, FABRIC_NAME) != 0) ||
	    (hints->src_addr != NULL &&
	     !wfi_address_read(hints->src_addr, hints->src_addrlen, &search->source)) ||
	    (hints->dest_addr != NULL &&
	     !wfi_address_read(hints->dest_addr, hints->dest_addrlen, &search->destination)))
		return -FI_ENODATA;
	return 0;
}

/* Give a source that has no host this one, and its port too if it has none. */
static void complete_source(struct search *search, union wfi_address host)
{
	host.v4.sin_port = search->source.v4.sin_port ?: host.v4.sin_port;
	search->source = host;
}

/* Connecting a datagram socket sends nothing. */
static void ask_route(struct search *search)
{
	const int fd = socket(search->destination.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	union wfi_address host = {0};
	socklen_t bytes = sizeof(host);

	if (fd < 0)
		return;
	if (connect(fd, &search->destination.any, sizeof(search->destination)) == 0 &&
	    getsockname(fd, &host.any, &bytes) == 0) {
		host.v4.sin_port = 0;
		complete_source(search, host);
	}
	close(fd);
}

static int find_ends(struct search *search, const char *node, const char *service, uint64_t flags)
{
	const char *preset = wfi_text_parameter("address");
	const bool names_source = flags & FI_SOURCE;
	union wfi_address host;

	if ((node != NULL || service != NULL) &&
	    wfi_address_resolve(node, service, search->family,
				(flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0) |
					(names_source ? AI_PASSIVE : 0),
				names_source ? &search->source : &search->destination) != 0)
		return -FI_ENODATA;
	if (preset != NULL && wfi_address_is_wildcard(&search->source)) {
		if (wfi_address_parse(preset, &host) != 0) {
			wfi_complain("FI_WEFT_ADDRESS is not a known HOST[/PREFIX][:PORT]");
			return -FI_ENODATA;
		}
		complete_source(search, host);
	}
	if (search->destination.any.sa_family != AF_UNSPEC) {
		search->family = search->destination.any.sa_family;
		if (wfi_address_is_wildcard(&search->source))
			ask_route(search);
	}
	return 0;
}

static bool describe(const struct search *search, const char *device,
		     const union wfi_address *source, struct fi_info *info)
{
	const struct weft_device_info *known = search->devices;

	while (known != NULL && strcmp(known->name, device) != 0)
		known = known->next;
	info->nic = known != NULL ? wfi_nic_create(known) : NULL;
	info->handle = search->hints != NULL ? search->hints->handle : NULL;
	info->addr_format = source->any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	info->fabric_attr->name = strdup(FABRIC_NAME);
	info->domain_attr->name = strdup(device);
	return info->fabric_attr->name != NULL && info->domain_attr->name != NULL &&
	       wfi_address_store(source, &info->src_addr, &info->src_addrlen) &&
	       (search->destination.any.sa_family == AF_UNSPEC ||
		wfi_address_store(&search->destination, &info->dest_addr, &info->dest_addrlen));
}

static int add(struct search *search, enum fi_ep_type type, const char *device,
	       const union wfi_address *source)
{
	const struct fi_domain_attr *domain = search->hints ? search->hints->domain_attr : NULL;

	if ((search->family != AF_UNSPEC && search->family != source->any.sa_family) ||
	    (domain != NULL && domain->name != NULL && strcmp(domain->name, device) != 0))
		return 0;

	struct fi_info *info = fi_allocinfo();

	if (info == NULL)
		return -FI_ENOMEM;
	if (wfi_offer(type, search->hints, info) != 0) {
		fi_freeinfo(info);
		return 0;
	}
	*search->tail = info;
	search->tail = &info->next;
	return describe(search, device, source, info) ? 0 : -FI_ENOMEM;
}

/* Addresses that other hosts can reach come first, and IPv4 before IPv6. */
enum {
	LOOPBACK_RANK = 2,
	RANKS = 4,
};

static int rank_of(const struct ifaddrs *entry)
{
	return (entry->ifa_flags & IFF_LOOPBACK ? LOOPBACK_RANK : 0) +
	       (entry->ifa_addr->sa_family == AF_INET6);
}

static int add_interface(struct search *search, enum fi_ep_type type, const struct ifaddrs *entry,
			 int rank)
{
	union wfi_address host;
	char device[32];

	if (!(entry->ifa_flags & IFF_UP) ||
	    !wfi_address_read(entry->ifa_addr, sizeof(host), &host) || rank_of(entry) != rank)
		return 0;
	/* A link-local address means nothing to a peer. */
	if (wfi_address_is_wildcard(&search->source)
		    ? host.v6.sin6_scope_id != 0
		    : !wfi_address_same_host(&host, &search->source))
		return 0;
	snprintf(device, sizeof(device), "udp:%.*s", (int)strcspn(entry->ifa_name, ":"),
		 entry->ifa_name);
	if (strcmp(search->device, "udp") != 0 && strcmp(search->device, device) != 0)
		return 0;
	host.v4.sin_port = search->source.v4.sin_port;
	return add(search, type, device, &host);
}

static int add_type(struct search *search, enum fi_ep_type type)
{
	struct fi_info *const *first = search->tail;
	struct ifaddrs *interfaces;
	int error = 0;

	if (wfi_uses_sockets() && getifaddrs(&interfaces) == 0) {
		/* MPI deals the offers out to a host's ranks, so loopback is only a last resort. */
		for (int rank = 0; rank < RANKS && (rank != LOOPBACK_RANK || *first == NULL);
		     rank++)
			for (const struct ifaddrs *at = interfaces; at != NULL; at = at->ifa_next)
				error = error ?: add_interface(search, type, at, rank);
		freeifaddrs(interfaces);
	} else if (wfi_address_is_wildcard(&search->source)) {
		wfi_complain("with this FI_WEFT_DEVICE, set FI_WEFT_ADDRESS too");
	}
	/* Whether an address that no interface lists will do shows when it is opened. */
	if (error == 0 && *first == NULL && !wfi_address_is_wildcard(&search->source))
		return add(search, type, search->device, &search->source);
	return error;
}

int wfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		const struct fi_info *hints, struct fi_info **list)
{
	struct fi_info *first = NULL;
	struct search search = {
		.hints = hints,
		.device = wfi_device(),
		.tail = &first,
	};

	/* Before that, mr_mode and an error's data meant something else. */
	if (version < FI_VERSION(1, 5))
		return -FI_ENODATA;
	/* A layer would add nothing, and programs would get it first. */
	if (flags & FOR_A_LAYER)
		return -FI_ENODATA;

	int error = hints != NULL ? read_hints(&search) : 0;

	error = error ?: find_ends(&search, node, service, flags);
	error = error ?: weft_device_list(&search.devices);
	error = error ?: add_type(&search, FI_EP_RDM);
	error = error ?: add_type(&search, FI_EP_MSG);
	weft_device_list_free(search.devices);
	if (error != 0) {
		fi_freeinfo(first);
		return error;
	}
	*list = first;
	return first != NULL ? 0 : -FI_ENODATA;
}
