/* SPDX-License-Identifier: BSD-3-Clause */

/* Between libfabric's socket addresses and Weft's text. */
#include <netdb.h>
#include <stdio.h>

#include "provider.h"

size_t wfi_address_bytes(sa_family_t family)
{
	return family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}

bool wfi_address_read(const void *from, size_t bytes, union wfi_address *address)
{
	union wfi_address given = {0};

	*address = given;
	if (from == NULL || bytes < sizeof(given.v4))
		return false;
	memcpy(&given, from, sizeof(given.v4));
	if (given.any.sa_family == AF_INET) {
		memcpy(address, &given, offsetof(struct sockaddr_in, sin_zero));
		return true;
	}
	if (given.any.sa_family != AF_INET6 || bytes < sizeof(given.v6))
		return false;
	memcpy(address, from, sizeof(given.v6));
	address->v6.sin6_flowinfo = 0;
	return true;
}

int wfi_address_write(const union wfi_address *address, void *to, size_t *bytes)
{
	const size_t room = *bytes;

	*bytes = wfi_address_bytes(address->any.sa_family);
	if (to != NULL)
		memcpy(to, address, MIN(room, *bytes));
	return room < *bytes ? -FI_ETOOSMALL : 0;
}

bool wfi_address_store(const union wfi_address *address, void **to, size_t *bytes)
{
	union wfi_address *copy = malloc(sizeof(*copy));

	if (copy == NULL)
		return false;
	*copy = *address;
	free(*to);
	*to = copy;
	*bytes = wfi_address_bytes(address->any.sa_family);
	return true;
}

int wfi_address_resolve(const char *node, const char *service, sa_family_t family, int flags,
			union wfi_address *address)
{
	const struct addrinfo hints = {
		.ai_flags = flags,
		.ai_family = family,
		.ai_socktype = SOCK_DGRAM,
	};
	struct addrinfo *found;

	if (getaddrinfo(node, service, &hints, &found) != 0)
		return -FI_EADDRNOTAVAIL;

	/* Both ends of a name with both kinds of address must choose alike. */
	const struct addrinfo *best = found;

	for (const struct addrinfo *at = found->ai_next; at != NULL; at = at->ai_next)
		if (best->ai_family != AF_INET && at->ai_family == AF_INET)
			best = at;

	const bool usable = wfi_address_read(best->ai_addr, best->ai_addrlen, address);

	freeaddrinfo(found);
	return usable ? 0 : -FI_EADDRNOTAVAIL;
}

int wfi_address_parse(const char *text, union wfi_address *address)
{
	const bool bracketed = text[0] == '[';
	const bool bare_v6 = !bracketed && strchr(text, ':') != strrchr(text, ':');
	const char *start = text + bracketed;
	const int length = (int)strcspn(start, bracketed || bare_v6 ? "]/" : ":/");
	const char *port = strchr(bracketed ? strchrnul(start, ']') : start + length, ':');
	char host[NI_MAXHOST];

	snprintf(host, sizeof(host), "%.*s", length, start);
	return wfi_address_resolve(length == 0 || strcmp(host, "*") == 0 ? NULL : host,
				   port != NULL ? port + 1 : "0", AF_UNSPEC, AI_PASSIVE, address);
}

const char *wfi_address_format(const union wfi_address *address, const char *prefix,
			       char text[WEFT_ADDRESS_BYTES])
{
	const bool v6 = address->any.sa_family == AF_INET6;
	char host[64] = "";

	getnameinfo(&address->any, sizeof(*address), host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	snprintf(text, WEFT_ADDRESS_BYTES, "%s%s%s%.*s:%u", v6 ? "[" : "", host, v6 ? "]" : "",
		 prefix != NULL ? (int)MIN(strspn(prefix, "/0123456789"), 4) : 0, prefix ?: "",
		 ntohs(address->v4.sin_port));
	return text;
}

bool wfi_address_same_host(const union wfi_address *a, const union wfi_address *b)
{
	union wfi_address moved = *a;

	moved.v4.sin_port = b->v4.sin_port; /* Both families keep it in the same place. */
	return memcmp(moved.bytes, b->bytes, sizeof(moved.bytes)) == 0;
}

bool wfi_address_is_wildcard(const union wfi_address *address)
{
	union wfi_address wildcard = {0};

	wildcard.any.sa_family = address->any.sa_family;
	return wfi_address_same_host(address, &wildcard);
}
