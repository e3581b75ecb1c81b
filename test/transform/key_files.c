/* SPDX-License-Identifier: BSD-3-Clause */

/* Making key files, and reading them as people and their editors leave them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/harness.h"

#define HALF "00112233445566778899aabbccddeeff"
#define KEY HALF HALF

static const char *file_of(const char *text)
{
	return file_holding(text, strlen(text));
}

static void read_text(const char *path, char text[128])
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	CHECK_EQ(read(fd, text, 127), 65);
	close(fd);
}

TEST(a_new_key_is_private_random_and_never_overwritten)
{
	char directory[] = "/tmp/weft-test-XXXXXX";
	char paths[2][64];
	char texts[3][128] = {""};
	struct stat status;

	CHECK(mkdtemp(directory) != NULL);
	for (int i = 0; i < 2; i++) {
		const mode_t mask = umask(0);

		snprintf(paths[i], sizeof(paths[i]), "%s/%d.key", directory, i);
		CHECK_OK(weft_key_file_create(paths[i]));
		umask(mask);
		CHECK_EQ(stat(paths[i], &status), 0);
		CHECK_EQ(status.st_mode & 0777, 0600);
		read_text(paths[i], texts[i]);
	}
	CHECK_NE(strcmp(texts[0], texts[1]), 0);
	CHECK_ERROR(weft_key_file_create(paths[0]), -EEXIST);
	CHECK_CONTAINS(weft_last_error(), paths[0]);
	read_text(paths[0], texts[2]);
	CHECK_EQ(strcmp(texts[0], texts[2]), 0);

	client.attr.key_file = server.attr.key_file = paths[0];
	CHECK_WORKS(pair_open());
	unlink(paths[0]);
	unlink(paths[1]);
	rmdir(directory);
	CHECK_ERROR(weft_key_file_create(paths[0]), -ENOENT);
	CHECK_ERROR(weft_key_file_create(NULL), -EINVAL);
}

TEST(line_ends_blanks_and_case_leave_the_key_the_same)
{
	static const char *const spellings[] = {
		KEY "\n",
		KEY "\r\n",
		"\n " KEY " \t\r\n\r\n",
		"\xef\xbb\xbf" KEY "\r\n",
		HALF "00112233445566778899AABBCCDDEEFF",
	};

	server.attr.key_file = file_of(KEY);
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		client.attr.key_file = file_of(spellings[i]);
		struct pair p = pair_open();

		pair_abort(p);
		channel_close(p.server.channel);
		host_close(&client);
	}
}

static void check_refused(const char *path, int error, const char *reason)
{
	struct weft_context_attr attr = host_attr(&client);
	struct weft_context *ctx = NULL;

	attr.key_file = path;
	CHECK_ERROR(weft_context_open(&attr, &ctx), error);
	CHECK_CONTAINS(weft_last_error(), path);
	CHECK_CONTAINS(weft_last_error(), reason);
	CHECK(strstr(weft_last_error(), "aabbcc") == NULL);
}

TEST(a_bad_key_file_is_refused_by_name_and_not_quoted)
{
	check_refused(file_of(""), -EINVAL, "too short");
	check_refused(file_of(HALF "\n"), -EINVAL, "has 32 hexadecimal digits, not 64");
	check_refused(file_of(KEY "0"), -EINVAL, "too long");
	check_refused(file_of(HALF " " HALF), -EINVAL, "byte 33");
	check_refused(file_of(KEY "\n" KEY "\n"), -EINVAL, "malformed");
	check_refused(file_holding(KEY, sizeof(KEY)), -EINVAL, "malformed");
	check_refused("/dev/zero", -EINVAL, "too long");
	check_refused("/", -EIO, "directory");
	check_refused("/no/such.key", -ENOENT, "No such file");
	check_refused("", -ENOENT, "No such file");
}

TEST(a_key_that_every_user_can_read_or_replace_is_refused)
{
	static const mode_t open_modes[] = {0644, 0444, 0602};
	char path[] = "/tmp/weft-test-XXXXXX";
	const int fd = mkstemp(path);

	CHECK_EQ(write(fd, KEY, strlen(KEY)), strlen(KEY));
	for (size_t i = 0; i < COUNT_OF(open_modes); i++) {
		CHECK_EQ(fchmod(fd, open_modes[i]), 0);
		check_refused(path, -EACCES, "open to all users");
	}
	CHECK_EQ(fchmod(fd, 0440), 0);
	client.attr.key_file = server.attr.key_file = path;
	CHECK_WORKS(pair_open());
	unlink(path);
	close(fd);
}

TEST(a_second_key_needs_a_first)
{
	struct weft_context_attr attr = host_attr(&client);
	struct weft_context *ctx;

	attr.key_file = NULL;
	attr.second_key_file = file_of(KEY);
	CHECK_ERROR(weft_context_open(&attr, &ctx), -EINVAL);
}
