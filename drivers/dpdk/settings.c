/* SPDX-License-Identifier: BSD-3-Clause */

/* Options and addresses, from text and back. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/ip_address.h"
#include "common/options.h"
#include "common/text.h"
#include "device.h"

enum {
	FIRST_FREE_PORT = 49152,
	MAX_VLAN = 4094,
	MAX_DSCP = 63,
	HOST_BITS = 128,
	IPV4_BITS = 32
};

enum protocol {
	PROTOCOL_UDP,
	PROTOCOL_ETHER
};

static int parse_options(const char *text, struct dpdk_settings *settings, struct dpdk_link *link)
{
	static const char *const protocols[] = {"udp", "ether", NULL};
	unsigned protocol = PROTOCOL_UDP;
	uint64_t vlan = 0;
	uint64_t dscp = 0;
	uint64_t lanes = 0;
	uint64_t first_lane = 0;
	const struct weft_option options[] = {
		{"protocol", .choice = &protocol, .choices = protocols},
		{"vlan", .integer = &vlan, .max = MAX_VLAN},
		{"dscp", .integer = &dscp, .max = MAX_DSCP},
		{"offloads", .flag = &settings->offloads},
		{"flow_rules", .flag = &settings->flow_rules},
		{"rss_hints", .flag = &settings->hints},
		{"zero_copy", .flag = &settings->zero_copy},
		{"port_queues", .integer = &lanes, .min = 1, .max = RTE_MAX_QUEUES_PER_PORT},
		{"borrow", .flag = &settings->borrowed},
		{"first_queue", .integer = &first_lane, .max = RTE_MAX_QUEUES_PER_PORT - 1},
		{"feed", .flag = &settings->fed},
		{0},
	};
	int error = weft_options_parse("dpdk", text, options);

	if (error != 0)
		return error;
	if ((settings->fed || first_lane != 0) && !settings->borrowed)
		return weft_fail(-EINVAL, "the options feed and first_queue need borrow");
	if (protocol == PROTOCOL_ETHER && dscp != 0)
		return weft_fail(-EINVAL, "protocol=ether has no IP header for dscp");
	settings->lanes = (uint16_t)lanes;
	settings->first_lane = (uint16_t)first_lane;
	link->framing = protocol == PROTOCOL_ETHER ? DPDK_ETHER : DPDK_IPV4;
	link->vlan = (uint16_t)vlan;
	link->dscp = (uint8_t)dscp;
	return 0;
}

static int choose_ports(uint32_t port, uint32_t count, struct dpdk_link *link)
{
	if (count > RTE_MAX_QUEUES_PER_PORT)
		return weft_fail(-EINVAL, "no DPDK port has room for %" PRIu32 " engines", count);
	if (weft_ip_check_ports(port, count) != 0)
		return -EINVAL;
	if (port == 0)
		port = FIRST_FREE_PORT +
		       arc4random_uniform(DPDK_FIRST_STEERED_PORT - FIRST_FREE_PORT - count);
	link->first_port = (uint16_t)port;
	link->port_count = (uint16_t)count;
	return 0;
}

static bool is_usable(const struct dpdk_link *link, const struct dpdk_host *host)
{
	return weft_ip_is_v4(host->bytes) == (link->framing == DPDK_IPV4) &&
	       wdpdk_is_unicast(link, host);
}

static const char *family_name(const struct dpdk_link *link)
{
	return link->framing == DPDK_IPV4 ? "IPv4" : "IPv6";
}

static int parse_gateway(const char *text, struct dpdk_link *link)
{
	struct weft_address gateway;
	int error = weft_ip_parse_local(text, &gateway, NULL);

	if (error != 0)
		return error;
	memcpy(&link->gateway, gateway.host, sizeof(link->gateway));
	if (!is_usable(link, &link->gateway) || gateway.port != 0 ||
	    dpdk_same_host(&link->gateway, &link->host))
		return weft_fail(
			-EINVAL,
			"the gateway \"%s\" must be another host's %s address, with no port", text,
			family_name(link));
	return 0;
}

static int take_ip_address(const struct weft_device_config *config,
			   const struct weft_address *local, int prefix_bits,
			   struct dpdk_link *link)
{
	if (weft_ip_is_wildcard(local->host))
		return weft_fail(-EINVAL,
				 "a DPDK port has no address of its own: give it one, such "
				 "as 192.0.2.1/24");
	link->framing = weft_ip_is_v4(local->host) ? DPDK_IPV4 : DPDK_IPV6;
	memcpy(&link->host, local->host, sizeof(link->host));
	if (!wdpdk_is_unicast(link, &link->host))
		return weft_fail(-EADDRNOTAVAIL, "\"%s\" is not one host's address",
				 config->address);

	/* Without a prefix, every peer is behind the gateway, or else on the link. */
	if (prefix_bits == WEFT_NO_PREFIX)
		link->prefix_bits = link->has_gateway ? HOST_BITS : 0;
	else
		link->prefix_bits =
			(uint8_t)(prefix_bits +
				  (link->framing == DPDK_IPV4 ? HOST_BITS - IPV4_BITS : 0));
	return link->has_gateway ? parse_gateway(config->gateway, link) : 0;
}

int wdpdk_settings_parse(const struct weft_device_config *config, struct dpdk_settings *settings,
			 struct dpdk_link *link)
{
	struct weft_address local;
	int prefix_bits;

	*settings = (struct dpdk_settings){.mtu = config->mtu,
					   .offloads = true,
					   .flow_rules = true,
					   .hints = true,
					   .zero_copy = true};
	*link = (struct dpdk_link){.has_gateway = config->gateway != NULL};

	int error = parse_options(config->options, settings, link);

	if (error == 0)
		error = weft_ip_parse_local(config->address, &local, &prefix_bits);
	if (error == 0)
		error = choose_ports(local.port, config->queues, link);
	if (error != 0)
		return error;
	if (link->framing != DPDK_ETHER)
		return take_ip_address(config, &local, prefix_bits, link);
	if (!weft_ip_is_wildcard(local.host) || link->has_gateway)
		return weft_fail(-EINVAL, "with protocol=ether the port's MAC address is its host: "
					  "give \"*:PORT\" as the address, and no gateway");
	return 0;
}

/* "MAC:PORT" or "[MAC]:PORT". */
static bool parse_mac_and_port(const char *text, struct rte_ether_addr *mac, uint64_t *port)
{
	char copy[2 * RTE_ETHER_ADDR_FMT_SIZE];

	if (text == NULL || snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return false;

	char *host = text_trim(copy);
	char *colon = strrchr(host, ':');

	if (colon == NULL)
		return false;
	*colon = '\0';
	if (host[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	}
	return rte_ether_unformat_addr(host, mac) == 0 && rte_is_valid_assigned_ether_addr(mac) &&
	       text_to_integer(colon + 1, UINT16_MAX, port) && *port != 0;
}

static int resolve_mac(const char *text, struct weft_address *address)
{
	struct rte_ether_addr mac;
	uint64_t port = 0;

	if (!parse_mac_and_port(text, &mac, &port))
		return weft_fail(-EINVAL, "with protocol=ether a peer is a MAC address and a port, "
					  "such as [02:00:00:00:00:01]:7000");
	*address = (struct weft_address){.port = (uint32_t)port};
	memcpy(address->host, &mac, sizeof(mac));
	return 0;
}

int wdpdk_resolve(struct weft_device *base, const char *text, struct weft_address *address)
{
	const struct dpdk_link *link = &dpdk_device_of(base)->link;
	struct weft_address peer;
	struct dpdk_host host;

	if (link->framing == DPDK_ETHER)
		return resolve_mac(text, address);

	int error =
		weft_ip_parse_peer(text, link->framing == DPDK_IPV4 ? AF_INET : AF_INET6, &peer);

	if (error != 0)
		return error;
	memcpy(&host, weft_ip_is_wildcard(peer.host) ? link->host.bytes : peer.host, sizeof(host));
	if (!is_usable(link, &host))
		return weft_fail(-ENETUNREACH,
				 "%s can only reach single %s hosts, and \"%s\" is none",
				 base->name, family_name(link), text);
	if (!link->has_gateway && !wdpdk_is_on_link(link, &host))
		return weft_fail(-ENETUNREACH,
				 "\"%s\" is outside the prefix of %s: widen that, or set a gateway",
				 text, base->name);
	*address = (struct weft_address){.port = peer.port};
	memcpy(address->host, &host, sizeof(host));
	return 0;
}

void wdpdk_format(const struct weft_device *base, const struct weft_address *address, char *text,
		  size_t text_bytes)
{
	struct rte_ether_addr mac;

	if (container_of(base, const struct dpdk_device, base)->link.framing != DPDK_ETHER) {
		weft_ip_format(address, text, text_bytes);
		return;
	}
	memcpy(&mac, address->host, sizeof(mac));
	snprintf(text, text_bytes, "[" RTE_ETHER_ADDR_PRT_FMT "]:%" PRIu32,
		 RTE_ETHER_ADDR_BYTES(&mac), address->port);
}
