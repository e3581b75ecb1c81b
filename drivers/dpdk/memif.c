/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Connects and disconnects memif ports without harm to either end.
 *
 * When a memif peer leaves, DPDK's interrupt thread unmaps the rings, even under
 * a thread that is using them. So the end that closes doesn't disconnect. It
 * says goodbye, and the other end disconnects once its own queues have let go.
 * The goodbye is itself written to those rings, so that is done on the interrupt
 * thread, which can't be unmapping them at the same time.
 */
#include <errno.h>
#include <semaphore.h>

#include <rte_alarm.h>
#include <rte_cycles.h>

#include "device.h"

#define RECONNECT_NS (100 * DPDK_MS)
enum {
	GOODBYE_WAIT_MS = 400,
	CONNECT_TRIES = 10,
	CONNECT_WAIT_MS = 200,
	US_PER_MS = 1000
};

struct errand {
	bool (*run)(struct dpdk_device *device);
	struct dpdk_device *device;
	bool result;
	sem_t done;
};

static void run_errand(void *argument)
{
	struct errand *errand = argument;

	errand->result = errand->run(errand->device);
	sem_post(&errand->done);
}

static bool on_interrupt_thread(bool (*run)(struct dpdk_device *), struct dpdk_device *device)
{
	struct errand errand = {.run = run, .device = device};

	sem_init(&errand.done, 0, 0);
	if (rte_eal_alarm_set(1, run_errand, &errand) != 0)
		run_errand(&errand);
	while (sem_wait(&errand.done) != 0)
		continue;
	sem_destroy(&errand.done);
	return errand.result;
}

static bool start_port(struct dpdk_device *device)
{
	device->memif.started = rte_eth_dev_start(device->port.id) == 0;
	return device->memif.started;
}

static bool stop_port(struct dpdk_device *device)
{
	if (device->memif.started)
		rte_eth_dev_stop(device->port.id);
	device->memif.started = false;
	return true;
}

static struct rte_mbuf *make_notice(struct dpdk_device *device, enum dpdk_ether_kind kind)
{
	static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(device->pool);

	if (mbuf != NULL)
		wdpdk_frame_finish(mbuf,
				   wdpdk_write_ether_headers(
					   &device->link, rte_pktmbuf_mtod(mbuf, uint8_t *),
					   &broadcast, kind, 0, device->memif.buffer_bytes, 0));
	return mbuf;
}

/* A server's frames go into the client's buffers, whatever its own bsize says. */
static void limit_frames(struct dpdk_device *device, uint16_t client_buffer_bytes)
{
	uint16_t own_bytes = device->port.mtu + dpdk_ethernet_bytes(&device->link);

	if (!device->memif.server)
		return;
	atomic_store_explicit(&device->frame_bytes, RTE_MIN(own_bytes, client_buffer_bytes),
			      memory_order_relaxed);
	dpdk_void_routes(&device->neighbours);
}

static void greet_server(struct dpdk_queue *queue)
{
	struct rte_mbuf *none;

	/* It is a client's receive that gives the server buffers to answer in. */
	wdpdk_guarded_receive(queue, &none, 0);

	struct rte_mbuf *hello = make_notice(queue->device, DPDK_ETHER_HELLO);

	if (hello != NULL && wdpdk_guarded_send(queue, &hello, 1) == 0)
		rte_pktmbuf_free(hello);
}

static bool connect_client(struct dpdk_device *device)
{
	bool started = on_interrupt_thread(start_port, device);

	for (unsigned ms = 0; ms < CONNECT_WAIT_MS; ms++) {
		if (started && wdpdk_link_is_up(device->port.id))
			return true;
		rte_delay_us_sleep(US_PER_MS);
	}
	on_interrupt_thread(stop_port, device);
	return false;
}

int wdpdk_memif_start(struct dpdk_device *device)
{
	if (device->memif.server) {
		limit_frames(device, DPDK_MEMIF_BUFFER_BYTES);
		return on_interrupt_thread(start_port, device)
			       ? 0
			       : weft_fail(-EIO, "could not start %s: see DPDK's log",
					   device->port.name);
	}
	for (unsigned i = 0; i < CONNECT_TRIES; i++) {
		if (connect_client(device)) {
			device->memif.was_up = true;
			greet_server(dpdk_queue_of(device->base.queues[0]));
			return 0;
		}
	}
	return weft_fail(
		-EIO,
		"%s got no link: open its memif server first, with the same socket, id and "
		"number of queues. A server has one client at a time",
		device->port.name);
}

/* Runs on the interrupt thread, while no queue is starting a burst. */
static void change_over(void *argument)
{
	struct dpdk_device *device = argument;
	struct dpdk_memif *memif = &device->memif;
	bool was_started = memif->started;

	/* Wait for the bursts that are under way. */
	for (unsigned i = 0; i < device->port.lanes; i++) {
		pthread_spin_lock(&device->lanes[i].receive_lock);
		pthread_spin_unlock(&device->lanes[i].receive_lock);
		pthread_spin_lock(&device->lanes[i].send_lock);
		pthread_spin_unlock(&device->lanes[i].send_lock);
	}
	stop_port(device);
	limit_frames(device, DPDK_MEMIF_BUFFER_BYTES);
	/* A server waits for its next client. A client waits until it has something to send. */
	if (memif->server || !was_started)
		start_port(device);
	atomic_store_explicit(&memif->state,
			      memif->started ? DPDK_MEMIF_RUNNING : DPDK_MEMIF_STOPPED,
			      memory_order_release);
}

/* Stop a running port or start a stopped one. A device's other queues are always guarded. */
static void begin_change(struct dpdk_queue *queue, int from_state)
{
	struct dpdk_memif *memif = &queue->device->memif;

	if (!atomic_compare_exchange_strong(&memif->state, &from_state, DPDK_MEMIF_CHANGING))
		return;
	queue->guarded = true;
	dpdk_call_for_chores(queue);
	if (rte_eal_alarm_set(1, change_over, queue->device) != 0)
		atomic_store(&memif->state, from_state);
}

void wdpdk_memif_take(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	if (!queue->device->memif.present)
		return;
	if (frame->kind == DPDK_FRAME_HELLO)
		limit_frames(queue->device, frame->peer_port);
	else
		begin_change(queue, DPDK_MEMIF_RUNNING);
}

bool wdpdk_memif_is_down(struct dpdk_device *device)
{
	if (!device->memif.present || (dpdk_port_runs(device) && wdpdk_link_is_up(device->port.id)))
		return false;
	atomic_store_explicit(&device->memif.wanted, true, memory_order_relaxed);
	return true;
}

void wdpdk_memif_watch(struct dpdk_queue *queue, uint64_t now_ns)
{
	struct dpdk_device *device = queue->device;
	struct dpdk_memif *memif = &device->memif;
	int state = atomic_load_explicit(&memif->state, memory_order_acquire);
	bool up = state == DPDK_MEMIF_RUNNING && wdpdk_link_is_up(device->port.id);

	if (up && !memif->was_up) {
		if (!memif->server)
			greet_server(queue);
		wdpdk_announce(queue);
	} else if (!up && memif->was_up && state == DPDK_MEMIF_RUNNING) {
		limit_frames(device, DPDK_MEMIF_BUFFER_BYTES);
	}
	memif->was_up = up;

	/* DPDK logs each failure to connect, so a client only tries while it has traffic. */
	if (up || memif->server || state == DPDK_MEMIF_CHANGING || now_ns < memif->retry_ns ||
	    (!atomic_exchange_explicit(&memif->wanted, false, memory_order_relaxed) &&
	     queue->waiting_count == 0))
		return;
	memif->retry_ns = now_ns + RECONNECT_NS;
	begin_change(queue, state);
}

static bool hears_goodbye(struct dpdk_device *device, uint16_t lane)
{
	struct rte_mbuf *mbufs[WEFT_MAX_BURST];
	uint16_t count = rte_eth_rx_burst(device->port.id, lane, mbufs, RTE_DIM(mbufs));
	bool heard = false;

	for (uint16_t i = 0; i < count; i++) {
		struct dpdk_frame frame;

		wdpdk_frame_parse(&device->link, mbufs[i], &frame);
		heard |= frame.kind == DPDK_FRAME_GOODBYE;
	}
	rte_pktmbuf_free_bulk(mbufs, count);
	return heard;
}

/* True once the port is stopped: the peer has disconnected, or is closing too. */
static bool say_goodbye(struct dpdk_device *device)
{
	if (!device->memif.started || !wdpdk_link_is_up(device->port.id))
		return stop_port(device);
	for (uint16_t lane = 0; lane < device->port.lanes; lane++) {
		if (hears_goodbye(device, lane))
			return stop_port(device);

		struct rte_mbuf *goodbye = make_notice(device, DPDK_ETHER_GOODBYE);

		if (goodbye != NULL && rte_eth_tx_burst(device->port.id, lane, &goodbye, 1) == 0)
			rte_pktmbuf_free(goodbye);
	}
	return false;
}

void wdpdk_memif_stop(struct dpdk_device *device)
{
	rte_eal_alarm_cancel(change_over, device);
	for (unsigned ms = 0; ms < GOODBYE_WAIT_MS && !on_interrupt_thread(say_goodbye, device);
	     ms++)
		rte_delay_us_sleep(US_PER_MS);
	/*
	 * After a disconnection the interrupt thread walks a list in DPDK's memory, which an
	 * rte_eal_cleanup() right after this would unmap. It may run one more errand first, so
	 * of these the first stops the port if need be, and the last comes after the walk.
	 */
	for (unsigned i = 0; i < 3; i++)
		on_interrupt_thread(stop_port, device);
}
