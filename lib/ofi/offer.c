/* SPDX-License-Identifier: BSD-3-Clause */

/* What an endpoint can do, cut to what the application asked for. */
#include "provider.h"

#define ONE_SIDED (FI_RMA | FI_ATOMIC)
#define MESSAGE_MODIFIERS (FI_SEND | FI_RECV)
#define ONE_SIDED_MODIFIERS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define KINDS (FI_MSG | FI_TAGGED | ONE_SIDED)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define ALL_CAPS                                                                         \
	(KINDS | MESSAGE_MODIFIERS | ONE_SIDED_MODIFIERS | DOMAIN_CAPS | DATAGRAM_CAPS | \
	 FI_MULTI_RECV | FI_FENCE)
#define TX_CAPS (KINDS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define DATAGRAM_CAPS (FI_DIRECTED_RECV | FI_SOURCE)
#define RX_CAPS (KINDS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_MULTI_RECV | DATAGRAM_CAPS)
#define MR_MODES (FI_MR_PROV_KEY | FI_MR_ALLOCATED | FI_MR_ENDPOINT | FI_MR_VIRT_ADDR)
/* All but reads and writes after sends: those pass a long tagged send that awaits its receive. */
#define ORDERS                                                                                     \
	(FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAR | FI_ORDER_SAW | \
	 FI_ORDER_SAS | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR |                   \
	 FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |      \
	 FI_ORDER_ATOMIC_WAW)
#define ALL_TAG_BITS UINT64_C(0xaaaaaaaaaaaaaaaa)

enum {
	DEFAULT_TX_SIZE = 2048,
	DEFAULT_RX_SIZE = 8192,
	/* Each takes a few descriptors, of which a process has 1024 by default. */
	OBJECTS = 128,
	REGIONS = 65536,
};

/* In a function that returns whether the hints can be met. */
#define NEED(condition)                                                                     \
	do {                                                                                \
		if (!(condition)) {                                                         \
			FI_INFO(&wfi_provider, FI_LOG_CORE, "hints fail %s\n", #condition); \
			return false;                                                       \
		}                                                                           \
	} while (0)

static bool within(uint64_t bits, uint64_t allowed)
{
	return (bits & ~allowed) == 0;
}

static bool offer_caps(uint64_t wanted, uint64_t possible, uint64_t *caps)
{
	NEED(within(wanted, possible));
	*caps = wanted | DOMAIN_CAPS | FI_MULTI_RECV | FI_FENCE;
	if (!(wanted & KINDS))
		*caps |= possible & KINDS;
	if (*caps & (FI_MSG | FI_TAGGED) && !(wanted & MESSAGE_MODIFIERS))
		*caps |= MESSAGE_MODIFIERS;
	if (*caps & ONE_SIDED && !(wanted & ONE_SIDED_MODIFIERS))
		*caps |= ONE_SIDED_MODIFIERS;
	return true;
}

bool wfi_needs_one_port(uint64_t caps, int mr_mode)
{
	return caps & ONE_SIDED && !(mr_mode & FI_MR_ENDPOINT);
}

static size_t tx_size(size_t wanted)
{
	const size_t usual = wfi_number_parameter("tx_size", DEFAULT_TX_SIZE);

	return MIN(MAX(wanted, usual), WFI_MAX_TX_SIZE);
}

static size_t rx_size(size_t wanted)
{
	const size_t usual = wfi_number_parameter("rx_size", DEFAULT_RX_SIZE);

	return MIN(MAX(wanted, usual), WFI_MAX_RX_SIZE);
}

/* One QP may have half of a channel's. */
uint32_t wfi_request_depth(const struct fi_info *info)
{
	return (uint32_t)(2 * tx_size(info->tx_attr->size));
}

uint32_t wfi_receive_depth(const struct fi_info *info)
{
	return (uint32_t)rx_size(info->rx_attr->size);
}

static bool offer_tx(const struct fi_tx_attr *hint, uint64_t caps, struct fi_tx_attr *attr)
{
	*attr = (struct fi_tx_attr){
		.caps = caps & TX_CAPS,
		.op_flags = hint->op_flags,
		.msg_order = ORDERS,
		.inject_size = WFI_INJECT_BYTES,
		.size = tx_size(hint->size),
		.iov_limit = WEFT_MAX_IOV,
		.rma_iov_limit = 1,
	};
	NEED(within(hint->caps, ALL_CAPS));
	NEED(within(hint->op_flags, WFI_TX_FLAGS) && within(hint->msg_order, ORDERS));
	NEED(hint->comp_order == FI_ORDER_NONE && hint->size <= WFI_MAX_TX_SIZE);
	NEED(hint->inject_size <= attr->inject_size && hint->iov_limit <= attr->iov_limit);
	NEED(hint->rma_iov_limit <= attr->rma_iov_limit);
	return true;
}

static bool offer_rx(const struct fi_rx_attr *hint, uint64_t caps, struct fi_rx_attr *attr)
{
	*attr = (struct fi_rx_attr){
		.caps = caps & RX_CAPS,
		.op_flags = hint->op_flags,
		.msg_order = ORDERS,
		.size = rx_size(hint->size),
		.iov_limit = WEFT_MAX_IOV,
	};
	NEED(within(hint->caps, ALL_CAPS));
	NEED(within(hint->op_flags, WFI_RX_FLAGS) && within(hint->msg_order, ORDERS));
	NEED(hint->comp_order == FI_ORDER_NONE && hint->size <= WFI_MAX_RX_SIZE);
	NEED(hint->iov_limit <= attr->iov_limit);
	return true;
}

static bool offer_endpoint(const struct fi_ep_attr *hint, enum fi_ep_type type,
			   struct fi_ep_attr *attr)
{
	*attr = (struct fi_ep_attr){
		.type = type,
		.protocol_version = 1,
		.max_msg_size = WEFT_MAX_MESSAGE_BYTES,
		.max_order_raw_size = WEFT_MAX_MESSAGE_BYTES,
		.max_order_war_size = WEFT_MAX_MESSAGE_BYTES,
		.max_order_waw_size = WEFT_MAX_MESSAGE_BYTES,
		.mem_tag_format = hint->mem_tag_format ?: ALL_TAG_BITS,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
	};
	NEED(hint->protocol == FI_PROTO_UNSPEC && hint->auth_key_size == 0);
	NEED(hint->max_msg_size <= attr->max_msg_size);
	NEED(MAX(hint->max_order_raw_size,
		 MAX(hint->max_order_war_size, hint->max_order_waw_size)) <= attr->max_msg_size);
	NEED(hint->tx_ctx_cnt <= 1 && hint->rx_ctx_cnt <= 1);
	return true;
}

static bool offer_domain(const struct fi_domain_attr *hint, uint64_t caps,
			 struct fi_domain_attr *attr)
{
	const size_t endpoints = wfi_needs_one_port(caps, hint->mr_mode) ? 1 : OBJECTS;

	*attr = (struct fi_domain_attr){
		.domain = hint->domain,
		.threading = hint->threading ?: FI_THREAD_SAFE,
		.control_progress = hint->control_progress ?: FI_PROGRESS_MANUAL,
		.data_progress = hint->data_progress ?: FI_PROGRESS_MANUAL,
		.resource_mgmt = FI_RM_ENABLED,
		.av_type = hint->av_type,
		.mr_mode = caps & ONE_SIDED ? hint->mr_mode & MR_MODES : 0,
		.mr_key_size = sizeof(uint64_t),
		.cq_data_size = sizeof(uint64_t),
		.cq_cnt = OBJECTS,
		.ep_cnt = endpoints,
		.tx_ctx_cnt = endpoints,
		.rx_ctx_cnt = endpoints,
		.max_ep_tx_ctx = 1,
		.max_ep_rx_ctx = 1,
		.cntr_cnt = OBJECTS,
		.mr_iov_limit = 1,
		.caps = DOMAIN_CAPS,
		.max_err_data = WFI_ERROR_BYTES,
		.mr_cnt = REGIONS,
	};
	NEED(within(hint->caps, DOMAIN_CAPS) && hint->auth_key_size == 0);
	NEED(hint->cq_data_size <= attr->cq_data_size && hint->mr_iov_limit <= attr->mr_iov_limit);
	NEED(endpoints > 1 || hint->ep_cnt <= 1);
	NEED(hint->max_ep_tx_ctx <= 1 && hint->max_ep_rx_ctx <= 1);
	NEED(hint->max_ep_stx_ctx == 0 && hint->max_ep_srx_ctx == 0);
	return true;
}

/* The limit of one endpoint is for those who ask, and connections come on their listener's port. */
static bool suits_one_sided(enum fi_ep_type type, uint64_t wanted, int mr_mode)
{
	NEED(mr_mode & FI_MR_PROV_KEY && mr_mode & FI_MR_ALLOCATED);
	NEED(mr_mode & FI_MR_ENDPOINT || (type == FI_EP_RDM && wanted & ONE_SIDED));
	return true;
}

int wfi_offer(enum fi_ep_type type, const struct fi_info *hints, struct fi_info *info)
{
	static const struct fi_tx_attr any_tx;
	static const struct fi_rx_attr any_rx;
	static const struct fi_ep_attr any_endpoint;
	static const struct fi_domain_attr any_domain = {.av_type = FI_AV_TABLE,
							 .mr_mode = MR_MODES};
	static const struct fi_info anything;
	const struct fi_info *given = hints ?: &anything;
	const struct fi_ep_attr *endpoint = given->ep_attr ?: &any_endpoint;
	const struct fi_domain_attr *domain = given->domain_attr ?: &any_domain;
	uint64_t possible = ALL_CAPS;

	if (endpoint->type != FI_EP_UNSPEC && endpoint->type != type)
		return -FI_ENODATA;
	if (type == FI_EP_MSG)
		possible &= ~DATAGRAM_CAPS;
	if (!suits_one_sided(type, given->caps, domain->mr_mode))
		possible &= ~(ONE_SIDED | ONE_SIDED_MODIFIERS);
	if (offer_caps(hints != NULL ? hints->caps : possible, possible, &info->caps) &&
	    offer_tx(given->tx_attr ?: &any_tx, info->caps, info->tx_attr) &&
	    offer_rx(given->rx_attr ?: &any_rx, info->caps, info->rx_attr) &&
	    offer_endpoint(endpoint, type, info->ep_attr) &&
	    offer_domain(domain, info->caps, info->domain_attr))
		return 0;
	return -FI_ENODATA;
}
