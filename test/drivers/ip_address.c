/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of the address parser that IP drivers share. */
#include <stdio.h>

#include "common/ip_address.h"
#include "support.h"

static void check_local(const char *text, const char *canonical, int prefix_bits)
{
	struct weft_address address;
	char written[WEFT_ADDRESS_BYTES];
	int parsed_bits;

	if (weft_ip_parse_local(text, &address, &parsed_bits) != 0)
		FAIL("%s", weft_last_error());
	if (strcmp(weft_ip_format(&address, written, sizeof(written)), canonical) != 0)
		FAIL("\"%s\" became \"%s\", not \"%s\"", text, written, canonical);
	CHECK_EQ(parsed_bits, prefix_bits);
}

TEST(every_notation_is_understood)
{
	static const struct {
		const char *text;
		const char *canonical;
		int prefix_bits;
	} cases[] = {
		{NULL, "[::]:0", WEFT_NO_PREFIX},
		{"", "[::]:0", WEFT_NO_PREFIX},
		{"*", "[::]:0", WEFT_NO_PREFIX},
		{"*:7000", "[::]:7000", WEFT_NO_PREFIX},
		{":7000", "[::]:7000", WEFT_NO_PREFIX},
		{"0.0.0.0:0", "0.0.0.0:0", WEFT_NO_PREFIX},
		{"198.18.0.1", "198.18.0.1:0", WEFT_NO_PREFIX},
		{" \t198.18.0.1:65535\r\n", "198.18.0.1:65535", WEFT_NO_PREFIX},
		{"198.18.0.1:0700", "198.18.0.1:700", WEFT_NO_PREFIX},
		{"198.18.0.1/0", "198.18.0.1:0", 0},
		{"198.18.0.1/24:7000", "198.18.0.1:7000", 24},
		{"localhost:7000", "127.0.0.1:7000", WEFT_NO_PREFIX},
		{"2001:DB8::1", "[2001:db8::1]:0", WEFT_NO_PREFIX},
		{"2001:db8::1:7000", "[2001:db8::1:7000]:0", WEFT_NO_PREFIX},
		{"[2001:db8::1]", "[2001:db8::1]:0", WEFT_NO_PREFIX},
		{"[2001:db8::1]:7000", "[2001:db8::1]:7000", WEFT_NO_PREFIX},
		{"2001:db8::1/64:7000", "[2001:db8::1]:7000", 64},
		{"[2001:db8::1]/128:7000", "[2001:db8::1]:7000", 128},
		{"[2001:db8::1/64]:7000", "[2001:db8::1]:7000", 64},
		{"[::ffff:198.18.0.1]:1", "198.18.0.1:1", WEFT_NO_PREFIX},
		{"[fe80::1%lo]:7000", "[fe80::1%lo]:7000", WEFT_NO_PREFIX},
		{"fe80::1%1", "[fe80::1%lo]:0", WEFT_NO_PREFIX},
		{"fe80::1%999999", "[fe80::1%999999]:0", WEFT_NO_PREFIX},
		{"2001:db8::1%lo", "[2001:db8::1]:0", WEFT_NO_PREFIX},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		check_local(cases[i].text, cases[i].canonical, cases[i].prefix_bits);
}

TEST(mistakes_are_named_and_store_nothing)
{
	static const char *const cases[][2] = {
		{"7000", "*:PORT"},
		{"198.18.1", "four plain numbers"},
		{"198.18.0.256", "four plain numbers"},
		{"198.018.0.1", "four plain numbers"},
		{"0x7f.1", "four plain numbers"},
		{"198.18.0.1:", "the port"},
		{"198.18.0.1:65536", "the port"},
		{"198.18.0.1:-1", "the port"},
		{"198.18.0.1:70x", "the port"},
		{"198.18.0.1:18446744073709551617", "the port"},
		{"198.18.0.1/33", "the prefix"},
		{"198.18.0.1/", "the prefix"},
		{"2001:db8::1/129", "the prefix"},
		{"198.18.0.1:7000/24", "HOST[/PREFIX][:PORT]"},
		{"198.18.0.1:1:2", "HOST[/PREFIX][:PORT]"},
		{"[2001:db8::1:7000", "closing bracket"},
		{"[2001:db8::1]7000", "follow the bracket"},
		{"[2001:db8::1/64]/64", "follow the bracket"},
		{"two words:1", "a host name"},
		{"line\nbreak:1", "line?break"},
	};
	const struct weft_address before = {.port = 9};
	struct weft_address address = before;
	char long_text[1000] = "";

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		CHECK_FAILS(weft_ip_parse_local(cases[i][0], &address, NULL), -EINVAL, cases[i][1]);
	memset(long_text, 'a', sizeof(long_text) - 1);
	CHECK_FAILS(weft_ip_parse_local(long_text, &address, NULL), -EINVAL, "too long");
	CHECK_FAILS(weft_ip_parse_local("fe80::1%absent0", &address, NULL), -EADDRNOTAVAIL,
		    "no interface is named \"absent0\"");
	CHECK_BYTES(&address, &before, sizeof(before));
}

TEST(an_unknown_name_is_named)
{
	struct weft_address address;

	/* So that no query leaves this host. */
	need_private_network();
	CHECK_FAILS(weft_ip_parse_peer("absent.invalid:1", AF_UNSPEC, &address), -EADDRNOTAVAIL,
		    "absent.invalid");
}

TEST(a_peer_needs_a_port_and_no_prefix)
{
	struct weft_address address;

	CHECK_FAILS(weft_ip_parse_peer("198.18.0.1", AF_INET, &address), -EINVAL, "lacks a port");
	CHECK_FAILS(weft_ip_parse_peer("::1:7000", AF_INET6, &address), -EINVAL, "[IPV6]:PORT");
	CHECK_FAILS(weft_ip_parse_peer("198.18.0.1:0", AF_INET, &address), -EINVAL, "can't be 0");
	CHECK_FAILS(weft_ip_parse_peer("198.18.0.1/8:1", AF_INET, &address), -EINVAL, "/PREFIX");
}

static struct weft_address random_address(uint64_t *state)
{
	struct weft_address address = {.port = 1 + random_below(state, UINT16_MAX)};
	uint32_t kind = random_below(state, 3);

	/* Runs of zeros bring out the abbreviations. */
	for (size_t i = 0; i < sizeof(address.host); i++)
		if (random_below(state, 2) == 0)
			address.host[i] = (uint8_t)random_below(state, 256);
	if (kind == 0)
		weft_ip_map_v4(address.host, &(uint32_t){random_below(state, UINT32_MAX)});
	if (kind == 1) {
		address.host[0] = 0xfe;
		address.host[1] = 0x80;
		address.scope = random_below(state, 3) == 0 ? 0 : 1000 + random_below(state, 1000);
	}
	return address;
}

TEST(any_address_survives_text_and_socket_form)
{
	uint64_t state = 1;

	for (int i = 0; i < 5000; i++) {
		const struct weft_address address = random_address(&state);
		bool short_form = weft_ip_is_v4(address.host) && i % 2 == 0;
		char text[WEFT_ADDRESS_BYTES];
		struct weft_address back;
		union weft_sockaddr name;

		weft_ip_format(&address, text, sizeof(text));
		CHECK_EQ(weft_ip_parse_peer(text, AF_UNSPEC, &back), 0);
		CHECK_BYTES(&back, &address, sizeof(address));
		weft_ip_to_sockaddr(&address, short_form ? AF_INET : AF_INET6, &name);
		weft_ip_from_sockaddr(&name.any, &back);
		CHECK_BYTES(&back, &address, sizeof(address));
	}
}

TEST(damaged_text_is_refused_or_means_one_address)
{
	static const char symbols[] = "0123456789:./[]% *";
	unsigned accepted = 0;
	uint64_t state = 2;

	/* Damage may make a name, and no query may leave this host. */
	need_private_network();
	for (int i = 0; i < 5000; i++) {
		struct weft_address address = random_address(&state);
		char text[WEFT_ADDRESS_BYTES];
		size_t length = strlen(weft_ip_format(&address, text, sizeof(text)));

		for (uint32_t edits = 1 + random_below(&state, 3); edits > 0; edits--)
			text[random_below(&state, (uint32_t)length)] =
				symbols[random_below(&state, sizeof(symbols))];

		int error = weft_ip_parse_local(text, &address, NULL);

		CHECK(error == 0 || error == -EINVAL || error == -EADDRNOTAVAIL);
		if (error == 0) {
			check_local(weft_ip_format(&address, text, sizeof(text)), text,
				    WEFT_NO_PREFIX);
			accepted++;
		}
	}
	CHECK(accepted > 500 && accepted < 4500);
}
