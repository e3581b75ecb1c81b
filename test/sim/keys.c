/* SPDX-License-Identifier: BSD-3-Clause */

/* A simulated host's keys: the real cipher and TLS, with an event for the handshake thread. */
#include <stdlib.h>

#include "host.h"

#define TASK_NS (20 * WF_US)

struct sim_keys {
	struct wf_exchanger exchanger;
	struct sim_agenda *agenda;
	struct sim_event work;
	struct wf_exchange *first;
	struct wf_exchange *last;
	struct wf_tls *tls;
	struct wf_cipher *cipher; /* Engines take turns, so they can share one. */
};

static void work(struct sim_event *event)
{
	struct sim_keys *keys = WF_CONTAINER_OF(event, struct sim_keys, work);
	struct wf_exchange *task = keys->first;

	keys->first = task->next;
	wf_tls_run(keys->tls, task);
	if (keys->first != NULL)
		sim_schedule(keys->agenda, &keys->work, keys->agenda->now_ns + TASK_NS);
}

static void submit(struct wf_exchanger *exchanger, struct wf_exchange *task)
{
	struct sim_keys *keys = WF_CONTAINER_OF(exchanger, struct sim_keys, exchanger);

	task->next = NULL;
	*(keys->first != NULL ? &keys->last->next : &keys->first) = task;
	keys->last = task;
	if (keys->first == task)
		sim_schedule(keys->agenda, &keys->work, keys->agenda->now_ns + TASK_NS);
}

void sim_keys_start(struct sim_host *host)
{
	struct sim_keys *keys = sim_allocate(sizeof(*keys));

	keys->exchanger.submit = submit;
	keys->exchanger.context_nonce = sim_random_next(&host->network->random);
	keys->agenda = &host->network->agenda;
	keys->work.fire = work;
	keys->tls = wf_tls_create(&host->spec.keys);
	keys->cipher = (host->spec.make_cipher ?: wf_cipher_create)();
	sim_need_memory(keys->tls != NULL && keys->cipher != NULL);
	host->keys = keys;
	host->spec.node.flow.exchanger = &keys->exchanger;
	host->spec.node.flow.cipher = keys->cipher;
}

void sim_keys_set(struct sim_host *host, const struct wf_shared_keys *keys)
{
	wf_tls_set_keys(host->keys->tls, keys);
}

void sim_keys_stop(struct sim_host *host)
{
	struct sim_keys *keys = host->keys;

	if (keys == NULL)
		return;
	sim_unschedule(keys->agenda, &keys->work);
	wf_tls_destroy(keys->tls);
	keys->cipher->destroy(keys->cipher);
	free(keys);
	host->keys = NULL;
	host->spec.node.flow.exchanger = NULL;
	host->spec.node.flow.cipher = NULL;
}
