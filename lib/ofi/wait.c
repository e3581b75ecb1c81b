/* SPDX-License-Identifier: BSD-3-Clause */

/* What queues and counters share: making progress on their ports, and sleeping on them. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "provider.h"

enum {
	/* Another thread that polls the same channel disarms it, so no sleep lasts longer. */
	LONGEST_SLEEP_MS = 50
};

static bool add_descriptor(const struct wfi_waitable *waitable, int fd)
{
	return epoll_ctl(waitable->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static void close_descriptors(const struct wfi_waitable *waitable)
{
	if (waitable->epoll_fd >= 0)
		close(waitable->epoll_fd);
	if (waitable->event_fd >= 0)
		close(waitable->event_fd);
}

int wfi_waitable_init(struct wfi_waitable *waitable, enum fi_wait_obj kind, pthread_mutex_t *lock,
		      unsigned *owner_users)
{
	if (kind != FI_WAIT_NONE && kind != FI_WAIT_UNSPEC && kind != FI_WAIT_FD &&
	    kind != FI_WAIT_YIELD)
		return -FI_ENOSYS;
	waitable->kind = kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind;
	waitable->lock = lock;
	waitable->owner_users = owner_users;
	waitable->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	waitable->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!add_descriptor(waitable, waitable->event_fd)) {
		close_descriptors(waitable);
		return -FI_EMFILE;
	}

	WFI_HOLD(lock);

	++*owner_users;
	return 0;
}

int wfi_waitable_end(struct wfi_waitable *waitable)
{
	WFI_HOLD(waitable->lock);

	if (waitable->users != 0)
		return -FI_EBUSY;
	--*waitable->owner_users;
	close_descriptors(waitable);
	return 0;
}

int wfi_waitable_control(struct fid *fid, int command, void *argument)
{
	const struct wfi_waitable *waitable = WFI_OBJECT(waitable, fid);

	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *)argument = waitable->kind;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (waitable->kind != FI_WAIT_FD)
		return -FI_ENODATA;
	*(int *)argument = waitable->epoll_fd;
	return 0;
}

static struct wfi_watch *find_watch(const struct wfi_waitable *waitable,
				    const struct wfi_port *port)
{
	struct wfi_watch *watch = LIST_FIRST(&waitable->watches);

	while (watch != NULL && watch->port != port)
		watch = LIST_NEXT(watch, link);
	return watch;
}

int wfi_watch(struct wfi_waitable *waitable, struct wfi_port *port)
{
	if (waitable == NULL)
		return 0;

	struct wfi_watch *watch = find_watch(waitable, port);

	if (watch == NULL) {
		watch = calloc(1, sizeof(*watch));
		if (watch == NULL || !add_descriptor(waitable, weft_channel_fd(port->channel))) {
			free(watch);
			return -FI_ENOMEM;
		}
		watch->port = port;
		LIST_INSERT_HEAD(&waitable->watches, watch, link);
		wfi_wake(waitable); /* A sleeper has yet to arm this channel. */
	}
	watch->users++;
	return 0;
}

void wfi_unwatch(struct wfi_waitable *waitable, const struct wfi_port *port)
{
	struct wfi_watch *watch = waitable != NULL ? find_watch(waitable, port) : NULL;

	if (watch == NULL || --watch->users != 0)
		return;
	epoll_ctl(waitable->epoll_fd, EPOLL_CTL_DEL, weft_channel_fd(port->channel), NULL);
	LIST_REMOVE(watch, link);
	free(watch);
}

void wfi_progress(const struct wfi_waitable *waitable)
{
	for (struct wfi_watch *at = LIST_FIRST(&waitable->watches); at; at = LIST_NEXT(at, link))
		wfi_port_progress(at->port);
}

void wfi_wake_sleepers(struct wfi_waitable *waitable)
{
	waitable->armed = false;
	eventfd_write(waitable->event_fd, 1);
}

/* Returns true if it is safe to sleep on the descriptor. */
static bool arm(struct wfi_waitable *waitable)
{
	eventfd_t signals;

	for (struct wfi_watch *at = LIST_FIRST(&waitable->watches); at; at = LIST_NEXT(at, link)) {
		weft_arm(at->port->channel);
		if (wfi_port_progress(at->port) > 0)
			return false;
	}
	eventfd_read(waitable->event_fd, &signals);
	waitable->armed = true;
	return true;
}

int wfi_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	for (int i = 0; i < count; i++) {
		struct wfi_waitable *waitable = WFI_OBJECT(waitable, fids[i]);
		const size_t class = fids[i]->fclass;

		if (class != FI_CLASS_CQ && class != FI_CLASS_EQ && class != FI_CLASS_CNTR)
			return -FI_EINVAL;

		WFI_HOLD(waitable->lock);

		if (waitable->has_news(waitable) || !arm(waitable))
			return -FI_EAGAIN;
	}
	return 0;
}

int64_t wfi_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t now_ms(void)
{
	return wfi_now_us() / 1000;
}

int64_t wfi_deadline_ms(int timeout_ms)
{
	/* Part of this millisecond has gone already. */
	return timeout_ms < 0 ? INT64_MAX : now_ms() + timeout_ms + (timeout_ms > 0);
}

bool wfi_sleep(struct wfi_waitable *waitable, int64_t deadline_ms)
{
	const int64_t left_ms = deadline_ms - now_ms();

	if (left_ms <= 0)
		return false;
	if (arm(waitable)) {
		wfi_unlock(&waitable->lock);
		poll(&(struct pollfd){.fd = waitable->epoll_fd, .events = POLLIN}, 1,
		     (int)MIN(left_ms, LONGEST_SLEEP_MS));
		wfi_lock(waitable->lock);
	}
	return true;
}
