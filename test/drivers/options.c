/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of the option parser that drivers share. */
#include "common/options.h"

#include <inttypes.h>
#include <stdio.h>

#include "support.h"

struct settings {
	uint64_t size;
	double odds;
	bool fast;
	unsigned link;
};

static int parse(const char *text, struct settings *settings)
{
	static const char *const links[] = {"udp", "ethernet", NULL};
	const struct weft_option table[] = {
		{"size", .integer = &settings->size, .min = 2, .max = 1000000},
		{"odds", .probability = &settings->odds},
		{"fast", .flag = &settings->fast},
		{"link", .choice = &settings->link, .choices = links},
		{.key = NULL},
	};

	*settings = (struct settings){.size = 7};
	return weft_options_parse("toy", text, table);
}

static void check_parse(const char *text, struct settings expected)
{
	struct settings settings;

	if (parse(text, &settings) != 0)
		FAIL("%s", weft_last_error());
	if (settings.size != expected.size || settings.odds != expected.odds ||
	    settings.fast != expected.fast || settings.link != expected.link)
		FAIL("\"%s\" was misread", text);
	check_pass();
}

TEST(options_are_taken_as_people_type_them)
{
	check_parse(NULL, (struct settings){.size = 7});
	check_parse(" , ,", (struct settings){.size = 7});
	check_parse("size=010", (struct settings){.size = 10});
	check_parse("size=0x10", (struct settings){.size = 16});
	check_parse("size=3,size=4,", (struct settings){.size = 4});
	check_parse(" Size = 2 , odds = 50 % \r\n", (struct settings){.size = 2, .odds = 0.5});
	check_parse("odds=.25", (struct settings){.size = 7, .odds = 0.25});
	check_parse("odds=1e-3", (struct settings){.size = 7, .odds = 0.001});
	check_parse("odds=100%", (struct settings){.size = 7, .odds = 1});
	check_parse("fast", (struct settings){.size = 7, .fast = true});
	check_parse("fast=YES,link=Ethernet",
		    (struct settings){.size = 7, .fast = true, .link = 1});
	check_parse("fast,fast=off", (struct settings){.size = 7});
}

TEST(a_wrong_option_says_what_would_be_right)
{
	static const char *const cases[][2] = {
		{"sise=3", "toy has no option \"sise\" (it has: size, odds, fast, link)"},
		{"=3", "no option \"\""},
		{"size", "from 2 to 1000000"},
		{"size=1", "from 2 to 1000000"},
		{"size=1000001", "from 2 to 1000000"},
		{"size=-3", "can't be \"-3\""},
		{"size=3 odds=1", "can't be \"3 odds=1\""},
		{"size=0x", "whole number"},
		{"size=2.5", "whole number"},
		{"odds=5", "0.05 or 5%"},
		{"odds=101%", "probability"},
		{"odds=-0.1", "probability"},
		{"odds=nan", "probability"},
		{"odds=%", "probability"},
		{"odds=0,5", "no option \"5\""},
		{"fast=", "on or off"},
		{"link=tcp", "udp, ethernet"},
	};
	struct settings settings;
	char long_text[2000] = "";

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		CHECK_FAILS(parse(cases[i][0], &settings), -EINVAL, cases[i][1]);
	memset(long_text, ' ', sizeof(long_text) - 1);
	CHECK_FAILS(parse(long_text, &settings), -EINVAL, "longer than");
}

TEST(any_settings_survive_text_and_damage_never_leaves_the_range)
{
	static const char symbols[] = "0123456789=,.%-xe ";
	uint64_t state = 3;

	for (int i = 0; i < 5000; i++) {
		struct settings settings = {
			.size = 2 + random_below(&state, 999999),
			.odds = random_below(&state, 1025) / 1024.0,
			.fast = random_below(&state, 2) == 1,
		};
		int blanks = (int)random_below(&state, 3);
		char text[128];
		int length =
			snprintf(text, sizeof(text), "odds%*s=%.10f%s,%*sfast=%d,size=%" PRIu64,
				 blanks, "", settings.odds * (i % 2 == 0 ? 1 : 100),
				 i % 2 == 0 ? "" : "%", blanks, "", settings.fast, settings.size);

		check_parse(text, settings);
		text[random_below(&state, (uint32_t)length)] =
			symbols[random_below(&state, sizeof(symbols))];

		int error = parse(text, &settings);

		CHECK(error == 0 || error == -EINVAL);
		CHECK(settings.size >= 2 && settings.size <= 1000000);
		CHECK(settings.odds >= 0 && settings.odds <= 1);
	}
}
