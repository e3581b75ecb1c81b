/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Fuzzes an established flow. The input interleaves a proper application with a peer that knows
 * the tags and keys, and may get anything else wrong.
 */
#include "application.h"

enum {
	MAX_BODY_BYTES = RIG_PACKET_BYTES - WF_HEADER_BYTES - WF_RECORD_HEADER_BYTES
};

static struct rig rig;
static struct application app;

/* The fields that a record of this type should start with. Returns how many bytes they take. */
static uint32_t write_fields(struct input *input, unsigned type, uint32_t flags, uint8_t *body)
{
	uint8_t *at = body;

	if (type >= WF_RECORD_WRITE && type <= WF_RECORD_ATOMIC) {
		wf_store64(at, app.keys[take8(input) % APP_KEYS]);
		wf_store64(at + 8, take_number(input));
		at += WF_TARGET_BYTES;
	}
	if (type <= WF_RECORD_WRITE && wf_options_bytes(flags) != 0) {
		struct wf_options options = {.total_bytes = (uint32_t)take_number(input)};

		options.bound_key = (uint32_t)app.keys[take8(input) % APP_KEYS];
		at = wf_options_encode(at, flags, &options);
	} else if (type == WF_RECORD_PULL) {
		wf_store32(at, (uint32_t)take_number(input));
		wf_store32(at + 4, (uint32_t)take_number(input));
		at += 8;
	} else if (type == WF_RECORD_READ || type == WF_RECORD_PULLED || type == WF_RECORD_ACCEPT ||
		   type == WF_RECORD_REJECT ||
		   (type == WF_RECORD_ATOMIC &&
		    flags >> (WF_RECORD_DETAIL_SHIFT + 4) == WEFT_ATOMIC_READ)) {
		wf_store32(at, (uint32_t)take_number(input));
		at += 4;
	} else if (type == WF_RECORD_REFUSE || type == WF_RECORD_CLOSE) {
		wf_store16(at, (uint16_t)(WF_FIRST_REQUEST + take_number(input)));
		at += 2;
	}
	return (uint32_t)(at - body);
}

static void add_record(struct input *input)
{
	const uint32_t choice = take8(input);
	const uint32_t kind = choice % 16;
	const uint32_t type =
		kind <= WF_RECORD_CLOSE ? kind : WF_RECORD_PULL + kind - WF_RECORD_CLOSE - 1;
	const uint32_t flags = take16(input);
	const uint32_t qp_id = choice < 0xf0 ? 1 + choice / 16 : take16(input) << 8;
	uint8_t body[MAX_BODY_BYTES];

	memset(body, (int)choice, sizeof(body));

	/* What is added may be negative, and so cut the fields short. */
	const uint32_t field_bytes = write_fields(input, type, flags, body);
	const uint32_t bytes = (field_bytes + (uint32_t)take_number(input)) % (MAX_BODY_BYTES + 1);

	rig_record(&rig, type, qp_id, flags, body, bytes);
}

/* A block of any length that is well formed, but for one byte that the input may change. */
static void add_packed_record(struct input *input)
{
	static const uint8_t plain[WF_MAX_BLOCK_BYTES + 8];
	const uint32_t flags = take16(input);
	const uint32_t qp_id = take8(input) % 4;
	uint32_t plain_bytes = (uint32_t)(take_number(input) % sizeof(plain));
	uint8_t block[256];
	const uint32_t bytes = wf_lz4.pack(plain, &plain_bytes, block, sizeof(block));
	const uint32_t at = take8(input);

	if (at < bytes)
		block[at] ^= (uint8_t)take8(input);
	rig_record(&rig, WF_RECORD_PACKED, qp_id, flags, block, bytes);
}

static void falsify_header(struct input *input)
{
	struct wf_header *header = &rig.peer.header;
	uint16_t *const short_fields[] = {&header->seq, &header->ack, &header->delay,
					  &header->marks};
	uint32_t *const long_fields[] = {&header->number, &header->echo, &header->refusals};
	const uint32_t field = take8(input) % 7;
	const uint64_t change = take_number(input);

	if (field < 4)
		*short_fields[field] = (uint16_t)(*short_fields[field] + change);
	else
		*long_fields[field - 4] += (uint32_t)change;
}

/* A piece of the records that are waiting, which stay. */
static void send_piece(struct input *input)
{
	const uint32_t index = take8(input) % 4;
	const uint32_t total = rig.peer.record_bytes;
	const uint32_t offset = WF_MIN(index * WF_PIECE_BYTES, total);
	const uint32_t bytes = WF_MIN(total - offset, WF_PIECE_BYTES);
	uint8_t body[WF_PIECE_HEADER_BYTES + WF_PIECE_BYTES];

	wf_store16(body, (uint16_t)index);
	wf_store16(body + 2, (uint16_t)(total + take_number(input)));
	memcpy(body + WF_PIECE_HEADER_BYTES, rig.peer.records + offset, bytes);
	rig_send(&rig, WF_PACKET_PIECE, body, WF_PIECE_HEADER_BYTES + bytes, 0);
}

static void send_any_packet(struct input *input)
{
	const uint32_t choice = take8(input);
	const uint32_t bytes = take8(input) % 32;
	uint8_t body[32];

	take_bytes(input, body, bytes);
	rig_send(&rig, choice & (7 | WF_PACKET_FLAGS), body, bytes,
		 choice & 8 ? WEFT_PACKET_CONGESTED : 0);
}

static void answer_probe(uint16_t bytes)
{
	const uint16_t seq = rig.peer.header.seq;

	rig.peer.header.seq = bytes;
	rig_send(&rig, WF_PACKET_PROBE_ACK, NULL, 0, 0);
	rig.peer.header.seq = seq;
}

static void step(struct input *input)
{
	const uint32_t choice = take8(input);

	switch (choice % 16) {
	case 0:
	case 1:
		app_post(&app, input);
		break;
	case 2:
		app_control(&app, input);
		break;
	case 3:
		app_poll(&app, (int)choice / 16 + 1);
		break;
	case 4:
		rig_run(&rig, take_duration_ns(input));
		break;
	case 5:
		rig_catch_up(&rig);
		break;
	case 6:
		falsify_header(input);
		break;
	case 7:
		send_piece(input);
		break;
	case 8:
		send_any_packet(input);
		break;
	case 9:
		answer_probe(choice & 16 ? WEFT_MIN_PACKET_BYTES : RIG_PACKET_BYTES);
		break;
	case 10:
		if (choice < 0x80)
			rig_send(&rig, WF_PACKET_ACK, NULL, 0, 0);
		else
			rig_join(&rig);
		break;
	default:
		rig.peer.data_flags = choice & 64 ? WF_PACKET_FOLLOWED : 0;
		if (choice % 16 == 11)
			add_packed_record(input);
		else
			add_record(input);
		if (!(choice & 16))
			rig_send_records(&rig);
		if (!(choice & 32))
			rig_run(&rig, WF_US);
	}
}

/* QPs 1 and 2 are open, each with a receive posted. */
static void establish(uint32_t choice)
{
	static const uint8_t receives[] = {WEFT_OP_RECV,       0, 0, 0x90, 0,
					   WEFT_OP_RECV_MULTI, 1, 0, 0x90, 0};
	struct input posts = {receives, receives + sizeof(receives)};

	rig.node.compresses = choice & 8;
	rig.peer.offer.packet_bytes = RIG_PACKET_BYTES;
	rig.peer.offer.features = choice & 1 ? 0 : WF_FEATURE_NO_CRC;
	rig.peer.offer.span_packets = choice & 2 ? 2 : 256;
	rig_offer(&rig, WF_PACKET_HELLO);
	rig.peer.offer.long_double = (uint8_t)(rig.peer.answer.long_double ^ (choice & 4));
	rig_join(&rig);
	for (uint32_t id = 1; id <= 2; id++) {
		app_connect(&app, 0, 0);
		rig_run(&rig, WF_US);
		rig_catch_up(&rig);
		rig_record(&rig, WF_RECORD_ACCEPT, id, 0, (const uint8_t[4]){(uint8_t)id}, 4);
		rig_send_records(&rig);
	}
	app_post(&app, &posts);
	app_post(&app, &posts);
	app_poll(&app, 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, data + size};

	rig_open(&rig);
	app_start(&app, &rig);
	establish(take8(&input));
	while (input.at != input.end)
		step(&input);
	app_finish(&app);
	rig_close(&rig);
	return 0;
}
