/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening, locking and closing what is served. */
#include "export.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "quantity.h"

#define MEMORY_PREFIX "memory:"
#define MAX_MEMORY_BYTES (UINT64_C(1) << 46)
#define LOCK_RETRY_US 5000

static enum status open_memory(struct export_disk *disk, const char *size)
{
	if (parse_bytes("--export memory:", size, MAX_MEMORY_BYTES, &disk->size_bytes) != STATUS_OK)
		return STATUS_USAGE;
	if (disk->size_bytes == 0)
		return complain(STATUS_USAGE, "%s is empty: give it a size", disk->path);

	uint8_t *memory = mmap(NULL, disk->size_bytes, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return complain(STATUS_FAILED, "can't allocate %s: %s", disk->path,
				strerror(errno));
	madvise(memory, disk->size_bytes, MADV_HUGEPAGE);
	disk->memory = memory;
	return STATUS_OK;
}

/*
 * The lock belongs to the open file, which each request in an io_uring holds on to. So even when a
 * server is killed, its successor can't start until the last of its writes has landed. O_EXCL
 * keeps us off a mounted device.
 */
static int open_locked(struct export_disk *disk, bool is_device)
{
	int flags = disk->read_only ? O_RDONLY : O_RDWR | (is_device ? O_EXCL : 0);
	int fd = open(disk->path, flags | O_CLOEXEC);

	if (fd < 0)
		return errno;
	if (flock(fd, (disk->read_only ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) {
		disk->fd = fd;
		return 0;
	}

	int error = errno == EWOULDBLOCK ? EBUSY : errno;

	close(fd);
	return error;
}

static enum status open_path(struct export_disk *disk, uint32_t patience_ms)
{
	uint64_t deadline_ns = clock_ns() + patience_ms * NS_PER_MS;
	struct stat about;
	int error;

	if (stat(disk->path, &about) != 0)
		return complain(STATUS_FAILED, "can't open %s: %s", disk->path, strerror(errno));
	if (!S_ISREG(about.st_mode) && !S_ISBLK(about.st_mode))
		return complain(STATUS_USAGE, "%s is not a file, a block device or memory:SIZE",
				disk->path);
	while ((error = open_locked(disk, S_ISBLK(about.st_mode))) == EBUSY) {
		if (clock_ns() > deadline_ns)
			return complain(STATUS_FAILED,
					"%s is in use: it is mounted, or another server has it or "
					"left I/O that has not ended",
					disk->path);
		usleep(LOCK_RETRY_US);
	}
	if (error != 0)
		return complain(STATUS_FAILED, "can't open %s: %s%s", disk->path, strerror(error),
				!disk->read_only && (error == EACCES || error == EROFS)
					? "; try --read-only"
					: "");

	off_t end = lseek(disk->fd, 0, SEEK_END);

	if (end <= 0)
		return complain(STATUS_FAILED, "%s is empty: give it a size, as with truncate -s",
				disk->path);
	disk->size_bytes = (uint64_t)end;
	return STATUS_OK;
}

static enum status make_durable(const struct export_disk *disk)
{
	if (disk->fd < 0)
		return STATUS_OK;

	int error = fdatasync(disk->fd) != 0
			    ? errno
			    : atomic_load_explicit(&disk->sync_error, memory_order_relaxed);

	/* A filesystem that can't be written, such as squashfs, has no sync. */
	if (disk->read_only && (error == EINVAL || error == EROFS))
		return STATUS_OK;
	if (error != 0)
		return complain(STATUS_FAILED, "writes to %s were lost: %s", disk->path,
				strerror(error));
	return STATUS_OK;
}

enum status export_open(struct export_disk *disk, const char *path, bool read_only,
			uint32_t patience_ms)
{
	*disk = (struct export_disk){.path = path, .read_only = read_only, .fd = -1};
	if (strncmp(path, MEMORY_PREFIX, strlen(MEMORY_PREFIX)) == 0)
		return open_memory(disk, path + strlen(MEMORY_PREFIX));

	enum status status = open_path(disk, patience_ms) ?: make_durable(disk);

	/*
	 * Clients read back what our predecessor had not flushed, even if we are read-only. They
	 * must see the disk, not pages that stayed in the cache after their write-back had failed.
	 */
	if (status == STATUS_OK)
		posix_fadvise(disk->fd, 0, 0, POSIX_FADV_DONTNEED);
	return status;
}

enum status export_close(struct export_disk *disk)
{
	enum status status = make_durable(disk);

	if (disk->memory != NULL)
		munmap(disk->memory, disk->size_bytes);
	else
		close(disk->fd);
	return status;
}

void export_prefetch(const uint8_t *place, uint32_t length_bytes)
{
	for (uint32_t at = 0; at < MIN(length_bytes, 4096); at += 64)
		__builtin_prefetch(place + at);
}

void export_zero_memory(const struct export_disk *disk, uint64_t offset_bytes,
			uint64_t length_bytes)
{
	uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t end = offset_bytes + length_bytes;
	uint64_t first = roundup(offset_bytes, page_bytes);
	uint64_t last = end - end % page_bytes;

	if (first >= last || madvise(disk->memory + first, last - first, MADV_DONTNEED) != 0)
		first = last = end;
	memset(disk->memory + offset_bytes, 0, first - offset_bytes);
	memset(disk->memory + last, 0, end - last);
}
