/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Copies that may cross the entries of a scatter list, and swap bytes on the way. Records and
 * entries may both end inside an element. A swap moves the byte at offset i to i ^ (size - 1), so
 * the bytes of such an element go one at a time, and nothing need be kept between records.
 */
#include "ops/scatter.h"

/* The next step of a copy: some of the request's own memory. */
struct step {
	uint8_t *own;
	size_t bytes;
	uint32_t element_bytes; /* 0 to copy them as they are. */
};

WF_INLINE struct step step_at(const struct weft_request *request, size_t offset, size_t left_bytes)
{
	struct step step = {.element_bytes = wf_swap_element_bytes(request->flags)};

	step.own = wf_locate_entry(request, offset, &step.bytes);
	step.bytes = WF_MIN(step.bytes, left_bytes);
	if (likely(step.element_bytes == 0))
		return step;

	const size_t mask = step.element_bytes - 1;

	step.bytes &= ~mask;
	if (step.bytes != 0 && (offset & mask) == 0)
		return step;
	step.own = wf_locate_entry(request, offset ^ mask, &step.bytes);
	return (struct step){.own = step.own, .bytes = 1};
}

WF_INLINE void take_step(uint8_t *to, const uint8_t *from, const struct step *step)
{
	if (likely(step->element_bytes == 0))
		wf_copy(to, from, step->bytes);
	else
		wf_swap(to, from, step->bytes, step->element_bytes);
}

void wf_gather_list(uint8_t *to, const struct weft_request *request, size_t offset, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		const struct step step = step_at(request, offset + done, bytes - done);

		take_step(to + done, step.own, &step);
		done += step.bytes;
	}
}

void wf_scatter_list(const struct weft_request *request, size_t offset, const uint8_t *from,
		     size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		const struct step step = step_at(request, offset + done, bytes - done);

		take_step(step.own, from + done, &step);
		done += step.bytes;
	}
}
