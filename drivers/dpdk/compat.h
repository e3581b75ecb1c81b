/* SPDX-License-Identifier: BSD-3-Clause */

/* Everything that differs between the DPDK versions that Weft builds against. */
#ifndef WEFT_DPDK_COMPAT_H
#define WEFT_DPDK_COMPAT_H

#include <rte_version.h>

#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
#define DPDK_MEMIF_LATER_ARGS "owner-uid", "owner-gid",
#define DPDK_RSS_IS_TOEPLITZ(conf)                             \
	((conf)->algorithm == RTE_ETH_HASH_FUNCTION_DEFAULT || \
	 (conf)->algorithm == RTE_ETH_HASH_FUNCTION_TOEPLITZ)
#else
#define DPDK_MEMIF_LATER_ARGS
#define DPDK_RSS_IS_TOEPLITZ(conf) true
#endif

#if RTE_VERSION >= RTE_VERSION_NUM(23, 3, 0, 0)
#define DPDK_TEL_UINT_VAL RTE_TEL_UINT_VAL
#define dpdk_tel_add_array_uint rte_tel_data_add_array_uint
#define dpdk_tel_add_dict_uint rte_tel_data_add_dict_uint
#else
#define DPDK_TEL_UINT_VAL RTE_TEL_U64_VAL
#define dpdk_tel_add_array_uint rte_tel_data_add_array_u64
#define dpdk_tel_add_dict_uint rte_tel_data_add_dict_u64
#endif

#endif
