/* SPDX-License-Identifier: BSD-3-Clause */

/* IP addresses as text, as socket addresses and as struct weft_address. Any thread. */
#ifndef WEFT_DRIVERS_IP_ADDRESS_H
#define WEFT_DRIVERS_IP_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include "weft_driver.h"

/* Where an IPv4 address lies in a mapped one. */
enum {
	WEFT_IPV4_OFFSET = 12
};

/* The prefix length of an address that was written without one. */
enum {
	WEFT_NO_PREFIX = -1
};

/* Room for a host with its scope, as text. */
enum {
	WEFT_HOST_TEXT_BYTES = 64
};

union weft_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline bool weft_ip_is_v4(const uint8_t host[16])
{
	static const uint8_t mapped[WEFT_IPV4_OFFSET] = {[10] = 0xff, [11] = 0xff};

	return memcmp(host, mapped, sizeof(mapped)) == 0;
}

static inline int weft_ip_family(const uint8_t host[16])
{
	return weft_ip_is_v4(host) ? AF_INET : AF_INET6;
}

/* "::" or "0.0.0.0". */
static inline bool weft_ip_is_wildcard(const uint8_t host[16])
{
	static const uint8_t zeros[16];
	size_t first = weft_ip_is_v4(host) ? WEFT_IPV4_OFFSET : 0;

	return memcmp(host + first, zeros, sizeof(zeros) - first) == 0;
}

/* IPv6 only: it means nothing without its interface. */
static inline bool weft_ip_is_link_local(const uint8_t host[16])
{
	return host[0] == 0xfe && (host[1] & 0xc0) == 0x80;
}

/* Store four bytes in network order as a mapped address. */
static inline void weft_ip_map_v4(uint8_t host[16], const void *ipv4)
{
	memset(host, 0, WEFT_IPV4_OFFSET);
	host[10] = host[11] = 0xff;
	memcpy(host + WEFT_IPV4_OFFSET, ipv4, 4);
}

/*
 * Parse this end's "HOST[/PREFIX][:PORT]". An IPv6 HOST takes brackets before a port, and may
 * have a "%SCOPE". NULL, "*" and an empty HOST give "::"; no PORT gives 0. A name gives its IPv4
 * address if it has one, so that both ends pick alike. Blocks while a name is looked up.
 *
 * prefix_bits, unless NULL, counts in the host's own family, or is WEFT_NO_PREFIX.
 * Fails with -EINVAL or -EADDRNOTAVAIL, and then stores nothing.
 */
int weft_ip_parse_local(const char *text, struct weft_address *address, int *prefix_bits);

/*
 * Parse a peer's "HOST:PORT" likewise; it needs a port other than 0. A name prefers an address
 * of family (AF_INET, AF_INET6 or AF_UNSPEC), but the result may be of either, or a wildcard.
 */
int weft_ip_parse_peer(const char *text, int family, struct weft_address *address);

/* Is there a run of count ports from first? Fails with -EINVAL. */
int weft_ip_check_ports(uint32_t first, uint32_t count);

/* Write the host alone, with its scope if it is link-local. Returns text. */
const char *weft_ip_format_host(const struct weft_address *address, char *text, size_t text_bytes);

/* Write "HOST:PORT" as the parsers take it. Returns text. */
const char *weft_ip_format(const struct weft_address *address, char *text, size_t text_bytes);

/* Fill in all of address from an AF_INET or AF_INET6 one; local becomes zero. */
void weft_ip_from_sockaddr(const struct sockaddr *from, struct weft_address *address);

/* Make a socket address of family, and return its length. AF_INET needs an IPv4 host. */
socklen_t weft_ip_to_sockaddr(const struct weft_address *address, int family,
			      union weft_sockaddr *to);

#endif
