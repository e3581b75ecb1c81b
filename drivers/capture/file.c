/* SPDX-License-Identifier: BSD-3-Clause */

/* Choosing and writing a capture's file. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weft_driver.h"

/* The path that this process was last given, and the number that its file got. */
static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER;
static char last_path[PATH_MAX];
static unsigned last_number;

/* Number 2 of "a.pcapng" is "a-2.pcapng". */
static void choose_name(struct capture_file *file, const char *path, unsigned number)
{
	const char *extension = strrchr(basename(path), '.') ?: strchr(path, '\0');

	if (number == 1)
		snprintf(file->path, sizeof(file->path), "%s", path);
	else
		snprintf(file->path, sizeof(file->path), "%.*s-%u%s", (int)(extension - path), path,
			 number, extension);
}

/* A file that was there already keeps its mode when it is opened. */
static bool renew(const struct capture_file *file, mode_t mode)
{
	if ((mode & (S_IRWXG | S_IRWXO)) != 0 && fchmod(file->fd, mode & S_IRWXU) != 0)
		weft_log(WEFT_LOG_ERROR,
			 "other users may read the keys and payloads in %s: can't change its mode: "
			 "%s",
			 file->path, strerror(errno));
	return ftruncate(file->fd, 0) == 0;
}

/* Returns 0, or an errno value: EWOULDBLOCK if another capture has the file. */
static int claim(struct capture_file *file)
{
	struct stat status;

	/* It will hold keys and payloads. */
	file->fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (file->fd < 0)
		return errno;
	if (fstat(file->fd, &status) == 0 &&
	    (S_ISCHR(status.st_mode) ||
	     (flock(file->fd, LOCK_EX | LOCK_NB) == 0 &&
	      (!S_ISREG(status.st_mode) || renew(file, status.st_mode)))))
		return 0;

	const int cause = errno;

	close(file->fd);
	file->fd = -1;
	return cause;
}

int weft_capture_file_open(struct capture_file *file, const char *path)
{
	struct stat status;
	int cause;

	pthread_mutex_lock(&naming_lock);

	/* Any number of captures can share a device, such as /dev/null. */
	const bool is_device = stat(path, &status) == 0 && S_ISCHR(status.st_mode);
	unsigned number = !is_device && strcmp(path, last_path) == 0 ? last_number : 0;

	do {
		choose_name(file, path, ++number);
		cause = claim(file);
	} while (cause == EWOULDBLOCK);
	if (cause == 0) {
		snprintf(last_path, sizeof(last_path), "%s", path);
		last_number = number;
	}
	pthread_mutex_unlock(&naming_lock);
	if (cause != 0)
		return weft_fail(cause == EACCES || cause == EROFS ? -EACCES : -EINVAL,
				 "can't capture to %s: %s", file->path, strerror(cause));
	weft_log(WEFT_LOG_INFO, "capturing to %s", file->path);
	return 0;
}

void weft_capture_file_write(struct capture_file *file, const uint8_t *bytes, size_t count)
{
	while (count != 0 && !file->has_failed) {
		const ssize_t written = write(file->fd, bytes, count);

		if (written < 0) {
			weft_log(WEFT_LOG_ERROR, "the capture to %s has stopped: %s", file->path,
				 strerror(errno));
			file->has_failed = true;
			return;
		}
		bytes += written;
		count -= (size_t)written;
	}
}
