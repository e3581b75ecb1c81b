/* SPDX-License-Identifier: BSD-3-Clause */

/* A lane's side of taking orders. */
#include "lane.h"

#include <stdarg.h>
#include <stdio.h>

#include "clock.h"

enum order lane_take_order(struct lane *lane)
{
	enum order order = atomic_load_explicit(&lane->order, memory_order_acquire);

	if (order == atomic_load_explicit(&lane->obeyed, memory_order_relaxed))
		return ORDER_NONE;
	if (order == ORDER_CONNECT)
		lane->tally = (struct tally){.prepared_ns = clock_ns()};
	lane->tally.raw_frames_sent = 0;
	lane->quota = lane->share.count;
	lane->tally.start_ns = clock_ns();
	return order;
}

void lane_obeyed(struct lane *lane)
{
	lane->tally.end_ns = clock_ns();
	atomic_store_explicit(&lane->obeyed,
			      atomic_load_explicit(&lane->order, memory_order_relaxed),
			      memory_order_release);
}

static int do_nothing(struct task *task)
{
	(void)task;
	return 0;
}

void lane_fail(struct lane *lane, enum status status, const char *format, ...)
{
	va_list arguments;

	if (lane_has_failed(lane))
		return;
	va_start(arguments, format);
	vsnprintf(lane->failure, sizeof(lane->failure), format, arguments);
	va_end(arguments);
	lane->task.step = do_nothing;
	atomic_store_explicit(&lane->status, status, memory_order_release);
}
