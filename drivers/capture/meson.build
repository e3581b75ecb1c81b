# SPDX-License-Identifier: BSD-3-Clause

sources = files('capture.c', 'file.c', 'pcapng.c', 'spool.c')
deps = [threads_dep]
