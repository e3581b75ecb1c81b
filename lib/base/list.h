/* SPDX-License-Identifier: BSD-3-Clause */

/* An intrusive doubly linked list. Zeroed memory is an empty one, so pools need no set-up. */
#ifndef WF_LIST_H
#define WF_LIST_H

#include "base/compiler.h"

struct wf_link {
	struct wf_link *next;
	struct wf_link *prev;
};

struct wf_list {
	struct wf_link *first;
	struct wf_link *last;
};

/* Insert link after another, or first if that is NULL. */
WF_INLINE void wf_list_insert(struct wf_list *list, struct wf_link *after, struct wf_link *link)
{
	struct wf_link **forward = after != NULL ? &after->next : &list->first;
	struct wf_link *next = *forward;

	link->next = next;
	link->prev = after;
	*(next != NULL ? &next->prev : &list->last) = link;
	*forward = link;
}

WF_INLINE void wf_list_append(struct wf_list *list, struct wf_link *link)
{
	struct wf_link *last = list->last;

	link->next = NULL;
	link->prev = last;
	if (last != NULL)
		last->next = link;
	else
		list->first = link;
	list->last = link;
}

WF_INLINE void wf_list_remove(struct wf_list *list, const struct wf_link *link)
{
	struct wf_link *next = link->next;
	struct wf_link *prev = link->prev;

	if (prev != NULL)
		prev->next = next;
	else
		list->first = next;
	if (next != NULL)
		next->prev = prev;
	else
		list->last = prev;
}

#endif
