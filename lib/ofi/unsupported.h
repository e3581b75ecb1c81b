/* SPDX-License-Identifier: BSD-3-Clause */

/* Entries for what the provider doesn't do: libfabric calls through its tables unchecked. */
#ifndef WFI_UNSUPPORTED_H
#define WFI_UNSUPPORTED_H

#include "provider.h"

#define WFI_UNSUPPORTED(type, name, ...)              \
	static inline type wfi_no_##name(__VA_ARGS__) \
	{                                             \
		return -FI_ENOSYS;                    \
	}

WFI_UNSUPPORTED(int, bind, struct fid *fid, struct fid *other, uint64_t flags)
WFI_UNSUPPORTED(int, control, struct fid *fid, int command, void *argument)
WFI_UNSUPPORTED(int, ops_open, struct fid *fid, const char *name, uint64_t flags, void **ops,
		void *context)
WFI_UNSUPPORTED(int, ops_set, struct fid *fid, const char *name, uint64_t flags, void *ops,
		void *context)
WFI_UNSUPPORTED(int, wait_set, struct fid_fabric *fabric, struct fi_wait_attr *attr,
		struct fid_wait **set)
WFI_UNSUPPORTED(int, poll_set, struct fid_domain *domain, struct fi_poll_attr *attr,
		struct fid_poll **set)
WFI_UNSUPPORTED(int, scalable, struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		void *context)
WFI_UNSUPPORTED(int, shared_tx, struct fid_domain *domain, struct fi_tx_attr *attr,
		struct fid_stx **fid, void *context)
WFI_UNSUPPORTED(int, shared_rx, struct fid_domain *domain, struct fi_rx_attr *attr,
		struct fid_ep **fid, void *context)
WFI_UNSUPPORTED(int, collective, struct fid_domain *domain, enum fi_collective_op op,
		struct fi_collective_attr *attr, uint64_t flags)
WFI_UNSUPPORTED(int, av_set, struct fid_av *av, struct fi_av_set_attr *attr,
		struct fid_av_set **set, void *context)
WFI_UNSUPPORTED(int, tx_context, struct fid_ep *ep, int index, struct fi_tx_attr *attr,
		struct fid_ep **fid, void *context)
WFI_UNSUPPORTED(int, rx_context, struct fid_ep *ep, int index, struct fi_rx_attr *attr,
		struct fid_ep **fid, void *context)
WFI_UNSUPPORTED(ssize_t, size_left, struct fid_ep *ep)
WFI_UNSUPPORTED(ssize_t, cancel, fid_t fid, void *context)
WFI_UNSUPPORTED(int, setopt, fid_t fid, int level, int name, const void *value, size_t bytes)
WFI_UNSUPPORTED(int, getpeer, struct fid_ep *ep, void *address, size_t *bytes)
WFI_UNSUPPORTED(int, connect, struct fid_ep *ep, const void *address, const void *data,
		size_t bytes)
WFI_UNSUPPORTED(int, listen, struct fid_pep *pep)
WFI_UNSUPPORTED(int, accept, struct fid_ep *ep, const void *data, size_t bytes)
WFI_UNSUPPORTED(int, reject, struct fid_pep *pep, fid_t handle, const void *data, size_t bytes)
WFI_UNSUPPORTED(int, shutdown, struct fid_ep *ep, uint64_t flags)
WFI_UNSUPPORTED(int, join, struct fid_ep *ep, const void *address, uint64_t flags,
		struct fid_mc **group, void *context)

/* An object's basic table. Without tostr, fi_tostr() prints what it knows itself. */
#define WFI_FID_OPS(on_close, on_bind, on_control)                                               \
	{                                                                                        \
		.size = sizeof(struct fi_ops), .close = (on_close), .bind = (on_bind),           \
		.control = (on_control), .ops_open = wfi_no_ops_open, .ops_set = wfi_no_ops_set, \
	}

#endif
