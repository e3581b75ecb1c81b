/* SPDX-License-Identifier: BSD-3-Clause */

/* A keyed context's keys, its engines' ciphers, and the thread that does their TLS tasks. */
#include "engine/handshaker.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "engine/key_file.h"

struct wf_handshaker {
	struct wf_exchanger exchanger;
	/*
	 * Tasks, latest first. A meeting has at most one, which bounds them. An engine's release
	 * pairs with the thread's acquire.
	 */
	struct wf_exchange *_Atomic submitted;
	sem_t wakeups;
	_Atomic bool stopping; /* Relaxed: a wakeup follows it. */
	pthread_t thread;
	pthread_mutex_t tls_lock; /* Between the thread and whoever changes the keys. */
	struct wf_tls *tls;
	/* The thread that opens or closes the context. */
	uint32_t cipher_count;
	struct wf_cipher *ciphers[WEFT_MAX_ENGINES];
};

static void submit(struct wf_exchanger *exchanger, struct wf_exchange *exchange)
{
	struct wf_handshaker *self = WF_CONTAINER_OF(exchanger, struct wf_handshaker, exchanger);
	struct wf_exchange *latest = atomic_load_explicit(&self->submitted, memory_order_relaxed);

	do
		exchange->next = latest;
	while (!atomic_compare_exchange_weak_explicit(&self->submitted, &latest, exchange,
						      memory_order_release, memory_order_relaxed));
	if (latest == NULL)
		sem_post(&self->wakeups);
}

static struct wf_exchange *take_in_order(struct wf_handshaker *self)
{
	struct wf_exchange *rest =
		atomic_exchange_explicit(&self->submitted, NULL, memory_order_acquire);
	struct wf_exchange *first = NULL;

	while (rest != NULL) {
		struct wf_exchange *exchange = rest;

		rest = exchange->next;
		exchange->next = first;
		first = exchange;
	}
	return first;
}

static bool is_stopping(const struct wf_handshaker *self)
{
	return atomic_load_explicit(&self->stopping, memory_order_relaxed);
}

static void *run(void *argument)
{
	struct wf_handshaker *self = argument;

	while (!is_stopping(self)) {
		sem_wait(&self->wakeups);
		for (struct wf_exchange *task = take_in_order(self), *next;
		     task != NULL && !is_stopping(self); task = next) {
			next = task->next;
			pthread_mutex_lock(&self->tls_lock);
			wf_tls_run(self->tls, task);
			pthread_mutex_unlock(&self->tls_lock);
		}
	}
	return NULL;
}

static int start_with(const struct wf_shared_keys *keys, struct wf_handshaker **handshaker)
{
	struct wf_handshaker *self = calloc(1, sizeof(*self));

	if (self == NULL)
		return weft_fail(-ENOMEM, "no memory for the context's keys");
	self->exchanger.submit = submit;
	arc4random_buf(&self->exchanger.context_nonce, sizeof(self->exchanger.context_nonce));
	sem_init(&self->wakeups, 0, 0);
	pthread_mutex_init(&self->tls_lock, NULL);
	self->tls = wf_tls_create(keys);

	const int error = self->tls != NULL
				  ? weft_thread_start(&self->thread, run, self, "weft-handshake")
				  : weft_fail(-EIO, "OpenSSL can't provide TLS 1.3 with X25519 and "
						    "AES-128-GCM: see its configuration");

	if (error != 0)
		wf_handshaker_destroy(self);
	else
		*handshaker = self;
	return error;
}

int wf_handshaker_start(const struct weft_context_attr *attr, struct wf_handshaker **handshaker)
{
	struct wf_shared_keys keys = {0};

	if (attr->key_file == NULL && attr->second_key_file == NULL)
		return 0;

	const int error = wf_key_files_read(attr->key_file, attr->second_key_file, &keys)
				  ?: start_with(&keys, handshaker);

	explicit_bzero(&keys, sizeof(keys));
	return error;
}

bool wf_handshaker_equip(struct wf_handshaker *handshaker, struct wf_flow_config *config)
{
	config->exchanger = &handshaker->exchanger;
	config->cipher = wf_cipher_create();
	if (config->cipher != NULL)
		handshaker->ciphers[handshaker->cipher_count++] = config->cipher;
	return config->cipher != NULL;
}

void wf_handshaker_stop(struct wf_handshaker *handshaker)
{
	if (handshaker == NULL)
		return;
	atomic_store_explicit(&handshaker->stopping, true, memory_order_relaxed);
	sem_post(&handshaker->wakeups);
	pthread_join(handshaker->thread, NULL);
}

void wf_handshaker_destroy(struct wf_handshaker *handshaker)
{
	if (handshaker == NULL)
		return;
	for (uint32_t i = 0; i < handshaker->cipher_count; i++)
		handshaker->ciphers[i]->destroy(handshaker->ciphers[i]);
	wf_tls_destroy(handshaker->tls);
	pthread_mutex_destroy(&handshaker->tls_lock);
	sem_destroy(&handshaker->wakeups);
	free(handshaker);
}

int wf_handshaker_set_keys(struct wf_handshaker *handshaker, const char *key_file,
			   const char *second_key_file)
{
	struct wf_shared_keys keys = {0};
	const int error = wf_key_files_read(key_file, second_key_file, &keys);

	if (error == 0) {
		pthread_mutex_lock(&handshaker->tls_lock);
		wf_tls_set_keys(handshaker->tls, &keys);
		pthread_mutex_unlock(&handshaker->tls_lock);
	}
	explicit_bzero(&keys, sizeof(keys));
	return error;
}
