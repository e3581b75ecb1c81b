# SPDX-License-Identifier: BSD-3-Clause

sources = files('attributes.c', 'device.c', 'interface.c', 'receive.c', 'resolve.c', 'send.c', 'socket.c')
