/* SPDX-License-Identifier: BSD-3-Clause */

/* IP addresses as text, as socket addresses and as struct weft_address. */
#include "ip_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>

#include "text.h"

/* The longest DNS name, with room for a prefix, a port and blanks. */
enum {
	MAX_TEXT_BYTES = 320
};

/* An address cut into its parts, which point into storage. Absent ones are NULL. */
struct parts {
	const char *text; /* As typed, for messages. */
	char *host;
	char *prefix;
	char *port;
	char storage[MAX_TEXT_BYTES];
};

static int malformed(const struct parts *parts, const char *why)
{
	return weft_fail(-EINVAL, "bad address \"%.100s\": %s", parts->text, why);
}

/* The prefix may stand inside the brackets or after them. */
static int split_bracketed(struct parts *parts)
{
	char *rest = text_split(++parts->host, ']');

	if (rest == NULL)
		return malformed(parts, "it lacks its closing bracket");
	parts->prefix = text_split(parts->host, '/');
	parts->port = text_split(rest, ':');
	if (rest[0] == '/' && parts->prefix == NULL)
		parts->prefix = rest + 1;
	else if (rest[0] != '\0')
		return malformed(parts, "only /PREFIX and :PORT may follow the bracket");
	return 0;
}

static int split(const char *text, struct parts *parts)
{
	*parts = (struct parts){.text = text};
	if (snprintf(parts->storage, sizeof(parts->storage), "%s", text) >= MAX_TEXT_BYTES)
		return malformed(parts, "it is too long");
	parts->host = text_trim(parts->storage);
	if (parts->host[0] == '[')
		return split_bracketed(parts);

	parts->prefix = text_split(parts->host, '/');
	if (parts->prefix != NULL)
		parts->port = text_split(parts->prefix, ':');
	else if (strchr(parts->host, ':') == strrchr(parts->host, ':'))
		parts->port = text_split(parts->host, ':');
	return 0;
}

static int parse_v6(const struct parts *parts, struct weft_address *address)
{
	const char *scope = text_split(parts->host, '%');
	uint64_t index;

	if (inet_pton(AF_INET6, parts->host, address->host) != 1)
		return malformed(parts, "write HOST[/PREFIX][:PORT], or [IPV6]:PORT");
	if (scope == NULL)
		return 0;
	if (!text_to_integer(scope, UINT32_MAX, &index))
		index = if_nametoindex(scope);
	if (index == 0)
		return weft_fail(-EADDRNOTAVAIL, "address \"%s\": no interface is named \"%s\"",
				 parts->text, scope);
	if (weft_ip_is_link_local(address->host))
		address->scope = (uint32_t)index;
	return 0;
}

static int look_up(const char *name, int family, struct weft_address *address)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
	int preferred = family == AF_UNSPEC ? AF_INET : family;
	struct addrinfo *list;
	int error = getaddrinfo(name, NULL, &hints, &list);

	if (error != 0)
		return weft_fail(-EADDRNOTAVAIL, "can't look up host \"%s\": %s", name,
				 gai_strerror(error));

	const struct addrinfo *entry = list;

	while (entry->ai_family != preferred && entry->ai_next != NULL)
		entry = entry->ai_next;
	weft_ip_from_sockaddr((entry->ai_family == preferred ? entry : list)->ai_addr, address);
	freeaddrinfo(list);
	return 0;
}

static bool is_name(const char *host)
{
	for (; *host != '\0'; host++)
		if (!isalnum((unsigned char)*host) && strchr("-._", *host) == NULL)
			return false;
	return true;
}

static int parse_host(const struct parts *parts, int family, struct weft_address *address)
{
	const char *host = parts->host;
	struct in_addr v4;

	*address = (struct weft_address){0};
	if (host[0] == '\0' || strcmp(host, "*") == 0)
		return 0;
	if (strchr(host, ':') != NULL)
		return parse_v6(parts, address);
	if (inet_pton(AF_INET, host, &v4) == 1) {
		weft_ip_map_v4(address->host, &v4);
		return 0;
	}
	if (host[strspn(host, "0123456789")] == '\0')
		return malformed(parts, "a number is not a host; write HOST:PORT, or *:PORT");
	/* The resolver would take "10.1.2" for 10.1.0.2, and "010.0.0.1" for 8.0.0.1. */
	if (host[strspn(host, "0123456789.")] == '\0' || inet_aton(host, &v4) != 0)
		return malformed(parts, "an IPv4 address is four plain numbers from 0 to 255");
	if (!is_name(host))
		return malformed(parts, "a host name has only letters, digits and \"-._\"");
	return look_up(host, family, address);
}

static int parse_host_and_port(const struct parts *parts, int family, struct weft_address *address)
{
	uint64_t port = 0;

	if (parts->port != NULL && !text_to_integer(parts->port, UINT16_MAX, &port))
		return malformed(parts, "the port must be a number from 0 to 65535");

	int error = parse_host(parts, family, address);

	address->port = (uint32_t)port;
	return error;
}

int weft_ip_parse_local(const char *text, struct weft_address *address, int *prefix_bits)
{
	struct weft_address parsed = {0};
	struct parts parts;
	uint64_t prefix = 0;
	int error = split(text == NULL ? "" : text, &parts);

	if (error == 0)
		error = parse_host_and_port(&parts, AF_UNSPEC, &parsed);
	if (error != 0)
		return error;
	if (parts.prefix != NULL &&
	    !text_to_integer(parts.prefix, weft_ip_is_v4(parsed.host) ? 32 : 128, &prefix))
		return malformed(&parts, "the prefix must be from 0 to 32, or to 128 for IPv6");
	*address = parsed;
	if (prefix_bits != NULL)
		*prefix_bits = parts.prefix == NULL ? WEFT_NO_PREFIX : (int)prefix;
	return 0;
}

int weft_ip_parse_peer(const char *text, int family, struct weft_address *address)
{
	struct weft_address parsed = {0};
	struct parts parts;
	int error = split(text == NULL ? "" : text, &parts);

	if (error != 0)
		return error;
	if (parts.prefix != NULL)
		return malformed(&parts, "a peer's address takes no /PREFIX");
	if (parts.port == NULL)
		return malformed(&parts, "it lacks a port; write HOST:PORT, or [IPV6]:PORT");
	error = parse_host_and_port(&parts, family, &parsed);
	if (error != 0)
		return error;
	if (parsed.port == 0)
		return malformed(&parts, "a peer's port can't be 0");
	*address = parsed;
	return 0;
}

int weft_ip_check_ports(uint32_t first, uint32_t count)
{
	if (first + (uint64_t)count - 1 <= UINT16_MAX)
		return 0;
	return weft_fail(-EINVAL,
			 "%" PRIu32 " engines from port %" PRIu32
			 " would pass port 65535: choose a lower port",
			 count, first);
}

const char *weft_ip_format_host(const struct weft_address *address, char *text, size_t text_bytes)
{
	char host[INET6_ADDRSTRLEN];
	char interface[IF_NAMESIZE];

	if (weft_ip_is_v4(address->host))
		inet_ntop(AF_INET, address->host + WEFT_IPV4_OFFSET, host, sizeof(host));
	else
		inet_ntop(AF_INET6, address->host, host, sizeof(host));

	if (address->scope == 0 || !weft_ip_is_link_local(address->host))
		snprintf(text, text_bytes, "%s", host);
	else if (if_indextoname(address->scope, interface) != NULL)
		snprintf(text, text_bytes, "%s%%%s", host, interface);
	else
		snprintf(text, text_bytes, "%s%%%" PRIu32, host, address->scope);
	return text;
}

const char *weft_ip_format(const struct weft_address *address, char *text, size_t text_bytes)
{
	char host[WEFT_HOST_TEXT_BYTES];

	snprintf(text, text_bytes, weft_ip_is_v4(address->host) ? "%s:%" PRIu32 : "[%s]:%" PRIu32,
		 weft_ip_format_host(address, host, sizeof(host)), address->port);
	return text;
}

void weft_ip_from_sockaddr(const struct sockaddr *from, struct weft_address *address)
{
	union weft_sockaddr copy;

	*address = (struct weft_address){0};
	if (from->sa_family == AF_INET) {
		memcpy(&copy.v4, from, sizeof(copy.v4));
		weft_ip_map_v4(address->host, &copy.v4.sin_addr);
		address->port = ntohs(copy.v4.sin_port);
		return;
	}
	memcpy(&copy.v6, from, sizeof(copy.v6));
	memcpy(address->host, &copy.v6.sin6_addr, sizeof(address->host));
	address->port = ntohs(copy.v6.sin6_port);
	if (weft_ip_is_link_local(address->host))
		address->scope = copy.v6.sin6_scope_id;
}

socklen_t weft_ip_to_sockaddr(const struct weft_address *address, int family,
			      union weft_sockaddr *to)
{
	in_port_t port = htons((uint16_t)address->port);

	if (family == AF_INET) {
		to->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
		memcpy(&to->v4.sin_addr, address->host + WEFT_IPV4_OFFSET, sizeof(to->v4.sin_addr));
		return sizeof(to->v4);
	}
	to->v6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = port,
		.sin6_scope_id = address->scope,
	};
	memcpy(&to->v6.sin6_addr, address->host, sizeof(to->v6.sin6_addr));
	return sizeof(to->v6);
}
