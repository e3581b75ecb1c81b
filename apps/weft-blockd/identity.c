/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Nothing is stored in the disk or beside it, so its identity is a hash of what the kernel knows it
 * by. Paths and device numbers won't do: after a reboot they may belong to another disk.
 */
#include "identity.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* FNV-1a. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

static void mix(uint64_t *hash, const void *data, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		*hash = (*hash ^ ((const uint8_t *)data)[i]) * HASH_PRIME;
}

/* Returns whether the file had anything to say. */
static bool mix_file(uint64_t *hash, const char *directory, const char *name)
{
	char path[128];
	char text[4096];

	snprintf(path, sizeof(path), "%s/%s", directory, name);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	ssize_t bytes = read(fd, text, sizeof(text));

	close(fd);
	if (bytes <= 0 || text[0] == '\n')
		return false;
	mix(hash, text, (size_t)bytes);
	return true;
}

/* These three return whether they found what outlasts a reboot. */
static bool mix_device(uint64_t *hash, const struct statx *about)
{
	static const char *const names[] = {"wwid",    "device/wwid", "dm/uuid",
					    "md/uuid", "serial",      "loop/backing_file"};
	char directory[64];
	int length = snprintf(directory, sizeof(directory), "/sys/dev/block/%u:%u",
			      about->stx_rdev_major, about->stx_rdev_minor);

	/* A partition has a start, and the rest is its disk's. */
	if (mix_file(hash, directory, "start"))
		snprintf(directory + length, sizeof(directory) - (size_t)length, "/..");
	mix_file(hash, directory, "loop/offset");
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (mix_file(hash, directory, names[i]))
			return true;
	return false;
}

static bool mix_handle(uint64_t *hash, int fd)
{
	union {
		struct file_handle handle;
		uint8_t room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
	} file = {.handle.handle_bytes = MAX_HANDLE_SZ};
	struct statfs filesystem;
	int mount_id;

	/* Elsewhere, as on FUSE or squashfs, another mount may give the handle to another file. */
	if (fstatfs(fd, &filesystem) != 0 ||
	    (filesystem.f_type != NFS_SUPER_MAGIC && filesystem.f_type != EXT4_SUPER_MAGIC &&
	     filesystem.f_type != XFS_SUPER_MAGIC) ||
	    name_to_handle_at(fd, "", &file.handle, &mount_id, AT_EMPTY_PATH) != 0)
		return false;
	mix(hash, file.room, sizeof(file.handle) + file.handle.handle_bytes);
	return true;
}

static bool mix_inode(uint64_t *hash, int fd, const struct statx *about)
{
	const uint64_t inode[] = {about->stx_ino, (uint64_t)about->stx_btime.tv_sec,
				  about->stx_btime.tv_nsec};

	mix(hash, inode, sizeof(inode));
	return about->stx_mask & STATX_BTIME || mix_handle(hash, fd);
}

uint64_t identity_of_disk(int fd)
{
	uint64_t hash = HASH_START;
	struct statx about = {0};

	statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_BTIME, &about);
	if (S_ISBLK(about.stx_mode) ? mix_device(&hash, &about) : mix_inode(&hash, fd, &about))
		return hash;

	const uint32_t numbers[] = {about.stx_dev_major, about.stx_dev_minor, about.stx_rdev_major,
				    about.stx_rdev_minor};

	mix(&hash, numbers, sizeof(numbers));
	mix_file(&hash, "/proc/sys/kernel/random", "boot_id");
	return hash;
}

uint64_t identity_of_name(const char *name)
{
	uint64_t hash = HASH_START;

	mix(&hash, name, strlen(name));
	return hash;
}
