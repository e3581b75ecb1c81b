/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * raw-client ADDRESS FAULT HELLO [MESSAGE...]: send a block server any bytes, given in hex. It
 * prints "connected", each reply in hex, and "closed" with any reason, and then it ends. The
 * address of the engine that accepted it goes to standard error.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft.h>

#define FIRST_MESSAGE 4

static struct weft_channel *channel;
static weft_qp qp;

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

static void send_messages(char **messages)
{
	receive();
	for (; *messages != NULL; messages++)
		post((struct weft_request){.op = WEFT_OP_SEND,
					   .source = *messages,
					   .length_bytes = decode(*messages)});
	weft_flush(channel);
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
	const struct weft_context_attr attr = {.struct_bytes = sizeof(attr), .fault = argv[2]};
	const struct weft_qp_attr hello = {
		.struct_bytes = sizeof(hello),
		.private_data = argv[3],
		.private_bytes = decode(argv[3]),
		.answer = answer,
	};
	struct weft_completion event = {0};
	struct weft_context *ctx;

	setvbuf(stdout, NULL, _IOLBF, 0);
	require(weft_context_open(&attr, &ctx) == 0 && weft_channel_open(ctx, NULL, &channel) == 0);
	require(weft_connect(channel, argv[1], &hello, &qp) == 0);
	while (event.op != WEFT_EVENT_CLOSED) {
		if (weft_wait(channel, &event, 1, -1) != 1)
			continue;
		if (event.op == WEFT_EVENT_CONNECTED) {
			name_peer();
			send_messages(&argv[FIRST_MESSAGE]);
			puts("connected");
		} else if (event.op == WEFT_OP_RECV && event.status == 0) {
			printf("reply ");
			for (uint32_t i = 0; i < event.length_bytes; i++)
				printf("%02x", ((const uint8_t *)event.buffer)[i]);
			puts("");
			receive();
		}
	}
	printf("closed %.*s\n", (int)event.length_bytes, answer);
	weft_context_close(ctx);
	return 0;
}
