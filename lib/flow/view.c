/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A NAT gives a path different addresses at its two ends, so a handshake can't bind them. Each end
 * binds its own view of them instead, which is only ever compared with that same end's.
 */
#include "flow/meeting.h"

static uint64_t view_of(const uint8_t *own_host, uint32_t own_port, const uint8_t *peer_host,
			uint32_t peer_port)
{
	static const struct wf_secret none;
	const uint64_t words[] = {
		wf_load64(own_host),
		wf_load64(own_host + 8),
		wf_load64(peer_host),
		wf_load64(peer_host + 8),
		own_port | (uint64_t)peer_port << 32,
	};

	return wf_siphash(&none, words, WF_COUNT_OF(words));
}

static const uint8_t *host_here(const struct wf_flow_table *table, const struct weft_address *path)
{
	const bool names_it = (wf_load64(path->local) | wf_load64(path->local + 8)) != 0;

	return names_it ? path->local : table->config.address.host;
}

uint64_t wf_view_from_here(const struct wf_flow_table *table, const struct weft_address *path)
{
	return view_of(host_here(table, path), table->config.address.port, path->host, path->port);
}

uint64_t wf_view_from_there(const struct wf_flow_table *table, const struct weft_address *path)
{
	return view_of(path->host, path->port, host_here(table, path), table->config.address.port);
}
