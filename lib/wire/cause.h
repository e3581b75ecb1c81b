/* SPDX-License-Identifier: BSD-3-Clause */

/* Why something ended. All but the local ones travel in packets: never renumber them. */
#ifndef WF_CAUSE_H
#define WF_CAUSE_H

#include <stdbool.h>

#define WF_CAUSES(X)                                                                            \
	X(NONE, 0, "done")                                                                      \
	/* Refusals. */                                                                         \
	X(WAIT, EAGAIN, "the peer is not ready")                                                \
	X(BAD_KEY, EACCES, "the key is not live at the peer")                                   \
	X(BAD_RANGE, EACCES, "the range lies outside what the key grants")                      \
	X(BAD_RIGHT, EACCES, "the key does not grant this kind of access")                      \
	X(MISALIGNED, EINVAL, "the atomic's target is not aligned")                             \
	X(TOO_LONG, EMSGSIZE, "the message is longer than the peer's next receive")             \
	X(FOREIGN_FORMAT, EOPNOTSUPP, "the peer's long double has another format")              \
	/* Answers to a connect. */                                                             \
	X(REDIRECT, EAGAIN, "another engine takes the connection")                              \
	X(REJECTED, ECONNREFUSED, "the peer rejected the connection")                           \
	X(NOT_LISTENING, ECONNREFUSED, "the peer is not listening")                             \
	X(PEER_MAX_QPS, ENOSPC, "the peer has no QP to spare for this end (max_qps)")           \
	X(PEER_MAX_PENDING, ENOSPC,                                                             \
	  "the peer takes no more unanswered connections from this end (max_pending)")          \
	X(PEER_MAX_PEERS, ENOSPC, "the peer is at its limit of peers (max_peers)")              \
	X(VERSION, EPROTONOSUPPORT, "the peer has no protocol version in common with this end") \
	X(PEER_ABORTED, ECONNRESET, "the peer aborted the QP")                                  \
	/* A refusal: the tagged send has to be announced instead. */                           \
	X(ANNOUNCE, EAGAIN, "the peer has no room to keep the message")                         \
	/* Answers to a handshake, when either end has a key. */                                \
	X(WRONG_KEY, EKEYREJECTED, "the peer has another key: give both the same key file")     \
	X(NEEDS_KEY, ENOKEY, "the peer requires a key, and this end has no key file")           \
	X(PEER_LACKS_KEY, ENOKEY, "this end has a key file, and the peer has none")             \
	/* Local ones. */                                                                       \
	X(PEER_CLOSED, ECONNRESET, "the peer closed the QP")                                    \
	X(PEER_LEFT, ECONNRESET, "the peer closed its context")                                 \
	X(PEER_RESET, ECONNRESET, "the peer restarted, or gave this end up for dead")           \
	X(PEER_GONE, ECONNRESET, "the peer's port is closed: its process has ended")            \
	X(PORT_CLOSED, ECONNREFUSED, "nobody listens on that port")                             \
	X(REFLECTED, ECONNREFUSED, "that address is not this context's, but leads back to it")  \
	X(NO_ANSWER, ETIMEDOUT, "no answer to the handshake")                                   \
	X(SILENT, ETIMEDOUT, "the peer has been silent for the whole timeout")                  \
	X(STALLED, ETIMEDOUT, "the peer has acknowledged nothing for the whole timeout")        \
	X(PROTOCOL, EPROTO, "the peer broke the protocol")                                      \
	X(MAX_PEERS, ENOSPC, "this end is at its limit of peers (max_peers)")                   \
	X(FLOODED, ENOSPC, "the peer opened more QPs than this end can even refuse (max_qps)")  \
	X(TRUNCATED, EMSGSIZE, "the message is longer than the receive, and was cut short")     \
	X(NO_MESSAGE, ENOMSG, "no such message is waiting")                                     \
	X(STORE_FULL, ENOSPC,                                                                   \
	  "the channel is at its limit of unexpected messages (max_unexpected)")                \
	X(CANCELLED, ECANCELED, "cancelled")                                                    \
	X(FLUSHED, ECANCELED, "an earlier request of the QP failed")                            \
	X(CLOSED, ECANCELED, "this end closed the QP")                                          \
	X(DISCONNECTED, ECANCELED, "this end disconnected the peer")                            \
	X(DRAIN_EXPIRED, ETIMEDOUT, "the draining close reached its deadline")                  \
	X(NOT_OPEN, ENOTCONN, "the QP is not open")                                             \
	X(WRONG_QUEUE, ENOTCONN, "receives of a sharing QP, and nothing else, go to its queue") \
	X(NOT_BOUND, EACCES, "the key is not bound to this QP")

enum wf_cause {
#define WF_CAUSE_ENUM(name, error, text) WF_CAUSE_##name,
	WF_CAUSES(WF_CAUSE_ENUM) WF_CAUSE_COUNT,
};

static inline bool wf_cause_concerns_keys(enum wf_cause cause)
{
	return cause >= WF_CAUSE_WRONG_KEY && cause <= WF_CAUSE_PEER_LACKS_KEY;
}

/* 0 or a negative errno. */
int wf_cause_status(enum wf_cause cause);
const char *wf_cause_text(enum wf_cause cause);

#endif
