/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Fuzzes the key file's parser, the keyed handshake and the packet seal. Two simulated hosts with
 * real keys connect and write, and the input plays a network that has no key.
 */
#include <stdlib.h>

#include "engine/key_file.h"
#include "host.h"
#include "input.h"
#include "rig.h"

enum {
	MEMORY_BYTES = 8192
};

enum harm {
	HARM_LOSE = 1 << 0,
	HARM_COPY = 1 << 1,    /* Send another packet, made from this one... */
	HARM_EARLIER = 1 << 2, /* ...or from the one that was kept. */
	HARM_RESEAL = 1 << 3,
	HARM_REFLECT = 1 << 4,
	HARM_RETYPE = 1 << 5,
	HARM_RESIZE = 1 << 6,
	HARM_KEEP = 1 << 7,
};

struct copy {
	uint32_t bytes;
	uint8_t data[RIG_PACKET_BYTES];
};

static struct sim_network network;
static struct sim_channel channels[2];
static struct input input;
static struct copy kept;
static uint8_t source[MEMORY_BYTES];
static uint8_t target[MEMORY_BYTES];

static void send_copy(const struct sim_packet *packet, struct copy copy, unsigned harm)
{
	const bool reflects = harm & HARM_REFLECT;
	struct weft_tx_packet sent = {.to = reflects ? &packet->from : &packet->to,
				      .data = copy.data};

	if (harm & HARM_RETYPE)
		copy.data[WF_CHECK_BYTES] = (uint8_t)take8(&input);
	if (harm & HARM_RESIZE)
		copy.bytes = (uint32_t)(take_number(&input) % sizeof(copy.data));
	for (uint32_t changes = take8(&input) % 4; changes > 0; changes--) {
		const size_t at = take_number(&input) % sizeof(copy.data);

		copy.data[at] ^= (uint8_t)take8(&input);
	}
	sent.data_bytes = (uint16_t)copy.bytes;
	if (harm & HARM_RESEAL && copy.bytes >= WF_CHECK_BYTES)
		wf_seal(&sent);
	sim_network_send(&network, reflects ? &packet->to : &packet->from, &sent);
}

static bool meddle(struct sim_network *net, const struct sim_packet *packet)
{
	const unsigned harm = take8(&input);
	struct copy copy = {.bytes = packet->length_bytes};

	memcpy(copy.data, packet->data, copy.bytes);
	net->filter = NULL;
	if (harm & HARM_COPY)
		send_copy(packet, harm & HARM_EARLIER ? kept : copy, harm);
	net->filter = meddle;
	if (harm & HARM_KEEP)
		kept = copy;
	return !(harm & HARM_LOSE);
}

/* Accept whoever asks, and require that a write which succeeds has brought the right bytes. */
static void serve(struct sim_channel *channel)
{
	struct weft_completion completion;

	while (sim_collect(channel, &completion, 1) == 1) {
		if (completion.op == WEFT_EVENT_REQUEST)
			SIM_CONTROL(channel, wf_accept, completion.qp, &(struct weft_qp_attr){0});
		if (completion.op == WEFT_OP_WRITE && completion.status == 0)
			RIG_REQUIRE(memcmp(target, source, sizeof(target)) == 0);
	}
}

static struct weft_request open_server(struct sim_host *host)
{
	const struct weft_mr *region =
		sim_register(host, target, sizeof(target), WEFT_ACCESS_WRITE);

	sim_channel_open(&channels[1], host, &(struct weft_channel_attr){.request_depth = 2});
	sim_listen(&channels[1], true);
	return (struct weft_request){
		.op = WEFT_OP_WRITE,
		.source = source,
		.length_bytes = sizeof(source),
		.key = wf_grant_key(&region->grant),
	};
}

static void write_to(struct sim_host *server)
{
	const struct weft_address address = sim_host_address(server);
	struct weft_request request = open_server(server);

	memset(target, 0, sizeof(target));
	if (SIM_CONTROL(&channels[0], wf_connect, &address, &(struct weft_qp_attr){0},
			&request.qp) == 0)
		sim_post(&channels[0], &request, 1);
	for (int i = 0; i < 8; i++) {
		sim_run_for(&network.agenda, WF_MS);
		serve(&channels[0]);
		serve(&channels[1]);
	}
	for (size_t i = 0; i < sizeof(target); i++)
		RIG_REQUIRE(target[i] == 0 || target[i] == source[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sim_host_spec spec = sim_host_defaults();
	struct wf_shared_key parsed;

	wf_key_parse("input", (const char *)data, size, &parsed);
	input = (struct input){data, data + size};
	kept.bytes = 0;
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (uint8_t)(1 + i % 251);

	const unsigned choice = take8(&input);

	spec.node.flow.max_flows = spec.node.max_qps = spec.node.max_pending = 4;
	spec.node.flow.max_sent_packets = spec.node.flow.max_held_packets = 64;
	spec.node.flow.epoch_shift = choice & 1 ? 10 : 0;
	spec.make_cipher = wf_cipher_openssl;
	spec.keys = (struct wf_shared_keys){.count = 2, .keys = {{{1}}, {{2}}}};
	sim_network_init(&network, 1, WF_SECOND);
	network.filter = meddle;

	struct sim_host *client = sim_host_create(&network, &spec);

	spec.keys = (struct wf_shared_keys){.count = 1, .keys = {{{choice / 2 % 3}}}};

	struct sim_host *server = sim_host_create(&network, &spec);

	sim_channel_open(&channels[0], client, &(struct weft_channel_attr){.request_depth = 4});
	write_to(server);
	if (choice & 0x80) {
		sim_host_stop(server);
		/* It may come back with another key, or none. */
		server->spec.keys.keys[0].bytes[0] ^= (uint8_t)(choice >> 6 & 1);
		server->spec.keys.count = choice % 8 != 0;
		sim_host_start(server);
		write_to(server);
	}
	sim_host_destroy(client);
	sim_host_destroy(server);
	sim_network_destroy(&network);
	return 0;
}
