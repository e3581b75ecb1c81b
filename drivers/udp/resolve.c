/* SPDX-License-Identifier: BSD-3-Clause */

/* Turning a peer's "HOST:PORT" into the path that its replies will arrive on. */
#include <errno.h>
#include <unistd.h>

#include "udp.h"

/* Ask the kernel's routes how from reaches to; a wildcard in from is filled in. Sends nothing. */
static int try_route(struct weft_address *from, const struct weft_address *to)
{
	int family = weft_ip_family(to->host);
	int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	union weft_sockaddr local;
	union weft_sockaddr remote;
	socklen_t name_bytes = weft_ip_to_sockaddr(to, family, &remote);
	int cause = 0;

	if (fd < 0)
		return errno;
	from->port = 0;
	weft_ip_to_sockaddr(from, family, &local);
	if (bind(fd, &local.any, name_bytes) == 0 && connect(fd, &remote.any, name_bytes) == 0 &&
	    getsockname(fd, &local.any, &name_bytes) == 0)
		weft_ip_from_sockaddr(&local.any, from);
	else
		cause = errno;
	close(fd);
	return cause;
}

static int route_from_any(struct weft_address *path)
{
	struct weft_address from = *path;

	/*
	 * The kernel would reach 127.0.0.2 from 127.0.0.1, which gives a path to oneself a
	 * different name in each direction. IPv6 prefers the same address by itself.
	 */
	if (!weft_ip_is_v4(path->host) || try_route(&from, path) != 0) {
		from = (struct weft_address){0};

		int cause = try_route(&from, path);

		if (cause != 0)
			return cause;
	}
	memcpy(path->local, from.host, sizeof(path->local));
	if (path->scope == 0)
		path->scope = from.scope;
	return 0;
}

/* As for the kernel, a wildcard peer is this host; so a listener's own address reaches it. */
static void replace_wildcard(const struct weft_address *own, struct weft_address *path)
{
	if (!weft_ip_is_wildcard(own->host) && !weft_ip_is_v4(own->host))
		memcpy(path->host, &in6addr_loopback, sizeof(path->host));
	else
		weft_ip_map_v4(path->host, &(struct in_addr){htonl(INADDR_LOOPBACK)});
}

static bool is_multicast(const uint8_t host[16])
{
	return weft_ip_is_v4(host) ? (host[WEFT_IPV4_OFFSET] & 0xf0) == 0xe0 : host[0] == 0xff;
}

int weft_udp_resolve(struct weft_device *device, const char *text, struct weft_address *path)
{
	struct weft_address own = device->address;
	bool wildcard = weft_ip_is_wildcard(own.host);
	bool dual_stack = wildcard && !weft_ip_is_v4(own.host);
	char own_text[WEFT_HOST_TEXT_BYTES];
	int error =
		weft_ip_parse_peer(text, dual_stack ? AF_UNSPEC : weft_ip_family(own.host), path);

	if (error != 0)
		return error;
	weft_ip_format_host(&own, own_text, sizeof(own_text));
	if (weft_ip_is_wildcard(path->host))
		replace_wildcard(&own, path);
	if (is_multicast(path->host))
		return weft_fail(-EINVAL, "\"%s\" is a multicast group, not one peer", text);
	if (!dual_stack && weft_ip_is_v4(path->host) != weft_ip_is_v4(own.host))
		return weft_fail(-ENETUNREACH,
				 "\"%s\" and this end's %s differ in IP version: "
				 "use \"*\" as the local address",
				 text, own_text);
	if (weft_ip_is_link_local(path->host) && path->scope == 0) {
		path->scope = own.scope;
		if (path->scope == 0)
			return weft_fail(-EINVAL,
					 "\"%s\" is link-local: write [ADDRESS%%INTERFACE]:PORT",
					 text);
	}

	int cause = wildcard ? route_from_any(path) : try_route(&own, path);

	if (cause != 0)
		return weft_fail(-ENETUNREACH, "can't find a route from %s to \"%s\": %s", own_text,
				 text, strerror(cause));
	return 0;
}
