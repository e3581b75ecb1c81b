/* SPDX-License-Identifier: BSD-3-Clause */

/* Address vectors: a table of addresses, hashed so that a message's source can be named. */
#include <stdio.h>

#include "unsupported.h"

enum {
	FIRST_CAPACITY = 64,
	MAX_CAPACITY = 1 << 30,
};

/* FNV-1a. */
static uint32_t *bucket_of(const struct wfi_av *av, const union wfi_address *address)
{
	uint32_t hash = 2166136261U;

	for (size_t i = 0; i < sizeof(address->bytes); i++)
		hash = (hash ^ address->bytes[i]) * 16777619U;
	return &av->buckets[(hash ^ hash >> 16) & (av->capacity - 1)];
}

/* The link that names the address's entry, or else the one that ends its bucket. */
static uint32_t *link_to(const struct wfi_av *av, const union wfi_address *address)
{
	uint32_t *link = bucket_of(av, address);

	while (*link != 0 && memcmp(av->entries[*link - 1].address.bytes, address->bytes,
				    sizeof(address->bytes)) != 0)
		link = &av->entries[*link - 1].next;
	return link;
}

fi_addr_t wfi_av_find(const struct wfi_av *av, const union wfi_address *address)
{
	const uint32_t link = av->capacity != 0 ? *link_to(av, address) : 0;

	return link != 0 ? link - 1 : FI_ADDR_NOTAVAIL;
}

const union wfi_address *wfi_av_address(const struct wfi_av *av, fi_addr_t fi_addr)
{
	return fi_addr < av->capacity && av->entries[fi_addr].inserts != 0
		       ? &av->entries[fi_addr].address
		       : NULL;
}

/* Every entry is in use. */
static bool grow(struct wfi_av *av)
{
	const uint32_t count = av->capacity;
	const uint32_t capacity = MAX(2 * count, FIRST_CAPACITY);
	struct wfi_av_entry *entries = calloc(capacity, sizeof(*entries));
	uint32_t *buckets = calloc(capacity, sizeof(*buckets));
	struct wfi_av_entry *old = av->entries;

	if (entries == NULL || buckets == NULL || count == MAX_CAPACITY) {
		free(entries);
		free(buckets);
		return false;
	}
	free(av->buckets);
	av->entries = entries;
	av->buckets = buckets;
	av->capacity = capacity;
	for (uint32_t i = 0; i < count; i++) {
		entries[i] = (struct wfi_av_entry){old[i].address, old[i].inserts, 0};
		*link_to(av, &entries[i].address) = i + 1;
	}
	free(old);
	return true;
}

static void tell_endpoints(const struct wfi_av *av, fi_addr_t fi_addr, bool present)
{
	for (struct wfi_endpoint *at = LIST_FIRST(&av->endpoints); at; at = LIST_NEXT(at, in_av))
		wfi_peer_remap(at, &av->entries[fi_addr].address, fi_addr, present);
}

/* Returns 0 or a positive error, as FI_SYNC_ERR reports it. */
static int insert_one(struct wfi_av *av, const union wfi_address *address, fi_addr_t *fi_addr)
{
	*fi_addr = wfi_av_find(av, address);
	if (*fi_addr != FI_ADDR_NOTAVAIL) {
		av->entries[*fi_addr].inserts++;
		return 0;
	}
	if (address->any.sa_family != av->domain->family || wfi_address_is_wildcard(address))
		return FI_EADDRNOTAVAIL;
	while (av->first_free < av->capacity && av->entries[av->first_free].inserts != 0)
		av->first_free++;
	if (av->first_free == av->capacity && !grow(av))
		return FI_ENOMEM;
	*fi_addr = av->first_free;
	av->entries[*fi_addr] = (struct wfi_av_entry){*address, 1, 0};
	*link_to(av, address) = av->first_free + 1;
	tell_endpoints(av, *fi_addr, true);
	return 0;
}

/* Insert a call's i-th address, and report on it. Returns 1 if it went in, or else 0. */
static int insert_at(struct fid_av *fid, const union wfi_address *address, size_t i,
		     fi_addr_t *fi_addrs, uint64_t flags, void *context)
{
	struct wfi_av *av = WFI_OBJECT(av, fid);
	WFI_HOLD(av->domain->lock);
	fi_addr_t fi_addr;
	const int error = insert_one(av, address, &fi_addr);

	if (fi_addrs != NULL)
		fi_addrs[i] = fi_addr;
	if (flags & FI_SYNC_ERR)
		((int *)context)[i] = error;
	return error == 0;
}

static int av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *fi_addrs,
		     uint64_t flags, void *context)
{
	const size_t bytes = wfi_address_bytes(WFI_OBJECT(av, fid)->domain->family);
	union wfi_address address;
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	for (size_t i = 0; i < count; i++) {
		wfi_address_read((const uint8_t *)addresses + i * bytes, bytes, &address);
		inserted += insert_at(fid, &address, i, fi_addrs, flags, context);
	}
	return inserted;
}

/* Runs of ports only: names that count upwards are left to the application. */
static int av_insert_run(struct fid_av *fid, const char *node, size_t nodes, const char *service,
			 size_t services, fi_addr_t *fi_addrs, uint64_t flags, void *context)
{
	union wfi_address address = {0};
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	if (nodes != 1)
		return -FI_ENOSYS;
	wfi_address_resolve(node, service, WFI_OBJECT(av, fid)->domain->family, 0, &address);
	for (size_t i = 0; i < services; i++) {
		inserted += insert_at(fid, &address, i, fi_addrs, flags, context);
		address.v4.sin_port = htons((uint16_t)(ntohs(address.v4.sin_port) + 1));
	}
	return inserted;
}

static int av_insert_named(struct fid_av *fid, const char *node, const char *service,
			   fi_addr_t *fi_addr, uint64_t flags, void *context)
{
	return av_insert_run(fid, node, 1, service, 1, fi_addr, flags, context);
}

static int av_remove(struct fid_av *fid, fi_addr_t *fi_addrs, size_t count, uint64_t flags)
{
	struct wfi_av *av = WFI_OBJECT(av, fid);
	WFI_HOLD(av->domain->lock);
	int error = 0;

	for (size_t i = 0; i < count; i++) {
		const union wfi_address *address = wfi_av_address(av, fi_addrs[i]);

		if (address == NULL) {
			error = -FI_EINVAL;
		} else if (--av->entries[fi_addrs[i]].inserts == 0) {
			*link_to(av, address) = av->entries[fi_addrs[i]].next;
			av->first_free = MIN(av->first_free, (uint32_t)fi_addrs[i]);
			tell_endpoints(av, fi_addrs[i], false);
		}
	}
	return error;
}

static int av_lookup(struct fid_av *fid, fi_addr_t fi_addr, void *to, size_t *bytes)
{
	const struct wfi_av *av = WFI_OBJECT(av, fid);
	WFI_HOLD(av->domain->lock);
	const union wfi_address *address = wfi_av_address(av, fi_addr);

	if (address == NULL)
		return -FI_EINVAL;
	wfi_address_write(address, to, bytes); /* Here, cutting it short is no error. */
	return 0;
}

static const char *av_print(struct fid_av *fid, const void *given, char *text, size_t *bytes)
{
	const sa_family_t family = WFI_OBJECT(av, fid)->domain->family;
	char plain[WEFT_ADDRESS_BYTES];
	union wfi_address address;

	wfi_address_read(given, wfi_address_bytes(family), &address);
	*bytes = 1 + (size_t)snprintf(text, *bytes, "fi_sockaddr_in%s://%s",
				      family == AF_INET6 ? "6" : "",
				      wfi_address_format(&address, NULL, plain));
	return text;
}

static int av_close(struct fid *fid)
{
	struct wfi_av *av = WFI_OBJECT(av, fid);
	WFI_HOLD(av->domain->lock);

	if (!LIST_EMPTY(&av->endpoints))
		return -FI_EBUSY;
	av->domain->users--;
	free(av->entries);
	free(av->buckets);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = WFI_FID_OPS(av_close, wfi_no_bind, wfi_no_control);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = av_insert_named,
	.insertsym = av_insert_run,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_print,
	.av_set = wfi_no_av_set,
};

int wfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context)
{
	if (attr == NULL || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name != NULL || attr->rx_ctx_bits != 0 || attr->flags & ~FI_SYMMETRIC)
		return -FI_ENOSYS;

	struct wfi_av *av = malloc(sizeof(*av));

	if (av == NULL)
		return -FI_ENOMEM;
	*av = (struct wfi_av){
		.fid = {{FI_CLASS_AV, context, &av_fid_ops}, &av_ops},
		.domain = WFI_OBJECT(domain, domain),
	};
	attr->type = attr->type ?: FI_AV_TABLE;

	WFI_HOLD(av->domain->lock);

	av->domain->users++;
	*fid = &av->fid;
	return 0;
}
