/* SPDX-License-Identifier: BSD-3-Clause */

/* The documented errors of the calls on QPs, and of posting and polling. */
#include "common/harness.h"

static const uint8_t too_much[WEFT_MAX_PRIVATE_BYTES + 1];

TEST(calls_refuse_a_null_channel)
{
	struct pair p = pair_open();
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};
	weft_qp qp = p.client.qp;

	CHECK_ERROR(weft_listen(NULL), -EINVAL);
	CHECK_ERROR(weft_connect(NULL, server.info.address, NULL, &qp), -EINVAL);
	CHECK_ERROR(weft_accept(NULL, qp, NULL), -EINVAL);
	CHECK_ERROR(weft_reject(NULL, qp, NULL, 0), -EINVAL);
	CHECK_ERROR(weft_close(NULL, qp, 0), -EINVAL);
	CHECK_ERROR(weft_resume(NULL, qp), -EINVAL);
	CHECK_ERROR(weft_cancel(NULL, qp, 0), -EINVAL);
	CHECK_ERROR(weft_shared_receives_open(NULL, NULL, &qp), -EINVAL);
	CHECK_ERROR(weft_shared_receives_open(p.client.channel->raw, NULL, NULL), -EINVAL);
	CHECK_ERROR(weft_qp_query(NULL, qp, &info), -EINVAL);
	CHECK_ERROR(weft_qp_query(p.client.channel->raw, qp, NULL), -EINVAL);
	info.struct_bytes = 4;
	CHECK_ERROR(weft_qp_query(p.client.channel->raw, qp, &info), -EINVAL);
	CHECK_EQ(qp, p.client.qp);
	CHECK_WORKS(p);
}

static void check_is_no_qp(struct channel *channel, weft_qp qp)
{
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};

	CHECK_ERROR(weft_accept(channel->raw, qp, NULL), -EBADF);
	CHECK_ERROR(weft_reject(channel->raw, qp, NULL, 0), -EBADF);
	CHECK_ERROR(weft_close(channel->raw, qp, 0), -EBADF);
	CHECK_ERROR(weft_resume(channel->raw, qp), -EBADF);
	CHECK_ERROR(weft_cancel(channel->raw, qp, 0), -EBADF);
	CHECK_ERROR(weft_qp_query(channel->raw, qp, &info), -EBADF);
}

static void check_was_never_a_qp(struct channel *channel, weft_qp qp)
{
	struct region *region = region_at(channel->host, blank(8), 8, ALL_RIGHTS);
	uint64_t key;

	check_is_no_qp(channel, qp);
	CHECK_EQ(TRY_POST(((struct end){channel, qp}), SEND("nowhere", 8)), -EBADF);
	CHECK_EQ(TRY_POST(((struct end){channel, qp}), RECV(region->bytes, 8)), -EBADF);
	CHECK_EQ(weft_bind(channel->raw, qp, region->mr, 0, 8, ALL_RIGHTS, &key), -EBADF);
}

TEST(calls_refuse_a_handle_that_is_not_the_channels)
{
	/* A handle of another context would match by chance, one time in 255. */
	const struct end former = shared_receives(CHANNEL(&client), NULL);

	channel_close(former.channel);
	struct pair p = pair_open();
	struct pair closed = pair_beside(p);

	pair_abort(closed);
	HERE(check_is_no_qp(p.client.channel, closed.client.qp));
	HERE(check_was_never_a_qp(p.client.channel, 0));
	HERE(check_was_never_a_qp(p.client.channel, UINT64_MAX));
	HERE(check_was_never_a_qp(p.client.channel, former.qp));
	if (setup.mode == WEFT_MODE_RING)
		HERE(check_was_never_a_qp(CHANNEL(&client), p.client.qp));
	CHECK_WORKS(p);
}

TEST(connect_refuses_bad_arguments_and_makes_no_qp)
{
	static const char *const malformed[] = {
		"",       "127.0.0.1", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:-1", "127.0.0.1:7x",
		"[::1:7",
	};
	struct pair p = pair_open();
	struct channel *from = p.client.channel;
	const char *address = server.info.address;
	weft_qp qp = 0;

	CHECK_ERROR(try_connect(from, NULL, NULL, &qp), -EINVAL);
	CHECK_ERROR(try_connect(from, address, NULL, NULL), -EINVAL);
	for (size_t i = 0; i < COUNT_OF(malformed); i++)
		CHECK_ERROR(try_connect(from, malformed[i], NULL, &qp), -EINVAL);
	/* An empty label makes the lookup fail without asking any server. */
	CHECK_ERROR(try_connect(from, "no..host:7", NULL, &qp), -EADDRNOTAVAIL);
	CHECK_CONTAINS(weft_last_error(), "no..host");
	CHECK_ERROR(try_connect(from, address, &(struct weft_qp_attr){.struct_bytes = 4}, &qp),
		    -EINVAL);
	CHECK_ERROR(try_connect(from, address, QP_ATTR(.private_bytes = 1), &qp), -EINVAL);
	CHECK_ERROR(try_connect(from, address, QP_ATTR(.shared_receives = p.client.qp), &qp),
		    -EINVAL);
	CHECK_ERROR(
		try_connect(from, address,
			    QP_ATTR(.private_data = too_much, .private_bytes = sizeof(too_much)),
			    &qp),
		-EMSGSIZE);
	CHECK_EQ(qp, 0);
	CHECK_EQ(host_stats(&client).qps, 1);
}

TEST(connect_refuses_a_host_with_no_route)
{
	weft_qp qp;

	/* Only there is it certain that nothing can leave the machine. */
	if (!setup.memory_only)
		skip("only for an in-memory port, which has no gateway");
	CHECK_ERROR(try_connect(CHANNEL(&client), "198.19.0.1:7", NULL, &qp), -ENETUNREACH);
	CHECK_CONTAINS(weft_last_error(), "gateway");
}

TEST(a_refused_answer_leaves_the_request_waiting)
{
	struct channel *to = CHANNEL(&server);

	CHECK_OK(weft_listen(to->raw));
	struct pair p = {.client = dial(CHANNEL(&client), server.info.address, NULL)};
	weft_qp qp = (p.server = await_request(to)).qp;

	CHECK_ERROR(weft_accept(to->raw, qp, &(struct weft_qp_attr){.struct_bytes = 4}), -EINVAL);
	CHECK_ERROR(weft_accept(to->raw, qp, QP_ATTR(.private_bytes = 1)), -EINVAL);
	CHECK_ERROR(weft_accept(to->raw, qp, QP_ATTR(.shared_receives = qp)), -EINVAL);
	CHECK_ERROR(
		weft_accept(to->raw, qp,
			    QP_ATTR(.private_data = too_much, .private_bytes = sizeof(too_much))),
		-EMSGSIZE);
	CHECK_ERROR(weft_reject(to->raw, qp, NULL, 1), -EINVAL);
	CHECK_ERROR(weft_reject(to->raw, qp, too_much, sizeof(too_much)), -EMSGSIZE);
	CHECK_ERROR(weft_accept(p.client.channel->raw, p.client.qp, NULL), -EBADF);
	EXPECT_NOTHING(p.client);

	CHECK_OK(weft_accept(to->raw, qp, NULL));
	CHECK_ERROR(weft_accept(to->raw, qp, NULL), -EBADF);
	CHECK_ERROR(weft_reject(to->raw, qp, NULL, 0), -EBADF);
	EXPECT(p.client, WEFT_EVENT_CONNECTED, 0, 0);
	CHECK_WORKS(p);
}

TEST(a_shared_queue_has_no_peer_to_describe_or_resume)
{
	struct end queue = shared_receives(CHANNEL(&server), NULL);
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};

	CHECK_ERROR(weft_qp_query(queue.channel->raw, queue.qp, &info), -EBADF);
	CHECK_ERROR(weft_resume(queue.channel->raw, queue.qp), -EBADF);
	CHECK_ERROR(weft_cancel(queue.channel->raw, queue.qp, 1), -ENOENT);
}

TEST(bind_refuses_bad_arguments_and_uses_up_no_binding)
{
	struct pair p = join(CHANNEL(&client), CHANNEL(&server, .max_bindings = 2));
	struct region *region = region_at(&server, blank(64), 64, WEFT_ACCESS_READ);
	const struct weft_mr *foreign = region_at(&client, region->bytes, 64, ALL_RIGHTS)->mr;
	struct weft_channel *raw = p.server.channel->raw;
	const uint32_t read = WEFT_ACCESS_READ;
	weft_qp qp = p.server.qp;
	uint64_t key = 0;

	CHECK_EQ(weft_bind(NULL, qp, region->mr, 0, 8, read, &key), -EINVAL);
	CHECK_EQ(weft_bind(raw, qp, NULL, 0, 8, read, &key), -EINVAL);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 8, read, NULL), -EINVAL);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 8, 1 << 5, &key), -EINVAL);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 8, read | WEFT_ACCESS_BIND_ONLY, &key), -EINVAL);
	CHECK_EQ(weft_bind(raw, qp, foreign, 0, 8, read, &key), -EINVAL);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 0, read, &key), -ERANGE);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 57, 8, read, &key), -ERANGE);
	CHECK_EQ(weft_bind(raw, qp, region->mr, SIZE_MAX, 8, read, &key), -ERANGE);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 8, SIZE_MAX, read, &key), -ERANGE);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 8, WEFT_ACCESS_WRITE, &key), -EACCES);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 8, read | WEFT_ACCESS_ATOMIC, &key), -EACCES);
	CHECK_EQ(key, 0);

	bind_key(p.server, region, 0, 64, read);
	key = bind_key(p.server, region, 56, 8, read);
	CHECK_EQ(weft_bind(raw, qp, region->mr, 0, 8, read, &key), -EAGAIN);
	RUN(p.client, READ(blank(8), 8, key, 0));
}

TEST(a_key_bound_to_a_closed_qp_uses_up_no_binding)
{
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server, .max_bindings = 1);
	struct region *region = region_open(8);
	struct pair p = join(from, to);
	uint64_t key;

	pair_abort(p);
	bind_key(p.server, region, 0, 8, ALL_RIGHTS);
	p = join(from, to);
	AWAIT(weft_bind(to->raw, p.server.qp, region->mr, 0, 8, ALL_RIGHTS, &key) == 0);
	RUN(p.client, WRITE("granted", 8, key, 0));
}

#define CHECK_POST_FAILS(end, error, ...) CHECK_EQ(TRY_POST(end, __VA_ARGS__), error)

/* A QP with one slot shows that a refused post keeps none. */
static struct pair narrow_pair(void)
{
	return join(CHANNEL(&client, .request_depth = 2, .receive_depth = 1), CHANNEL(&server));
}

TEST(post_refuses_unknown_operations_and_flags_that_do_not_apply)
{
	enum {
		SWAPS = WEFT_SWAP_2 | WEFT_SWAP_4 | WEFT_SWAP_8
	};
	static const uint8_t allowed[] = {
		[WEFT_OP_SEND] = WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE |
				 WEFT_INVALIDATE | SWAPS,
		[WEFT_OP_WRITE] = WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE | SWAPS,
		[WEFT_OP_READ] = WEFT_QUIET | WEFT_RELAXED | SWAPS,
		[WEFT_OP_RECV] = WEFT_TRUNCATE,
		[WEFT_OP_RECV_MULTI] = WEFT_TRUNCATE,
		[WEFT_OP_ATOMIC] = WEFT_QUIET | WEFT_MORE,
		[WEFT_OP_INVALIDATE] = WEFT_QUIET,
		[WEFT_OP_SEND_TAGGED] =
			WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE | SWAPS,
		[WEFT_OP_CLAIM] = 0,
	};
	struct pair p = narrow_pair();
	uint8_t *buffer = blank(8);

	for (unsigned op = COUNT_OF(allowed); op <= UINT8_MAX; op++)
		CHECK_POST_FAILS(p.client, -EINVAL, .op = (uint8_t)op, .buffer = buffer,
				 .length_bytes = 8);
	for (size_t op = 0; op < COUNT_OF(allowed); op++)
		for (unsigned flag = 1; flag <= UINT8_MAX; flag <<= 1)
			if ((allowed[op] & flag) == 0)
				CHECK_POST_FAILS(p.client, -EINVAL, .op = (uint8_t)op,
						 .flags = (uint8_t)flag, .buffer = buffer,
						 .operand = buffer, .length_bytes = 8);
	CHECK_WORKS(p);
}

TEST(post_refuses_bad_buffers_and_sizes)
{
	static const uint8_t ops[] = {WEFT_OP_SEND, WEFT_OP_WRITE, WEFT_OP_READ, WEFT_OP_RECV};
	struct pair p = narrow_pair();
	uint8_t *buffer = blank(KIB);
	const struct iovec many[WEFT_MAX_IOV + 1] = {{buffer, 8}};
	const struct iovec holed[] = {{buffer, 8}, {NULL, 8}};
	const struct iovec huge[] = {{buffer, WEFT_MAX_MESSAGE_BYTES}, {buffer, 1}};
	const struct iovec wrapping[] = {{buffer, SIZE_MAX}, {buffer, 2}};
	const struct iovec longish[] = {{buffer, WEFT_MAX_INLINE_BYTES}, {buffer, 1}};

	for (const uint8_t *op = ops; op < ops + COUNT_OF(ops); op++) {
		CHECK_POST_FAILS(p.client, -EINVAL, .op = *op, .length_bytes = 1);
		CHECK_POST_FAILS(p.client, -EINVAL, .op = *op, .iov_count = 1);
		CHECK_POST_FAILS(p.client, -EINVAL, .op = *op, .iov = many,
				 .iov_count = COUNT_OF(many));
		CHECK_POST_FAILS(p.client, -EINVAL, .op = *op, .iov = holed, .iov_count = 2);
		CHECK_POST_FAILS(p.client, -EMSGSIZE, .op = *op, .iov = huge, .iov_count = 2);
		CHECK_POST_FAILS(p.client, -EMSGSIZE, .op = *op, .iov = wrapping, .iov_count = 2);
		CHECK_POST_FAILS(p.client, -EMSGSIZE, .op = *op, .buffer = buffer,
				 .length_bytes = WEFT_MAX_MESSAGE_BYTES + 1);
	}
	CHECK_POST_FAILS(p.client, -EINVAL, RECV_MULTI(NULL, 8, 0));
	CHECK_POST_FAILS(p.client, -EINVAL, .op = WEFT_OP_RECV_MULTI, .iov = many, .iov_count = 1);
	CHECK_POST_FAILS(p.client, -EMSGSIZE, RECV_MULTI(buffer, WEFT_MAX_MESSAGE_BYTES + 1, 0));
	CHECK_POST_FAILS(p.client, -EMSGSIZE, SEND(buffer, WEFT_MAX_INLINE_BYTES + 1),
			 .flags = WEFT_INLINE);
	CHECK_POST_FAILS(p.client, -EMSGSIZE, .op = WEFT_OP_WRITE, .iov = longish, .iov_count = 2,
			 .flags = WEFT_INLINE);
	CHECK_WORKS(p);
}

TEST(post_refuses_bad_atomics)
{
	struct pair p = narrow_pair();
	struct region *region = region_open(KIB);
	uint64_t key = region->key;
	uint8_t *b = zeroed(KIB);

	CHECK_POST_FAILS(p.client, -EINVAL, ATOMIC(WEFT_ATOMIC_OP_COUNT, WEFT_INT8, 1, key, 0),
			 .operand = b, .compare = b);
	CHECK_POST_FAILS(p.client, -EINVAL,
			 ATOMIC(WEFT_ATOMIC_SUM, WEFT_ATOMIC_TYPE_COUNT, 32, key, 0), .operand = b);
	CHECK_POST_FAILS(p.client, -EINVAL, ATOMIC(WEFT_ATOMIC_SWAP, WEFT_INT32, 0, key, 0),
			 .operand = b);
	CHECK_POST_FAILS(p.client, -EINVAL, ATOMIC(WEFT_ATOMIC_SWAP, WEFT_INT32, 6, key, 0),
			 .operand = b);
	CHECK_POST_FAILS(p.client, -EINVAL, ATOMIC(WEFT_ATOMIC_SWAP, WEFT_INT32, 4, key, 0));
	CHECK_POST_FAILS(p.client, -EINVAL, ATOMIC(WEFT_ATOMIC_READ, WEFT_INT32, 4, key, 0));
	CHECK_POST_FAILS(p.client, -EINVAL, ATOMIC(WEFT_ATOMIC_CSWAP_NE, WEFT_INT32, 4, key, 0),
			 .operand = b);
	CHECK_POST_FAILS(p.client, -EMSGSIZE,
			 ATOMIC(WEFT_ATOMIC_SWAP, WEFT_INT32, WEFT_MAX_ATOMIC_BYTES + 4, key, 0),
			 .operand = b);
	CHECK_POST_FAILS(p.client, -EOPNOTSUPP, ATOMIC(WEFT_ATOMIC_BXOR, WEFT_DOUBLE, 8, key, 0),
			 .operand = b);
	CHECK_POST_FAILS(p.client, -EOPNOTSUPP,
			 ATOMIC(WEFT_ATOMIC_MAX, WEFT_FLOAT_COMPLEX, 8, key, 0), .operand = b);
	CHECK_WORKS(p);
	CHECK(is_blank(region->bytes, KIB));
}

TEST(a_batch_stops_at_its_first_bad_request)
{
	struct pair p = pair_open();
	struct region *region = region_open(16);
	const struct weft_request batch[] = {
		{WRITE("written", 8, region->key, 0), .qp = p.client.qp, .id = 1},
		{WRITE(NULL, 8, region->key, 0), .qp = p.client.qp, .id = 2},
		{WRITE("skipped", 8, region->key, 8), .qp = p.client.qp, .id = 3},
	};

	CHECK_EQ(post_batch(p.client.channel, batch, 3), 1);
	CHECK_EQ(post_batch(p.client.channel, batch + 1, 2), -EINVAL);
	EXPECT(p.client, WEFT_OP_WRITE, 1, 0);
	CHECK_WORKS(p);
	CHECK(is_blank(region->bytes + 8, 8));
}

TEST(a_slot_is_held_until_its_completion_is_polled)
{
	struct pair p = narrow_pair();

	POST(p.client, RECV(blank(8), 8), .id = 1);
	POST(p.client, SEND("request", 8), .id = 2);
	p.client.channel->paused = true;
	RUN(p.server, RECV(blank(8), 8));
	RUN(p.server, SEND("a reply", 8));
	CHECK_POST_FAILS(p.client, -EAGAIN, RECV(blank(8), 8));
	CHECK_POST_FAILS(p.client, -EAGAIN, SEND("another", 8));
	p.client.channel->paused = false;
	EXPECT(p.client, WEFT_OP_RECV, 1, 0);
	EXPECT(p.client, WEFT_OP_SEND, 2, 0);
	CHECK_WORKS(p);
}

TEST(polling_refuses_a_bad_count_and_never_stores_more_than_asked)
{
	struct pair p = pair_open();
	struct weft_channel *raw = p.client.channel->raw;
	struct weft_completion *c = blank(3 * sizeof(*c));

	for (uint64_t i = 0; i < 3; i++) {
		POST(p.client, RECV(NULL, 0), .id = i);
		CHECK_OK(weft_cancel(raw, p.client.qp, i));
	}
	CHECK_EQ(weft_poll(raw, c, -1), -EINVAL);
	CHECK_EQ(weft_wait(raw, c, 0, 0), -EINVAL);
	CHECK_EQ(weft_poll(raw, c, 0), 0);
	CHECK(is_blank(c, 3 * sizeof(*c)));
	int count = weft_wait(raw, c, 2, -1);

	CHECK(count == 1 || count == 2);
	CHECK(is_blank(c + 2, sizeof(*c)));
	set_aside(p.client.channel, c, count);
	for (uint64_t i = 0; i < 3; i++)
		EXPECT(p.client, WEFT_OP_RECV, i, -ECANCELED);
}
