/* SPDX-License-Identifier: BSD-3-Clause */

/* Buffers and regions that outlive every request of a test, even one that fails. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

struct allocation {
	void *memory;
	size_t mapped_bytes; /**< 0 if it is on the heap. */
	struct allocation *older;
};

static struct allocation *newest;
static LIST_HEAD(region_list, region) regions;

static void *remember(void *memory, size_t mapped_bytes)
{
	struct allocation *allocation = malloc(sizeof(*allocation));

	CHECK(allocation != NULL);
	*allocation = (struct allocation){memory, mapped_bytes, newest};
	newest = allocation;
	return memory;
}

void memory_free(void)
{
	while (newest != NULL) {
		struct allocation *allocation = newest;

		newest = allocation->older;
		if (allocation->mapped_bytes > 0)
			munmap(allocation->memory, allocation->mapped_bytes);
		else
			free(allocation->memory);
		free(allocation);
	}
}

static void *allocate(size_t bytes)
{
	void *memory = NULL;

	CHECK_EQ(posix_memalign(&memory, 64, bytes), 0);
	return remember(memory, 0);
}

void *blank(size_t bytes)
{
	return memset(allocate(bytes), BLANK, bytes);
}

void *zeroed(size_t bytes)
{
	return memset(allocate(bytes), 0, bytes);
}

void *noise(size_t bytes)
{
	static uint64_t seed;
	void *memory = allocate(bytes);

	fill_noise(memory, bytes, random_next(&seed));
	return memory;
}

void *untouched(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return remember(memory, bytes);
}

void *pages(size_t bytes)
{
	return memset(untouched(bytes), BLANK, bytes);
}

void fill_noise(void *buffer, size_t bytes, uint64_t seed)
{
	uint8_t *at = buffer;
	uint64_t word = random_next(&seed);

	for (; bytes >= sizeof(word); bytes -= sizeof(word), at += sizeof(word)) {
		memcpy(at, &word, sizeof(word));
		/* For a link that compresses, each word of every other 16 KiB comes eight times. */
		if (!setup.compresses || bytes / (16 * KIB) % 2 != 0 ||
		    bytes / sizeof(word) % 8 == 0)
			word = random_next(&seed);
	}
	memcpy(at, &word, bytes);
}

bool is_blank(const void *buffer, size_t bytes)
{
	const uint8_t *at = buffer;

	return bytes == 0 || (at[0] == BLANK && memcmp(at, at + 1, bytes - 1) == 0);
}

RACES_BY_DESIGN uint8_t peek(const uint8_t *byte)
{
	return *(const volatile uint8_t *)byte;
}

static size_t resident_bytes(void)
{
	char line[128] = "";
	FILE *file = fopen("/proc/self/statm", "re");

	CHECK(file != NULL);
	const char *got = fgets(line, sizeof(line), file);

	fclose(file);
	CHECK(got != NULL);
	return strtoull(line + strcspn(line, " "), NULL, 10) * (size_t)getpagesize();
}

static int open_descriptors(void)
{
	DIR *list = opendir("/proc/self/fd");
	int count = 0;

	CHECK(list != NULL);
	while (readdir(list) != NULL)
		count++;
	closedir(list);
	return count;
}

struct footprint footprint(void)
{
	return (struct footprint){resident_bytes(), open_descriptors()};
}

void check_flat(struct footprint before)
{
	struct footprint now = footprint();

	CHECK_LE(now.descriptors, before.descriptors);
	CHECK_LE(now.resident_bytes, before.resident_bytes + 4 * MIB);
}

struct region *region_at(struct host *host, void *memory, size_t bytes, uint32_t access)
{
	struct weft_mr_attr attr = {sizeof(attr), memory, bytes, access};
	struct region *region = zeroed(sizeof(*region));

	CHECK_OK(weft_mr_register(host_context(host), &attr, &region->mr));
	region->bytes = memory;
	region->words = memory;
	region->key = weft_mr_key(region->mr);
	region->host = host;
	LIST_INSERT_HEAD(&regions, region, link);
	return region;
}

struct region *region_open(size_t bytes)
{
	return region_at(&server, blank(bytes), bytes, ALL_RIGHTS);
}

void region_close(struct region *region)
{
	weft_mr_deregister(region->mr);
	LIST_REMOVE(region, link);
}

void regions_close(const struct host *host)
{
	struct region *following;

	for (struct region *region = LIST_FIRST(&regions); region != NULL; region = following) {
		following = LIST_NEXT(region, link);
		if (host == NULL || region->host == host)
			region_close(region);
	}
}

uint64_t bind_key(struct end end, const struct region *region, size_t offset_bytes,
		  size_t length_bytes, uint32_t access)
{
	uint64_t key = 0;

	CHECK_OK(weft_bind(end.channel->raw, end.qp, region->mr, offset_bytes, length_bytes, access,
			   &key));
	CHECK(key <= UINT32_MAX);
	return key;
}
