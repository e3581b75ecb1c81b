/* SPDX-License-Identifier: BSD-3-Clause */

/* The tests' endpoints, and the program's entry point. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

static struct node nodes[16];
static size_t node_count;
static const char *variables[4];
static size_t variable_count;

struct fi_info *hints_for(enum fi_ep_type type)
{
	struct fi_info *hints = fi_allocinfo();

	CHECK(hints != NULL);
	hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_MULTI_RECV | FI_FENCE |
		      (type == FI_EP_RDM ? FI_DIRECTED_RECV | FI_SOURCE : 0);
	hints->ep_attr->type = type;
	hints->domain_attr->mr_mode = FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_ALLOCATED;
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints->fabric_attr->prov_name = strdup("weft");
	return hints;
}

struct node *node_prepare(struct fi_info *hints, uint16_t port)
{
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
	char service[8];

	CHECK(node_count < COUNT_OF(nodes));

	struct node *node = &nodes[node_count++];

	snprintf(service, sizeof(service), "%u", port);
	OK(fi_getinfo(FI_VERSION(1, 17),
		      hints->addr_format == FI_SOCKADDR_IN6 ? "::1" : "127.0.0.1", service,
		      FI_SOURCE, hints, &node->info));
	fi_freeinfo(hints);
	OK(fi_fabric(node->info->fabric_attr, &node->fabric, NULL));
	OK(fi_domain(node->fabric, node->info, &node->domain, NULL));
	OK(fi_av_open(node->domain, &(struct fi_av_attr){0}, &node->av, NULL));
	OK(fi_eq_open(node->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_FD}, &node->eq, NULL));
	OK(fi_cq_open(node->domain, &cq, &node->cq, NULL));
	return node;
}

void node_enable(struct node *node, struct fi_info *info)
{
	size_t bytes = sizeof(node->name);

	OK(fi_endpoint(node->domain, info, &node->ep, NULL));
	OK(fi_ep_bind(node->ep, info->ep_attr->type == FI_EP_RDM ? &node->av->fid : &node->eq->fid,
		      0));
	OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
	if (node->counter != NULL)
		OK(fi_ep_bind(node->ep, &node->counter->fid, FI_READ | FI_WRITE));
	OK(fi_enable(node->ep));
	OK(fi_getname(&node->ep->fid, &node->name, &bytes));
}

struct node *node_with(struct fi_info *hints, uint16_t port)
{
	struct node *node = node_prepare(hints, port);

	node_enable(node, node->info);
	return node;
}

struct node *node_at(uint16_t port)
{
	return node_with(hints_for(FI_EP_RDM), port);
}

void set_parameter(const char *variable, const char *value)
{
	CHECK(variable_count < COUNT_OF(variables));
	variables[variable_count++] = variable;
	OK(setenv(variable, value, 1));
}

/* Returns how many of its objects would not close. */
static int close_all(struct node *node)
{
	void *const objects[] = {node->mr, node->ep, node->listener, node->counter, node->cq,
				 node->eq, node->av, node->domain,   node->fabric};
	int failures = 0;

	for (size_t i = 0; i < COUNT_OF(objects); i++)
		failures += objects[i] != NULL && fi_close(objects[i]) != 0;
	fi_freeinfo(node->info);
	*node = (struct node){0};
	return failures;
}

void node_close(struct node *node)
{
	OK(close_all(node));
}

fi_addr_t introduce(const struct node *to, const struct node *whom)
{
	fi_addr_t fi_addr;

	CHECK_EQ(fi_av_insert(to->av, &whom->name, 1, &fi_addr, 0, NULL), 1);
	return fi_addr;
}

void exchange(struct node *from, struct node *to)
{
	static char landed[4];

	OK(fi_trecv(to->ep, landed, 4, NULL, introduce(to, from), 9, 0, landed));
	OK(fi_tsend(from->ep, "ping", 4, NULL, introduce(from, to), 9, NULL));
	EXPECT(from, NULL, 0);
	CHECK_EQ(EXPECT(to, landed, 0).len, 4);
	CHECK_EQ(to->source, introduce(to, from));
}

uint64_t expose(struct node *node, void *memory, size_t bytes)
{
	OK(fi_mr_reg(node->domain, memory, bytes, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0,
		     &node->mr, NULL));
	if (node->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
		OK(fi_mr_bind(node->mr, &node->ep->fid, 0));
		OK(fi_mr_enable(node->mr));
	}
	return fi_mr_key(node->mr);
}

struct fi_cq_err_entry expect_entry(struct node *node, const void *context, int error)
{
	struct fi_cq_err_entry entry = {0};
	ssize_t count = fi_cq_sreadfrom(node->cq, &entry, 1, &node->source, NULL, PATIENCE_MS);

	if (count == -FI_EAVAIL)
		count = fi_cq_readerr(node->cq, &entry, 0);
	CHECK_EQ(count, 1);
	if (error >= 0)
		CHECK_EQ(entry.err, error);
	CHECK(entry.op_context == context);
	return entry;
}

static void verify(void)
{
	for (size_t i = 0; i < node_count; i++)
		node_close(&nodes[i]);
}

static void tear_down(bool passed)
{
	(void)passed;
	while (node_count > 0)
		close_all(&nodes[--node_count]);
	while (variable_count > 0)
		unsetenv(variables[--variable_count]);
}

int main(int argc, char **argv)
{
	return check_run(&(struct fixture){verify, tear_down}, argv + 1, argc - 1);
}
