/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A reactor's I/O to a file or a device, through io_uring.
 *
 * A flush, or a FUA change that has landed, waits for a sync that starts after it. Linux tells each
 * open file of a failed write-back once, so of two syncs at once on one file, one would succeed.
 * Hence each reactor has a file of its own for them, and one sync at a time, which many share.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "server.h"

#define RING_ENTRIES 256

enum status disk_open(struct reactor *reactor)
{
	const struct export_disk *disk = &reactor->server->disk;
	struct disk_queue *queue = &reactor->disk;
	char path[32];

	TAILQ_INIT(&queue->unsubmitted);
	TAILQ_INIT(&queue->next_sync);
	TAILQ_INIT(&queue->this_sync);
	queue->ring.ring_fd = -1;
	if (disk->memory != NULL)
		return STATUS_OK;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", disk->fd);
	queue->sync_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (queue->sync_fd < 0)
		return complain(STATUS_FAILED, "can't reopen %s: %s", disk->path, strerror(errno));

	int error = io_uring_queue_init(RING_ENTRIES, &queue->ring, 0);

	if (error == 0)
		return STATUS_OK;
	queue->ring.ring_fd = -1;
	close(queue->sync_fd);
	return complain(STATUS_FAILED, "can't use io_uring, which a container may forbid: %s",
			strerror(-error));
}

void disk_close(struct reactor *reactor)
{
	if (reactor->disk.ring.ring_fd < 0)
		return;
	io_uring_queue_exit(&reactor->disk.ring);
	close(reactor->disk.sync_fd);
}

bool disk_is_idle(const struct disk_queue *queue)
{
	return queue->in_ring == 0 && TAILQ_EMPTY(&queue->unsubmitted) &&
	       TAILQ_EMPTY(&queue->next_sync);
}

void disk_start(struct command *command)
{
	struct reactor *reactor = command->client->reactor;
	struct disk_queue *queue = &reactor->disk;

	if (command->header.op == BLOCK_FLUSH) {
		if (reactor->server->disk.read_only)
			command_finish(command, 0);
		else
			TAILQ_INSERT_TAIL(&queue->next_sync, command, in_queue);
		return;
	}
	command->done_bytes = 0;
	command->writes_zeros = false;
	TAILQ_INSERT_TAIL(&queue->unsubmitted, command, in_queue);
}

static bool uses_fallocate(const struct command *command)
{
	return command->header.op == BLOCK_TRIM ||
	       (command->header.op == BLOCK_ZERO && !command->writes_zeros);
}

static void prepare(struct io_uring_sqe *sqe, int fd, struct command *command)
{
	static uint8_t zeros[BLOCK_MAX_TRANSFER_BYTES];
	const struct block_command *header = &command->header;
	uint64_t offset = header->offset_bytes + command->done_bytes;
	uint32_t left = header->length_bytes - command->done_bytes;
	bool punches = header->op == BLOCK_TRIM || header->flags & BLOCK_MAY_TRIM;

	if (uses_fallocate(command))
		io_uring_prep_fallocate(sqe, fd,
					FALLOC_FL_KEEP_SIZE | (punches ? FALLOC_FL_PUNCH_HOLE
								       : FALLOC_FL_ZERO_RANGE),
					(off_t)offset, left);
	else if (command->writes_zeros)
		io_uring_prep_write(sqe, fd, zeros, MIN(left, sizeof(zeros)), offset);
	else if (header->op == BLOCK_WRITE)
		io_uring_prep_write(sqe, fd, command->buffer + command->done_bytes, left, offset);
	else
		io_uring_prep_read(sqe, fd, command->buffer + command->done_bytes, left, offset);
	io_uring_sqe_set_data(sqe, command);
}

static struct io_uring_sqe *take_entry(struct disk_queue *queue)
{
	struct io_uring_sqe *sqe =
		queue->in_ring < RING_ENTRIES ? io_uring_get_sqe(&queue->ring) : NULL;

	queue->in_ring += sqe != NULL;
	return sqe;
}

static void submit(struct reactor *reactor)
{
	struct disk_queue *queue = &reactor->disk;
	struct io_uring_sqe *sqe;

	if (TAILQ_EMPTY(&queue->this_sync) && !TAILQ_EMPTY(&queue->next_sync) &&
	    (sqe = take_entry(queue)) != NULL) {
		io_uring_prep_fsync(sqe, queue->sync_fd, IORING_FSYNC_DATASYNC);
		io_uring_sqe_set_data(sqe, NULL);
		TAILQ_CONCAT(&queue->this_sync, &queue->next_sync, in_queue);
	}
	while (!TAILQ_EMPTY(&queue->unsubmitted) && (sqe = take_entry(queue)) != NULL) {
		struct command *command = TAILQ_FIRST(&queue->unsubmitted);

		TAILQ_REMOVE(&queue->unsubmitted, command, in_queue);
		prepare(sqe, reactor->server->disk.fd, command);
	}
	/* What the kernel has no room for stays in the ring until the next poll. */
	if (io_uring_sq_ready(&queue->ring) > 0)
		io_uring_submit(&queue->ring);
}

static void end_sync(struct reactor *reactor, int result)
{
	struct export_disk *disk = &reactor->server->disk;
	struct command_list *waiters = &reactor->disk.this_sync;

	if (result < 0 &&
	    atomic_exchange_explicit(&disk->sync_error, -result, memory_order_relaxed) == 0)
		say("writes to %s were lost, so every flush will fail until a restart: %s",
		    disk->path, strerror(-result));

	int error = atomic_load_explicit(&disk->sync_error, memory_order_relaxed);

	while (!TAILQ_EMPTY(waiters)) {
		struct command *command = TAILQ_FIRST(waiters);

		TAILQ_REMOVE(waiters, command, in_queue);
		command_finish(command, error);
	}
}

/* Returns its errno, 0, or EAGAIN if there is more to do. */
static int advance(struct command *command, int result)
{
	if (result == -EINTR)
		return EAGAIN;
	if (!uses_fallocate(command)) {
		/* No progress means that the file has shrunk. */
		if (result <= 0)
			return result == 0 ? EIO : -result;
		command->done_bytes += (uint32_t)result;
		return command->done_bytes < command->header.length_bytes ? EAGAIN : 0;
	}
	/* A device calls a range that is not whole sectors invalid. */
	if (result != -EOPNOTSUPP && result != -EINVAL)
		return -result;
	if (command->header.op == BLOCK_TRIM)
		return 0;
	command->writes_zeros = true;
	return EAGAIN;
}

static void end_io(struct reactor *reactor, struct command *command, int result)
{
	struct disk_queue *queue = &reactor->disk;
	int error = advance(command, result);

	if (error == EAGAIN && command->client->state == CLIENT_OPEN) {
		TAILQ_INSERT_TAIL(&queue->unsubmitted, command, in_queue);
		return;
	}
	if (error == 0 && command->header.flags & BLOCK_FUA)
		TAILQ_INSERT_TAIL(&queue->next_sync, command, in_queue);
	else
		command_finish(command, error);
}

unsigned disk_poll(struct reactor *reactor)
{
	struct disk_queue *queue = &reactor->disk;
	struct io_uring_cqe *cqe;
	unsigned ended = 0;

	if (disk_is_idle(queue))
		return 0;
	submit(reactor);
	for (; io_uring_peek_cqe(&queue->ring, &cqe) == 0; ended++) {
		struct command *command = io_uring_cqe_get_data(cqe);
		int result = cqe->res;

		io_uring_cqe_seen(&queue->ring, cqe);
		queue->in_ring--;
		if (command == NULL)
			end_sync(reactor, result);
		else
			end_io(reactor, command, result);
	}
	return ended;
}
