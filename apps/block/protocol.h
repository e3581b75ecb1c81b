/* SPDX-License-Identifier: BSD-3-Clause */

/* The block protocol's messages, as doc/storage.md gives them. Numbers are little-endian. */
#ifndef BLOCK_PROTOCOL_H
#define BLOCK_PROTOCOL_H

#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

/* "WBK1": the protocol and its version. */
#define BLOCK_MAGIC UINT32_C(0x314b4257)

enum {
	/* Commands that a connection may have unanswered. */
	BLOCK_DEPTH = 64,
	BLOCK_MAX_TRANSFER_BYTES = 256 << 10,
	/* The longest write that may travel inside its command. */
	BLOCK_MAX_INLINE_BYTES = 8 << 10,
};

/* A connect's private data. A reject's is a reason in words. */
struct block_hello {
	uint32_t magic;
};

enum block_export_flags {
	BLOCK_READ_ONLY = 1 << 0,
	/* Nothing outlives the server, flushed or not. */
	BLOCK_VOLATILE = 1 << 1,
};

/* An accept's private data. */
struct block_welcome {
	uint32_t magic;
	uint32_t flags;
	uint64_t size_bytes;
	/* The same for as long as it is the same disk, with what was flushed to it. */
	uint64_t identity;
	/* Random for each start of the server. If it changes, unflushed writes may be gone. */
	uint64_t incarnation;
};

enum block_op {
	BLOCK_READ = 1,
	BLOCK_WRITE,
	BLOCK_FLUSH,
	BLOCK_TRIM,
	BLOCK_ZERO,
};

enum block_command_flags {
	/* Write, trim, zero: reply only once it is durable. */
	BLOCK_FUA = 1 << 0,
	/* Zero: the range may become a hole. */
	BLOCK_MAY_TRIM = 1 << 1,
};

/* A write with no key is followed by its data. */
struct block_command {
	uint32_t tag; /* The client's; comes back in the reply. */
	uint8_t op;
	uint8_t flags;
	uint16_t reserved;
	uint64_t offset_bytes;
	uint32_t length_bytes;
	uint32_t key; /* Of the buffer that the client bound for this command, or 0. */
};

enum block_status {
	BLOCK_OK,
	BLOCK_MALFORMED,
	BLOCK_OUT_OF_RANGE,
	BLOCK_NOT_WRITABLE,
	BLOCK_NO_SPACE,
	BLOCK_IO_ERROR,
};

/*
 * It invalidates the command's key, unless the command was malformed. Among the replies come empty
 * messages, which a client has only to receive.
 */
struct block_reply {
	uint32_t tag;
	uint32_t status;
};

/* To the wire's byte order, or from it. */
static inline void block_command_swap(struct block_command *command)
{
	command->tag = htole32(command->tag);
	command->offset_bytes = htole64(command->offset_bytes);
	command->length_bytes = htole32(command->length_bytes);
	command->key = htole32(command->key);
}

static inline bool block_op_changes(uint8_t op)
{
	return op == BLOCK_WRITE || op == BLOCK_TRIM || op == BLOCK_ZERO;
}

/* A positive errno, or 0. */
static inline int block_status_errno(uint32_t status)
{
	static const int errors[] = {
		[BLOCK_MALFORMED] = EINVAL,
		[BLOCK_OUT_OF_RANGE] = EINVAL,
		[BLOCK_NOT_WRITABLE] = EROFS,
		[BLOCK_NO_SPACE] = ENOSPC,
	};

	return status < BLOCK_IO_ERROR ? errors[status] : EIO;
}

#endif
