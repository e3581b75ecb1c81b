/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading and writing key files. They bypass stdio, whose buffers nobody wipes. */
#include "engine/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "weft.h"
#include "weft_driver.h"

#define REMEDY "; make one with weft-info --new-key FILE"

enum {
	KEY_DIGITS = 2 * sizeof(struct wf_shared_key),
	MAX_FILE_BYTES = 1024,
};

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

int wf_key_parse(const char *path, const char *text, size_t text_bytes, struct wf_shared_key *key)
{
	static const char byte_order_mark[3] = {'\xef', '\xbb', '\xbf'};
	const char *end = text + text_bytes;
	const char *start = text;

	if (text_bytes >= sizeof(byte_order_mark) &&
	    memcmp(text, byte_order_mark, sizeof(byte_order_mark)) == 0)
		start += sizeof(byte_order_mark);
	while (start < end && is_blank(*start))
		start++;
	while (start < end && is_blank(end[-1]))
		end--;
	for (const char *at = start; at < end; at++)
		if (OPENSSL_hexchar2int((unsigned char)*at) < 0)
			return weft_fail(-EINVAL,
					 "the key file \"%s\" is malformed: byte %td is not one of "
					 "%d hexadecimal digits in ASCII" REMEDY,
					 path, at - text + 1, KEY_DIGITS);
	if (end - start != KEY_DIGITS)
		return weft_fail(-EINVAL,
				 "the key file \"%s\" is too %s: it has %td hexadecimal digits, "
				 "not %d" REMEDY,
				 path, end - start < KEY_DIGITS ? "short" : "long", end - start,
				 KEY_DIGITS);
	for (size_t i = 0; i < sizeof(key->bytes); i++)
		key->bytes[i] = (uint8_t)(OPENSSL_hexchar2int((unsigned char)start[2 * i]) * 16 +
					  OPENSSL_hexchar2int((unsigned char)start[2 * i + 1]));
	return 0;
}

static int fail_on_file(const char *verb, const char *path, int error)
{
	const bool is_listed = error == ENOENT || error == EACCES || error == EEXIST;

	return weft_fail(is_listed ? -error : -EIO, "cannot %s the key file \"%s\": %s", verb, path,
			 strerror(error));
}

/*
 * A mode says who can get at a key only if the file has a name. Container runtimes put secrets on a
 * read-only tmpfs that no other container sees, with a mode that lets any user in it read them.
 */
static int check_private(const char *path, int fd)
{
	struct statfs mount;
	struct stat file;

	if (fstat(fd, &file) != 0 || fstatfs(fd, &mount) != 0)
		return fail_on_file("read", path, errno);
	if (!S_ISREG(file.st_mode) || file.st_nlink == 0 || !(file.st_mode & (S_IROTH | S_IWOTH)) ||
	    (mount.f_type == TMPFS_MAGIC && mount.f_flags & ST_RDONLY))
		return 0;
	return weft_fail(-EACCES,
			 "the key file \"%s\" is open to all users (mode %04o): give it mode 0600, "
			 "or 0640 to share it with a group",
			 path, file.st_mode & ALLPERMS);
}

static int read_key(const char *path, struct wf_shared_key *key)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[MAX_FILE_BYTES];
	size_t bytes = 0;
	ssize_t got;

	if (fd < 0)
		return fail_on_file("read", path, errno);
	/* A pipe may give it in parts. */
	while ((got = TEMP_FAILURE_RETRY(read(fd, text + bytes, sizeof(text) - bytes))) > 0)
		bytes += (size_t)got;

	int error;

	if (got < 0)
		error = fail_on_file("read", path, errno);
	else if (bytes == sizeof(text))
		error = weft_fail(-EINVAL, "the key file \"%s\" is far too long for a key" REMEDY,
				  path);
	else
		error = wf_key_parse(path, text, bytes, key) ?: check_private(path, fd);
	explicit_bzero(text, sizeof(text));
	close(fd);
	return error;
}

int wf_key_files_read(const char *path, const char *second_path, struct wf_shared_keys *keys)
{
	if (path == NULL)
		return weft_fail(-EINVAL, "key_file is NULL: a second key needs a first, and a "
					  "context that has a key keeps one");

	const int error = read_key(path, &keys->keys[0]);

	keys->count = second_path != NULL ? 2 : 1;
	return error == 0 && second_path != NULL ? read_key(second_path, &keys->keys[1]) : error;
}

/* Returns 0 or an errno. */
static int write_new_key(int fd)
{
	struct wf_shared_key key;
	char text[KEY_DIGITS + 1];
	int error = EIO;

	if (RAND_priv_bytes(key.bytes, sizeof(key.bytes)) == 1 &&
	    OPENSSL_buf2hexstr_ex(text, sizeof(text), NULL, key.bytes, sizeof(key.bytes), '\0')) {
		text[KEY_DIGITS] = '\n';
		errno = ENOSPC; /* What a short write means. */
		error = write(fd, text, sizeof(text)) == sizeof(text) && fsync(fd) == 0 ? 0 : errno;
	}
	explicit_bzero(&key, sizeof(key));
	explicit_bzero(text, sizeof(text));
	return error;
}

int weft_key_file_create(const char *path)
{
	if (path == NULL)
		return weft_fail(-EINVAL, "the key file has no name");

	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return fail_on_file("create", path, errno);

	const int error = write_new_key(fd);

	close(fd);
	if (error == 0)
		return 0;
	unlink(path);
	return fail_on_file("write", path, error);
}
