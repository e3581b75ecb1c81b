# SPDX-License-Identifier: BSD-3-Clause

sources = files('delay_line.c', 'fault.c', 'plan.c')
