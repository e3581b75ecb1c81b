/* SPDX-License-Identifier: BSD-3-Clause */

/* Tracing a run, and saying how to replay one that fails. */
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model.h"
#include "wire/record.h"

static __attribute__((format(printf, 1, 0))) void print_line(const char *format, va_list arguments)
{
	printf("%" PRIu64 ".%09" PRIu64 " ", now_ns() / WF_SECOND % 1000, now_ns() % WF_SECOND);
	vprintf(format, arguments);
	putchar('\n');
}

void trace(const char *format, ...)
{
	va_list arguments;

	if (!world.traces)
		return;
	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
}

void trace_packet(const struct sim_packet *packet)
{
	const struct wf_header header = wf_header_decode(packet->data);
	const uint8_t *end = packet->data + packet->length_bytes;
	struct wf_record record;

	trace("    %u.%u > %u.%u type %#x, %u bytes, tag %x seq %u ack %u refusals %u",
	      sim_network_find(&world.network, &packet->from)->index,
	      packet->from.port - SIM_FIRST_PORT,
	      sim_network_find(&world.network, &packet->to)->index,
	      packet->to.port - SIM_FIRST_PORT, header.type, packet->length_bytes, header.tag,
	      header.seq, header.ack, (uint8_t)header.refusals);
	if ((header.type & ~WF_PACKET_FLAGS) != WF_PACKET_DATA)
		return;
	for (const uint8_t *at = packet->data + WF_HEADER_BYTES; wf_record_decode(at, end, &record);
	     at = record.body + record.body_bytes)
		trace("        record %u for QP %u, flags %#x, %u bytes", record.type, record.qp_id,
		      record.flags, record.body_bytes);
}

/* Not safe in a signal handler in general, but the process is ending and has one thread. */
static void print_replay(void)
{
	printf("FAILED: replay with --seed %" PRIu64 " --hosts %u%s%s%s --trace\n", world.seed,
	       world.machine_count, world.transforms & ENCRYPT ? " --encrypt" : "",
	       world.transforms & SWAP ? " --swap" : "",
	       world.transforms & COMPRESS ? " --compress" : "");
	fflush(stdout);
}

void broken(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
	print_replay();
	_exit(EXIT_FAILURE);
}

static void on_crash(int number)
{
	printf("ended by a signal: %s\n", strsignal(number));
	print_replay();
	raise(number);
}

/* A sanitizer's report ends in abort(), and so names the seed. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "abort_on_error=1";
}

void report_crashes(void)
{
	static const int signals[] = {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTERM};
	const struct sigaction action = {.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND};

	for (size_t i = 0; i < WF_COUNT_OF(signals); i++)
		sigaction(signals[i], &action, NULL);
}
