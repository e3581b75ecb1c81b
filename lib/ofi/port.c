/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing Weft's contexts, and the thread behind FI_PROGRESS_AUTO. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "provider.h"

enum {
	STANDBY_MS = 10,
	LONG_RUN = 16,
	/* A flush costs a few hundredths of the pause that earns it, and a stream has no pauses. */
	PAUSE_PER_FLUSH_US = 100,
	MAX_FLUSHES = 64,
};

/* It stays out of the way while the application polls, and otherwise sleeps on the channel. */
static void *stand_by(void *argument)
{
	struct wfi_port *port = argument;
	uint64_t polls_seen = 0;

	while (!port->stopping) {
		struct pollfd channel = {.fd = -1, .events = POLLIN};
		bool busy = false;

		wfi_lock(port->lock);
		if (port->polls == polls_seen) {
			weft_arm(port->channel);

			const int delivered = wfi_port_progress(port);

			busy = delivered > 0;
			channel.fd = delivered == 0 ? weft_channel_fd(port->channel) : -1;
		}
		polls_seen = port->polls;
		wfi_unlock(&port->lock);
		poll(&channel, 1, busy ? 0 : STANDBY_MS);
	}
	return NULL;
}

static int start_thread(struct wfi_port *port)
{
	sigset_t all;
	sigset_t before;

	/* The application's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	port->has_thread = pthread_create(&port->thread, NULL, stand_by, port) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return port->has_thread ? 0 : -FI_ENOMEM;
}

static uint32_t parameter32(const char *name)
{
	const size_t value = wfi_number_parameter(name, 0);

	return (uint32_t)MIN(value, UINT32_MAX);
}

static int open_context(struct wfi_port *port)
{
	const char *preset = wfi_text_parameter("address");
	struct weft_context_info opened = {.struct_bytes = sizeof(opened)};
	char address[WEFT_ADDRESS_BYTES];
	const struct weft_context_attr attr = {
		.struct_bytes = sizeof(attr),
		.device = wfi_device(),
		.address = wfi_address_format(&port->address, strchr(preset ?: "", '/'), address),
		.gateway = wfi_text_parameter("gateway"),
		.device_options = wfi_text_parameter("device_options"),
		.eal_args = wfi_text_parameter("eal_args"),
		.key_file = wfi_text_parameter("key_file"),
		.second_key_file = wfi_text_parameter("second_key_file"),
		.fault = wfi_text_parameter("fault"),
		.mtu = parameter32("mtu"),
		.timeout_ms = parameter32("timeout_ms"),
		.max_peers = parameter32("max_peers"),
	};
	const int error = weft_context_open(&attr, &port->ctx);

	if (error != 0)
		return error;
	weft_context_query(port->ctx, &opened);
	port->address.v4.sin_port = htons((uint16_t)opened.port);
	return 0;
}

int wfi_port_open(const struct fi_info *info, size_t endpoints, pthread_mutex_t *lock,
		  bool auto_progress, struct wfi_port **opened)
{
	const size_t receives = endpoints * wfi_receive_depth(info);
	const struct weft_channel_attr attr = {
		.struct_bytes = sizeof(attr),
		.request_depth = wfi_request_depth(info),
		.receive_depth = (uint32_t)MIN(receives, WFI_MAX_RX_SIZE),
		.max_unexpected = parameter32("max_unexpected"),
		.max_unexpected_kib = parameter32("max_unexpected_kib"),
	};
	union wfi_address address;

	if (!wfi_address_read(info->src_addr, info->src_addrlen, &address))
		return -FI_EADDRNOTAVAIL;

	struct wfi_port *port = calloc(1, sizeof(*port));

	if (port == NULL)
		return -FI_ENOMEM;
	port->address = address;
	port->lock = lock;
	port->users = 1;
	port->long_run = wfi_uses_sockets() ? LONG_RUN : UINT64_MAX;

	int error = open_context(port) ?: weft_channel_open(port->ctx, &attr, &port->channel);

	if (error != 0)
		wfi_complain(weft_last_error());
	if (error == 0 && auto_progress)
		error = start_thread(port);
	if (error != 0) {
		weft_context_close(port->ctx);
		free(port);
		return error;
	}
	*opened = port;
	return 0;
}

static bool is_at(const struct wfi_port *port, const struct fi_info *info)
{
	union wfi_address source;

	return wfi_address_read(info->src_addr, info->src_addrlen, &source) &&
	       wfi_address_same_host(&source, &port->address) &&
	       (source.v4.sin_port == 0 || source.v4.sin_port == port->address.v4.sin_port);
}

int wfi_port_for(struct wfi_domain *domain, const struct fi_info *info, struct wfi_port **port)
{
	struct wfi_port **home = domain->has_one_port ? &domain->port : port;
	const int error =
		*home == NULL ? wfi_port_open(info, 1, domain->lock, domain->auto_progress, home)
			      : 0;

	if (error != 0 || home == port)
		return error;
	if (info != domain->info && !is_at(domain->port, info)) {
		FI_WARN(&wfi_provider, FI_LOG_EP_CTRL,
			"without FI_MR_ENDPOINT, an endpoint has the address of its domain's "
			"regions\n");
		return -FI_EADDRNOTAVAIL;
	}
	*port = domain->port;
	domain->port->users++;
	return 0;
}

void wfi_port_earn_flushes(struct wfi_port *port)
{
	const int64_t now_us = wfi_now_us();
	const uint64_t earned = (uint64_t)(now_us - port->earned_us) / PAUSE_PER_FLUSH_US;

	port->flushes = MIN(port->flushes + earned, MAX_FLUSHES);
	port->earned_us = now_us;
}

bool wfi_port_peer(const struct wfi_port *port, weft_qp qp, union wfi_address *address)
{
	struct weft_qp_info path = {.struct_bytes = sizeof(path)};

	return weft_qp_query(port->channel, qp, &path) == 0 &&
	       wfi_address_parse(path.peer, address) == 0;
}

static void log_counters(const struct wfi_port *port)
{
	struct weft_context_info info = {.struct_bytes = sizeof(info)};
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};
	const uint64_t *posts = port->posts;

	weft_context_query(port->ctx, &info);
	weft_stats_get(port->ctx, WEFT_ALL_ENGINES, &stats);
	FI_INFO(&wfi_provider, FI_LOG_EP_CTRL,
		"closing device=%s address=%s tx_bytes=%" PRIu64 " rx_bytes=%" PRIu64
		" retransmits=%" PRIu64 " tail_probes=%" PRIu64 " sends=%" PRIu64 " writes=%" PRIu64
		" reads=%" PRIu64 " atomics=%" PRIu64 "\n",
		info.device, info.address, stats.tx_bytes, stats.rx_bytes, stats.retransmits,
		stats.tail_probes, posts[WEFT_OP_SEND] + posts[WEFT_OP_SEND_TAGGED],
		posts[WEFT_OP_WRITE], posts[WEFT_OP_READ], posts[WEFT_OP_ATOMIC]);
}

static bool drop_user(struct wfi_port *port)
{
	WFI_HOLD(port->lock);

	return --port->users == 0;
}

void wfi_port_release(struct wfi_port *port)
{
	if (port == NULL || !drop_user(port))
		return;
	port->stopping = true;
	if (port->has_thread)
		pthread_join(port->thread, NULL);
	log_counters(port);
	weft_context_close(port->ctx);
	free(port);
}
