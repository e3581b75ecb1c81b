/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * raw-client ADDRESS listen|deaf|tagged HELLO [MESSAGE...]: send a block server any bytes, given in
 * hex. It prints "connected", each reply in hex unless it is deaf, and "closed" with any reason,
 * and then it ends. The address of the engine that accepted it goes to standard error. If tagged,
 * it first sends 32 MiB of tagged messages.
 *
 * A command whose key is all ones gets a real one, to a buffer of zeros. A reply's line says if it
 * invalidated a key, and if that buffer has been written to.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft.h>

enum {
	FIRST_MESSAGE = 4,
	COMMAND_BYTES = 24,
	KEY_OFFSET = 20,
	TAGGED_MESSAGES = 1024,
	TAGGED_BYTES = 32 << 10,
};

static struct weft_channel *channel;
static weft_qp qp;
static struct weft_mr *region;
static uint8_t buffer[256 << 10];

static void require(int succeeded)
{
	if (succeeded)
		return;
	fprintf(stderr, "raw-client: %s\n", weft_last_error());
	exit(1);
}

/* In place. Returns the length. */
static uint32_t decode(char *text)
{
	uint32_t length = (uint32_t)strlen(text) / 2;

	for (uint32_t i = 0; i < length; i++)
		text[i] = (char)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
	return length;
}

static void post(struct weft_request request)
{
	request.qp = qp;
	require(weft_post(channel, &request, 1) == 1);
}

static void receive(void)
{
	static uint8_t reply[64];

	post((struct weft_request){
		.op = WEFT_OP_RECV, .buffer = reply, .length_bytes = sizeof(reply)});
}

static void fill_in_key(char *command)
{
	uint64_t key;

	if (memcmp(command + KEY_OFFSET, "\xff\xff\xff\xff", sizeof(uint32_t)) != 0)
		return;
	require(weft_bind(channel, qp, region, 0, sizeof(buffer),
			  WEFT_ACCESS_READ | WEFT_ACCESS_WRITE, &key) == 0);
	memcpy(command + KEY_OFFSET, &(uint32_t){htole32((uint32_t)key)}, sizeof(uint32_t));
}

static void send_tagged(void)
{
	for (int i = 0; i < TAGGED_MESSAGES; i++)
		post((struct weft_request){
			.op = WEFT_OP_SEND_TAGGED, .source = buffer, .length_bytes = TAGGED_BYTES});
}

static void send_messages(char **messages)
{
	for (; *messages != NULL; messages++) {
		uint32_t length = decode(*messages);

		if (length == COMMAND_BYTES)
			fill_in_key(*messages);
		post((struct weft_request){
			.op = WEFT_OP_SEND, .source = *messages, .length_bytes = length});
	}
	weft_flush(channel);
}

static void print_reply(const struct weft_completion *reply)
{
	static const uint8_t zeros[sizeof(buffer)];

	printf("reply ");
	for (uint32_t i = 0; i < reply->length_bytes; i++)
		printf("%02x", ((const uint8_t *)reply->buffer)[i]);
	printf("%s%s\n", reply->flags & WEFT_INVALIDATE ? " invalidated" : "",
	       memcmp(buffer, zeros, sizeof(buffer)) != 0 ? " written" : "");
}

static void name_peer(void)
{
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};

	if (weft_qp_query(channel, qp, &info) == 0)
		fprintf(stderr, "peer %s\n", info.peer);
}

int main(int argc, char **argv)
{
	if (argc < FIRST_MESSAGE)
		return 2;

	char answer[WEFT_MAX_PRIVATE_BYTES];
	const struct weft_mr_attr memory = {
		.struct_bytes = sizeof(memory),
		.addr = buffer,
		.length_bytes = sizeof(buffer),
		.access = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE,
	};
	const struct weft_qp_attr hello = {
		.struct_bytes = sizeof(hello),
		.private_data = argv[3],
		.private_bytes = decode(argv[3]),
		.answer = answer,
	};
	struct weft_completion event = {0};
	struct weft_context *ctx;

	setvbuf(stdout, NULL, _IOLBF, 0);
	require(weft_context_open(NULL, &ctx) == 0 && weft_channel_open(ctx, NULL, &channel) == 0);
	require(weft_mr_register(ctx, &memory, &region) == 0);
	require(weft_connect(channel, argv[1], &hello, &qp) == 0);
	while (event.op != WEFT_EVENT_CLOSED) {
		if (weft_wait(channel, &event, 1, -1) != 1)
			continue;
		if (event.op == WEFT_EVENT_CONNECTED) {
			name_peer();
			if (strcmp(argv[2], "deaf") != 0)
				receive();
			if (strcmp(argv[2], "tagged") == 0)
				send_tagged();
			send_messages(&argv[FIRST_MESSAGE]);
			puts("connected");
		} else if (event.op == WEFT_OP_RECV && event.status == 0) {
			if (event.length_bytes > 0)
				print_reply(&event);
			receive();
		}
	}
	printf("closed %.*s\n", (int)event.length_bytes, answer);
	weft_context_close(ctx);
	return 0;
}
