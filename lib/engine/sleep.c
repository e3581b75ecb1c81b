/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sleeping on a channel. Its descriptor is an epoll set of an eventfd, which another thread
 * signals for completions, and for an inline channel the driver's descriptor and a timer.
 */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "engine/engine.h"

static struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){.tv_sec = (time_t)(ns / WF_SECOND),
				 .tv_nsec = (long)(ns % WF_SECOND)};
}

static bool watch(const struct wf_sleeper *sleeper, int fd)
{
	return fd >= 0 && epoll_ctl(sleeper->epoll_fd, EPOLL_CTL_ADD, fd,
				    &(struct epoll_event){.events = EPOLLIN}) == 0;
}

int wf_sleeper_open(struct weft_channel *channel)
{
	struct wf_sleeper *sleeper = &channel->sleeper;

	sleeper->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	sleeper->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sleeper->timer_fd = channel->is_inline ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;
	sleeper->timer_ns = WF_NEVER;
	sleeper->unwatched_fd = channel->is_inline ? channel->engine->queue->fd : -1;
	if (sleeper->epoll_fd >= 0 && watch(sleeper, sleeper->event_fd) &&
	    (!channel->is_inline || watch(sleeper, sleeper->timer_fd)))
		return 0;
	return weft_fail(-ENOMEM, "no descriptors for the channel: raise ulimit -n");
}

void wf_sleeper_close(struct wf_sleeper *sleeper)
{
	const int fds[] = {sleeper->epoll_fd, sleeper->event_fd, sleeper->timer_fd};

	for (size_t i = 0; i < WF_COUNT_OF(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

void wf_sleepers_wake(struct wf_engine *engine)
{
	engine->notified = engine->node.completed;
	for (uint32_t i = 0; i < engine->channel_count; i++) {
		struct weft_channel *channel = engine->channels[i];
		struct wf_sleeper *sleeper = &channel->sleeper;
		const uint32_t position = channel->ops.client.completions.position;
		const bool has_news = sleeper->seen != position;

		/* Not is_inline, whose line the application keeps writing. */
		if (engine->serves_rings)
			wf_ring_commit(&channel->ops.client.completions);
		/* The completions are written before `armed` is read: see weft_arm(). */
		wf_compiler_barrier();
		sleeper->seen = position;
		if (!wf_sleeper_is_armed(sleeper))
			continue;
		if (has_news && atomic_exchange(&sleeper->armed, false))
			eventfd_write(sleeper->event_fd, 1);
		else if (channel->is_inline)
			wf_sleeper_set_timer(channel);
	}
}

void wf_sleeper_set_timer(struct weft_channel *channel)
{
	struct wf_sleeper *sleeper = &channel->sleeper;
	const struct wf_engine *engine = channel->engine;
	const struct wf_flow_table *flows = &engine->node.flows;
	uint64_t deadline_ns = wf_engine_deadline(engine);

	if (engine->queue->fd < 0) {
		const uint64_t packets = wf_counter_get(&flows->stats.rx_packets) +
					 wf_counter_get(&flows->stats.tx_packets);
		const uint64_t look_ns =
			wf_backoff_next_ns(&sleeper->backoff, packets, flows->now_ns);

		deadline_ns = WF_MIN(deadline_ns, look_ns);
	}

	/* One that is set too early costs a poll, which is less than setting it for every packet.
	 */
	if (deadline_ns >= sleeper->timer_ns && sleeper->timer_ns > flows->now_ns)
		return;
	sleeper->timer_ns = deadline_ns;
	timerfd_settime(sleeper->timer_fd, TFD_TIMER_ABSTIME,
			&(struct itimerspec){
				.it_value = to_timespec(deadline_ns == WF_NEVER ? 0 : deadline_ns)},
			NULL);
}

int weft_channel_fd(const struct weft_channel *channel)
{
	return channel != NULL ? channel->sleeper.epoll_fd
			       : weft_fail(-EINVAL, "the channel is NULL");
}

/* Each packet to a watched socket costs its sender a callback, so only sleepers watch theirs. */
static void watch_queue(struct wf_sleeper *sleeper)
{
	if (watch(sleeper, sleeper->unwatched_fd))
		sleeper->unwatched_fd = -1;
	else
		eventfd_write(sleeper->event_fd, 1); /* Better to spin than to miss a packet. */
}

void weft_arm(struct weft_channel *channel)
{
	eventfd_t signals;

	if (channel == NULL)
		return;
	eventfd_read(channel->sleeper.event_fd, &signals);
	if (unlikely(channel->sleeper.unwatched_fd >= 0))
		watch_queue(&channel->sleeper);
	atomic_store(&channel->sleeper.armed, true);
	/*
	 * Now either the engine sees that, or the next poll sees the engine's completions. An
	 * inline channel's poll takes the engine's lock, which does the same.
	 */
	if (!channel->is_inline)
		wf_barrier_everywhere();
}

int weft_wait(struct weft_channel *channel, struct weft_completion *completions, int max,
	      int timeout_ms)
{
	if (channel == NULL || completions == NULL || max <= 0)
		return weft_fail(-EINVAL,
				 "the channel is NULL, or there is no room for a completion");

	int count = weft_poll(channel, completions, max);

	if (count != 0 || timeout_ms == 0)
		return count;

	const uint64_t deadline_ns = wf_monotonic_ns() + (uint64_t)timeout_ms * WF_MS;
	struct pollfd fd = {.fd = weft_channel_fd(channel), .events = POLLIN};

	for (;;) {
		weft_arm(channel);
		count = weft_poll(channel, completions, max);

		const uint64_t now_ns = wf_monotonic_ns();

		if (count != 0 || (timeout_ms > 0 && now_ns >= deadline_ns))
			return count;

		const struct timespec left = to_timespec(deadline_ns - now_ns);

		if (ppoll(&fd, 1, timeout_ms > 0 ? &left : NULL, NULL) < 0 && errno == EINTR)
			return weft_fail(-EINTR, "a signal came");
	}
}
