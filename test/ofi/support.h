/* SPDX-License-Identifier: BSD-3-Clause */

/* Endpoints on loopback for the provider's tests, through libfabric's API alone. */
#ifndef TEST_OFI_SUPPORT_H
#define TEST_OFI_SUPPORT_H

#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <string.h>

#include "common/check.h"

#define OK(call) CHECK_EQ(call, 0)
#define PATIENCE_MS 30000

/* The test's. All of it is closed when the test ends. */
struct node {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_eq *eq;
	struct fid_cq *cq;
	struct fid_cntr *counter; /* Of reads and writes, if the test opens one. */
	struct fid_pep *listener;
	struct fid_ep *ep;
	struct fid_mr *mr;
	struct sockaddr_in6 name; /* Or an IPv4 one, whose port is in the same place. */
	fi_addr_t source;         /* Of the last completion. */
};

/* All capabilities that the type has, with progress on its own, so that tests may sleep. */
struct fi_info *hints_for(enum fi_ep_type type);
/* On loopback, with no endpoint yet. It frees the hints. */
struct node *node_prepare(struct fi_info *hints, uint16_t port);
void node_enable(struct node *node, struct fi_info *info);
/* A reliable-datagram endpoint. */
struct node *node_with(struct fi_info *hints, uint16_t port);
struct node *node_at(uint16_t port);
/* Set an FI_WEFT_ variable, for endpoints that are made before the test ends. */
void set_parameter(const char *variable, const char *value);
void node_close(struct node *node);
fi_addr_t introduce(const struct node *to, const struct node *whom);
/* A tagged message from one to the other, whose receive names its source. */
void exchange(struct node *from, struct node *to);
/* Returns the key. */
uint64_t expose(struct node *node, void *memory, size_t bytes);
/* The node's next completion, which must have this context and, unless it is -1, this error. */
struct fi_cq_err_entry expect_entry(struct node *node, const void *context, int error);
#define EXPECT(node, context, error) HERE(expect_entry(node, context, error))

#endif
