/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Messages through any libfabric provider:
 * fabric [--tagged] PROVIDER BYTES DEPTH PORT HOST [SERVER SECONDS]
 *
 * The client keeps DEPTH sends outstanding, and prints the microseconds that each took until the
 * server had them all. A shorter message ends the run, and the server answers it.
 */
#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MUST(call) must(call, #call)
#define RETRY(call)                         \
	while (MUST(call) == -FI_EAGAIN) {  \
		fi_cq_read(queue, NULL, 0); \
	}

enum {
	BATCH = 64,
	RECEIVES = 1024,
	TAG = 1,
};

static bool tagged;
static struct fid_ep *endpoint;
static struct fid_cq *queue;
static struct fid_av *vector;
static struct fi_cq_msg_entry entries[BATCH];
static struct sockaddr_in name;

static ssize_t must(ssize_t result, const char *call)
{
	if (result < 0 && result != -FI_EAGAIN) {
		fprintf(stderr, "fabric: %s: %s\n", call, fi_strerror((int)-result));
		exit(EXIT_FAILURE);
	}
	return result;
}

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void open_endpoint(const char *provider, const char *host, const char *port)
{
	struct fi_info *hints = fi_allocinfo();
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fi_info *info;

	hints->caps = tagged ? FI_TAGGED : FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup(provider);
	MUST(fi_getinfo(FI_VERSION(1, 17), host, port, FI_SOURCE, hints, &info));
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){0}, &vector, NULL));
	MUST(fi_cq_open(domain, &(struct fi_cq_attr){.size = 4096, .format = FI_CQ_FORMAT_MSG},
			&queue, NULL));
	MUST(fi_endpoint(domain, info, &endpoint, NULL));
	MUST(fi_ep_bind(endpoint, &vector->fid, 0));
	MUST(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(endpoint));
	MUST(fi_getname(&endpoint->fid, &name, &(size_t){sizeof(name)}));
	fi_freeinfo(hints);
	fi_freeinfo(info);
}

static inline void post_send(const void *buffer, size_t bytes, fi_addr_t to)
{
	RETRY(tagged ? fi_tsend(endpoint, buffer, bytes, NULL, to, TAG, NULL)
		     : fi_send(endpoint, buffer, bytes, NULL, to, NULL));
}

static inline void post_receive(void *buffer, size_t bytes)
{
	RETRY(tagged ? fi_trecv(endpoint, buffer, bytes, NULL, FI_ADDR_UNSPEC, TAG, 0, NULL)
		     : fi_recv(endpoint, buffer, bytes, NULL, FI_ADDR_UNSPEC, NULL));
}

static ssize_t collect(void)
{
	const ssize_t count = MUST(fi_cq_read(queue, entries, BATCH));

	return count > 0 ? count : 0;
}

/* The short messages hold the client's name. */
static void serve(char *buffer, size_t bytes)
{
	fi_addr_t client = FI_ADDR_NOTAVAIL;
	int posted = 0;

	puts("listening");
	fflush(stdout);
	for (int answers = 0;;) {
		for (; posted < RECEIVES; posted++)
			post_receive(buffer, bytes);
		for (ssize_t i = 0, count = collect(); i < count; i++) {
			if (!(entries[i].flags & FI_RECV) && ++answers == 2)
				return;
			posted -= (entries[i].flags & FI_RECV) != 0;
			if (!(entries[i].flags & FI_RECV) || entries[i].len == bytes)
				continue;
			if (client == FI_ADDR_NOTAVAIL)
				MUST(fi_av_insert(vector, buffer, 1, &client, 0, NULL));
			post_send(NULL, 0, client);
		}
	}
}

/* Returns once the server has had all that was sent. */
static void meet(fi_addr_t server, ssize_t outstanding)
{
	/* A provider may let the short message pass long ones. */
	while (outstanding > 0)
		outstanding -= collect();
	post_receive(NULL, 0);
	post_send(&name, sizeof(name), server);
	for (outstanding = 2; outstanding > 0;)
		outstanding -= collect();
}

static double stream(fi_addr_t server, const char *buffer, size_t bytes, long depth, double seconds)
{
	ssize_t outstanding = 0;
	long sent = 0;

	meet(server, 0);

	const double start_s = now_s();

	while (now_s() - start_s < seconds) {
		for (; outstanding < depth; outstanding++, sent++)
			post_send(buffer, bytes, server);
		outstanding -= collect();
	}
	meet(server, outstanding);
	return (now_s() - start_s) * 1e6 / (double)sent;
}

int main(int argc, char **argv)
{
	tagged = argc > 1 && strcmp(argv[1], "--tagged") == 0;
	argc -= tagged;
	argv += tagged;

	const size_t bytes = argc == 6 || argc == 8 ? strtoul(argv[2], NULL, 10) : 0;
	char *buffer = bytes > sizeof(name) ? malloc(bytes) : NULL;
	fi_addr_t server;

	if (buffer == NULL) {
		fputs("Usage: fabric [--tagged] PROVIDER BYTES DEPTH PORT HOST [SERVER SECONDS]\n"
		      "BYTES is over 16.\n",
		      stderr);
		return 2;
	}
	memset(buffer, 1, bytes);
	open_endpoint(argv[1], argv[5], argv[4]);
	if (argc == 6) {
		serve(buffer, bytes);
	} else {
		MUST(fi_av_insertsvc(vector, argv[6], argv[4], &server, 0, NULL));
		printf("%f\n", stream(server, buffer, bytes, strtol(argv[3], NULL, 10),
				      strtod(argv[7], NULL)));
	}
	MUST(fi_close(&endpoint->fid));
	free(buffer);
	return 0;
}
