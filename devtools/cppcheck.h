/* SPDX-License-Identifier: BSD-3-Clause */

/* cppcheck reads no system header, so this tells it what some of their macros do. */
/* clang-format off */
#define LIST_HEAD(name, type) struct name { struct type *lh_first; }
#define LIST_FOREACH(e, list, link) for (e = (list)->lh_first; e; e = e->link.le_next)
#define TAILQ_FOREACH(e, list, link) for (e = (list)->tqh_first; e; e = e->link.tqe_next)
#define RTE_ETH_FOREACH_DEV(port) for (port = 0; port < 32; port++)
