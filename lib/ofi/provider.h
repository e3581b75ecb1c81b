/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The libfabric provider's objects. Each belongs to whoever holds its lock: the fabric's for all
 * that has to do with connected endpoints, since those share ports across domains, and otherwise
 * the domain's. A domain that the application serialises itself has none.
 */
#ifndef WFI_PROVIDER_H
#define WFI_PROVIDER_H

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <weft.h>

/* Every object starts with its fid. */
#define WFI_OBJECT(type, handle) ((struct wfi_##type *)(handle))

enum {
	/* What Weft copies of an atomic's operand, which is less than it does of a payload. */
	WFI_INJECT_BYTES = 128,
	WFI_MAX_TX_SIZE = 32768,
	WFI_MAX_RX_SIZE = 1 << 20,
	WFI_ERROR_BYTES = WEFT_MAX_PRIVATE_BYTES,
	WFI_BATCH = 96,
	WFI_PROMPT_INJECTIONS = 3,
	/* A stream of transmits reads the clock once in so many. */
	WFI_CLOCK_STRIDE = 32,
	WFI_INCARNATIONS = _Alignof(max_align_t),
	/* Weft's own default. */
	WFI_DEFAULT_MAX_PEERS = 1 << 18,
};

#define WFI_TX_FLAGS                                                             \
	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | \
	 FI_DELIVERY_COMPLETE)
#define WFI_RX_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

/* With all that it doesn't use zeroed, so that it can be compared and hashed as bytes. */
union wfi_address {
	uint8_t bytes[sizeof(struct sockaddr_in6)];
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct wfi_fabric {
	struct fid_fabric fid;
	pthread_mutex_t lock;
	unsigned users;
};

struct wfi_domain {
	struct fid_domain fid;
	struct wfi_fabric *fabric;
	pthread_mutex_t *lock;
	pthread_mutex_t own_lock;
	sa_family_t family;
	int mr_mode;
	bool auto_progress;
	/* Keys are good on one port. If regions aren't bound to endpoints, all use the domain's. */
	bool has_one_port;
	struct wfi_port *port;
	struct fi_info *info;
	unsigned endpoints;
	unsigned users;
};

/* A context with its one inline channel. A listener shares its own with those that it accepts. */
struct wfi_port {
	struct weft_context *ctx;
	struct weft_channel *channel;
	pthread_mutex_t *lock;
	union wfi_address address;
	/* Who answers requests to connect: at most one of these. */
	struct wfi_endpoint *datagrams;
	struct wfi_listener *listener;
	unsigned users;
	uint64_t polls;
	uint64_t run;      /* Transmits since the last poll. */
	uint64_t long_run; /* From here on, they are worth gathering into one system call. */
	uint64_t flushes;  /* That pauses have earned and transmits have yet to spend. */
	int64_t earned_us; /* When that was last reckoned. */
	uint64_t posts[WEFT_OP_CLAIM + 1];
	bool has_thread;
	_Atomic bool stopping; /* Pairs with nothing: joining the thread orders the rest. */
	pthread_t thread;
	int delivered; /* Of the batch; the rest wait for room in a completion queue. */
	int polled;
	struct weft_completion batch[WFI_BATCH];
};

struct wfi_watch {
	LIST_ENTRY(wfi_watch) link;
	struct wfi_port *port;
	unsigned users;
};

/* What queues and counters start with: the ports that feed one, and a way to sleep on them. */
struct wfi_waitable {
	union {
		struct fid any;
		struct fid_cq cq;
		struct fid_eq eq;
		struct fid_cntr counter;
	} fid;
	pthread_mutex_t *lock;
	unsigned *owner_users;
	LIST_HEAD(, wfi_watch) watches;
	/* Has it something that the application has not seen? */
	bool (*has_news)(const struct wfi_waitable *waitable);
	enum fi_wait_obj kind;
	int epoll_fd;
	int event_fd;
	bool armed;
	unsigned users;
};

struct wfi_cq_entry {
	struct fi_cq_tagged_entry entry; /* Each shorter format is a prefix of this one. */
	union {
		fi_addr_t source;
		char *words; /* An error's, from malloc(); may be NULL. */
	};
	uint32_t overflow_bytes;
	int error;
};

struct wfi_cq {
	struct wfi_waitable base;
	struct wfi_cq_entry *entries;
	size_t mask;
	size_t head;
	size_t tail;
	enum fi_cq_format format;
	bool was_read;               /* Since the last transmit or empty read. */
	_Atomic bool signalled;      /* Pairs with nothing: it only ends a wait. */
	char words[WFI_ERROR_BYTES]; /* Of the last error that was read. */
};

struct wfi_counter {
	struct wfi_waitable base;
	uint64_t successes;
	uint64_t errors;
	bool changed; /* Since it was last read. */
};

struct wfi_av_entry {
	union wfi_address address;
	uint32_t inserts; /* Less removals. */
	uint32_t next;    /* In its bucket: an index plus one, or 0. */
};

struct wfi_av {
	struct fid_av fid;
	struct wfi_domain *domain;
	LIST_HEAD(, wfi_endpoint) endpoints;
	struct wfi_av_entry *entries;
	uint32_t *buckets;
	uint32_t capacity;   /* Of both; 0 or a power of two. */
	uint32_t first_free; /* No entry before this is free. */
};

/*
 * The other end of the QPs to and from one address. Messages that Weft keeps name it, so it lasts
 * as long as its endpoint, but may be reused for another address: see wfi_peer_context().
 */
struct wfi_peer {
	_Alignas(WFI_INCARNATIONS) union wfi_address address; /* The key of its endpoint's tree. */
	uint32_t incarnation;
	struct wfi_endpoint *endpoint;
	TAILQ_ENTRY(wfi_peer) link;
	fi_addr_t fi_addr;
	weft_qp qp;        /* The one that requests go on, or 0. */
	weft_qp other_qp;  /* The peer's own, if both ends connected at once. */
	uint32_t open_qps; /* Those, and any that are closing. */
	uint32_t tagged_sends;
};

/* An operation that Weft holds. Its address is the request's id. */
struct wfi_operation {
	union {
		void *context;
		struct wfi_operation *next_free;
	};
	uint64_t flags; /* Its completion's, and those of a peek or claim; 0 if free. */
	struct wfi_direction *direction;
	struct wfi_direction *plain; /* The same if its success needs only an entry, else NULL. */
	struct wfi_peer *peer;
	struct wfi_bounce *bounce;
	uint32_t length_bytes;
	int verdict; /* Why the provider cancelled it, or 0. */
	bool wants_completion;
};

enum wfi_counted {
	WFI_COUNT_SEND,
	WFI_COUNT_RECV,
	WFI_COUNT_READ,
	WFI_COUNT_WRITE,
	WFI_COUNTED,
};

/* An endpoint's transmits, or its receives. */
struct wfi_direction {
	struct wfi_endpoint *endpoint;
	struct wfi_cq *cq;
	uint64_t flags;  /* Of calls that take none. */
	uint64_t forced; /* FI_COMPLETION, unless completions are selective. */
	bool names_source;
	struct wfi_operation *free_operations;
	struct wfi_operation *operations;
	size_t operations_used; /* No later one has been touched. */
	size_t max_operations;
};

enum wfi_state {
	WFI_DISABLED,
	WFI_ENABLED,
	WFI_CONNECTING,
	WFI_CONNECTED,
	WFI_SHUT_DOWN,
	WFI_CLOSING,
};

struct wfi_endpoint {
	struct fid_ep fid;
	struct wfi_domain *domain;
	pthread_mutex_t *lock;
	struct wfi_port *port;
	struct fi_info *info;
	enum wfi_state state;
	bool is_connected_type;
	bool directs_receives;
	weft_qp receives;
	size_t min_multi_receive_bytes;
	struct wfi_direction tx;
	struct wfi_direction rx;
	struct wfi_counter *counters[WFI_COUNTED];
	struct wfi_eq *eq;
	struct wfi_av *av;
	LIST_ENTRY(wfi_endpoint) in_av;

	struct wfi_peer **peer_by_fi_addr;
	size_t mapped_peers;
	void *peer_tree; /* tsearch()'s */
	TAILQ_HEAD(wfi_peers, wfi_peer) peers;
	size_t peer_count;
	size_t max_peers;
	size_t open_qps;
	/* A connected endpoint's other end, and the context of any endpoint's receive queue. */
	struct wfi_peer sole_peer;
	weft_qp unanswered; /* The request that it was made for. */
	uint8_t answer[WEFT_MAX_PRIVATE_BYTES];
};

static inline pthread_mutex_t *wfi_lock(pthread_mutex_t *lock)
{
	if (lock != NULL)
		pthread_mutex_lock(lock);
	return lock;
}

static inline void wfi_unlock(pthread_mutex_t *const *lock)
{
	if (*lock != NULL)
		pthread_mutex_unlock(*lock);
}

/* Hold a lock, which may be NULL, to the end of the block. */
#define WFI_HOLD(lock) \
	pthread_mutex_t *const held __attribute__((cleanup(wfi_unlock), unused)) = wfi_lock(lock)

/* For libfabric's vectors, which have no const. */
static inline void *wfi_writable(const void *pointer)
{
	return (union {
		       const void *given;
		       void *writable;
	       }){pointer}
		.writable;
}

/* What Weft knows a peer by. Its low bits keep one address's messages from passing for the next's.
 */
static inline void *wfi_peer_context(struct wfi_peer *peer)
{
	return (char *)peer + peer->incarnation;
}

/* From a completion's context, which may be NULL. */
static inline struct wfi_peer *wfi_peer_of(void *context)
{
	return (struct wfi_peer *)((uintptr_t)context & -(uintptr_t)WFI_INCARNATIONS);
}

static inline bool wfi_info_is_whole(const struct fi_info *info)
{
	return info != NULL && info->domain_attr != NULL && info->ep_attr != NULL &&
	       info->tx_attr != NULL && info->rx_attr != NULL;
}

static inline bool wfi_wants_auto_progress(const struct fi_domain_attr *attr)
{
	return attr->data_progress == FI_PROGRESS_AUTO ||
	       attr->control_progress == FI_PROGRESS_AUTO;
}

/* provider.c */

extern struct fi_provider wfi_provider;

/* parameters.c */

void wfi_parameters_define(void);
/* A parameter's value; NULL or the fallback if it isn't set. */
const char *wfi_text_parameter(const char *name);
size_t wfi_number_parameter(const char *name, size_t fallback);
const char *wfi_device(void);
/* Is that the udp driver's? */
bool wfi_uses_sockets(void);

/* error.c */

/* Say what only a change of parameters can mend, even though libfabric's log is off by default. */
void wfi_complain(const char *words);
/* Log why a control call of Weft's failed, if it did. Returns its argument. */
int wfi_explain(int error);
/* Hand out an error's data as fi_cq_readerr() does: in the caller's buffer, if it gave one. */
void wfi_error_data(void *data, size_t bytes, void **to, size_t *to_bytes);
/* As fi_cq_strerror(). */
const char *wfi_error_words(const char *words, char *buffer, size_t bytes);

/* address.c */

size_t wfi_address_bytes(sa_family_t family);
/* Returns false unless these bytes, which may be unaligned, are an IPv4 or IPv6 address. */
bool wfi_address_read(const void *from, size_t bytes, union wfi_address *address);
/* As fi_getname(). */
int wfi_address_write(const union wfi_address *address, void *to, size_t *bytes);
/* Replace an address of an fi_info. */
bool wfi_address_store(const union wfi_address *address, void **to, size_t *bytes);
int wfi_address_resolve(const char *node, const char *service, sa_family_t family, int flags,
			union wfi_address *address);
/* From "HOST[/PREFIX][:PORT]". */
int wfi_address_parse(const char *text, union wfi_address *address);
/* As "HOST/PREFIX:PORT", given "/PREFIX...", or as "HOST:PORT", given NULL. Returns text. */
const char *wfi_address_format(const union wfi_address *address, const char *prefix,
			       char text[WEFT_ADDRESS_BYTES]);
bool wfi_address_is_wildcard(const union wfi_address *address);
bool wfi_address_same_host(const union wfi_address *a, const union wfi_address *b);

/* offer.c, info.c and nic.c */

/* Do a domain's keys have to work without its regions being bound to an endpoint? */
bool wfi_needs_one_port(uint64_t caps, int mr_mode);
/* The transmits and the receives that an endpoint with this info may have outstanding. */
uint32_t wfi_request_depth(const struct fi_info *info);
uint32_t wfi_receive_depth(const struct fi_info *info);
/* What an endpoint of this type gives for these hints; -FI_ENODATA if it can't meet them. */
int wfi_offer(enum fi_ep_type type, const struct fi_info *hints, struct fi_info *info);
int wfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		const struct fi_info *hints, struct fi_info **list);
struct fid_nic *wfi_nic_create(const struct weft_device_info *device);

/* The constructors, as libfabric's tables take them. */

int wfi_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context);
int wfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context);
int wfi_cq_open(struct fid_domain *owner, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context);
int wfi_counter_open(struct fid_domain *owner, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		     void *context);
int wfi_eq_open(struct fid_fabric *owner, struct fi_eq_attr *attr, struct fid_eq **fid,
		void *context);
int wfi_endpoint_open(struct fid_domain *owner, struct fi_info *info, struct fid_ep **fid,
		      void *context);
int wfi_listener_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **fid,
		      void *context);

extern struct fi_ops_mr wfi_mr_ops;
extern struct fi_ops_cm wfi_connection_ops;
extern struct fi_ops_msg wfi_message_ops;
extern struct fi_ops_tagged wfi_tagged_ops;
extern struct fi_ops_rma wfi_rma_ops;
extern struct fi_ops_atomic wfi_atomic_ops;

/* atomic.c */

int wfi_atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		     struct fi_atomic_attr *attr, uint64_t flags);
/* Free it, having first handed out its results if asked to. */
void wfi_bounce_end(struct wfi_bounce *bounce, bool succeeded);

/* av.c */

/* NULL if there is no such entry. */
const union wfi_address *wfi_av_address(const struct wfi_av *av, fi_addr_t fi_addr);
/* FI_ADDR_NOTAVAIL if it isn't there. */
fi_addr_t wfi_av_find(const struct wfi_av *av, const union wfi_address *address);

/* wait.c: the caller holds the lock, except for those that libfabric calls. */

int wfi_waitable_init(struct wfi_waitable *waitable, enum fi_wait_obj kind, pthread_mutex_t *lock,
		      unsigned *owner_users);
/* As fi_close(), short of freeing it. Takes the lock. */
int wfi_waitable_end(struct wfi_waitable *waitable);
int wfi_waitable_control(struct fid *fid, int command, void *argument);
int wfi_trywait(struct fid_fabric *fabric, struct fid **fids, int count);
/* These two do nothing with NULL. */
int wfi_watch(struct wfi_waitable *waitable, struct wfi_port *port);
void wfi_unwatch(struct wfi_waitable *waitable, const struct wfi_port *port);
void wfi_progress(const struct wfi_waitable *waitable);
void wfi_wake_sleepers(struct wfi_waitable *waitable);
int64_t wfi_now_us(void);
/* When a wait that starts now ends. A negative timeout never does. */
int64_t wfi_deadline_ms(int timeout_ms);
/* Sleep, without the lock, until there may be news. Returns false if the deadline had passed. */
bool wfi_sleep(struct wfi_waitable *waitable, int64_t deadline_ms);

static inline void wfi_wake(struct wfi_waitable *waitable)
{
	if (waitable->armed)
		wfi_wake_sleepers(waitable);
}

/* eq.c */

/* Report a connection's event, or with an error its failure. Returns false if out of memory. */
bool wfi_eq_report(struct wfi_eq *eq, uint32_t type, int error, struct fid *fid,
		   struct fi_info *info, const void *data, size_t bytes);
/* Drop the events of something that is closing. */
void wfi_eq_forget(struct wfi_eq *eq, const struct fid *fid);

/* port.c */

/* Open one at the info's source address, with room for the receives of so many endpoints. */
int wfi_port_open(const struct fi_info *info, size_t endpoints, pthread_mutex_t *lock,
		  bool auto_progress, struct wfi_port **opened);
/* The same for one of a domain's endpoints or regions, which may get the domain's own. */
int wfi_port_for(struct wfi_domain *domain, const struct fi_info *info, struct wfi_port **port);
/* Add to its flushes what the time since the last call is worth. */
void wfi_port_earn_flushes(struct wfi_port *port);
/* The address that a QP's packets come from. */
bool wfi_port_peer(const struct wfi_port *port, weft_qp qp, union wfi_address *address);
/* The caller doesn't hold the lock. NULL does nothing. */
void wfi_port_release(struct wfi_port *port);

/* complete.c */

/* Poll, and deliver what came. Returns how many, or -FI_EBUSY if a completion queue is full. */
int wfi_port_progress(struct wfi_port *port);

/* cancel.c */

/* As fi_cancel(). */
ssize_t wfi_cancel(fid_t fid, void *context);
/* End with this error the receives that only a peer that has gone could have filled. */
void wfi_cancel_receives(const struct wfi_peer *peer, int error);

/* peer.c */

/* The peer of an address vector's entry, made if need be. */
int wfi_peer_map(struct wfi_endpoint *endpoint, fi_addr_t fi_addr, struct wfi_peer **peer);
/* An address has come into the endpoint's vector, or with `present` false has left it. */
void wfi_peer_remap(struct wfi_endpoint *endpoint, const union wfi_address *address,
		    fi_addr_t fi_addr, bool present);
/* Connect to a peer, or if `request` is not 0 accept that. */
int wfi_peer_join(struct wfi_peer *peer, weft_qp request, const void *data, size_t bytes);
void wfi_peers_free(struct wfi_endpoint *endpoint);
void wfi_peer_close(const struct wfi_peer *peer);
void wfi_peer_on_request(struct wfi_endpoint *endpoint, const struct weft_completion *event);
void wfi_peer_on_closed(struct wfi_peer *peer, const struct weft_completion *event);

/* endpoint.c */

/* Give it a port, if it has none yet. */
int wfi_endpoint_place(struct wfi_endpoint *endpoint);
int wfi_endpoint_enable(struct wfi_endpoint *endpoint);
/* fi_getopt(), for what a listener has too. */
int wfi_common_option(fid_t fid, int level, int name, void *value, size_t *bytes);

/* listener.c and connection.c */

void wfi_listener_on_request(struct wfi_listener *listener, const struct weft_completion *event);
/* Give a new endpoint the port of the request or listener that its info names. */
int wfi_listener_hand_over(struct fid *handle, struct wfi_endpoint *endpoint);
void wfi_connection_on_event(struct wfi_endpoint *endpoint, const struct weft_completion *event);
/* As fi_setname(), for something with this info and port. */
int wfi_set_source(struct fi_info *info, const struct wfi_port *port, const void *given,
		   size_t bytes);

#endif
