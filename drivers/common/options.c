/* SPDX-License-Identifier: BSD-3-Clause */

/* A driver's settings, written as "KEY=VALUE[,...]". */
#include "options.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

#include "text.h"
#include "weft_driver.h"

enum {
	MAX_TEXT_BYTES = 1024,
	LIST_BYTES = 256
};

static void list_add(char list[LIST_BYTES], const char *word)
{
	size_t used = strlen(list);

	snprintf(list + used, LIST_BYTES - used, "%s%s", used == 0 ? "" : ", ", word);
}

static bool find_word(const char *value, const char *const *words, unsigned *index)
{
	for (unsigned i = 0; words[i] != NULL; i++)
		if (strcasecmp(value, words[i]) == 0) {
			*index = i;
			return true;
		}
	return false;
}

static bool store_integer(const struct weft_option *option, const char *value)
{
	uint64_t integer;

	if (!text_to_integer(value, option->max, &integer) || integer < option->min)
		return false;
	*option->integer = integer;
	return true;
}

static bool store_probability(const struct weft_option *option, const char *value)
{
	/* The application's locale may use a decimal comma. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	char *end;
	double probability = strtod_l(value, &end, plain);

	freelocale(plain);
	if (end == value)
		return false;
	if (strcmp(text_trim(end), "%") == 0)
		probability /= 100;
	else if (*end != '\0')
		return false;
	if (!(probability >= 0 && probability <= 1))
		return false;
	*option->probability = probability;
	return true;
}

static bool store_flag(const struct weft_option *option, const char *value)
{
	static const char *const words[] = {"0",   "1",     "off",  "on", "no",
					    "yes", "false", "true", NULL};
	unsigned index;

	if (!find_word(value, words, &index))
		return false;
	*option->flag = index % 2 == 1;
	return true;
}

static bool store(const struct weft_option *option, const char *value)
{
	if (option->integer != NULL)
		return store_integer(option, value);
	if (option->probability != NULL)
		return store_probability(option, value);
	if (option->flag != NULL)
		return store_flag(option, value);
	return find_word(value, option->choices, option->choice);
}

static int fail_value(const char *owner, const struct weft_option *option, const char *value)
{
	char wanted[LIST_BYTES] = "";

	if (option->integer != NULL)
		snprintf(wanted, sizeof(wanted), "a whole number from %" PRIu64 " to %" PRIu64,
			 option->min, option->max);
	else if (option->probability != NULL)
		list_add(wanted, "a probability from 0 to 1, such as 0.05 or 5%");
	else if (option->flag != NULL)
		list_add(wanted, "on or off");
	else
		for (const char *const *choice = option->choices; *choice != NULL; choice++)
			list_add(wanted, *choice);
	return weft_fail(-EINVAL, "%s option %s can't be \"%.60s\": it takes %s", owner,
			 option->key, value, wanted);
}

static int parse_item(const char *owner, char *item, const struct weft_option *options)
{
	char *value = text_split(item, '=');
	const char *key = text_trim(item);
	char known[LIST_BYTES] = "";

	if (key[0] == '\0' && value == NULL)
		return 0;
	for (const struct weft_option *option = options; option->key != NULL; option++) {
		if (strcasecmp(key, option->key) == 0) {
			const char *bare = option->flag != NULL ? "on" : "";
			const char *given = value == NULL ? bare : text_trim(value);

			return store(option, given) ? 0 : fail_value(owner, option, given);
		}
		list_add(known, option->key);
	}
	return weft_fail(-EINVAL, "%s has no option \"%.60s\" (it has: %s)", owner, key,
			 known[0] == '\0' ? "none" : known);
}

int weft_options_parse(const char *owner, const char *text, const struct weft_option *options)
{
	char copy[MAX_TEXT_BYTES];
	int error = 0;

	if (text == NULL)
		return 0;
	if (snprintf(copy, sizeof(copy), "%s", text) >= MAX_TEXT_BYTES)
		return weft_fail(-EINVAL, "%s options are longer than %d bytes", owner,
				 MAX_TEXT_BYTES - 1);
	for (char *item = copy, *next; item != NULL && error == 0; item = next) {
		next = text_split(item, ',');
		error = parse_item(owner, item, options);
	}
	return error;
}
