/* SPDX-License-Identifier: BSD-3-Clause */

/* Connected endpoints. */
#include "support.h"

/* Returns the event's info. */
static struct fi_info *expect_event(const struct node *node, uint32_t type, const char *data)
{
	_Alignas(struct fi_eq_cm_entry) uint8_t room[64];
	struct fi_eq_cm_entry entry;
	uint32_t seen;

	CHECK_EQ(fi_eq_sread(node->eq, &seen, room, sizeof(room), PATIENCE_MS, 0),
		 sizeof(entry) + strlen(data));
	CHECK_EQ(seen, type);
	CHECK_BYTES(room + sizeof(entry), data, strlen(data));
	memcpy(&entry, room, sizeof(entry));
	return entry.info;
}

static struct node *dial(const struct sockaddr_in6 *address)
{
	struct node *node = node_with(hints_for(FI_EP_MSG), 0);

	OK(fi_connect(node->ep, address, "knock", 5));
	return node;
}

TEST(connections_are_rejected_accepted_and_shut_down)
{
	static char landed[8];
	struct node *server = node_prepare(hints_for(FI_EP_MSG), 0);
	struct fi_eq_err_entry refusal = {0};
	size_t name_bytes = sizeof(server->name);

	OK(fi_passive_ep(server->fabric, server->info, &server->listener, NULL));
	OK(fi_pep_bind(server->listener, &server->eq->fid, 0));
	OK(fi_listen(server->listener));
	OK(fi_getname(&server->listener->fid, &server->name, &name_bytes));

	struct node *client = dial(&server->name);
	struct fi_info *info = expect_event(server, FI_CONNREQ, "knock");

	OK(fi_reject(server->listener, info->handle, "no", 2));
	fi_freeinfo(info);
	CHECK_EQ(fi_eq_sread(client->eq, &(uint32_t){0}, NULL, 0, PATIENCE_MS, 0), -FI_EAVAIL);
	CHECK_EQ(fi_eq_readerr(client->eq, &refusal, 0), sizeof(refusal));
	CHECK(refusal.err == FI_ECONNREFUSED && refusal.err_data_size == 2);
	CHECK_BYTES(refusal.err_data, "no", 2);

	client = dial(&server->name);
	info = expect_event(server, FI_CONNREQ, "knock");
	node_enable(server, info);
	fi_freeinfo(info);
	OK(fi_recv(server->ep, landed, 8, NULL, 0, landed));
	OK(fi_recv(server->ep, landed, 8, NULL, 0, landed + 1));
	OK(fi_accept(server->ep, "yes", 3));
	expect_event(server, FI_CONNECTED, "");
	expect_event(client, FI_CONNECTED, "yes");
	OK(fi_inject(client->ep, "bye", 3, 0));
	OK(fi_shutdown(client->ep, 0));
	CHECK_EQ(EXPECT(server, landed, 0).len, 3);
	EXPECT(server, landed + 1, FI_ECANCELED);
	expect_event(server, FI_SHUTDOWN, "");
	expect_event(client, FI_SHUTDOWN, "");
}
