/* SPDX-License-Identifier: BSD-3-Clause */

/* Swapping the byte order of elements in flight. */
#include <sys/mman.h>

#include "common/harness.h"

static const struct width {
	uint8_t flag;
	size_t bytes;
} widths[] = {{WEFT_SWAP_2, 2}, {WEFT_SWAP_4, 4}, {WEFT_SWAP_8, 8}};

enum {
	MOST_BYTES = 100000
};

/* Runs of noise between runs of a pattern, so that a compressing link packs some and not others. */
static uint8_t *read_only_data(void)
{
	uint8_t *data = pages(MOST_BYTES + 8);

	fill_noise(data, MOST_BYTES + 8, 1);
	for (size_t i = 0; i < MOST_BYTES; i++)
		if (i / 9000 % 2 == 0)
			data[i] = (uint8_t)(i % 13);
	CHECK_EQ(mprotect(data, MOST_BYTES + 8, PROT_READ), 0);
	return data;
}

/* The bytes are as the data would be if swapped, and the next is untouched. Blanks them again. */
static void check_swapped(uint8_t *landed, const uint8_t *data, size_t bytes,
			  const struct width *width)
{
	for (size_t element = 0; element < bytes; element += width->bytes)
		for (size_t i = 0; i < width->bytes; i++)
			if (landed[element + i] != data[element + width->bytes - 1 - i])
				FAIL("byte %zu of %zu is wrong, in elements of %zu", element + i,
				     bytes, width->bytes);
	CHECK(is_blank(landed + bytes, 1));
	memset(landed, BLANK, bytes);
}

TEST(sends_writes_and_reads_swap_at_any_size_and_address)
{
	static const size_t counts[] = {0, 1, 3, 32, 65, 179, 700, 1117, MOST_BYTES / 8};
	struct pair p = pair_open();
	uint8_t *data = read_only_data();
	struct region *source = region_at(&server, data, MOST_BYTES + 8, WEFT_ACCESS_READ);
	struct region *target = region_open(MOST_BYTES + 16);
	uint8_t *landed = blank(MOST_BYTES + 16);

	for (const struct width *width = widths; width < widths + COUNT_OF(widths); width++)
		for (size_t i = 0; i < COUNT_OF(counts); i++) {
			const size_t bytes = counts[i] * width->bytes;
			const size_t odd = 1 + i % 7;

			POST(p.server, RECV(landed + odd, bytes));
			RUN(p.client, SEND(data + 1, bytes), .flags = width->flag);
			CHECK_EQ(EXPECT(p.server, WEFT_OP_RECV, 0, 0).flags, 0);
			check_swapped(landed + odd, data + 1, bytes, width);
			RUN(p.client, WRITE(data + 1, bytes, target->key, odd),
			    .flags = width->flag);
			check_swapped(target->bytes + odd, data + 1, bytes, width);
			RUN(p.client, READ(landed + 1, bytes, source->key, odd),
			    .flags = width->flag);
			check_swapped(landed + 1, data + odd, bytes, width);
		}
}

/* One buffer as a list whose entries end inside elements. */
static struct iovec *cut_up(void *memory, size_t bytes)
{
	static const size_t lengths[] = {1, 0, 2, 3, 4001, 7};
	struct iovec *iov = blank((COUNT_OF(lengths) + 1) * sizeof(*iov));
	uint8_t *buffer = memory;
	size_t at = 0;

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		iov[i] = (struct iovec){buffer + at,
					lengths[i] < bytes - at ? lengths[i] : bytes - at};
		at += iov[i].iov_len;
	}
	iov[COUNT_OF(lengths)] = (struct iovec){buffer + at, bytes - at};
	return iov;
}

#define CUT_UP(buffer, bytes) .iov = cut_up(buffer, bytes), .iov_count = 7

TEST(an_element_may_span_the_entries_of_a_scatter_list)
{
	struct pair p = pair_open();
	uint8_t *data = read_only_data();
	struct region *source = region_at(&server, data, MOST_BYTES, WEFT_ACCESS_READ);
	struct region *target = region_open(MOST_BYTES + 1);
	uint8_t *landed = blank(MOST_BYTES + 1);

	for (const struct width *width = widths; width < widths + COUNT_OF(widths); width++) {
		RUN(p.client, .op = WEFT_OP_WRITE, CUT_UP(data, MOST_BYTES), .key = target->key,
		    .flags = width->flag);
		check_swapped(target->bytes, data, MOST_BYTES, width);
		RUN(p.client, .op = WEFT_OP_READ, CUT_UP(landed, MOST_BYTES), .key = source->key,
		    .flags = width->flag);
		check_swapped(landed, data, MOST_BYTES, width);
	}
}

TEST(an_inline_payload_is_swapped_once_even_if_it_is_sent_again)
{
	struct pair p = pair_open();
	uint8_t *data = noise(64);
	uint8_t *landed = blank(65);

	for (const struct width *width = widths; width < widths + COUNT_OF(widths); width++) {
		const uint8_t flags = width->flag | WEFT_INLINE;

		POST(p.client, SEND(data, 64), .flags = flags);
		POST(p.client, .op = WEFT_OP_SEND, CUT_UP(data, 64), .flags = flags);
		EXPECT_NOTHING(p.client);
		for (int i = 0; i < 2; i++) {
			POST(p.server, RECV(landed, 64));
			EXPECT(p.server, WEFT_OP_RECV, 0, 0);
			EXPECT(p.client, WEFT_OP_SEND, 0, 0);
			check_swapped(landed, data, 64, width);
		}
	}
}

TEST(tagged_sends_swap_whether_short_or_announced)
{
	struct pair p = pair_open();
	const uint8_t *data = read_only_data();
	uint8_t *landed = blank(MOST_BYTES + 1);

	for (const struct width *width = widths; width < widths + COUNT_OF(widths); width++)
		for (uint32_t bytes = 1000; bytes <= MOST_BYTES; bytes *= 100) {
			POST(p.server, .op = WEFT_OP_RECV_TAGGED, .buffer = landed,
			     .length_bytes = bytes);
			RUN(p.client, .op = WEFT_OP_SEND_TAGGED, .source = data,
			    .length_bytes = bytes, .flags = width->flag);
			EXPECT(p.server, WEFT_OP_RECV_TAGGED, 0, 0);
			check_swapped(landed, data, bytes, width);
		}
}

TEST(a_swap_needs_whole_elements_and_a_payload_of_its_own)
{
	struct pair p = pair_open();
	uint8_t *data = noise(16);

	CHECK_EQ(TRY_POST(p.client, SEND(data, 3), .flags = WEFT_SWAP_2), -EINVAL);
	CHECK_EQ(TRY_POST(p.client, WRITE(data, 6, 1, 0), .flags = WEFT_SWAP_4), -EINVAL);
	CHECK_EQ(TRY_POST(p.client, READ(data, 12, 1, 0), .flags = WEFT_SWAP_8), -EINVAL);
	CHECK_EQ(TRY_POST(p.client, RECV(data, 16), .flags = WEFT_SWAP_8), -EINVAL);
	CHECK_EQ(TRY_POST(p.client, FETCH_ADD(data, 1, 1, 0), .flags = WEFT_SWAP_8), -EINVAL);
}
