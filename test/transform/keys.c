/* SPDX-License-Identifier: BSD-3-Clause */

/* Who can connect with which keys, and changing them while a cluster runs. */
#include "common/harness.h"

/* The timeout is long, so only an answer can end the connect within a test's patience. */
static void check_declined(struct channel *from, struct channel *to, int status, const char *words)
{
	const uint64_t refusals = host_stats(&server).key_refusals;
	char text[256];

	CHECK_OK(weft_listen(to->raw));
	struct end end = dial(from, server.info.address, QP_ATTR());

	POST(end, SEND("unsent", 6), .id = 1);
	CHECK(!(EXPECT(end, WEFT_OP_SEND, 1, status).flags & WEFT_MAYBE_EXECUTED));
	struct weft_completion closed = EXPECT_CLOSED(end, status);

	weft_describe(client.ctx, &closed, text, sizeof(text));
	CHECK_CONTAINS(text, server.info.address);
	CHECK_CONTAINS(text, words);
	CHECK_GE(host_stats(&server).key_refusals, refusals + 1);
	CHECK_EQ(host_stats(&server).peers, 0);
}

static void check_mismatch(const char *client_key, const char *server_key, int status,
			   const char *words)
{
	client.attr.key_file = client_key;
	server.attr.key_file = server_key;
	client.attr.timeout_ms = scaled_ms(600000);
	check_declined(CHANNEL(&client), CHANNEL(&server), status, words);
}

TEST(another_key_is_a_prompt_error_that_says_so)
{
	check_mismatch(key_file_of('1'), key_file_of('2'), -EKEYREJECTED,
		       "the peer has another key");
}

TEST(a_keyed_server_takes_no_plain_client)
{
	check_mismatch(NULL, key_file_of('2'), -ENOKEY, "the peer requires a key");
}

TEST(a_keyed_client_takes_no_plain_server)
{
	check_mismatch(key_file_of('1'), NULL, -ENOKEY, "the peer has none");
}

TEST(two_keys_at_each_end_need_one_in_common)
{
	client.attr.second_key_file = key_file_of('3');
	server.attr.second_key_file = key_file_of('4');
	check_mismatch(key_file_of('1'), key_file_of('2'), -EKEYREJECTED, "another key");
}

/* A new context, so that there is a new handshake. */
static void check_admits(struct channel *to, const char *first, const char *second)
{
	host_close(&client);
	client.attr.key_file = first;
	client.attr.second_key_file = second;
	struct pair p = join(CHANNEL(&client), to);

	CHECK_WORKS(p);
	pair_abort(p);
}

TEST(a_cluster_changes_keys_without_stopping)
{
	const char *old = key_file_of('1');
	const char *new = key_file_of('2');

	client.attr.key_file = server.attr.key_file = old;
	struct channel *to = CHANNEL(&server);
	struct pair lasting = join(to, to);

	check_admits(to, old, NULL);
	check_admits(to, new, old);
	CHECK_OK(weft_keys_set(server.ctx, old, new));
	check_admits(to, old, NULL);
	check_admits(to, new, NULL);
	CHECK_ERROR(weft_keys_set(server.ctx, old, "/no/such.key"), -ENOENT);
	CHECK_ERROR(weft_keys_set(server.ctx, NULL, NULL), -EINVAL);
	check_admits(to, new, NULL);
	CHECK_OK(weft_keys_set(server.ctx, new, NULL));
	check_admits(to, old, new);
	CHECK_WORKS(lasting);

	host_close(&client);
	client.attr.second_key_file = NULL;
	EXPECT_CLOSED(dial(CHANNEL(&client), server.info.address, NULL), -EKEYREJECTED);
	CHECK_WORKS(lasting);
}

TEST(a_plain_context_cannot_be_given_a_key_later)
{
	CHECK_ERROR(weft_keys_set(host_context(&client), key_file_of('1'), NULL), -ENOKEY);
	CHECK_ERROR(weft_keys_set(NULL, key_file_of('1'), NULL), -EINVAL);
}
