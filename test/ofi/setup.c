/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the provider, its address vectors, and its parameters. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft.h>

#include "support.h"

static int offered(const struct fi_info *hints)
{
	struct fi_info *info = NULL;
	const int error = fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", "7", 0, hints, &info);

	if (error == 0) {
		struct fi_info *copy = fi_dupinfo(info);

		CHECK(copy != NULL && copy->nic != NULL);
		CHECK(strcmp(copy->fabric_attr->prov_name, "weft") == 0);
		CHECK_CONTAINS(fi_tostr(copy, FI_TYPE_INFO), "udp:lo");
		CHECK_CONTAINS(copy->nic->device_attr->name, "lo");
		fi_freeinfo(copy);
	}
	fi_freeinfo(info);
	return error;
}

TEST(only_what_works_is_offered)
{
	struct fi_info *hints = hints_for(FI_EP_RDM);

	OK(offered(hints));
	hints->domain_attr->mr_mode = 0;
	CHECK_EQ(offered(hints), -FI_ENODATA);
	hints->caps = FI_TAGGED;
	OK(offered(hints));
	hints->caps |= FI_RMA_EVENT;
	CHECK_EQ(offered(hints), -FI_ENODATA);
	fi_freeinfo(hints);
}

TEST(loopback_is_offered_unasked_only_where_there_is_nothing_else)
{
	struct fi_info *hints = hints_for(FI_EP_RDM);
	struct fi_info *list;

	if (getenv("WEFT_ISOLATED") == NULL)
		skip("it needs the interfaces of test/observe/isolated");
	OK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &list));
	for (const struct fi_info *info = list; info != NULL; info = info->next)
		CHECK_CONTAINS(info->domain_attr->name, "udp:near");
	fi_freeinfo(list);
	hints->domain_attr->name = strdup("udp:lo");
	OK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &list));
	fi_freeinfo(list);
	fi_freeinfo(hints);
}

TEST(a_vector_grows_and_reuses_the_lowest_free_index)
{
	const struct node *node = node_prepare(hints_for(FI_EP_RDM), 0);
	fi_addr_t fi_addrs[1000];

	CHECK_EQ(fi_av_insertsym(node->av, "127.0.0.1", 1, "2000", 1000, fi_addrs, 0, NULL), 1000);
	OK(fi_av_remove(node->av, &fi_addrs[500], 2, 0));
	CHECK_EQ(fi_av_insertsvc(node->av, "127.0.0.1", "2007", fi_addrs, 0, NULL), 1);
	CHECK_EQ(fi_addrs[0], 7);
	CHECK_EQ(fi_av_insertsvc(node->av, "127.0.0.1", "2501", fi_addrs, 0, NULL), 1);
	CHECK_EQ(fi_addrs[0], 500);
}

TEST(endpoints_work_over_ipv6)
{
	const struct sockaddr_in6 loopback = {.sin6_family = AF_INET6,
					      .sin6_addr = in6addr_loopback};
	const int fd = socket(AF_INET6, SOCK_DGRAM, 0);
	const int error = bind(fd, (const struct sockaddr *)&loopback, sizeof(loopback));
	struct node *nodes[2];

	close(fd);
	if (error != 0)
		skip("this host has no IPv6");
	for (size_t i = 0; i < COUNT_OF(nodes); i++) {
		struct fi_info *hints = hints_for(FI_EP_RDM);

		hints->addr_format = FI_SOCKADDR_IN6;
		nodes[i] = node_with(hints, 0);
		CHECK_EQ(nodes[i]->name.sin6_family, AF_INET6);
	}
	exchange(nodes[0], nodes[1]);
	exchange(nodes[1], nodes[0]);
}

TEST(an_endpoint_with_a_key_talks_only_to_those_that_have_it)
{
	char directory[] = "/tmp/weft-ofi-XXXXXX";
	char path[sizeof(directory) + 4];

	CHECK(mkdtemp(directory) != NULL);
	snprintf(path, sizeof(path), "%s/key", directory);
	OK(weft_key_file_create(path));
	set_parameter("FI_WEFT_KEY_FILE", "");

	struct node *stranger = node_at(0);

	set_parameter("FI_WEFT_KEY_FILE", path);

	struct node *a = node_at(0);
	struct node *b = node_at(0);

	OK(unlink(path));
	OK(rmdir(directory));
	exchange(a, b);
	OK(fi_tsend(stranger->ep, "x", 1, NULL, introduce(stranger, b), 1, NULL));
	CHECK_CONTAINS(EXPECT(stranger, NULL, ENOKEY).err_data, "key");
}
