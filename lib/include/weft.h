/* SPDX-License-Identifier: BSD-3-Clause */

/**
 * @file
 * Weft: reliable messages, remote memory access and atomics on any lossy network.
 *
 * Calls return 0, a count, or one of the negative errno values that they list.
 *
 * A program that was built against this file works with every later libweft.so.0:
 *
 * - Zero a struct that starts with struct_bytes, and set that to its size. A zero
 *   field means its default. Later releases only add to its end, and Weft touches
 *   no byte beyond struct_bytes. An older library refuses attributes that it doesn't
 *   know with -EINVAL unless they are zero, and reports zero for what it doesn't know.
 * - Every other struct keeps its layout. Zero the fields that a request doesn't use.
 * - Enums gain values, but a new kind of completion comes only to those who ask for it.
 *
 * A call that takes a channel belongs to the one thread that uses that channel.
 * weft_post(), weft_poll(), weft_flush() and weft_bind() are the data path: they
 * never allocate or sleep, and leave weft_last_error() alone. The rest are control
 * calls, which may wait for an engine to finish its current poll.
 */
#ifndef WEFT_H
#define WEFT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Most engines in a context, and most channels on an engine. */
#define WEFT_MAX_ENGINES 128
#define WEFT_MAX_CHANNELS 128
/** Longest request or receive. */
#define WEFT_MAX_MESSAGE_BYTES (UINT32_C(1) << 31)
/** Most entries in a scatter list. */
#define WEFT_MAX_IOV 16
/** Longest payload that #WEFT_INLINE copies. */
#define WEFT_MAX_INLINE_BYTES 256
/** Longest tagged send that travels before a receive has matched it. */
#define WEFT_MAX_EAGER_BYTES 65536
/** Longest vector that one atomic request works on. */
#define WEFT_MAX_ATOMIC_BYTES 512
/** Most private data in a connect, accept or reject. */
#define WEFT_MAX_PRIVATE_BYTES 256
/** Room for any address as text, with its terminator. */
#define WEFT_ADDRESS_BYTES 80

/** An open device with its engines and regions. Any thread may use it. */
struct weft_context;
/** One application thread's way to one engine. */
struct weft_channel;
/** Registered memory. */
struct weft_mr;

/**
 * Names a QP or a shared receive queue on the channel that made it. Never 0.
 * It is good until its #WEFT_EVENT_CLOSED is polled. A request that races with
 * that event is safe: it completes with -ENOTCONN. Giving it to another channel
 * is a mistake, which is nearly always refused with -EBADF.
 */
typedef uint64_t weft_qp;

/** The library's version, such as "0.1.0". */
const char *weft_version(void);

/**
 * Words for this thread's latest failed control call, naming the cause. The
 * text is good until the thread's next call.
 */
const char *weft_last_error(void);

/** @name Contexts */
/**@{*/

/** Flags of weft_context_attr. */
enum weft_context_flags {
	/** Check a CRC even on a link that only copies memory. */
	WEFT_CONTEXT_FORCE_CRC = 1 << 0,
	/** Start no engine threads: the application calls weft_engine_poll(). */
	WEFT_CONTEXT_APP_POLLS_ENGINES = 1 << 1,
	/** Keep it out of telemetry, as WEFT_TELEMETRY=0 in the environment does for all. */
	WEFT_CONTEXT_NO_TELEMETRY = 1 << 2,
	/**
	 * Compress payloads over 512 bytes that this end sends, the results of
	 * peers' reads included. Any peer can expand them. Packets' lengths then
	 * tell something of their contents, even with a key.
	 */
	WEFT_CONTEXT_COMPRESS = 1 << 3,
};

/** How to open a context. The max_ limits apply to each engine, except for regions. */
struct weft_context_attr {
	size_t struct_bytes; /**< sizeof(struct weft_context_attr) */
	/** "DRIVER" or "DRIVER:NAME", as in "dpdk:net_memif0". Default "udp". */
	const char *device;
	/**
	 * This end, as "HOST[/PREFIX][:PORT]". HOST is a name, a number or "*".
	 * Engine i takes PORT + i; with port 0, each takes a free one. Default
	 * "*:0". A DPDK port needs a HOST.
	 */
	const char *address;
	/** The next hop of a DPDK port, for peers outside the prefix. */
	const char *gateway;
	/** The driver's own settings, as "KEY=VALUE[,...]". */
	const char *device_options;
	/** Arguments, split at spaces, that start DPDK's EAL if it isn't running. */
	const char *eal_args;
	/**
	 * Harm what this end sends, as "KEY=VALUE[,...]": loss, reorder, duplicate
	 * and corrupt are probabilities; delay_us, release_us (how late the
	 * device reads registered memory) and seed are integers.
	 */
	const char *fault;
	/** CPUs for the threads of ring-mode engines, in engine order, as "6,2-4". */
	const char *engine_cpus;
	/**
	 * Encrypt and authenticate everything with the key in this file, from
	 * weft_key_file_create(). Only peers that have the key can connect. A file
	 * that all users can read or write is refused with -EACCES.
	 */
	const char *key_file;
	/** Another key to accept, and to try if a peer lacks the first; see weft_keys_set(). */
	const char *second_key_file;
	uint32_t flags;   /**< #weft_context_flags */
	uint32_t engines; /**< Default 1. */
	uint32_t mtu;     /**< The link's IP MTU. Default: what the device says. */
	/** A peer that is silent for this long is dead. Default 5000, at least 100. */
	uint32_t timeout_ms;
	uint32_t max_regions; /**< Default 65,536, at most 2^24. */
	uint32_t max_qps;     /**< A peer may ask for half. Default 2^21, below 2^24. */
	uint32_t max_peers;   /**< Default 2^18, below 2^24. */
	/**
	 * Peers' connects that wait for an answer. One peer gets half, and this end
	 * makes as many at once as that. Default 2^17, below 2^24.
	 */
	uint32_t max_pending;
	/** Packets kept until they are acknowledged. Default 16,384, at least 64. */
	uint32_t max_sent_packets;
	/** Packets kept because they arrived beyond a gap. Default 16,384, at least 64. */
	uint32_t max_held_packets;
	/** A pcapng file for every packet, payload included. Default: $WEFT_CAPTURE, or none. */
	const char *capture;
};

/**
 * Open a device and make its engines. Memory for the limits is reserved as
 * address space, and is only touched as it is used.
 *
 * Thread: any.
 *
 * @param attr  NULL for all defaults. Read only during this call.
 * @param ctx   Receives the handle; untouched on failure.
 *
 * @retval 0               Open.
 * @retval -EINVAL         NULL ctx, a field or a key file that is malformed or out of
 *                         range, or a capture file that can't be made.
 * @retval -ENOENT         A key file doesn't exist.
 * @retval -ENODEV         No such driver or device.
 * @retval -EADDRNOTAVAIL  The address doesn't resolve, or isn't this host's.
 * @retval -EADDRINUSE     A port is taken.
 * @retval -EBUSY          The device is in use.
 * @retval -EACCES         No permission for the device, the port, a file or membarrier().
 * @retval -ENOMEM         Out of memory, threads or descriptors.
 * @retval -EIO            The device or OpenSSL failed to start, or a key file to read.
 */
int weft_context_open(const struct weft_context_attr *attr, struct weft_context **ctx);

/**
 * Close the context's channels and regions, tell its peers, and free it. Waits
 * less than a second for peers to hear of it. NULL does nothing.
 *
 * Thread: any, once no other thread uses the context or its channels.
 */
void weft_context_close(struct weft_context *ctx);

/** What a context turned out to be. */
struct weft_context_info {
	size_t struct_bytes;              /**< Set by the caller. */
	char device[64];                  /**< As weft_context_attr names it. */
	char address[WEFT_ADDRESS_BYTES]; /**< What peers connect to. */
	uint32_t port;                    /**< The port in that address. */
	uint32_t engines;
	uint32_t packet_bytes; /**< Largest packet, without the link's own headers. */
};

/**
 * Describe a context. Thread: any.
 *
 * @retval 0        Filled in.
 * @retval -EINVAL  NULL argument, or a wrong struct_bytes.
 */
int weft_context_query(const struct weft_context *ctx, struct weft_context_info *info);

/**
 * Replace the harm that a running context does to what it sends. Packets that
 * the old settings were holding back leave at once, and packets are numbered
 * afresh. A failed call changes nothing.
 *
 * Thread: any. Waits for engines that are inside a poll.
 *
 * @param ctx    Opened with a fault; "loss=0" does no harm until this call.
 * @param fault  As in weft_context_attr; NULL or "" for none. release_us stays
 *               as it was opened.
 *
 * @retval 0            In force.
 * @retval -EINVAL      NULL context, malformed text, or another release_us.
 * @retval -ENODEV      The context was opened with no fault.
 * @retval -EOPNOTSUPP  corrupt would go undetected: on a memory-only link, open
 *                      the context with #WEFT_CONTEXT_FORCE_CRC or a key.
 * @retval -ENOMEM      No memory for the packets that it would hold back.
 */
int weft_fault_set(struct weft_context *ctx, const char *fault);

/**
 * Write a new random key to a file that only its owner can read. Thread: any.
 *
 * @retval 0        Written.
 * @retval -EINVAL  NULL path.
 * @retval -EEXIST  Something has that name. It is left as it was.
 * @retval -ENOENT  The directory doesn't exist.
 * @retval -EACCES  No permission to create the file.
 * @retval -EIO     Any other failure. No file is left.
 */
int weft_key_file_create(const char *path);

/**
 * Replace the keys of a running context, for handshakes that have not finished.
 * Peers that are connected stay so. To change a cluster's key, give every host
 * the old key and the new one, and then every host the new one alone. A failed
 * call changes nothing.
 *
 * Thread: any.
 *
 * @param second_key_file  NULL for none.
 *
 * @retval 0        In force.
 * @retval -EINVAL  NULL context or key_file, or a malformed key file.
 * @retval -ENOKEY  The context was opened with no key.
 * @retval -ENOENT  A key file doesn't exist.
 * @retval -EACCES  No permission to read one, or every user has it.
 * @retval -EIO     Reading one failed.
 */
int weft_keys_set(struct weft_context *ctx, const char *key_file, const char *second_key_file);

/**
 * Run one poll of an engine that serves ring channels, in a context opened with
 * #WEFT_CONTEXT_APP_POLLS_ENGINES. Call it in a loop, from the engine's lcore.
 *
 * Thread: one at a time for each engine.
 *
 * @return The number of packets and requests handled, or:
 * @retval -EINVAL  No such engine, or the context runs its own engines.
 */
int weft_engine_poll(struct weft_context *ctx, uint32_t engine);

/** An engine's counters, since it was made. */
struct weft_stats {
	size_t struct_bytes; /**< Set by the caller. */
	uint64_t tx_packets;
	uint64_t tx_bytes;
	uint64_t rx_packets;
	uint64_t rx_bytes;
	uint64_t retransmits;     /**< Packets sent again, probes included. */
	uint64_t tail_probes;     /**< Packets sent again because of silence. */
	uint64_t refusals;        /**< Requests that this end refused. */
	uint64_t peer_deaths;     /**< Peers lost while they had QPs. */
	uint64_t drops_damaged;   /**< Failed their CRC, or their authentication. */
	uint64_t drops_malformed; /**< Broke the protocol. */
	uint64_t drops_stale;     /**< Belonged to no live flow, or were very late. */
	uint64_t drops_duplicate; /**< Had arrived before. */
	uint64_t drops_no_room;   /**< Went past max_held_packets or max_peers. */
	uint64_t peers;           /**< Now: peers with a flow. */
	uint64_t qps;             /**< Now: QP ids in use. */
	uint64_t key_refusals;    /**< Handshakes declined for a wrong or missing key. */
	uint64_t rekeys;          /**< Times that a flow went on to its next sending key. */
	uint64_t tx_saved_bytes;  /**< By compression. */
	uint64_t tx_pinned;       /**< Packets whose payload the device could read from a region. */
	uint64_t uptime_ns;
	/** From a poll that found packets or requests to one that found none; sampled. */
	uint64_t busy_ns;
};

/** For weft_stats_get(): the sum over a context's engines. */
#define WEFT_ALL_ENGINES UINT32_MAX

/**
 * Read counters without stalling the engine. Thread: any.
 *
 * @retval 0        Filled in.
 * @retval -EINVAL  NULL argument, no such engine, or a wrong struct_bytes.
 */
int weft_stats_get(const struct weft_context *ctx, uint32_t engine, struct weft_stats *stats);

/**@}*/
/** @name Devices */
/**@{*/

/** A number that nobody could tell. Text that nobody could tell is empty. */
#define WEFT_UNKNOWN (-1)

/** What the hardware is. */
struct weft_hardware_info {
	char os_name[64];   /**< Such as "eth0", "mlx5_0" or a DPDK port's name. */
	char os_driver[32]; /**< The kernel's driver, or DPDK's. */
	int32_t vendor_id;  /**< Or #WEFT_UNKNOWN, as is the next. */
	int32_t device_id;
	char version[32];
	char firmware[64];
};

/** What a device hangs on. Later versions may add others. */
enum weft_bus_type {
	WEFT_BUS_UNKNOWN,
	WEFT_BUS_VIRTUAL, /**< Nothing: the device is software. */
	WEFT_BUS_PCI,
};

/** A PCI function. */
struct weft_pci_address {
	uint32_t domain;
	uint8_t bus;
	uint8_t device;
	uint8_t function;
};

/** Where a device is. */
struct weft_bus_info {
	uint32_t type; /**< #weft_bus_type */
	union {
		struct weft_pci_address pci; /**< For #WEFT_BUS_PCI. */
		uint8_t reserved[32];
	};
	int32_t numa_node;     /**< Or #WEFT_UNKNOWN. */
	char nearby_cpus[256]; /**< That node's, as "0-15,32-47". */
};

/** Whether a link carries packets. */
enum weft_link_state {
	WEFT_LINK_STATE_UNKNOWN,
	WEFT_LINK_DOWN,
	WEFT_LINK_UP,
};

/** What a link is made of. */
enum weft_link_type {
	WEFT_LINK_TYPE_UNKNOWN,
	WEFT_LINK_ETHERNET,
	WEFT_LINK_INFINIBAND,
	WEFT_LINK_LOOPBACK,
};

/** What a device can carry Weft's packets in. */
enum weft_protocols {
	WEFT_PROTOCOL_UDP_IPV4 = 1 << 0,
	WEFT_PROTOCOL_UDP_IPV6 = 1 << 1,
	WEFT_PROTOCOL_ETHERNET = 1 << 2, /**< Bare frames, with Weft's own EtherType. */
	WEFT_PROTOCOL_INFINIBAND = 1 << 3,
	WEFT_PROTOCOL_ROCE_V1 = 1 << 4,
	WEFT_PROTOCOL_ROCE_V2 = 1 << 5,
	WEFT_PROTOCOL_IWARP = 1 << 6,
};

/** A device's link, at the time of the call. */
struct weft_link_info {
	char address[64];   /**< The link layer's: a MAC address or a GID. */
	int64_t speed_bps;  /**< Or #WEFT_UNKNOWN, as is the next. */
	int32_t mtu;        /**< In bytes, as IP counts them. */
	uint32_t state;     /**< #weft_link_state */
	uint32_t type;      /**< #weft_link_type */
	uint32_t protocols; /**< #weft_protocols */
};

/** Kinds of work, which either a device does or Weft does in its place. */
enum weft_operations {
	WEFT_OPERATION_DATAGRAM = 1 << 0,
	WEFT_OPERATION_SEND = 1 << 1,
	WEFT_OPERATION_WRITE = 1 << 2,
	WEFT_OPERATION_READ = 1 << 3,
	WEFT_OPERATION_ATOMIC = 1 << 4, /**< weft_atomic_query() tells how the CPU does each. */
};

/** A device. Weft allocates it. */
struct weft_device_info {
	size_t struct_bytes; /**< Set by Weft. In a copy, set it to the size of the copy. */
	struct weft_device_info *next; /**< NULL for the last. */
	char name[64];                 /**< As weft_context_attr takes it. */
	char driver[32];               /**< Weft's driver that moves the packets; never a layer. */
	char layers[96];               /**< What Weft adds, top first, separated by commas. */
	uint32_t native_operations;    /**< #weft_operations that the device does for Weft. */
	uint32_t emulated_operations;  /**< Those that Weft does in software. */
	struct weft_hardware_info hardware;
	struct weft_bus_info bus;
	struct weft_link_info link;
	size_t specific_bytes; /**< How much of the next is used. */
	uint8_t specific[128]; /**< The driver's own; #WEFT_PART_SPECIFIC prints it. */
};

/**
 * List the devices of every driver. This opens none and changes none, so it
 * doesn't start DPDK's EAL either: until that runs, DPDK's devices are the NICs
 * that are bound for it, and their links are unknown. Thread: any.
 *
 * @param list  Receives the first, or NULL if there is none.
 *
 * @retval 0        Listed; call weft_device_list_free().
 * @retval -EINVAL  NULL list.
 * @retval -ENOMEM  Out of memory.
 */
int weft_device_list(struct weft_device_info **list);

/**
 * Describe the device that a context has open, as a list of one, without
 * stalling its engines. Thread: any.
 *
 * @retval 0        Described; call weft_device_list_free().
 * @retval -EINVAL  NULL argument.
 * @retval -ENOMEM  Out of memory.
 */
int weft_context_device(const struct weft_context *ctx, struct weft_device_info **info);

/** Free a whole list. NULL does nothing. */
void weft_device_list_free(struct weft_device_info *list);

/** What weft_device_format() writes. */
enum weft_format_flags {
	WEFT_PART_SUMMARY = 1 << 0, /**< Name, driver, layers and operations. */
	WEFT_PART_HARDWARE = 1 << 1,
	WEFT_PART_BUS = 1 << 2,
	WEFT_PART_LINK = 1 << 3,
	WEFT_PART_SPECIFIC = 1 << 4,
	WEFT_PART_ALL = 0xff,
	/** One JSON object, with null for what is unknown, instead of "NAME: VALUE" lines. */
	WEFT_FORMAT_JSON = 1 << 8,
};

/**
 * Render any parts of a device's description. Thread: any.
 *
 * @param flags  #weft_format_flags
 * @param text   Cut to text_bytes and terminated. It may be NULL if that is 0.
 *
 * @return The length of the whole text, as with snprintf(), or:
 * @retval -EINVAL  NULL info, a wrong struct_bytes, NULL text with a length, or an
 *                  unknown flag.
 */
int weft_device_format(const struct weft_device_info *info, uint32_t flags, char *text,
		       size_t text_bytes);

/**@}*/
/** @name Watching a context */
/**@{*/

/** One of a driver's counters. */
struct weft_counter {
	char name[48]; /**< Such as "dpdk_drops_no_room". */
	uint64_t value;
};

/** Room for the counters of any one driver and of Weft's layers over it. */
#define WEFT_MAX_COUNTERS 64

/**
 * Read what the driver and its layers have counted for an engine, or for
 * #WEFT_ALL_ENGINES, without stalling it. What a device can only count as a
 * whole goes to engine 0. Thread: any.
 *
 * @return How many were stored, up to max, or:
 * @retval -EINVAL  NULL argument, no such engine, or max is negative.
 */
int weft_driver_stats_get(const struct weft_context *ctx, uint32_t engine,
			  struct weft_counter *counters, int max);

/** One engine of another context, as one of ours sees it. Totals run from their first contact. */
struct weft_peer_info {
	size_t struct_bytes; /**< Set by the caller. */
	char address[WEFT_ADDRESS_BYTES];
	uint32_t id;            /**< Among its engine's peers, from 1. A later peer may reuse it. */
	uint32_t connected;     /**< 0 during the handshake. */
	uint32_t round_trip_ns; /**< Smoothed; 0 until one is measured. */
	uint32_t window_bytes;
	uint32_t packet_bytes; /**< Largest packet that the path is known to carry. */
	uint32_t qps;
	uint32_t stalled_qps; /**< Now: QPs whose next request waits for a receive. */
	/** In packets that wait to be sent or acknowledged; not in requests yet to be cut up. */
	uint32_t queued_bytes;
	uint64_t tx_packets;
	uint64_t retransmits;
	uint64_t last_heard_ns;       /**< How long ago. */
	uint64_t stalled_receives_ns; /**< With a QP waiting for the peer to post a receive. */
	uint64_t stalled_window_ns;   /**< With data waiting for the congestion window. */
	/** With data waiting for packet buffers at either end, or for earlier reads' results. */
	uint64_t stalled_credits_ns;
};

/**
 * Describe the engine's peer with the least id above after_id, without stalling
 * the engine. The fields are read one by one while it runs. Thread: any.
 *
 *     for (peer.id = 0; weft_peer_next(ctx, engine, peer.id, &peer) > 0;)
 *
 * @retval 1        Filled in.
 * @retval 0        There is no further peer.
 * @retval -EINVAL  NULL argument, no such engine, or a wrong struct_bytes.
 */
int weft_peer_next(const struct weft_context *ctx, uint32_t engine, uint32_t after_id,
		   struct weft_peer_info *peer);

/**
 * Cut a peer off from all of the context's engines, at once. Its QPs close with
 * -ECANCELED here and with -ECONNRESET there. It may connect again.
 *
 * Thread: any. Waits for engines that are inside a poll.
 *
 * @param address  "HOST:PORT" as in weft_peer_info, or "HOST:*" for every port.
 *
 * @return How many peers were cut off, over all engines, or:
 * @retval -EINVAL         NULL argument, or a malformed address.
 * @retval -EADDRNOTAVAIL  The host or interface name doesn't resolve.
 * @retval -ENETUNREACH    No route to the host.
 * @retval -ENOENT         No peer has that address.
 */
int weft_disconnect(struct weft_context *ctx, const char *address);

/** How much is logged. Each level includes those before it. */
enum weft_log_level {
	WEFT_LOG_NONE,
	WEFT_LOG_ERROR,   /**< A peer's death; a capture that failed. The default. */
	WEFT_LOG_WARNING, /**< Packets that were damaged, malformed or found no room. */
	WEFT_LOG_INFO,    /**< Contexts that open and close; peers that leave or are cut off. */
};

/**
 * Takes one line, without its newline. Calls never overlap, and never come from
 * the data path: they come from a thread of Weft's, or from a control call.
 * It must not open or close a context, nor call weft_log_set().
 */
typedef void weft_log_sink(void *argument, enum weft_log_level level, const char *line);

/**
 * Set the process's log level and sink. WEFT_LOG in the environment ("none",
 * "error", "warning" or "info") overrides the level. On return the previous sink
 * is no longer in use. Thread: any.
 *
 * @param sink  NULL for standard error.
 */
void weft_log_set(enum weft_log_level level, weft_log_sink *sink, void *argument);

/**@}*/
/** @name Channels */
/**@{*/

/** Who runs a channel's engine. */
enum weft_mode {
	/** The channel's thread: polling makes progress. The channel has the engine to itself. */
	WEFT_MODE_INLINE,
	/** Another thread, reached through lockless rings. An engine may serve many. */
	WEFT_MODE_RING,
};

/** How to open a channel. */
struct weft_channel_attr {
	size_t struct_bytes; /**< sizeof(struct weft_channel_attr) */
	uint32_t engine;
	uint32_t mode; /**< #weft_mode */
	/**
	 * Requests that have not ended or whose completion has not been polled. A
	 * QP may take a slot only while it holds fewer than remain free, so one QP
	 * gets half. Default 4096, from 2 to 65,536.
	 */
	uint32_t request_depth;
	/** The same for receives, with no limit for each QP. Default 4096, at most 2^20. */
	uint32_t receive_depth;
	/**
	 * Unpolled completions that no post reserved: events, writes with immediate
	 * data, and messages in multi-message receives. Default 4096, at most 65,536.
	 */
	uint32_t arrival_depth;
	/** Bound keys alive at once. Default 4096, at most 2^20. */
	uint32_t max_bindings;
	/** Tagged messages kept until a receive matches. Default 2^18, below 2^24. */
	uint32_t max_unexpected;
	/** Memory for their payloads; beyond it, senders keep them. Default 65,536. */
	uint32_t max_unexpected_kib;
};

/**
 * Open a channel. An inline engine that goes unpolled for about 20 ms is kept
 * going by a background thread, so computing is never taken for death.
 *
 * Thread: any.
 *
 * @param attr  NULL for an inline channel on engine 0.
 *
 * @retval 0        Open.
 * @retval -EINVAL  NULL argument, a field out of range, or the engine's thread may
 *                  not run on its CPU.
 * @retval -EBUSY   The engine has an inline channel, or has had ring channels and
 *                  this one is inline.
 * @retval -ENOSPC  The engine has #WEFT_MAX_CHANNELS.
 * @retval -ENOMEM  Out of memory, threads or descriptors.
 */
int weft_channel_open(struct weft_context *ctx, const struct weft_channel_attr *attr,
		      struct weft_channel **channel);

/**
 * Stop listening and abort every QP and shared receive queue of the channel.
 * The ending of each request and receive can be polled at once, and each
 * #WEFT_EVENT_CLOSED follows as after weft_close().
 */
void weft_channel_abort(struct weft_channel *channel);

/**
 * weft_channel_abort(), then free the channel and its unpolled completions. On
 * return Weft touches none of its buffers. NULL does nothing.
 */
void weft_channel_close(struct weft_channel *channel);

/**@}*/
/** @name Connections */
/**@{*/

/** How to connect or accept. */
struct weft_qp_attr {
	size_t struct_bytes; /**< sizeof(struct weft_qp_attr) */
	void *context;       /**< Comes back in each of the QP's completions. */
	/** Take receives from this queue of the same channel. Default: the QP's own. */
	weft_qp shared_receives;
	const void *private_data; /**< Copied during the call. */
	size_t private_bytes;     /**< At most #WEFT_MAX_PRIVATE_BYTES. */
	/**
	 * Connect only: #WEFT_MAX_PRIVATE_BYTES of room for the private data of the
	 * accept or reject, kept until the QP's first event, which gives its length.
	 */
	void *answer;
};

/**
 * Take connections to the context's address on this channel, each announced by
 * #WEFT_EVENT_REQUEST. They are spread evenly over the engines that have a
 * listening channel, then over those channels.
 *
 * @retval 0        Listening.
 * @retval -EINVAL  NULL channel.
 */
int weft_listen(struct weft_channel *channel);

/** Take no more connections on this channel. Those already announced stay. */
void weft_listen_stop(struct weft_channel *channel);

/**
 * Start to connect to "HOST:PORT". Posting may start at once. The outcome is
 * #WEFT_EVENT_CONNECTED, or #WEFT_EVENT_CLOSED with the reason. Blocks while a
 * host name is looked up.
 *
 * @param attr  NULL for defaults.
 *
 * @retval 0               Started.
 * @retval -EINVAL         NULL argument, malformed address or bad attribute.
 * @retval -EMSGSIZE       Too much private data.
 * @retval -EADDRNOTAVAIL  The host or interface name doesn't resolve.
 * @retval -ENETUNREACH    No route to the host.
 * @retval -ENOSPC         At max_qps, max_peers or half of max_pending.
 */
int weft_connect(struct weft_channel *channel, const char *address, const struct weft_qp_attr *attr,
		 weft_qp *qp);

/**
 * Accept the QP of a #WEFT_EVENT_REQUEST. Posting may start at once. If the peer
 * has given up meanwhile, #WEFT_EVENT_CLOSED follows.
 *
 * @retval 0          Accepted.
 * @retval -EINVAL    NULL channel or bad attribute.
 * @retval -EMSGSIZE  Too much private data.
 * @retval -EBADF     Not a QP of this channel that waits for an answer.
 */
int weft_accept(struct weft_channel *channel, weft_qp qp, const struct weft_qp_attr *attr);

/**
 * Reject the QP of a #WEFT_EVENT_REQUEST. The handle ends here, with no event.
 *
 * @retval 0          Rejected.
 * @retval -EINVAL    NULL channel, or NULL data with a length.
 * @retval -EMSGSIZE  Too much private data.
 * @retval -EBADF     Not a QP of this channel that waits for an answer.
 */
int weft_reject(struct weft_channel *channel, weft_qp qp, const void *private_data,
		size_t private_bytes);

/**
 * Close a QP or a shared receive queue. Requests already posted get drain_ms to
 * finish; then, or at once with 0, what is left is aborted. Receives are
 * cancelled. #WEFT_EVENT_CLOSED comes last, here and at the peer; if an aborted
 * request was on its way, not until the peer has confirmed or been found dead,
 * so that nothing lands afterwards. A QP that the peer closes, or whose peer
 * dies, closes without this call.
 *
 * @retval 0        Closing. A second call can only bring the deadline nearer.
 * @retval -EINVAL  NULL channel.
 * @retval -EBADF   Not a QP of this channel, or already closed.
 * @retval -EBUSY   A shared receive queue that QPs still use.
 */
int weft_close(struct weft_channel *channel, weft_qp qp, uint32_t drain_ms);

/**
 * Let a QP run again after its target failed a request. Until then, each later
 * request completes with -ECANCELED. On a healthy QP it does nothing.
 *
 * @retval 0        Running.
 * @retval -EINVAL  NULL channel.
 * @retval -EBADF   Not an open QP of this channel.
 */
int weft_resume(struct weft_channel *channel, weft_qp qp);

/**
 * Cancel the oldest request or receive with this id. It completes with
 * -ECANCELED, out of turn, and the QP runs on. A send that the peer had no
 * receive for counts as not started. A #WEFT_OP_RECV_MULTI that holds messages
 * has started, but takes no more.
 *
 * @retval 0        Cancelled: it had no effect.
 * @retval -EINVAL  NULL channel.
 * @retval -EBADF   Not a QP or shared receive queue of this channel.
 * @retval -ENOENT  Nothing with this id is waiting.
 * @retval -EBUSY   It has started, and will complete by itself.
 */
int weft_cancel(struct weft_channel *channel, weft_qp qp, uint64_t id);

/**
 * Make a queue of receives that many QPs of this channel can share. Post
 * receives to its handle, and end it with weft_close().
 *
 * @param context  Comes back in completions that belong to no QP.
 *
 * @retval 0        Made.
 * @retval -EINVAL  NULL argument.
 * @retval -ENOSPC  At max_qps.
 */
int weft_shared_receives_open(struct weft_channel *channel, void *context, weft_qp *queue);

/** A QP's path. */
struct weft_qp_info {
	size_t struct_bytes;           /**< Set by the caller. */
	char peer[WEFT_ADDRESS_BYTES]; /**< The address of the peer's engine. */
	uint32_t packet_bytes;         /**< Largest packet that the path is known to carry. */
	uint32_t round_trip_ns;        /**< Smoothed. */
	uint32_t window_bytes;         /**< Of the flow, which all QPs to this peer share. */
	uint32_t checksummed;          /**< 1 if packets carry a CRC. */
	uint32_t encrypted;            /**< 1 if they are encrypted and authenticated instead. */
};

/**
 * Describe a QP.
 *
 * @retval 0        Filled in.
 * @retval -EINVAL  NULL argument, or a wrong struct_bytes.
 * @retval -EBADF   Not a QP of this channel, or it no longer has a peer.
 */
int weft_qp_query(struct weft_channel *channel, weft_qp qp, struct weft_qp_info *info);

/**@}*/
/** @name Regions and keys */
/**@{*/

/** What a key lets a peer do, and how the peer addresses its bytes. */
enum weft_access {
	WEFT_ACCESS_READ = 1 << 0,
	WEFT_ACCESS_WRITE = 1 << 1,
	WEFT_ACCESS_ATOMIC = 1 << 2,
	/** remote_addr is this process's address of a byte, not an offset from the first. */
	WEFT_ACCESS_VIRTUAL = 1 << 3,
	/** Regions only: the region's own key grants nothing; only its bound keys do. */
	WEFT_ACCESS_BIND_ONLY = 1 << 4,
};

/** What to register. */
struct weft_mr_attr {
	size_t struct_bytes; /**< sizeof(struct weft_mr_attr) */
	void *addr;
	size_t length_bytes;
	uint32_t access; /**< #weft_access */
};

/**
 * Register memory for peers to access. Local buffers need no registration.
 * Regions may overlap, and memory may belong to several contexts.
 *
 * On a device that can send from it without a copy, the memory is also pinned,
 * which makes it resident. Where that fails it is copied, which is no error.
 *
 * Thread: any.
 *
 * Lifetime: keep the memory mapped until weft_mr_deregister() returns.
 *
 * @retval 0        Registered.
 * @retval -EINVAL  NULL argument, a wrong struct_bytes, empty or wrapping range, or
 *                  unknown flag.
 * @retval -EFAULT  The range is not mapped with the access that it would grant.
 * @retval -ENOSPC  At max_regions.
 * @retval -ENOMEM  No descriptor, or no /proc, with which to check a large range.
 */
int weft_mr_register(struct weft_context *ctx, const struct weft_mr_attr *attr,
		     struct weft_mr **mr);

/**
 * The region's key: good on every QP of its context, unguessable, and never
 * reissued. For NULL it is 0, which grants nothing.
 */
uint64_t weft_mr_key(const struct weft_mr *mr);

/**
 * Kill the region's key and those bound to it. On return no access is under way
 * or will start; a peer's request that was half done fails. NULL does nothing.
 *
 * Thread: any. Waits only for engines that are inside a poll, and for the
 * device to finish reading pinned memory.
 */
void weft_mr_deregister(struct weft_mr *mr);

/**
 * Make a key for part of a region that only this QP's peer can use. It works at
 * once, and lasts until the peer invalidates it (#WEFT_INVALIDATE), this end
 * does (#WEFT_OP_INVALIDATE), the QP closes or the region is deregistered.
 *
 * The key fits 32 bits. A channel counts upwards through all of them, skipping
 * at most max_bindings for each that it issues, before one comes back.
 *
 * @param access  #weft_access; no right that the region lacks.
 *
 * @retval 0        Bound.
 * @retval -EINVAL  NULL argument, unknown flag, or another context's region.
 * @retval -EBADF   Not a QP of this channel.
 * @retval -ERANGE  The range is empty or leaves the region.
 * @retval -EACCES  The region lacks one of the rights.
 * @retval -EAGAIN  At max_bindings: invalidate one, or poll. Only then may the call
 *                  wait for the engine, as a control call does.
 */
int weft_bind(struct weft_channel *channel, weft_qp qp, const struct weft_mr *mr,
	      size_t offset_bytes, size_t length_bytes, uint32_t access, uint64_t *key);

/**@}*/
/** @name Atomics */
/**@{*/

/** With t the target, o the operand and c the compare value, the new t is: */
enum weft_atomic_op {
	WEFT_ATOMIC_MIN,      /**< o < t ? o : t */
	WEFT_ATOMIC_MAX,      /**< o > t ? o : t */
	WEFT_ATOMIC_SUM,      /**< t + o; integers wrap */
	WEFT_ATOMIC_PROD,     /**< t * o; integers wrap */
	WEFT_ATOMIC_LOR,      /**< t || o */
	WEFT_ATOMIC_LAND,     /**< t && o */
	WEFT_ATOMIC_LXOR,     /**< !t != !o */
	WEFT_ATOMIC_BOR,      /**< t | o */
	WEFT_ATOMIC_BAND,     /**< t & o */
	WEFT_ATOMIC_BXOR,     /**< t ^ o */
	WEFT_ATOMIC_READ,     /**< t; takes no operand, and must fetch */
	WEFT_ATOMIC_SWAP,     /**< o */
	WEFT_ATOMIC_CSWAP_EQ, /**< c == t ? o : t */
	WEFT_ATOMIC_CSWAP_NE, /**< c != t ? o : t */
	WEFT_ATOMIC_CSWAP_LE, /**< c <= t ? o : t */
	WEFT_ATOMIC_CSWAP_LT, /**< c < t ? o : t */
	WEFT_ATOMIC_CSWAP_GE, /**< c >= t ? o : t */
	WEFT_ATOMIC_CSWAP_GT, /**< c > t ? o : t */
	WEFT_ATOMIC_MSWAP,    /**< (o & c) | (t & ~c) */
	WEFT_ATOMIC_OP_COUNT,
};

/** Element types. Bitwise operations need an integer, and ordering ones a real type. */
enum weft_atomic_type {
	WEFT_INT8,
	WEFT_UINT8,
	WEFT_INT16,
	WEFT_UINT16,
	WEFT_INT32,
	WEFT_UINT32,
	WEFT_INT64,
	WEFT_UINT64,
	WEFT_INT128,
	WEFT_UINT128,
	WEFT_FLOAT,
	WEFT_DOUBLE,
	WEFT_LONG_DOUBLE, /**< Only between peers with the same format. */
	WEFT_FLOAT_COMPLEX,
	WEFT_DOUBLE_COMPLEX,
	WEFT_LONG_DOUBLE_COMPLEX, /**< Only between peers with the same format. */
	WEFT_ATOMIC_TYPE_COUNT,
};

/** How this host executes an atomic. It is always the engine's CPU, never the NIC. */
struct weft_atomic_info {
	size_t struct_bytes; /**< Set by the caller. */
	const char *op_name;
	const char *type_name;
	uint32_t element_bytes;
	uint32_t align_bytes; /**< What the target's address must be a multiple of. */
	uint32_t max_count;   /**< Elements in one request. Each is atomic by itself. */
	uint32_t software;    /**< 1: software executes it. */
	/**
	 * 1: a lock-free atomic of the CPU, coherent with the application's own C11
	 * atomics. 0: emulated under process-wide locks, so atomic only among Weft's
	 * requests.
	 */
	uint32_t native;
};

/**
 * Look up an operation and a type in the atomic table. Thread: any.
 *
 * @retval 0            Supported.
 * @retval -EINVAL      Unknown operation or type, NULL info, or a wrong struct_bytes.
 * @retval -EOPNOTSUPP  The operation has no meaning for the type. The names are filled in.
 */
int weft_atomic_query(enum weft_atomic_op op, enum weft_atomic_type type,
		      struct weft_atomic_info *info);

/**@}*/
/** @name Requests and completions */
/**@{*/

/** What a request does, and what a completion reports. */
enum weft_op {
	/** Put a message into the peer's next receive, waiting for one as long as it takes. */
	WEFT_OP_SEND,
	/** Write to key and remote_addr. */
	WEFT_OP_WRITE,
	/** Read from key and remote_addr. */
	WEFT_OP_READ,
	/** Apply atomic_op at key and remote_addr. The old values go to buffer, unless NULL. */
	WEFT_OP_ATOMIC,
	/**
	 * Send to the oldest #WEFT_OP_RECV_TAGGED that matches tag, now or later. Such
	 * sends are ordered in matching only. One that is longer than
	 * #WEFT_MAX_EAGER_BYTES, or that no shared queue has room to keep, ends only once
	 * it has been received: later completions pass it, and don't vouch for it.
	 */
	WEFT_OP_SEND_TAGGED,
	/** Kill a key that weft_bind() made for this QP. It doesn't wait its turn. */
	WEFT_OP_INVALIDATE,
	/** Take one message. */
	WEFT_OP_RECV,
	/**
	 * Take many messages, each at the next multiple of 8 bytes and each with a
	 * #WEFT_OP_RECV completion flagged #WEFT_MULTI. A completion of this kind
	 * follows them all and gives the buffer back, once fewer than min_free_bytes
	 * remain or the next message doesn't fit.
	 */
	WEFT_OP_RECV_MULTI,
	/**
	 * Take the oldest tagged message whose tag equals this one outside the bits
	 * of ignore. One that is too long is cut short: the status is -EMSGSIZE, and
	 * the other fields are as on success, with the message's whole length. A
	 * short message stays in a shared queue when its QP closes: qp is then the
	 * queue's, and context still what the QP's was.
	 */
	WEFT_OP_RECV_TAGGED,
	/** Take the message that a #WEFT_OP_CLAIM set aside. With no buffer, discard it. */
	WEFT_OP_RECV_CLAIMED,
	/** Report at once what a #WEFT_OP_RECV_TAGGED would take, or fail with -ENOMSG. */
	WEFT_OP_PEEK,
	/** The same, and set that message aside under the completion's claim. */
	WEFT_OP_CLAIM,

	/** A peer's write with immediate data has landed. It uses no receive. */
	WEFT_EVENT_WRITTEN = 32,
	/**
	 * A peer asks to connect: call weft_accept() or weft_reject(). Until then,
	 * buffer and length_bytes hold its private data.
	 */
	WEFT_EVENT_REQUEST,
	/** The peer accepted. buffer and length_bytes describe the answer. */
	WEFT_EVENT_CONNECTED,
	/** The QP's last event. Status 0 means that one end drained it. */
	WEFT_EVENT_CLOSED,
	/**
	 * The channel is at max_unexpected, so this QP and perhaps others are held up
	 * at a tagged message that nothing matches. Its status is -ENOSPC. It comes
	 * again only after half of the messages have been taken.
	 */
	WEFT_EVENT_FULL,
};

/** Flags of a request. */
enum weft_request_flags {
	/** Any but a receive: no completion unless it fails. */
	WEFT_QUIET = 1 << 0,
	/** Sends, write: copy the payload now, so that the buffer is free on return. */
	WEFT_INLINE = 1 << 1,
	/** Sends, write: deliver immediate to the peer. Also set in the peer's completion. */
	WEFT_IMMEDIATE = 1 << 2,
	/** Send: kill the peer's bound key in key. Also set in the peer's completion. */
	WEFT_INVALIDATE = 1 << 3,
	/** Read: later requests may take effect before it has taken its bytes. */
	WEFT_RELAXED = 1 << 4,
	/**
	 * Plain and multi-message receives: a message that is longer than the whole
	 * buffer is cut short as #WEFT_OP_RECV_TAGGED describes, and its send succeeds.
	 */
	WEFT_TRUNCATE = 1 << 4,
	/**
	 * Send, write, read: reverse the bytes of each element of this size on the
	 * way. The source stays as it is. Give whole elements, and at most one of
	 * these three, which are values of one field. Completions never have them.
	 */
	WEFT_SWAP_2 = 1 << 5,
	WEFT_SWAP_4 = 2 << 5, /**< See #WEFT_SWAP_2. */
	WEFT_SWAP_8 = 3 << 5, /**< See #WEFT_SWAP_2. */
	/**
	 * Sends, write, atomic: more posts follow, so it may wait for the next poll or
	 * weft_flush(). Requests that are posted one by one then share a system call.
	 */
	WEFT_MORE = 1 << 7,
};

/** Further flags of a completion. */
enum weft_completion_flags {
	/** The message lies in a #WEFT_OP_RECV_MULTI buffer, which Weft still holds. */
	WEFT_MULTI = 1 << 6,
	/** It failed, but may have executed in whole or part. Without this, it had no effect. */
	WEFT_MAYBE_EXECUTED = 1 << 7,
};

/**
 * A request or a receive. The struct and its scatter list are read only during
 * weft_post(). Buffers belong to Weft until the request ends: at its own
 * completion or, for a quiet one, at that of a later send, write, read or atomic
 * of its QP that weft_cancel() did not end.
 */
struct weft_request {
	uint64_t id; /**< The caller's; comes back in the completion. */
	weft_qp qp;
	union {
		void *buffer;            /**< Receive, read, atomic: where bytes go. */
		const void *source;      /**< Send, write: only ever read. */
		const struct iovec *iov; /**< Either, if iov_count is set. */
	};
	union {
		uint64_t remote_addr;    /**< An offset, or see #WEFT_ACCESS_VIRTUAL. */
		uint64_t min_free_bytes; /**< #WEFT_OP_RECV_MULTI */
		/** Other receives, peek, claim: only from QPs with this context, unless NULL. */
		const void *from;
	};
	union {
		uint64_t key;
		uint64_t ignore; /**< Bits of the tag that don't count in matching. */
		uint64_t claim;  /**< #WEFT_OP_RECV_CLAIMED */
	};
	union {
		uint64_t immediate;
		/** Atomic. It and compare are copied at once if length_bytes is at most 128. */
		const void *operand;
	};
	union {
		uint64_t tag;        /**< Tagged operations. */
		const void *compare; /**< Conditional and masked swaps. */
	};
	uint32_t length_bytes; /**< Ignored with a scatter list. */
	uint8_t op;            /**< #weft_op */
	uint8_t flags;         /**< #weft_request_flags */
	union {
		uint8_t iov_count; /**< Send, write, read, single receive. */
		uint8_t atomic_op; /**< #weft_atomic_op */
	};
	uint8_t atomic_type; /**< #weft_atomic_type */
};

/**
 * The ending of a request or a receive, or an event. A QP's requests complete in
 * the order posted, and so do its messages. status is 0 or one of:
 *
 * - -EACCES: the key is not live, doesn't grant that range or right, or is to be
 *   invalidated and is not bound to this QP.
 * - -EINVAL: the target of an atomic is not aligned.
 * - -EMSGSIZE: the message is longer than the peer's next receive, which stays
 *   posted; or this receive cut it short.
 * - -EOPNOTSUPP: the peer's long double has another format.
 * - -ECANCELED: cancelled, behind a failed request, or closed by this end.
 * - -ENOTCONN: posted to a QP that is closing, closed or not yet accepted, or
 *   to a queue that doesn't take it.
 * - -ENOMSG: no tagged message matches a peek or a claim.
 * - -ECONNREFUSED: rejected, nobody listens there, or a keyed call came back.
 * - -ENOSPC: one end is at max_qps, max_peers or max_pending; or see #WEFT_EVENT_FULL.
 * - -ECONNRESET: the peer closed the QP, left or restarted.
 * - -ETIMEDOUT: the peer is silent, or a draining close reached its deadline.
 * - -EPROTONOSUPPORT: the peer has no protocol version in common.
 * - -EKEYREJECTED: the peer has another key_file.
 * - -ENOKEY: one end has a key_file, and the other has none.
 * - -EPROTO: the peer broke the protocol.
 *
 * When the target fails a request with one of the first four, the QP stops until
 * weft_resume().
 */
struct weft_completion {
	uint64_t id;
	weft_qp qp;    /**< For a message, the QP that it came on. */
	void *context; /**< That QP's. */
	/** Where a message or a peer's write landed; NULL for a scatter list. */
	void *buffer;
	uint64_t immediate; /**< If #WEFT_IMMEDIATE is set. */
	uint64_t tag;       /**< A tagged message's. */
	union {
		uint32_t invalidated; /**< The key, if #WEFT_INVALIDATE is set. */
		uint32_t claim;       /**< #WEFT_OP_CLAIM */
	};
	uint32_t length_bytes; /**< Bytes moved. */
	int32_t status;
	uint8_t op;          /**< #weft_op */
	uint8_t flags;       /**< #weft_request_flags and #weft_completion_flags */
	uint8_t reserved[2]; /**< Weft's own. */
};

/**
 * Post requests and receives, in order, for any QPs of the channel. Each one
 * reserves its completion.
 *
 * A request leaves at once if nothing to its peer is unacknowledged; otherwise
 * with a full packet, the next poll or weft_flush(). See also #WEFT_MORE.
 *
 * @return How many were posted. If that is fewer than count, posting the next
 *         one tells why. If the first is refused, nothing has changed:
 * @retval -EAGAIN      The channel or the QP is at its depth: poll, then retry.
 * @retval -EINVAL      NULL argument or buffer, negative count, unknown operation,
 *                      a flag that it doesn't take, too many scatter entries, an
 *                      atomic whose length is not a positive multiple of its type's,
 *                      or a swap of part of an element.
 * @retval -EMSGSIZE    Longer than a message, inline payload or atomic may be.
 * @retval -EOPNOTSUPP  The atomic operation has no meaning for the type.
 * @retval -EBADF       The handle was never one of this channel.
 */
int weft_post(struct weft_channel *channel, const struct weft_request *requests, int count);

/**
 * Collect up to max completions, without waiting. On an inline channel this also
 * runs the engine.
 *
 * @return How many were stored, or:
 * @retval -EINVAL  NULL argument, or max is negative.
 */
int weft_poll(struct weft_channel *channel, struct weft_completion *completions, int max);

/** Send what is waiting for the next poll. Call it before a long stretch without one. */
void weft_flush(struct weft_channel *channel);

/**
 * The descriptor to sleep on, for poll() or epoll. Don't read or close it.
 *
 * @retval -EINVAL  NULL channel.
 */
int weft_channel_fd(const struct weft_channel *channel);

/**
 * Prepare to sleep: arm, call weft_poll() once more, and if that returns 0 wait
 * until the descriptor is readable. No event is lost. It may also become
 * readable when the engine merely needs a poll, so repeat from here.
 */
void weft_arm(struct weft_channel *channel);

/**
 * weft_poll(), sleeping for up to timeout_ms (for ever if negative) until there
 * is a completion.
 *
 * @return How many were stored, 0 at the timeout, or:
 * @retval -EINVAL  NULL argument, or max is not positive.
 * @retval -EINTR   A signal came.
 */
int weft_wait(struct weft_channel *channel, struct weft_completion *completions, int max,
	      int timeout_ms);

/**
 * Put a completion into words that name the peer and the cause of a failure. It
 * works after the QP is gone. Thread: any.
 *
 * @param ctx         With NULL, the peer goes unnamed.
 * @param completion  As it was polled, or a copy of all of it.
 *
 * @return text, which is cut to text_bytes and terminated.
 */
const char *weft_describe(const struct weft_context *ctx, const struct weft_completion *completion,
			  char *text, size_t text_bytes);

/**@}*/

#ifdef __cplusplus
}
#endif

#endif
